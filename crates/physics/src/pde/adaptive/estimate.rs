//! The error of a function, without a reference.
//!
//! The error solves the problem linearised about the function, with its residuals as the sources. That
//! is solved on new points, among more functions than the solution has. Whatever residual remains is
//! taken to be amplified as the rest was. A window also inherits the error of the one before it.

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, Rng};
use tritonia_learn::optim::marquardt::LeastSquares;

use super::analysis::Role;
use super::basis::{Basis, Function};
use super::fit::Fit;
use super::noise::{self, Factors};
use super::plans::{At, Plans};
use super::points::{Densities, Draw};
use super::sizes::{self, PEAK_SHARE};
use super::weights;
use crate::pde::statistics::dot;

/// Stands for a number that is not finite, so that a checkpoint can hold it.
const HUGE: f64 = 1e100;
/// The least and the most points at which the equations are looked at, for what training has missed.
const SCANNED: [usize; 2] = [4096, 60_000];

/// A function, with what is known of its error.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Piece {
    pub function: Function,
    /// The same function in a larger basis.
    pub enriched: Function,
    /// Changes of its parameters. The first undoes the error, and any others are samples of noise.
    pub errors: Vec<Vec<f64>>,
    pub fields: Vec<Summary>,
    /// The error that arises within the window, for the worst field and relative to its `size`.
    pub local: f64,
    /// The length of the weighted residuals, and of what no correction removes.
    pub defect: f64,
    pub remainder: f64,
    /// The largest ratio of a change of the fields to that of the residuals.
    pub condition: f64,
    /// For each term of the user's, its mean residual relative to its sensitivity, or none if it does
    /// not count in this window. For measurements, also the part of that which is not noise.
    pub residuals: Vec<Option<[f64; 2]>>,
    /// For each unknown's parameter, its error and its standard deviation under noise.
    pub unknowns: Vec<[f64; 2]>,
}

/// One field in one window. The errors are root mean squares.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Summary {
    pub mean: f64,
    pub spread: f64,
    /// What an error is compared with: the spread, unless the field is all but constant.
    pub size: f64,
    pub error: f64,
    pub noise: f64,
}

pub(super) struct Estimator<'e> {
    pub earlier: Option<&'e Piece>,
    pub factors: &'e Factors,
    pub densities: &'e mut Densities,
    /// The largest size of each field in earlier windows.
    pub peaks: &'e [f64],
    pub rng: Rng,
}

fn bounded(value: f64) -> f64 {
    if value.is_nan() { HUGE } else { value.clamp(-HUGE, HUGE) }
}

/// More functions: higher degrees, or wider layers and a short series.
pub(super) fn enriched(basis: &Basis, variables: usize) -> Basis {
    if basis.widths.is_empty() {
        let more = |degree: &usize| {
            degree + if variables > 2 { 2.max(degree / 8) } else { 3.max(degree / 8) }
        };
        return Basis::new(basis.degrees.iter().map(more).collect(), Vec::new());
    }
    let degree = [24, 10, 6, 4].get(variables - 1).map_or(Vec::new(), |&own| vec![own; variables]);
    let widths = basis.widths.iter().map(|width| width + 2.max(width / 6)).collect();
    Basis { room: degree.clone(), degrees: degree, widths }
}

