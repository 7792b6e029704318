//! Measurements with noise: how much they weigh, and how uncertain they leave the solution.
//!
//! They weigh so little that the equations hold all but exactly, and each file by the inverse of its
//! own noise. A field without an equation gets the smoothness under which the measurements are most
//! probable (MacKay, 1992).

use tritonia_core::{Result, Rng};
use tritonia_learn::optim::marquardt::LeastSquares;

use super::analysis::{Posed, Role};
use super::fit::Fit;
use crate::pde::statistics::gaussian;
use crate::pde::statistics::{dot, mean, neighbours};

const LEAST_FACTOR: f64 = 3e-3;
const FIRST_PRIOR: f64 = 1e-2;
const PROBES: usize = 8;
const MOST_COMPARED: usize = 2000;

/// A factor on each term of each block.
pub(super) type Factors = Vec<Vec<f64>>;

pub(super) fn first_factors(posed: &Posed) -> Factors {
    let factor = |role| if role == Role::Prior { FIRST_PRIOR } else { 1.0 };
    posed.blocks.iter().map(|block| vec![factor(block.role); block.terms.len()]).collect()
}

fn blocks_of(fit: &Fit, role: Role) -> Vec<usize> {
    let blocks = &fit.plans.space.posed.blocks;
    (0..blocks.len()).filter(|&n| blocks[n].role == role && !fit.spans[n].is_empty()).collect()
}

/// How many parameters the measurements determine, by Hutchinson's estimate of a trace.
fn freedom(fit: &mut Fit, rng: &mut Rng) -> Result<f64> {
    let mut sum = 0.0;
    for _ in 0..PROBES {
        let signs = Vec::from_iter(fit.weights.iter().map(|_| gaussian(rng).signum()));
        let pulled = fit.pull_back(&fit.only(&signs, |role| role == Role::Measurement))?;
        let mut solved = pulled.clone();
        fit.solve(&mut solved)?;
        sum += dot(&pulled, &solved);
    }
    Ok(sum / PROBES as f64)
}

/// The variance of each weighted residual that noise gives it, or that the prior allows it.
fn variances(fit: &Fit, residuals: &[f64], freedom: f64) -> Vec<f64> {
    let (measured, mut all) = (blocks_of(fit, Role::Measurement), vec![0.0; residuals.len()]);
    let count = measured.iter().map(|&n| fit.spans[n].len() as f64).sum::<f64>();
    let (mut total, fitted) = (0.0, count / (count - freedom).max(0.1 * count));
    for span in measured.iter().map(|&n| fit.spans[n].clone()) {
        let sum = fitted * dot(&residuals[span.clone()], &residuals[span.clone()]);
        all[span.clone()].fill(sum / span.len() as f64);
        total += sum;
    }
    blocks_of(fit, Role::Prior)
        .into_iter()
        .for_each(|n| all[fit.spans[n].clone()].fill(total / count));
    all
}

/// Moves the factors towards where they belong, and says whether they are there. The normal equations
/// must have been factored.
pub(super) fn reweigh(
    fit: &mut Fit,
    residuals: &[f64],
    factors: &mut Factors,
    rng: &mut Rng,
) -> Result<bool> {
    let measured = blocks_of(fit, Role::Measurement);
    if measured.is_empty() {
        return Ok(true);
    }
    let (freedom, before) = (freedom(fit, rng)?, factors.clone());
    let variances = variances(fit, residuals, freedom);
    let misfit = measured.iter().flat_map(|&n| &variances[fit.spans[n].clone()]).sum::<f64>();
    let typical = misfit / measured.iter().map(|&n| fit.spans[n].len() as f64).sum::<f64>();
    let strongest = measured.iter().map(|&n| factors[n][0]).fold(0.0, f64::max);
    let common = match fit.defect(residuals).powi(2) / misfit {
        ..0.1 => 0.2,
        3.0.. => 2.0,
        _ => 1.0,
    };
    let common = (strongest * common).clamp(LEAST_FACTOR, 1.0) / strongest;
    for &block in &measured {
        let own = (typical / variances[fit.spans[block].start]).sqrt().clamp(0.5, 2.0);
        let factor = factors[block][0] * common * if own.is_finite() { own } else { 1.0 };
        factors[block].fill(factor.clamp(0.1 * LEAST_FACTOR, 1.0));
    }
    for block in blocks_of(fit, Role::Prior) {
        let own = &residuals[fit.spans[block].clone()];
        let change = (freedom.max(1.0) * typical / dot(own, own)).sqrt().clamp(0.1, 3.0);
        let factor = factors[block][0] * common * if change.is_finite() { change } else { 1.0 };
        factors[block].fill(factor.clamp(1e-9, 1.0));
    }
    let mut pairs = before.iter().flatten().zip(factors.iter().flatten());
    Ok(pairs.all(|(old, new)| (new / old).ln().abs() < 0.25))
}

