//! The offsets and scales of the fields: first from the problem's own numbers, then as they turn out.

use tritonia_core::{Result, Rng};

use super::analysis::Role;
use super::basis::{Basis, Frame, Function};
use super::fit::Fit;
use super::plans::{At, Plans};
use super::points::{Batch, Draw, uniform};
use super::weights::{mean_square, responses};
use crate::pde::statistics::quantile;

/// A field's scale is at least this share of the size at which it would balance the other fields.
const BALANCE_SHARE: f64 = 0.03;
/// How far from 1 a size is looked for.
const DECADES: f64 = 60.0;
/// A field that has been larger is followed down only to this share of that.
pub(super) const PEAK_SHARE: f64 = 0.01;

/// The mean and the mean square of each field, and then of each output.
pub(super) fn moments(
    plans: &mut Plans,
    function: &Function,
    volume: &Batch,
) -> Result<Vec<[f64; 2]>> {
    let (block, first) = (plans.space.posed.of_fields(), volume.first());
    let rows = &volume.rows[..first.end * plans.space.posed.variables()];
    let (values, terms) = (plans.values(At { function, block, rows })?, plans.terms(block));
    let of_term = |term: usize| {
        let each = || {
            volume
                .shares
                .iter()
                .zip(values.iter().skip(term).step_by(terms))
                .filter(|own| own.1.is_finite())
        };
        let mean = each().map(|(share, x)| share * x).sum::<f64>();
        [mean, each().map(|(share, x)| share * (x - mean) * (x - mean)).sum::<f64>().sqrt()]
    };
    Ok((0..terms).map(of_term).collect())
}

/// The least size at which a field weighs as much in some term as its `forcing`, or as another field.
fn balance(field: usize, terms: &[(f64, Vec<f64>)], sizes: &[f64]) -> Option<f64> {
    let of_term = |(forcing, responses): &(f64, Vec<f64>)| {
        let others = responses.iter().zip(sizes).enumerate().filter(|(n, _)| *n != field);
        others.map(|(_, (response, size))| response * size).fold(*forcing, f64::max)
            / responses[field]
    };
    terms.iter().map(of_term).filter(|size| size.is_normal()).min_by(f64::total_cmp)
}

/// Gives the fit's function the offsets and scales that it has turned out to have. `peaks` are the
/// largest scales of earlier windows.
pub(super) fn remeasure(fit: &mut Fit, function: &mut Function, peaks: &[f64]) -> Result<()> {
    let space = fit.plans.space;
    let all = moments(fit.plans, function, &fit.batches[0])?.split_off(space.posed.fields());
    let spreads = Vec::from_iter(all.iter().map(|own| own[1]));
    let terms = Vec::from_iter(fit.responses[0].iter().map(|own| (0.0, own.clone())));
    let Frame { mut offsets, mut scales, .. } = function.frame.clone();
    for (n, [mean, spread]) in
        all.into_iter().enumerate().filter(|(n, _)| !space.posed.is_scaled[*n])
    {
        let balanced = BALANCE_SHARE * balance(n, &terms, &spreads).unwrap_or(0.0);
        let least = balanced.max(1e-6 * mean.abs()).max(PEAK_SHARE * peaks[n]);
        if spread.max(least).is_normal() {
            (offsets[n], scales[n]) = (mean, spread.max(least).max(1e-3 * scales[n]));
        }
    }
    space.rescale(function, offsets, scales);
    Ok(())
}

/// What a problem says of its fields before anything is solved.
pub(super) struct Guess {
    pub frame: Frame,
    /// Whether fields of 0 meet every equation and condition.
    pub is_homogeneous: bool,
}

