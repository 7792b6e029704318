//! The body that a cloud's points stand for: places between them, inside it and on its boundary.
//!
//! Equations that held only at the nodes would leave a network free between them.

use tritonia_core::{Result, bail};

use super::cloud::MeshPoint;
use super::nearest::Nearest;
use crate::pde::statistics::dot;

/// Normals whose cosine is below this belong to different faces.
const SHARP: f64 = 0.8;
/// How far a face is followed beyond its last node, towards an edge, in distances between nodes.
const OVERHANG: f64 = 0.8;
/// How many nodes of each part are tested for the direction of their normals.
const TESTED: usize = 200;

#[derive(Debug)]
pub(super) struct Between {
    /// Those on the boundary, with their tree.
    boundary: Vec<MeshPoint>,
    on_boundary: Nearest,
    /// For each of those, its neighbours on the same face and part, and those on other faces.
    neighbours: Vec<[Vec<usize>; 2]>,
    /// All nodes, in the order of their tree.
    all: Vec<Vec<f64>>,
    among_all: Nearest,
    /// Whether there is a boundary whose normals tell inside from outside.
    pub has_sides: bool,
}

/// How far `point` is in front of a node's tangent plane.
fn height(node: &MeshPoint, point: &[f64]) -> f64 {
    let offsets = point.iter().zip(&node.point).map(|(a, b)| a - b);
    node.normal.iter().flatten().zip(offsets).map(|(n, offset)| n * offset).sum()
}

fn are_alike(a: &MeshPoint, b: &MeshPoint) -> bool {
    a.normal.as_ref().zip(b.normal.as_ref()).is_none_or(|(a, b)| dot(a, b) >= SHARP)
}

/// One of `count` by a fraction, and what is left of the fraction.
fn pick(fraction: f64, count: usize) -> (usize, f64) {
    let number = ((fraction * count as f64) as usize).min(count - 1);
    (number, fraction * count as f64 - number as f64)
}

impl Between {
    pub fn new(nodes: &[MeshPoint]) -> Result<Self> {
        let points = |nodes: &[MeshPoint]| Nearest::new(nodes.iter().map(|own| own.point.clone()));
        let (boundary, inner): (Vec<_>, Vec<_>) =
            nodes.iter().cloned().partition(|node| node.part.is_some());
        check_normals(&boundary, &inner, &points(&inner))?;
        let boundary = Vec::from_iter(points(&boundary).order().map(|n| boundary[n].clone()));
        let (on_boundary, dimensions) = (points(&boundary), nodes[0].point.len());
        let neighbours = boundary.iter().map(|node| {
            let near = on_boundary.around(&node.point, if dimensions > 2 { 13 } else { 5 });
            let near = near.into_iter().filter(|own| own.0 > 0.0).map(|own| own.1);
            let (mut alike, others): (Vec<_>, Vec<_>) =
                near.partition(|&n| are_alike(node, &boundary[n]));
            alike.retain(|&n| boundary[n].part == node.part && dimensions > 1);
            alike.truncate(if dimensions > 2 { 6 } else { 2 });
            [alike, others]
        });
        let neighbours = neighbours.collect();
        let all = Vec::from_iter(points(nodes).order().map(|n| nodes[n].point.clone()));
        let has_sides = !boundary.is_empty() && boundary.iter().all(|node| node.normal.is_some());
        let among_all = Nearest::new(all.iter().cloned());
        Ok(Self { boundary, on_boundary, neighbours, all, among_all, has_sides })
    }

    /// The numbers of a part's nodes, or of all on the boundary.
    pub fn nodes_of(&self, part: Option<&str>) -> Vec<usize> {
        let is_in = |&n: &usize| part.is_none() || self.boundary[n].part.as_deref() == part;
        (0..self.boundary.len()).filter(is_in).collect()
    }

