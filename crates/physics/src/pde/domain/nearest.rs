//! Nearest neighbours among points, by a k-d tree.

/// Points of one dimension, in the order of an implicit tree: each run's middle splits it.
#[derive(Debug, Default)]
pub(in crate::pde) struct Nearest {
    /// Each with its number as given, and the axis that it splits.
    points: Vec<(Vec<f64>, usize, usize)>,
}

impl Nearest {
    pub fn new(points: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let mut points = Vec::from_iter((0..).zip(points).map(|(number, own)| (own, number, 0)));
        arrange(&mut points);
        Self { points }
    }

    /// The points' numbers, in an order in which those that follow each other are mostly near.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.points.iter().map(|own| own.1)
    }

    /// The squared distances and numbers of the `count` nearest points, nearest first.
    pub fn around(&self, centre: &[f64], count: usize) -> Vec<(f64, usize)> {
        let mut found = Vec::with_capacity(count + 1);
        search(&self.points, centre, count, &mut found);
        found
    }
}

fn arrange(points: &mut [(Vec<f64>, usize, usize)]) {
    let Some((first, ..)) = points.first() else { return };
    let extent = |axis: usize| {
        let all = || points.iter().map(|own| own.0[axis]);
        all().fold(f64::MIN, f64::max) - all().fold(f64::MAX, f64::min)
    };
    let widest =
        (0..first.len()).map(|axis| (extent(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0));
    let (axis, middle) = (widest.map_or(0, |own| own.1), points.len() / 2);
    let (below, own, above) =
        points.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    own.2 = axis;
    arrange(below);
    arrange(above);
}

fn search(
    points: &[(Vec<f64>, usize, usize)],
    centre: &[f64],
    count: usize,
    found: &mut Vec<(f64, usize)>,
) {
    let (below, rest) = points.split_at(points.len() / 2);
    let Some(((point, number, axis), above)) = rest.split_first() else { return };
    let square = point.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    found.insert(found.partition_point(|own| own.0 <= square), (square, *number));
    found.truncate(count);
    let offset = centre[*axis] - point[*axis];
    let (near, far) = if offset < 0.0 { (below, above) } else { (above, below) };
    search(near, centre, count, found);
    if found.len() < count || offset * offset < found[count - 1].0 {
        search(far, centre, count, found);
    }
}
