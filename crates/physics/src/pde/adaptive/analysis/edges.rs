//! Where two flat faces of a boundary meet, as told by points on it and their normals.
//!
//! In two variables, a face is a line and an edge is a point.

use crate::pde::statistics::dot;

/// Faces meet in an edge if the cosine between their normals is below this.
const SHARP: f64 = 0.75;
const MOST_FACES: usize = 96;
/// Normals and offsets that differ by less, of the body's size, belong to one face.
const FLAT: f64 = 1e-3;

pub(super) struct Edge {
    /// Its middle.
    pub origin: Vec<f64>,
    /// Two unit vectors at right angles to it and to each other.
    pub across: [Vec<f64>; 2],
    /// In three variables, its direction and half its length.
    pub along: Option<(Vec<f64>, f64)>,
    /// How far the shorter face reaches from it.
    pub reach: f64,
    pub is_concave: bool,
}

struct Face<'a> {
    normal: &'a [f64],
    offset: f64,
    points: Vec<&'a [f64]>,
}

impl Face<'_> {
    fn height(&self, point: &[f64]) -> f64 {
        dot(self.normal, point) - self.offset
    }
}

/// `samples` are points and unit normals, spread over the boundary of a body of this `size`.
pub(super) fn edges(samples: &[[Vec<f64>; 2]], size: f64) -> Vec<Edge> {
    let mut faces: Vec<Face> = Vec::new();
    for [point, normal] in samples.iter().filter(|[_, normal]| dot(normal, normal) > 0.5) {
        let holds = |face: &&mut Face| {
            dot(face.normal, normal) > 1.0 - FLAT * FLAT && face.height(point).abs() < FLAT * size
        };
        match faces.iter_mut().find(holds) {
            Some(face) => face.points.push(point),
            None => faces.push(Face { normal, offset: dot(normal, point), points: vec![point] }),
        }
    }
    faces.retain(|face| face.points.len() >= 8);
    faces.sort_by_key(|face| std::cmp::Reverse(face.points.len()));
    faces.truncate(MOST_FACES);
    let count = samples.len() as f64;
    let is_flat = samples.first().is_some_and(|[point, _]| point.len() == 2);
    let gap = size * if is_flat { 30.0 / count } else { 4.0 / count.sqrt() };
    let pairs = (0..faces.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    pairs.filter_map(|(a, b)| between([&faces[a], &faces[b]], gap)).collect()
}

/// The edge of two faces, if both come within `gap` of where their planes cross, from one side each.
fn between(faces: [&Face; 2], gap: f64) -> Option<Edge> {
    let [a, b] = faces;
    let cosine = dot(a.normal, b.normal);
    let sine = (1.0 - cosine * cosine).sqrt();
    if cosine > SHARP || sine.is_nan() || sine < 0.05 {
        return None;
    }
    let mixed = |[p, q]: [f64; 2]| {
        Vec::from_iter(a.normal.iter().zip(b.normal).map(|(a, b)| p * a + q * b))
    };
    let shares = [a.offset - cosine * b.offset, b.offset - cosine * a.offset];
    let mut origin = mixed(shares.map(|share| share / (sine * sine)));
    let across = [a.normal.to_vec(), mixed([-cosine / sine, 1.0 / sine])];
    let cross = |n: usize| {
        let ([p, q], [j, k]) = (&across, [(n + 1) % 3, (n + 2) % 3]);
        p[j] * q[k] - p[k] * q[j]
    };
    let direction = (origin.len() == 3).then(|| Vec::from_iter((0..3).map(cross)));
    let (mut signs, mut ends, mut reach) = (Vec::new(), [f64::MIN, f64::MAX], f64::MAX);
    for (own, other) in [(a, b), (b, a)] {
        let away = |point: &[f64]| other.height(point) / sine;
        let near = Vec::from_iter(own.points.iter().filter(|point| away(point).abs() < gap));
        let side = near.iter().map(|point| away(point)).sum::<f64>().signum();
        let strays = near.iter().filter(|point| side * away(point) < -0.01 * gap).count();
        if near.is_empty() || 10 * strays > near.len() {
            return None;
        }
        signs.push(side);
        reach = reach.min(own.points.iter().map(|point| side * away(point)).fold(0.0, f64::max));
        let places = || near.iter().map(|point| direction.as_ref().map_or(0.0, |d| dot(d, point)));
        ends = [
            ends[0].max(places().fold(f64::MAX, f64::min)),
            ends[1].min(places().fold(f64::MIN, f64::max)),
        ];
    }
    let along = direction.map(|direction| {
        origin.iter_mut().zip(&direction).for_each(|(x, d)| *x += d * ends[0].midpoint(ends[1]));
        (direction, 0.5 * (ends[1] - ends[0] + gap))
    });
    let is_edge = signs[0] == signs[1] && ends[0] <= ends[1];
    is_edge.then_some(Edge { origin, across, along, reach, is_concave: signs[0] > 0.0 })
}