/// What noise leaves uncertain.
#[derive(Default)]
pub(super) struct Uncertainty {
    /// Changes of the parameters that move, whose outer products sum to about their covariance.
    pub samples: Vec<Vec<f64>>,
    /// The standard deviation of each unknown's parameter.
    pub deviations: Vec<f64>,
}

/// The normal equations must have been factored, with next to no damping.
pub(super) fn uncertainty(fit: &mut Fit, residuals: &[f64], rng: &mut Rng) -> Result<Uncertainty> {
    let unknowns = fit.plans.space.posed.system.unknowns.len();
    if blocks_of(fit, Role::Measurement).is_empty() {
        return Ok(Uncertainty { samples: Vec::new(), deviations: vec![0.0; unknowns] });
    }
    let freedom = freedom(fit, rng)?;
    let (mut variances, mut all) = (variances(fit, residuals, freedom), Uncertainty::default());
    // Measurements that are met exactly still leave open what lies between them.
    for span in blocks_of(fit, Role::Prior).into_iter().map(|n| fit.spans[n].clone()) {
        let least = dot(&residuals[span.clone()], &residuals[span.clone()]) / freedom.max(1.0);
        variances[span].iter_mut().for_each(|own| *own = own.max(least));
    }
    for _ in 0..PROBES {
        let noise = variances.iter().map(|own| (own / PROBES as f64).sqrt() * gaussian(rng));
        let [change, _] = fit.correction(&Vec::from_iter(noise), 0)?;
        all.samples.push(change);
    }
    for unknown in 0..unknowns {
        let mut unit = Vec::from_iter((0..fit.columns.len()).map(|n| f64::from(n == unknown)));
        fit.solve(&mut unit)?;
        let each = fit
            .image(&unit)?
            .into_iter()
            .zip(&variances)
            .map(|(own, variance)| own * own * variance);
        all.deviations.push(each.sum::<f64>().sqrt());
    }
    Ok(all)
}

/// The part of a misfit that noise does not explain: its covariance between nearest measurements,
/// less what chance would give.
pub(super) fn systematic(posed: &Posed, rows: &[f64], misfits: &[f64]) -> f64 {
    let stride = misfits.len().div_ceil(MOST_COMPARED);
    let rows = Vec::from_iter(
        rows.chunks(rows.len() / misfits.len()).step_by(stride).map(<[f64]>::to_vec),
    );
    let misfits = Vec::from_iter(misfits.iter().step_by(stride));
    let nearest = neighbours(
        &rows,
        &Vec::from_iter(posed.system.domain.variables.iter().map(|own| own.width())),
    );
    let shared = mean(misfits.iter().zip(nearest).map(|(&own, other)| own * misfits[other]));
    // Three standard deviations, but a few measurements must not excuse any misfit.
    let chance = f64::min(3.0 * (2.0 / rows.len() as f64).sqrt(), 0.5);
    (shared - chance * mean(misfits.iter().map(|&own| own * own))).max(0.0).sqrt()
}