impl Estimator<'_> {
    pub fn piece(mut self, plans: &mut Plans, function: &Function) -> Result<Piece> {
        let (space, posed) = (plans.space, &plans.space.posed);
        let larger = space.moved(
            function,
            enriched(&function.basis, posed.variables()),
            Some(&mut self.rng),
        );
        plans.charge_for(&function.basis, &larger.basis);
        let oversampling = if function.basis.widths.is_empty() { 2.2 } else { 5.0 };
        let draw = Draw {
            space,
            basis: &larger.basis,
            window: function.frame.window,
            oversampling,
            points: None,
        };
        self.scan(plans, function, &draw)?;
        let batches = draw.all(self.densities, &self.rng.stream(1))?;
        let earlier = self.earlier.map(|piece| &piece.function);
        let fit = &mut Fit::new(plans, larger.clone(), batches, earlier, self.factors, true)?;
        let (residuals, _) = fit.residuals(&fit.position())?;
        let metric = fit.linearise(&fit.position())?;
        fit.allow_refining(&residuals);
        let mut damping = if fit.may_refine { 1e-19 } else { 1e-16 };
        while !fit.factor(&Vec::from_iter(metric.iter().map(|own| own * damping)))? && damping < 1.0
        {
            damping *= 10.0;
        }

        let exact = fit.only(&residuals, Role::is_exact);
        let [mut local, rest] = fit.correction(&exact, 2)?;
        let (defect, remainder) = (fit.defect(&exact), fit.defect(&rest));
        let removed = Vec::from_iter(exact.iter().zip(&rest).map(|(all, rest)| all - rest));
        let inflation = bounded((defect / fit.defect(&removed)).max(1.0));
        local.iter_mut().for_each(|own| *own *= inflation);
        let mut total = self.inherited(fit)?;
        total.iter_mut().zip(&local).for_each(|(total, own)| *total += own);
        let noise = noise::uncertainty(fit, &residuals, &mut self.rng)?;

        let count = posed.fields();
        let moments = sizes::moments(fit.plans, &larger, &fit.batches[0])?;
        let (local_errors, errors) = (sizes_of(fit, &local)?, sizes_of(fit, &total)?);
        let noises =
            noise.samples.iter().map(|own| sizes_of(fit, own)).collect::<Result<Vec<_>>>()?;
        // Far from a solution, the linearised problem says little.
        let least = if fit.lost > 1e-2 { 1.0 } else { (remainder * remainder).min(1.0) };
        let summary = |n: usize| {
            let [mean, spread] = moments[n];
            let unit = posed.units[n]
                * function.frame.scales[n]
                * if posed.is_scaled[n] || posed.has_forms { 1e-3 } else { 1.0 };
            let size = spread.max(PEAK_SHARE * mean.abs().max(self.peaks[n])).max(unit);
            let error = errors[n].max(least * size);
            let noise = noises.iter().fold(0.0, |sum, own| own[n].hypot(sum));
            let [mean, spread, size, error, noise] =
                [mean, spread, size, error, noise].map(bounded);
            Summary { mean, spread, size, error, noise }
        };
        let fields = Vec::from_iter((0..count).map(summary));
        let worst = fields.iter().zip(local_errors).map(|(own, error)| bounded(error / own.size));
        let unknowns = total
            .iter()
            .zip(&noise.deviations)
            .map(|(error, noise)| [error.abs(), *noise].map(bounded));
        let (local, unknowns) = (worst.fold(least, f64::max), unknowns.collect());
        let errors = [&total].into_iter().chain(&noise.samples);
        let errors = errors.map(|own| fit.spread(own).into_iter().map(bounded).collect()).collect();
        let piece = Piece {
            function: function.clone(),
            errors,
            fields,
            local,
            defect: bounded(defect),
            remainder: bounded(remainder),
            condition: bounded(condition(fit, &mut self.rng)?),
            residuals: relative_residuals(fit, &residuals),
            unknowns,
            enriched: larger,
        };
        Ok(piece)
    }

    /// Looks at the equations at many points, and sends some of the next draw where they are not met.
    fn scan(&mut self, plans: &mut Plans, function: &Function, draw: &Draw) -> Result<()> {
        let (posed, terms) = (&plans.space.posed, plans.terms(0));
        let count = (10 * plans.space.active(&function.basis).len()).clamp(SCANNED[0], SCANNED[1]);
        let is_volume = |own: &_| std::ptr::eq(own, &posed.blocks[0].strata[0]);
        let counts = |own: &_| if is_volume(own) { count } else { 0 };
        let mut batch =
            draw.block(&posed.blocks[0], &self.densities[0], &counts, &self.rng.stream(0))?;
        plans.work += 3e4 * count as f64;
        let mut values = plans.values(At { function, block: 0, rows: &batch.rows })?;
        batch.drop_lost(&values);
        let squares = Vec::from_iter(
            (0..terms).map(|term| weights::mean_square(&batch, &values, term, terms)),
        );
        for ((own, share), row) in
            values.chunks_mut(terms).zip(&batch.shares).zip(batch.rows.chunks(posed.variables()))
        {
            let is_regular =
                *share > 0.0 && posed.corners.iter().all(|corner| corner.nearness(row) > 0.3);
            for (own, square) in own.iter_mut().zip(&squares) {
                *own = if is_regular && square.is_normal() {
                    share * *own * *own / square
                } else {
                    0.0
                };
            }
        }
        let as_before = vec![1.0; batch.len()];
        self.densities[0][0] =
            batch.adapted(&[(0.7, &as_before), (0.3, &values)], 0.9).swap_remove(0);
        Ok(())
    }

    /// The change that follows from correcting the window before.
    fn inherited(&self, fit: &mut Fit) -> Result<Vec<f64>> {
        let time = fit.plans.space.posed.time.as_ref();
        let Some((earlier, block)) = self.earlier.zip(time.map(|time| time.handover)) else {
            return Ok(vec![0.0; fit.columns.len()]);
        };
        let at = At { function: &earlier.enriched, block, rows: &fit.batches[block].rows };
        let (changes, span) =
            (fit.plans.tangents(at, &earlier.errors[0])?, fit.spans[block].clone());
        let mut sources = vec![0.0; fit.weights.len()];
        for ((source, weight), change) in
            sources[span.clone()].iter_mut().zip(&fit.weights[span]).zip(changes)
        {
            *source = -weight * change;
        }
        let [change, _] = fit.correction(&sources, 1)?;
        Ok(change)
    }
}

