//! What a potential takes from its data before training: where energies lie, and how they vary.

use std::collections::BTreeMap;
use std::iter::repeat;

use tritonia_core::{Result, ensure};
use tritonia_io::formats::elements;

use super::Structure;

/// Ridge regularisation, for compositions that do not tell two elements apart.
const DAMPING: f64 = 1e-9;
/// Rounds of iterative refinement, which remove the bias of the damping and of rounding.
const ROUNDS: usize = 4;

/// An energy for each element, by atomic number.
pub(super) type Offsets = BTreeMap<usize, f64>;

/// The energies of the isolated atoms among these structures. Those of one element must agree.
#[doc(hidden)]
pub fn isolated<'a>(structures: impl IntoIterator<Item = &'a Structure>) -> Result<Offsets> {
    let mut energies = Offsets::new();
    for atom in structures.into_iter().filter(|one| one.is_isolated()) {
        let (number, energy) = (atom.numbers()[0], atom.energy);
        let first = *energies.entry(number).or_insert(energy);
        ensure!(
            (first - energy).abs() <= 1e-7 * first.abs() + 1e-5,
            "the isolated {} atom has two energies, {first} and {energy}",
            elements::symbol(number as f64)
        );
    }
    Ok(energies)
}

/// The offsets that give these `energies` of structures best per atom, by weighted least squares,
/// beside the `fixed` ones. In whatever the energies leave open, as when all structures have one
/// formula, they stay at the mean energy per atom.
pub(super) fn fitted(energies: &[(&Structure, f64)], fixed: &Offsets) -> Offsets {
    let all = energies.iter().flat_map(|(structure, _)| structure.numbers());
    let mut offsets: Offsets = all.map(|&number| (number, 0.0)).collect();
    let free: Vec<_> = offsets.keys().copied().filter(|key| !fixed.contains_key(key)).collect();
    offsets.extend(fixed);
    let known = || energies.iter().copied().filter(|&(one, energy)| has_energy(one, energy));
    let weight: f64 = known().map(|(one, _)| one.weights[0]).sum();
    if weight == 0.0 {
        return offsets;
    }
    let weighted = |(one, energy): (&Structure, f64), offsets: &Offsets| {
        one.weights[0] * residual(one, energy, offsets)
    };
    let mean = known().map(|row| weighted(row, &offsets)).sum::<f64>() / weight;
    offsets.extend(free.iter().map(|&number| (number, mean)));

    let mut normal = vec![vec![0.0; free.len()]; free.len()];
    for (one, _) in known() {
        let shares = shares(one, &free);
        for &(a, first) in &shares {
            shares.iter().for_each(|&(b, second)| normal[a][b] += one.weights[0] * first * second);
        }
    }
    for (element, row) in normal.iter_mut().enumerate() {
        row[element] = if row[element] > 0.0 { row[element] * (1.0 + DAMPING) } else { 1.0 };
    }
    for _ in 0..ROUNDS {
        let mut right = vec![0.0; free.len()];
        for row in known() {
            let error = weighted(row, &offsets);
            shares(row.0, &free)
                .iter()
                .for_each(|&(element, share)| right[element] += share * error);
        }
        for (&number, step) in free.iter().zip(solve(normal.clone(), right)) {
            *offsets.entry(number).or_default() += step;
        }
    }
    offsets
}

/// The size of what is left to learn: the root mean square of the forces, or else of the energies
/// per atom beyond the offsets, or else 1.
pub(super) fn scale(structures: &[&Structure], offsets: &Offsets) -> f64 {
    let forces = structures.iter().flat_map(|one| one.force_parts().zip(repeat(one.weights[1])));
    let with_energy = structures.iter().filter(|one| has_energy(one, one.energy));
    let energies = with_energy.map(|one| (residual(one, one.energy, offsets), one.weights[0]));
    let rounding = 1e-12 * offsets.values().fold(0.0, |most, offset| offset.abs().max(most));
    [root_mean_square(forces), root_mean_square(energies)]
        .into_iter()
        .find(|&size| size > rounding)
        .unwrap_or(1.0)
}

/// How far the energies per atom differ beyond what offsets explain. NaN if there are none.
pub(super) fn range(structures: &[Structure]) -> f64 {
    let known = structures.iter().filter(|one| !one.is_isolated() && has_energy(one, one.energy));
    let energies = Vec::from_iter(known.map(|one| (one, one.energy)));
    let offsets = fitted(&energies, &Offsets::new());
    let left = || energies.iter().map(|&(one, energy)| residual(one, energy, &offsets));
    left().fold(f64::NAN, f64::max) - left().fold(f64::NAN, f64::min)
}

/// Of values with their weights.
fn root_mean_square(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let known = values.filter(|(value, _)| !value.is_nan());
    let (sum, all) = known.fold((0.0, 0.0), |(sum, all), (x, own)| (sum + own * x * x, all + own));
    f64::sqrt(sum / all)
}

fn has_energy(structure: &Structure, energy: f64) -> bool {
    !energy.is_nan() && !structure.is_empty() && structure.weights[0] > 0.0
}

/// The position among `elements` of each that is present, with its share of the atoms.
fn shares(structure: &Structure, elements: &[usize]) -> Vec<(usize, f64)> {
    let mut counts = vec![0usize; elements.len()];
    for place in structure.numbers().iter().filter_map(|z| elements.binary_search(z).ok()) {
        counts[place] += 1;
    }
    let share = |count: usize| count as f64 / structure.len() as f64;
    counts.into_iter().map(share).enumerate().filter(|&(_, share)| share > 0.0).collect()
}

/// The energy per atom that the offsets do not explain.
fn residual(structure: &Structure, energy: f64, offsets: &Offsets) -> f64 {
    let explained: f64 = structure.numbers().iter().map(|number| offsets[number]).sum();
    (energy - explained) / structure.len() as f64
}

/// Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix.
pub(super) fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
    for pivot in 0..right.len() {
        let source = matrix[pivot].clone();
        for (number, row) in matrix.iter_mut().enumerate().filter(|&(number, _)| number != pivot) {
            let factor = row[pivot] / source[pivot];
            row.iter_mut().zip(&source).for_each(|(value, above)| *value -= factor * above);
            right[number] -= factor * right[pivot];
        }
    }
    right.iter().enumerate().map(|(row, value)| value / matrix[row][row]).collect()
}
