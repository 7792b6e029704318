//! Finds a part of the boundary that needs a condition and has none.
//!
//! A network is smooth across such a part, so it finds one of the many solutions, and no residual shows it.

use tritonia_core::{Result, Tensor};

use super::conflicts::with_outputs;
use super::{Block, Region, at_level, spread_over, time};
use crate::pde::domain::Domain;
use crate::pde::expression::Tree;
use crate::pde::statistics::quantile;
use crate::pde::system::System;

const TRIES: usize = 256;
/// A part is named if this share of it is bare.
const LEAST_SHARE: f64 = 0.05;
/// Where the first derivative outweighs the second by more, as on an axis or at an outflow, a
/// condition is not needed. Nor is it where the second has fallen to the inverse of that.
const SINGULAR: f64 = 100.0;

pub(super) fn fault(system: &System, blocks: &[Block]) -> Result<Option<String>> {
    let (domain, count) = (&system.domain, system.domain.variables.len());
    let conditions = &blocks[1..system.groups.len()];
    let ties_ends =
        conditions.iter().flat_map(|own| &own.terms).any(|own| own.residual.is_nonlocal());
    let is_skipped = |axis: usize| {
        ties_ends
            || domain.variables[axis].is_periodic
            || time::start(system, blocks, axis).is_some()
    };
    for part in domain.smallest_parts().into_iter().filter(|_| count > 1) {
        if domain.across(&part).is_some_and(is_skipped) {
            continue;
        }
        let mut rows = spread_over(&domain.surface(&part), TRIES);
        let all = rows.len();
        for block in conditions {
            let holds = block
                .filter
                .as_ref()
                .map(|own| at_level(system, 0.0, std::slice::from_ref(own), &rows));
            let mut holds = holds.transpose()?.into_iter().flatten().flatten();
            rows.retain(|row| holds.next() == Some(0.0) || !covers(domain, block, &part, row));
        }
        if rows.len() as f64 > LEAST_SHARE * all as f64
            && is_diffusive(system, &rows[rows.len() / 2])?
        {
            let what = if rows.len() == all { "" } else { "a part of " };
            return Ok(Some(format!(
                "there are too few conditions, so this is one of many solutions: {what}`{}` has none, as at \
                 {}. If nothing flows through it, say so, as in u_n = 0",
                part.escape_debug(),
                domain.describe_roughly(&rows[rows.len() / 2])
            )));
        }
    }
    Ok(None)
}

fn covers(domain: &Domain, block: &Block, part: &str, row: &[f64]) -> bool {
    block.strata.iter().any(
        |own| matches!(&own.region, Region::Part(named) if domain.shares_place(named, part, row)),
    )
}

/// Whether an equation has a regular second derivative along the normal at this row.
fn is_diffusive(system: &System, row: &[f64]) -> Result<bool> {
    let (variables, fields) = (&system.domain.variables, system.fields.len());
    let (point, normal) = row.split_at(variables.len());
    let trees =
        Vec::<Tree>::from_iter(system.groups[0].terms.iter().map(|own| own.residual.clone()));
    let length =
        normal.iter().zip(variables).map(|(n, range)| (n * range.width()).abs()).sum::<f64>();
    // How far each equation moves when the outputs rise as a power of the depth below a point.
    let response = |point: &[f64], power: f64| -> Result<Vec<f64>> {
        let at = |height: f64| {
            let outputs = |columns: &[Tensor]| {
                let steps = columns
                    .iter()
                    .zip(point)
                    .zip(normal)
                    .map(|((x, at), n)| (x - *at) * (n / length));
                let own = steps.fold(columns[0].zeros_like(), |sum, own| sum + own).pow(power)
                    * height
                    + 1.0;
                Ok(Tensor::concat(&vec![own; fields], 1))
            };
            with_outputs(system, &outputs, &trees, &[point.to_vec()]).map(|own| own.concat())
        };
        Ok(at(1.0)?.into_iter().zip(at(0.0)?).map(|(a, b)| (a - b).abs()).collect())
    };
    let inner = Vec::from_iter(point.iter().zip(normal).map(|(x, n)| x - 0.3 * length * n));
    let (first, second, within) =
        (response(point, 1.0)?, response(point, 2.0)?, response(&inner, 2.0)?);
    let is_of_second_order = |n: usize| {
        (0..normal.len()).any(|axis| normal[axis] != 0.0 && trees[n].order_by(axis) >= Some(2))
    };
    let is_regular = |n: usize| {
        is_of_second_order(n)
            && SINGULAR * second[n] > first[n].max(quantile([within[n]], 0.0))
            && first[n].is_finite()
    };
    Ok((0..trees.len()).any(is_regular))
}