/// The constants that best meet the conditions, and scales that would balance what those leave.
/// `basis` is the one that will be used, so that its plans serve. If the constants are to be the
/// start of a run, the residuals must be finite there.
pub(super) fn guess(
    plans: &mut Plans,
    basis: &Basis,
    window: [f64; 2],
    is_start: bool,
) -> Result<Guess> {
    let (space, posed) = (plans.space, &plans.space.posed);
    let draw = Draw { space, basis, window, oversampling: 1.0, points: Some(2000) };
    let (batches, fields) = (draw.all(&uniform(posed), &Rng::new(0))?, posed.fields());
    let batches = &batches[..posed.system.groups.len()];
    let constant = |offsets: &[f64]| {
        let frame =
            Frame { window, offsets: offsets.to_vec(), scales: vec![1.0; fields], viscosity: 0.0 };
        space.moved(&space.constant(frame), basis.clone(), None)
    };
    let values = |plans: &mut Plans, offsets: &[f64]| {
        let function = &constant(offsets);
        let each = batches.iter().enumerate();
        each.map(|(block, own)| plans.values(At { function, block, rows: &own.rows }))
            .collect::<Result<Vec<_>>>()
    };
    let slopes = |plans: &mut Plans, offsets: &[f64]| {
        let function = &constant(offsets);
        let each = batches.iter().enumerate();
        each.map(|(block, own)| responses(plans, At { function, block, rows: &own.rows }))
            .collect::<Result<Vec<_>>>()
    };

    let mut offsets = vec![0.0; fields];
    let (at_zero, by_field) = (values(plans, &offsets)?, slopes(plans, &offsets)?);
    let are_zero =
        moments(plans, &constant(&offsets), &batches[0])?.iter().all(|own| *own == [0.0; 2]);
    let is_homogeneous = are_zero && at_zero.iter().flatten().all(|value| *value == 0.0);
    for field in (0..fields).filter(|&n| !posed.is_scaled[n]) {
        let at_one = values(plans, &Vec::from_iter((0..fields).map(|n| f64::from(n == field))))?;
        let (mut sum, mut total) = (0.0, 0.0);
        for (block, own) in posed.blocks.iter().enumerate().take(batches.len()).skip(1) {
            for (n, &response) in by_field[block][field].iter().enumerate() {
                let (slope, value) = (
                    (at_one[block][n] - at_zero[block][n]) / response,
                    at_zero[block][n] / response,
                );
                let is_alone =
                    (0..fields).all(|other| other == field || by_field[block][other][n] == 0.0);
                let share = batches[block].shares[n / own.terms.len()];
                if is_alone && (slope * value).is_finite() && slope.abs() > 1e-6 {
                    (sum, total) = (sum - share * slope * value, total + share * slope * slope);
                }
            }
        }
        offsets[field] = if total > 0.0 { sum / total } else { 0.0 };
    }
    let is_finite = |all: &[Vec<f64>]| all.iter().flatten().all(|value| value.is_finite());
    let mut residuals = values(plans, &offsets)?;
    if !is_finite(&residuals) {
        // A density or a depth that no condition gives must not start at 0.
        let raised = Vec::from_iter(
            offsets
                .iter()
                .zip(&posed.is_scaled)
                .map(|(&own, &is)| if own == 0.0 && !is { 1.0 } else { own }),
        );
        let again = values(plans, &raised)?;
        if !is_finite(&again) && is_start {
            return Err(not_finite(plans, batches, &residuals));
        }
        (offsets, residuals) = (raised, again);
    }

    let (by_field, mut terms, mut scales) =
        (slopes(plans, &offsets)?, Vec::new(), vec![0.0; fields]);
    for (block, batch) in batches.iter().enumerate() {
        let count = plans.terms(block);
        for term in 0..count {
            let typical =
                |own: &Vec<f64>| quantile(own.iter().skip(term).step_by(count).copied(), 0.5);
            let responses = Vec::from_iter(by_field[block].iter().map(typical));
            let forcing = mean_square(batch, &residuals[block], term, count).sqrt();
            if let [field] = Vec::from_iter((0..fields).filter(|&n| responses[n] > 0.0))[..] {
                let size = forcing / responses[field];
                // A condition tells a size better than a source, which may be nearly balanced.
                let weight = if posed.blocks[block].role == Role::Equation { 0.1 } else { 1.0 };
                scales[field] = f64::max(
                    scales[field],
                    if size > 1e-9 * offsets[field].abs() { weight * size } else { 0.0 },
                );
            }
            terms.push((forcing, responses));
        }
    }
    (0..fields).filter(|&n| posed.is_scaled[n]).for_each(|n| scales[n] = 1.0);
    for _ in 0..fields.min(8) {
        let known = scales.clone();
        for field in (0..fields).filter(|&n| known[n] == 0.0) {
            let is_rounding = |size: &f64| *size <= 1e-9 * offsets[field].abs();
            scales[field] =
                balance(field, &terms, &known).filter(|own| !is_rounding(own)).unwrap_or(0.0);
        }
    }
    // A term such as a normalisation has no slope at 0, but a size at which it is met.
    let forced =
        Vec::from_iter(residuals.concat().into_iter().enumerate().filter(|own| own.1.is_normal()));
    let is_unsized =
        |n: &usize| !scales[*n].is_normal() && offsets[*n] == 0.0 && !forced.is_empty();
    for field in Vec::from_iter((0..fields).filter(is_unsized)) {
        let (mut trial, mut powers) = (offsets.clone(), [-DECADES, DECADES]);
        for _ in 0..9 {
            let middle = powers[0].midpoint(powers[1]);
            trial[field] = 10f64.powf(middle);
            let moved = values(plans, &trial)?.concat();
            powers
                [usize::from(forced.iter().any(|&(n, own)| (moved[n] - own).abs() > own.abs()))] =
                middle;
        }
        if powers.iter().all(|power| power.abs() < DECADES) {
            scales[field] = 10f64.powf(powers[1]);
        }
    }
    for (scale, offset) in scales.iter_mut().zip(&offsets).filter(|(own, _)| !own.is_normal()) {
        *scale = if offset.is_normal() { offset.abs() } else { 1.0 };
    }
    Ok(Guess { frame: Frame { window, offsets, scales, viscosity: 0.0 }, is_homogeneous })
}

fn not_finite(plans: &Plans, batches: &[Batch], residuals: &[Vec<f64>]) -> tritonia_core::Error {
    let posed = &plans.space.posed;
    let mut each = residuals.iter().enumerate().filter_map(|(block, values)| {
        let (n, terms) =
            (values.iter().position(|own| !own.is_finite())?, &posed.blocks[block].terms);
        let row = &batches[block].rows[n / terms.len() * posed.width(block)..];
        Some(terms[n % terms.len()].not_finite(values[n], &posed.system.domain.describe(row)))
    });
    each.next().unwrap_or_else(|| tritonia_core::Error::new("a residual is not finite"))
}
