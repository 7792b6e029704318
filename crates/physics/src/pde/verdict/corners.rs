//! Leaves corner singularities out of the verdict.
//!
//! Where two conditions disagree in a corner, as at the ends of a heated edge, no smooth network
//! meets the equation. The residual there is vast, but the conditions keep the error local.

use tritonia_core::Result;

use crate::pde::collocation::PointSet;
use crate::pde::domain::Variable;
use crate::pde::network::Network;
use crate::pde::statistics::distance;
use crate::pde::system::System;

/// How far a corner reaches, as a share of each range.
const REACH: f64 = 0.02;
/// With more variables, too much of a box is near an edge.
const MOST_VARIABLES: usize = 4;
/// A source term that is this many times its mean is concentrated there, and must not be missed.
const CONCENTRATED: f64 = 10.0;

/// Removes the points of a box's interior that are near the ends of two ranges.
pub(super) fn leave_out(interior: &mut PointSet, system: &System, network: &Network) -> Result<()> {
    let variables = &system.domain.variables;
    if !system.domain.is_box() || !(2..=MOST_VARIABLES).contains(&variables.len()) {
        return Ok(());
    }
    let mut known = Vec::new();
    for equation in &system.groups[0].terms {
        known.extend(equation.residual.terms(&system.fields)?);
    }
    known.retain(|term| !term.is_learned() && term.as_number().is_none());
    let known = if known.is_empty() { vec![] } else { interior.values(network, system, &known)? };
    let limits = Vec::from_iter(known.iter().map(|values| CONCENTRATED * distance(values, 0.0)));
    let is_at_end = |(range, x): &(&Variable, &f64)| {
        !range.is_periodic && !(range.at(REACH)..=range.at(1.0 - REACH)).contains(*x)
    };
    let counts = |(n, row): &(usize, &[f64])| {
        variables.iter().zip(*row).filter(is_at_end).count() < 2
            || known.iter().zip(&limits).any(|(values, &limit)| values[*n].abs() > limit)
    };
    let kept = interior.rows()?.enumerate().filter(counts);
    *interior = PointSet::new(&[kept.map(|(_, row)| row[..variables.len()].to_vec()).collect()])?;
    Ok(())
}
