//! What a potential takes from its data before training: where energies lie, and how they vary.

use std::collections::BTreeMap;

use super::Structure;

/// Keeps the equations solvable where compositions do not tell two elements apart.
const DAMPING: f64 = 1e-9;
/// Each round solves for what the damping and rounding left in the last.
const ROUNDS: usize = 4;

/// An energy for each element, by atomic number.
pub(super) type Offsets = BTreeMap<usize, f64>;

/// The offsets that give the energies per atom best, by least squares. In whatever the energies
/// leave open, as when all structures have one formula, they stay at the mean energy per atom.
pub(super) fn fitted(structures: &[&Structure]) -> Offsets {
    let all = structures.iter().flat_map(|structure| structure.numbers());
    let mut offsets: Offsets = all.map(|&number| (number, 0.0)).collect();
    let elements: Vec<_> = offsets.keys().copied().collect();
    let rows: Vec<_> = with_energy(structures).map(|one| (one, shares(one, &elements))).collect();
    if rows.is_empty() {
        return offsets;
    }
    let mean = rows.iter().map(|(one, _)| residual(one, &offsets)).sum::<f64>() / rows.len() as f64;
    offsets.values_mut().for_each(|offset| *offset = mean);

    let mut normal = vec![vec![0.0; elements.len()]; elements.len()];
    for (_, shares) in &rows {
        for &(a, first) in shares {
            shares.iter().for_each(|&(b, second)| normal[a][b] += first * second);
        }
    }
    for (element, row) in normal.iter_mut().enumerate() {
        row[element] = if row[element] > 0.0 { row[element] * (1.0 + DAMPING) } else { 1.0 };
    }
    for _ in 0..ROUNDS {
        let mut right = vec![0.0; elements.len()];
        for (structure, shares) in &rows {
            let error = residual(structure, &offsets);
            shares.iter().for_each(|&(element, share)| right[element] += share * error);
        }
        let steps = solve(normal.clone(), right);
        offsets.values_mut().zip(steps).for_each(|(offset, step)| *offset += step);
    }
    offsets
}

/// The size of what is left to learn: the root mean square of the forces, or else of the energies
/// per atom beyond the offsets, or else 1.
pub(super) fn scale(structures: &[&Structure], offsets: &Offsets) -> f64 {
    let forces = structures.iter().flat_map(|one| &one.forces).flatten().flatten().copied();
    let energies = with_energy(structures).map(|one| residual(one, offsets));
    let rounding = 1e-12 * offsets.values().fold(0.0, |most, offset| offset.abs().max(most));
    [root_mean_square(forces), root_mean_square(energies)]
        .into_iter()
        .find(|&size| size > rounding)
        .unwrap_or(1.0)
}

fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    let known = values.filter(|value| !value.is_nan());
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), x| (sum + x * x, count + 1.0));
    f64::sqrt(sum / count)
}

fn with_energy<'a>(structures: &[&'a Structure]) -> impl Iterator<Item = &'a Structure> {
    structures.iter().copied().filter(|one| !one.energy.is_nan() && !one.is_empty())
}

/// The position among `elements` of each that is present, with its share of the atoms.
fn shares(structure: &Structure, elements: &[usize]) -> Vec<(usize, f64)> {
    let share = |element| {
        let count = structure.numbers().iter().filter(|&number| number == element).count();
        count as f64 / structure.len() as f64
    };
    elements.iter().map(share).enumerate().filter(|&(_, share)| share > 0.0).collect()
}

/// The energy per atom that the offsets do not explain.
fn residual(structure: &Structure, offsets: &Offsets) -> f64 {
    let explained: f64 = structure.numbers().iter().map(|number| offsets[number]).sum();
    (structure.energy - explained) / structure.len() as f64
}

/// Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix.
fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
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