/// The fields and outputs that a change of the parameters moves, at the rows of the volume.
fn moved_fields(fit: &mut Fit, change: &[f64]) -> Result<Vec<f64>> {
    let (posed, direction) = (&fit.plans.space.posed, fit.spread(change));
    let rows = &fit.batches[0].rows[..fit.batches[0].first().end * posed.variables()];
    fit.plans.tangents(At { function: &fit.function, block: posed.of_fields(), rows }, &direction)
}

/// The root mean square of that, for each field.
fn sizes_of(fit: &mut Fit, change: &[f64]) -> Result<Vec<f64>> {
    let (changes, count) = (moved_fields(fit, change)?, fit.plans.space.posed.fields());
    Ok((0..count)
        .map(|n| weights::mean_square(&fit.batches[0], &changes, n, 2 * count).sqrt())
        .collect())
}

/// By inverse iteration, the most that the fields and unknowns can change for a given change of the
/// residuals, each in its own scale. It is all but infinite if conditions are missing.
fn condition(fit: &mut Fit, rng: &mut Rng) -> Result<f64> {
    let posed = &fit.plans.space.posed;
    let (count, unknowns) = (posed.fields(), posed.system.unknowns.len());
    let mut change = rng.normal([fit.columns.len()], DType::F64).to_vec::<f64>()?;
    let mut ratio = 0.0;
    for round in 0..4 {
        let (mut changes, scales) = (moved_fields(fit, &change)?, &fit.function.frame.scales);
        let mut square = dot(&change[..unknowns], &change[..unknowns]);
        for (row, share) in changes.chunks_mut(2 * count).zip(&fit.batches[0].shares) {
            for n in 0..count {
                let weight = share / (scales[n] * posed.units[n]).powi(2);
                square += weight * row[n] * row[n];
                (row[n], row[count + n]) = (weight * row[n], 0.0);
            }
        }
        if round == 3 {
            let image = fit.image(&change)?;
            ratio = (square / dot(&image, &image)).sqrt();
            break;
        }
        let rows = &fit.batches[0].rows[..changes.len() / (2 * count) * posed.variables()];
        let mut sums = vec![0.0; fit.function.parameters.len()];
        fit.plans.pull_back(
            At { function: &fit.function, block: posed.of_fields(), rows },
            &changes,
            &mut sums,
        )?;
        fit.plans.ranks.sum(&mut sums)?;
        sums[..unknowns].copy_from_slice(&change[..unknowns]);
        change = fit.columns.iter().map(|&n| sums[n] / square.sqrt()).collect();
        fit.solve(&mut change)?;
    }
    Ok(ratio)
}

fn relative_residuals(fit: &Fit, residuals: &[f64]) -> Vec<Option<[f64; 2]>> {
    let (posed, mut all) = (&fit.plans.space.posed, Vec::new());
    for (number, block) in posed.blocks[..posed.system.groups.len()].iter().enumerate() {
        let (batch, terms) = (&fit.batches[number], block.terms.len());
        for term in 0..terms {
            let places = fit.spans[number].clone().skip(term).step_by(terms);
            let relative = |n: usize| match fit.weights[n] {
                0.0 => 0.0,
                weight => residuals[n] / weight / fit.sensitivities[n],
            };
            let own = Vec::from_iter(places.map(relative));
            let size = dot(&batch.shares, &Vec::from_iter(own.iter().map(|own| own.abs())))
                / batch.shares.iter().sum::<f64>();
            let is_measured = block.role == Role::Measurement && term == 0;
            let systematic =
                || if is_measured { noise::systematic(posed, &batch.rows, &own) } else { size };
            all.push((!own.is_empty()).then(|| [size, systematic()].map(bounded)));
        }
    }
    all
}
