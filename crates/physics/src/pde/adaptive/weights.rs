//! The weight of each residual, so that a problem is solved alike in any units.
//!
//! A residual is divided by its sensitivity: how far it moves when the fields gain a wave as high as
//! their scales and about as long as the ranges. Near a singular corner the wave is as short as the
//! distance to it, which turns the loss into the weighted norm in which such problems are well posed.

use std::f64::consts::FRAC_PI_2;

use tritonia_core::Result;

use super::analysis::{Posed, Role};
use super::plans::{At, Plans};
use super::points::Batch;
use crate::pde::sampling::inside;
use crate::pde::statistics::quantile;

/// Wave numbers, for a variable from -1 to 1. An equation cannot be blind to all three waves.
const WAVE_NUMBERS: [[f64; 5]; 3] =
    [[1.0, 0.7, 1.2, -0.9, 0.8], [0.7, -1.3, 0.9, 1.1, -1.0], [1.2, 1.0, -0.7, 0.8, 1.3]];
const NEAREST: f64 = 1e-5;

/// For each field, how far each term moves at each row when that output gains a wave of height 1.
pub(super) fn responses(plans: &mut Plans, at: At) -> Result<Vec<Vec<f64>>> {
    let (posed, terms) = (&plans.space.posed, plans.terms(at.block));
    let (count, time) = (posed.variables(), posed.time.as_ref().map(|time| time.variable));
    let rows = at.rows.chunks(posed.width(at.block));
    let is_local = posed.blocks[at.block].role != Role::Measurement;
    let [from, to] = at.function.frame.window;
    let width = |n: usize| {
        if time == Some(n) { (to - from).abs() } else { posed.system.domain.variables[n].width() }
    };
    let widths = Vec::from_iter((0..count).map(|n| width(n) * f64::from(is_local)));
    let stretches = Vec::from_iter(rows.flat_map(|row| stretches(posed, row, &widths)));
    let of_field = |field: usize| {
        let mut squares = vec![0.0; stretches.len() / count * terms];
        let mut trees = posed.blocks[at.block].terms.iter().map(|term| &term.residual);
        if trees.all(|tree| tree.order_in(field, None).is_none()) {
            return Ok(squares);
        }
        let waves = if count == 1 { 2 } else { WAVE_NUMBERS.len() };
        for (numbers, phase) in
            WAVE_NUMBERS[..waves].iter().flat_map(|own| [(own, 0.0), (own, FRAC_PI_2)])
        {
            let number = |n: usize| numbers[n % 5] * if time == Some(n) { 1.0 } else { 2.0 };
            let heights = (0..posed.fields()).map(|own| f64::from(own == field));
            let wave = Vec::from_iter((0..count).map(number).chain([phase]).chain(heights));
            let changes = plans.response(at, &stretches, &wave)?;
            squares.iter_mut().zip(changes).for_each(|(sum, own)| *sum += own * own / waves as f64);
        }
        Ok(squares.into_iter().map(f64::sqrt).collect())
    };
    (0..posed.fields()).map(of_field).collect()
}

/// How much shorter a wave is along each variable at this point, for ranges of these `widths`.
fn stretches(posed: &Posed, row: &[f64], widths: &[f64]) -> impl Iterator<Item = f64> {
    let nearness =
        Vec::from_iter(posed.corners.iter().map(|corner| corner.nearness(row).max(NEAREST)));
    widths.iter().enumerate().map(move |(n, width)| {
        let each =
            posed.corners.iter().zip(&nearness).map(|(corner, own)| corner.wave_number(n, *own));
        (0.25 * width * each.fold(0.0, f64::max)).max(1.0)
    })
}

/// How large an error may be at this point, relative to one far from any corner.
fn allowance(posed: &Posed, row: &[f64]) -> f64 {
    let each = posed.corners.iter().map(|corner| {
        let power = if corner.is_conflict { -0.5 } else { 1.0 / 3.0 };
        corner.nearness(row).clamp(NEAREST, 1.0).powf(power)
    });
    each.product()
}

/// For each row and term, what its residual is divided by. It is infinite if nothing moves it.
pub(super) fn sensitivities(plans: &mut Plans, at: At, by_field: &[Vec<f64>]) -> Result<Vec<f64>> {
    let (posed, terms) = (&plans.space.posed, plans.terms(at.block));
    let (role, width) = (posed.blocks[at.block].role, posed.width(at.block));
    let together = |by_field: &[Vec<f64>]| {
        let each = |n: usize| {
            by_field.iter().zip(&at.function.frame.scales).map(move |(own, scale)| own[n] * scale)
        };
        Vec::from_iter((0..by_field[0].len()).map(|n| each(n).fold(0.0, f64::hypot)))
    };
    let (mut all, mut elsewhere) = (together(by_field), Vec::new());
    // A condition that a form meets moves only by rounding, which must not be magnified.
    if posed.has_forms && role == Role::Condition && !all.is_empty() {
        let points = inside(posed.system.domain.interior(&mut tritonia_core::Rng::new(0)), 8)?;
        let rows = points.iter().zip(at.rows.chunks(width).cycle());
        let rows =
            Vec::from_iter(rows.flat_map(|(point, row)| [point, &row[point.len()..]].concat()));
        elsewhere = together(&responses(plans, At { rows: &rows, ..at })?);
    }
    for term in 0..terms {
        let column =
            |all: &[f64], share| quantile(all.iter().skip(term).step_by(terms).copied(), share);
        let (least, typical) =
            ((0.3 * column(&all, 0.05)).max(1e-2 * column(&elsewhere, 0.5)), column(&all, 0.5));
        for (own, row) in all.iter_mut().skip(term).step_by(terms).zip(at.rows.chunks(width)) {
            *own = match role {
                _ if least == 0.0 => fallback(posed, at.block),
                // Noise does not depend on how a quantity follows from the fields.
                Role::Measurement => typical.max(least),
                _ => own.max(least) * allowance(posed, row),
            };
        }
    }
    Ok(all)
}

/// For a term that no field moves. The user's must still be met, by the unknowns or a later step.
fn fallback(posed: &Posed, block: usize) -> f64 {
    if block < posed.system.groups.len() { 1.0 } else { f64::INFINITY }
}

/// The factor on the residuals of a block, whose errors reach the solution more directly than those
/// of an equation, which are mostly short waves.
pub(super) fn emphasis(role: Role) -> f64 {
    match role {
        Role::Condition => 3.0,
        Role::Handover => 10.0,
        Role::Equation | Role::Measurement | Role::Prior => 1.0,
    }
}

/// The root mean square of a term's column, over the rows of a batch.
pub(super) fn mean_square(batch: &Batch, values: &[f64], term: usize, terms: usize) -> f64 {
    let each = batch.shares.iter().zip(values.iter().skip(term).step_by(terms));
    let (sum, total) =
        each.fold((0.0, 0.0), |(sum, total), (share, x)| (sum + share * x * x, total + share));
    if total > 0.0 { sum / total } else { 0.0 }
}