    /// Whether a point is behind the boundary, and among the nodes.
    pub fn encloses(&self, point: &[f64]) -> bool {
        let own = self.on_boundary.around(point, 1)[0].1;
        let (node, [_, others]) = (&self.boundary[own], &self.neighbours[own]);
        let mut is_behind = height(node, point) <= 0.0;
        for other in others.iter().map(|&n| &self.boundary[n]) {
            // Behind one face of a concave edge is inside, and in front of one of a convex edge outside.
            match (height(node, &other.point) > 0.0, height(other, &node.point) > 0.0) {
                (true, true) => is_behind |= height(other, point) <= 0.0,
                (false, false) if height(other, point) > 0.0 => return false,
                _ => {}
            }
        }
        // A part of the boundary may be missing from the table.
        is_behind && {
            let (square, nearest) = self.among_all.around(point, 1)[0];
            let around = self.among_all.around(&self.all[nearest], 4 * point.len());
            square <= 2.0 * around[around.len() - 1].0
        }
    }

    /// A point on the way from a node to a neighbour, picked by two fractions.
    pub fn inside(&self, [node, way]: [f64; 2]) -> Vec<f64> {
        let own = &self.all[pick(node, self.all.len()).0];
        let near = self.among_all.around(own, 2 * own.len() + 1);
        let (other, share) = pick(way, near.len());
        own.iter().zip(&self.all[near[other].1]).map(|(a, b)| a + 0.5 * share * (b - a)).collect()
    }

    /// A point of the boundary near one of these `nodes`, with its normal, picked by three fractions.
    /// The surface between nodes is Phong's tessellation (Boubekeur and Alexa, 2008).
    pub fn on_surface(&self, nodes: &[usize], fractions: [f64; 3]) -> Option<[Vec<f64>; 2]> {
        let own = nodes[pick(fractions[0], nodes.len()).0];
        let (node, [alike, others]) = (&self.boundary[own], &self.neighbours[own]);
        let (count, least) = (node.point.len(), if others.is_empty() { 0.0 } else { -OVERHANG });
        let mut blend = vec![(node, 1.0)];
        for &fraction in fractions[1..count.min(3)].iter().filter(|_| !alike.is_empty()) {
            let (other, share) = pick(fraction, alike.len());
            let weight = least + share * (0.5 - least);
            blend.push((&self.boundary[alike[other]], weight));
            blend[0].1 -= weight;
        }
        let mixed = |value: &dyn Fn(&MeshPoint, usize) -> f64| {
            let along = |axis| blend.iter().map(|(node, share)| share * value(node, axis)).sum();
            Vec::<f64>::from_iter((0..count).map(along))
        };
        let normal = |node: &MeshPoint, axis: usize| node.normal.as_ref().map_or(0.0, |n| n[axis]);
        let flat = mixed(&|node, axis| node.point[axis]);
        let point =
            mixed(&|node, axis| flat[axis] - 0.5 * height(node, &flat) * normal(node, axis));
        let mut others = others.iter().map(|&n| &self.boundary[n]);
        if others.any(|other| (height(other, &point) > 0.0) != (height(other, &node.point) > 0.0)) {
            return None;
        }
        let normal = mixed(&normal);
        let length = dot(&normal, &normal).sqrt().max(f64::MIN_POSITIVE);
        Some([point, normal.iter().map(|n| n / length).collect()])
    }
}

/// Refuses a part whose normals mostly point at the interior nodes next to them.
fn check_normals(boundary: &[MeshPoint], inner: &[MeshPoint], tree: &Nearest) -> Result<()> {
    let mut parts = std::collections::BTreeMap::<_, Vec<_>>::new();
    for node in boundary.iter().filter(|node| node.normal.is_some()) {
        parts.entry(node.part.as_deref().unwrap_or_default()).or_default().push(node);
    }
    for (part, nodes) in parts {
        let tested = Vec::from_iter(nodes.iter().step_by(nodes.len().div_ceil(TESTED)));
        let points_inwards = |node: &&&&MeshPoint| {
            let near = tree.around(&node.point, 3);
            near.iter().all(|&(square, n)| height(node, &inner[n].point) > 0.05 * square.sqrt())
        };
        let wrong = Vec::from_iter(tested.iter().filter(points_inwards));
        if 4 * wrong.len() > tested.len() {
            let which = if 4 * wrong.len() > 3 * tested.len() { "the" } else { "some" };
            bail!(
                "{which} normals of `{part}` point into the domain, as at {:?}: they must point \
                 outwards, so change their sign",
                wrong[0].point
            );
        }
    }
    Ok(())
}
