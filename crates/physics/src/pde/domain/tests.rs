use super::*;

fn domain(names: &[&str], shapes: &[(Shape, bool)]) -> Domain {
    let variable =
        |&name: &&str| Variable { name: name.into(), low: -1.0, high: 1.0, is_periodic: false };
    Domain::new(&names.iter().map(variable).collect::<Vec<_>>(), shapes, None).unwrap()
}

fn on(domain: &Domain, part: &str) -> Vec<Vec<f64>> {
    domain.boundary(part, &mut Rng::new(1)).take(4000).flatten().collect()
}

fn mean(rows: &[Vec<f64>], f: impl Fn(&[f64]) -> f64) -> f64 {
    rows.iter().map(|row| f(row)).sum::<f64>() / rows.len() as f64
}

#[test]
fn interior_points_are_spread_far_better_than_random_ones() {
    let ring = [
        (Shape::ball("outer", [0.0, 0.0], 1.0), true),
        (Shape::ball("inner", [0.0, 0.0], 0.5), false),
    ];
    let ring = domain(&["x", "y"], &ring);
    let (count, share) = (20_000, 0.75 * std::f64::consts::FRAC_PI_4);
    let squared_error = |seed| {
        let rows: Vec<_> = ring.interior(&mut Rng::new(seed)).take(count).flatten().collect();
        assert!(rows.iter().all(|row| (0.5..=1.0).contains(&row[0].hypot(row[1]))));
        (rows.len() as f64 / count as f64 - share).powi(2)
    };
    let variance = (0..10).map(squared_error).sum::<f64>() / 10.0;
    let of_random_points = share * (1.0 - share) / count as f64;
    assert!(variance < 0.1 * of_random_points, "{variance} against {of_random_points}");
}

#[test]
fn the_normal_of_a_hole_points_into_it_and_not_along_time() {
    let plate =
        domain(&["t", "x", "y"], &[(Shape::ball("hole", [0.2, 0.0], 0.5).over(["x", "y"]), false)]);
    let rows = on(&plate, "hole");
    for row in &rows {
        let inwards = [0.0, (0.2 - row[1]) / 0.5, -row[2] / 0.5];
        assert!(row[3..].iter().zip(inwards).all(|(a, b)| (a - b).abs() < 1e-12), "{row:?}");
    }
    assert!((mean(&rows, |row| row[0] * row[0]) - 1.0 / 3.0).abs() < 2e-3);
    let start = on(&plate, "t_min");
    assert!(
        start
            .iter()
            .all(|row| row[0] == -1.0 && row[3] == -1.0 && (row[1] - 0.2).hypot(row[2]) >= 0.5)
    );
}

#[test]
fn a_polygon_obeys_the_divergence_theorem_in_either_direction() {
    let mut vertices =
        vec![[-1.0, -1.0], [1.0, -1.0], [1.0, 0.0], [0.0, 0.0], [-0.75, 1.0], [-1.0, 1.0]];
    let (area, perimeter) = (2.625, 7.5);
    for _ in 0..2 {
        let shape = domain(&["x", "y"], &[(Shape::polygon("p", vertices.clone()), true)]);
        let flux = mean(&on(&shape, "p"), |row| row[0] * row[2] + row[1] * row[3]) * perimeter;
        assert!((flux - 2.0 * area).abs() < 1e-2, "{flux}");
        vertices.reverse();
    }
    let shape = domain(&["x", "y"], &[(Shape::polygon("p", vertices), true)]);
    assert!(on(&shape, "p.1").iter().all(|row| row[0] == 1.0 && row[2..] == [1.0, 0.0]));
}

#[test]
fn a_union_has_no_boundary_inside_it() {
    let shapes = [
        (Shape::cuboid("bar", [-0.9, -0.2], [0.0, 0.2]), true),
        (Shape::ball("head", [0.2, 0.0], 0.5), true),
    ];
    let key = domain(&["x", "y"], &shapes);
    assert!(key.is_inner("bar.x_max") && !key.is_inner("bar"));
    assert!(on(&key, "x_max").is_empty());
    let head = on(&key, "head");
    assert!(head.iter().all(|row| row[0] > 0.0 || row[1].abs() >= 0.2));
    assert!(
        (head.len() as f64 / 4000.0 - (1.0 - 0.4f64.asin() / std::f64::consts::PI)).abs() < 2e-3
    );
}

#[test]
fn spheres_are_covered_evenly_in_any_dimension() {
    let names = ["a", "b", "c", "d", "e"];
    for count in 1..=names.len() {
        let ball = domain(&names[..count], &[(Shape::ball("ball", vec![0.0; count], 1.0), true)]);
        let rows = on(&ball, "ball");
        assert_eq!(rows.len(), if count == 1 { 2 } else { 4000 });
        for axis in 0..count {
            assert!(mean(&rows, |row| row[axis]).abs() < 1e-2);
            assert!(
                (mean(&rows, |row| row[axis] * row[count + axis]) * count as f64 - 1.0).abs()
                    < 2e-2
            );
        }
    }
}
