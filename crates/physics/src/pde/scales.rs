//! The size of each residual, so that the loss is the same in any units.
//!
//! A term's scale is how far its residual moves when the network goes from zero to a wave whose
//! height and wavelength are those of the fields and the ranges.

use std::f64::consts::TAU;

use tritonia_core::{Result, Rng, Tensor, checked};

use super::collocation::{PointSet, read};
use super::network::Network;
use super::system::{Group, System};

const MOST_POINTS: usize = 512;
/// A condition that the field's form already meets moves only by rounding, which must not be
/// magnified. So its scale is at least this share of what it would be in the interior.
const LEAST_SHARE: f64 = 1e-2;

/// One for each term. `sets` are those of the groups.
pub(super) fn scales(system: &System, network: &Network, sets: &[PointSet]) -> Result<Vec<f64>> {
    let (mut scales, variables) = (Vec::new(), system.domain.variables.len());
    let interior: Vec<_> = sets[0].rows()?.collect();
    for (group, set) in system.groups.iter().zip(sets) {
        let own: Vec<_> = set.rows()?.collect();
        let own = (0..MOST_POINTS).map(|n| own[n * own.len() / MOST_POINTS]);
        let moved = own.clone().zip(interior.iter().cycle());
        let moved = moved.flat_map(|(own, inside)| [&inside[..variables], &own[variables..]]);
        let rows: Vec<_> = own.chain(moved).flatten().copied().collect();
        let rows = Tensor::new(&rows, [2 * MOST_POINTS, set.width() + 1])?;
        for changes in checked(|| responses(system, network, group, &rows, set.width()))? {
            let (own, moved) = changes.split_at(MOST_POINTS);
            let scale = typical(own).max(LEAST_SHARE * typical(moved));
            scales.push(if scale.is_normal() { scale } else { 1.0 });
        }
    }
    Ok(scales)
}

/// Each point gets a wave of its own, so that no equation happens to be solved by it.
fn responses(
    system: &System,
    network: &Network,
    group: &Group,
    rows: &Tensor,
    width: usize,
) -> Result<Vec<Vec<f64>>> {
    let (mut rng, variables) = (Rng::new(0), &system.domain.variables);
    let shape = [rows.shape()[0], system.fields.len()];
    let phases = rng.uniform(shape, 0.0, TAU, network.dtype);
    let slopes: Vec<_> =
        variables.iter().map(|_| rng.uniform(shape, -1.0, 1.0, network.dtype)).collect();
    let residuals = |height: f64| {
        let wave = |columns: &[Tensor]| {
            // The nodes of an integral share one wave.
            let is_at_rows = columns[0].shape()[0] == shape[0];
            let own = |all: &Tensor| if is_at_rows { all.clone() } else { all.slice(0, ..1) };
            let turns = variables.iter().zip(columns).zip(slopes.iter().map(own));
            let turns =
                turns.map(|((variable, x), slope)| variable.scaled(x) * (slope.sign() + slope));
            Ok(turns.fold(own(&phases), |angle, turn| angle + turn).sin() * height)
        };
        network.columns_with(&wave, system, group.terms.iter().map(|t| &t.residual), rows, width)
    };
    read(|| Ok(residuals(1.0)?.into_iter().zip(residuals(0.0)?).map(|(a, b)| a - b).collect()))
}

/// The median size, since a coefficient such as 1/r would rule a mean. It is 0 if nothing moves.
fn typical(changes: &[f64]) -> f64 {
    super::statistics::quantile(changes.iter().copied(), 0.5)
}
