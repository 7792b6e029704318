//! A pair potential that is fitted to forces alone. Its stresses are rough, but they have the unit
//! and the sign that go with those forces.

use std::collections::BTreeSet;

use tritonia_neighbours::vector::{Vector, length, scaled};

use crate::atoms::offsets::solve;
use crate::atoms::{Neighbours, Structure};

/// The pair force is piecewise linear in the distance, with this many knots.
const KNOTS: usize = 16;
/// With more elements, all pairs share one function.
const MOST_ELEMENTS: usize = 5;
/// The cut-off, in nearest-neighbour distances.
const REACH: f64 = 2.1;
/// Far more than lie within that reach in any real matter.
const MOST_NEIGHBOURS: usize = 300;
/// Shares of the largest curvature. Where the forces leave the stresses open, as in a short trajectory
/// of a small cell, the two fits disagree.
const DAMPINGS: [f64; 2] = [1e-6, 1e-3];
/// The share of the forces' mean square that the fit must explain.
const LEAST_EXPLAINED: f64 = 0.5;
/// This many distinct force components are needed for each unknown. A symmetric crystal has so few
/// that pair forces of either sign would fit them.
const FORCES_PER_UNKNOWN: usize = 3;

/// What one unknown adds to the pull along an edge: the receiver, the unknown, the edge's vector, and
/// the factor of that vector.
type Contribution = (usize, usize, Vector, f64);

/// For each damping the stress of each structure, unless pairs explain the forces poorly or too few forces fix them.
/// All have forces and a volume.
pub(super) fn stresses(structures: &[&Structure]) -> Option<Vec<Vec<[Vector; 3]>>> {
    let basis = Basis::new(structures)?;
    let unknowns = basis.elements.len().max(1) * (basis.elements.len().max(1) + 1) / 2 * KNOTS;
    let (mut normal, mut right) = (vec![vec![0.0; unknowns]; unknowns], vec![0.0; unknowns]);
    let (mut squares, mut by_unknown) = (0.0, Vec::new());
    for structure in structures {
        let (parts, volume) = (basis.parts(structure)?, structure.cell().volume()?);
        let mut stress = vec![[[0.0; 3]; 3]; unknowns];
        for own in parts.chunk_by(|one, other| one.0 == other.0) {
            let mut row = vec![[0.0; 3]; unknowns];
            for &(_, unknown, vector, factor) in own {
                for (axis, pull) in scaled(vector, factor).into_iter().enumerate() {
                    row[unknown][axis] += pull;
                    let sums = stress[unknown][axis].iter_mut().zip(vector);
                    sums.for_each(|(sum, part)| *sum += pull * part / (2.0 * volume));
                }
            }
            let force = structure.forces.as_ref()?[own[0].0];
            let used = Vec::from_iter((0..unknowns).filter(|&unknown| row[unknown] != [0.0; 3]));
            for (axis, force) in force.into_iter().enumerate().filter(|(_, force)| !force.is_nan())
            {
                squares += force * force;
                for &a in &used {
                    right[a] += row[a][axis] * force;
                    used.iter().for_each(|&b| normal[a][b] += row[a][axis] * row[b][axis]);
                }
            }
        }
        by_unknown.push(stress);
    }
    let used = (0..unknowns).filter(|&at| normal[at][at] > 0.0).count();
    if distinct_forces(structures) < FORCES_PER_UNKNOWN * used {
        return None;
    }
    let largest = (0..unknowns).map(|at| normal[at][at]).fold(0.0, f64::max);
    let fit = |damping: f64| {
        let mut normal = normal.clone();
        (0..unknowns).for_each(|at| normal[at][at] += damping * largest);
        let pulls = solve(normal, right.clone());
        let explained: f64 = pulls.iter().zip(&right).map(|(pull, right)| pull * right).sum();
        let total = |stress: &Vec<[Vector; 3]>| {
            let part =
                |a: usize, b: usize| stress.iter().zip(&pulls).map(|(s, x)| s[a][b] * x).sum();
            std::array::from_fn(|a| std::array::from_fn(|b| part(a, b)))
        };
        (explained > LEAST_EXPLAINED * squares).then(|| by_unknown.iter().map(total).collect())
    };
    DAMPINGS.into_iter().map(fit).collect()
}

/// The number of sizes among the components of the forces, to a ten-thousandth of the largest.
fn distinct_forces(structures: &[&Structure]) -> usize {
    let all = || structures.iter().flat_map(|one| one.force_parts());
    let largest = all().fold(0.0, |most, force| force.abs().max(most));
    BTreeSet::from_iter(all().map(|force| (1e4 * force.abs() / largest) as u32)).len()
}

struct Basis {
    /// Empty if they are not told apart.
    elements: Vec<usize>,
    /// The distances of the first knot and of the cut-off, where the pull is 0.
    range: [f64; 2],
}

impl Basis {
    fn new(structures: &[&Structure]) -> Option<Self> {
        let mut nearest = Vec::new();
        for structure in structures {
            // Even in the closest packing, a neighbour is within 1.13 of this side.
            let side = (structure.cell().volume()? / structure.len() as f64).cbrt();
            let found =
                Neighbours::find(structure.positions(), structure.cell(), 1.2 * side).ok()?;
            let mut own = vec![f64::INFINITY; structure.len()];
            found.iter().for_each(|([atom, _], vector)| own[atom] = own[atom].min(length(vector)));
            nearest.extend(own);
        }
        nearest.sort_by(f64::total_cmp);
        let range = [*nearest.first()?, REACH * nearest[nearest.len() / 2]];
        let all = BTreeSet::from_iter(structures.iter().flat_map(|one| one.numbers()).copied());
        let elements = if all.len() <= MOST_ELEMENTS { Vec::from_iter(all) } else { Vec::new() };
        (range[0] > 0.0).then_some(Self { elements, range })
    }

    fn parts(&self, structure: &Structure) -> Option<Vec<Contribution>> {
        let [first, cutoff] = self.range;
        let found = Neighbours::find(structure.positions(), structure.cell(), cutoff).ok()?;
        if found.len() > MOST_NEIGHBOURS * structure.len() {
            return None;
        }
        let kind =
            |atom: usize| self.elements.binary_search(&structure.numbers()[atom]).unwrap_or(0);
        let mut parts = Vec::new();
        for ([receiver, sender], vector) in found.iter() {
            let (a, b, distance) = (kind(receiver), kind(sender), length(vector));
            let start = (a.max(b) * (a.max(b) + 1) / 2 + a.min(b)) * KNOTS;
            let place = ((distance - first) / (cutoff - first) * KNOTS as f64).max(0.0);
            let (knot, beyond) = (place as usize, place.fract());
            for (knot, share) in [(knot, 1.0 - beyond), (knot + 1, beyond)] {
                if knot < KNOTS {
                    parts.push((receiver, start + knot, vector, share / distance));
                }
            }
        }
        Some(parts)
    }
}
