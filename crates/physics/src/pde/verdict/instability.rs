//! The growth of errors where a reaction term is unstable, as `u_t = u - u^3` is near 0.

use tritonia_core::Result;

use crate::pde::collocation::PointSet;
use crate::pde::expression::Tree;
use crate::pde::network::Network;
use crate::pde::system::System;

/// Caps the growth factor, since the linearised rate holds only until the field leaves that state.
const MOST_GROWTH: f64 = 20.0;

/// For each point of the interior, how much an error made there grows by the end of the range.
/// There are none unless one field has one equation, of first order in some variable.
pub(super) fn growths(system: &System, network: &Network, interior: &PointSet) -> Result<Vec<f64>> {
    let ([field], [equation]) = (&system.fields[..], &system.groups[0].terms[..]) else {
        return Ok(Vec::new());
    };
    let terms = equation.residual.terms(&system.fields)?;
    let order = |term: &Tree, by| term.order_of(&|tree| tree.is(field), by);
    let mut reactions = terms.iter().filter(|term| order(term, None) == Some(0)).cloned();
    let Some(first) = reactions.next() else { return Ok(Vec::new()) };
    let reaction = reactions.try_fold(first, Tree::plus)?;
    let ranges = system.domain.variables.iter().enumerate();
    for (time, range) in ranges.filter(|(_, range)| !range.is_periodic) {
        let changes = Vec::from_iter(terms.iter().filter(|term| order(term, Some(time)) > Some(0)));
        let [change] = changes[..] else { continue };
        if order(change, None) != Some(1) || !change.is_multiple_of(&system.fields) {
            continue;
        }
        // For c*u_t + R(u), the rate -R'(u)/c is -R_t/(c*u_t).
        let columns = interior.values(network, system, [&reaction.derivative(time)?, change])?;
        let growth = |(n, row): (usize, &[f64])| {
            let exponent = -columns[0][n] / columns[1][n] * (range.high - row[time]);
            if exponent > 0.0 { exponent.exp().min(MOST_GROWTH) } else { 1.0 }
        };
        return Ok(interior.rows()?.enumerate().map(growth).collect());
    }
    Ok(Vec::new())
}
