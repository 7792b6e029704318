//! Decides which equations and conditions are met.

use tritonia_core::Result;

use super::Verdict;
use super::forcing::{FAINTEST, Forcing};
use super::probe::{Probe, Residuals};
use crate::pde::statistics::{mean, neighbours};
use crate::pde::system::{System, Term};

/// The largest relative residual of an equation or a condition that is met.
const LIMIT: f64 = 0.025;
/// The same for an equation of second or higher order, which smooths out much of its residual.
const SMOOTHING_LIMIT: f64 = 0.05;
/// The same for the part of a misfit to measurements that noise does not explain.
const MEASURED_LIMIT: f64 = 0.25;
/// A small initial value may grow, so it is judged by its own size, down to this share of the field's.
const LEAST_START: f64 = 1e-2;
const MOST_MEASUREMENTS: usize = 2000;

pub(super) struct Judge<'a> {
    pub probe: &'a Probe<'a>,
    pub forcing: &'a Forcing,
    /// How much an error grows that is made at each point of the interior, if that is known.
    pub growths: &'a [f64],
}

impl Judge<'_> {
    /// A field that is truly 0 is learned as noise, whose residuals are never small relative to its
    /// own size. So if the verdict fails, it is tried again with the flattest fields replaced by
    /// constants.
    pub fn verdict(&self) -> Result<Verdict> {
        let sizes = &self.probe.sizes;
        let mut levels = vec![None; sizes.len()];
        let plain = self.verdict_with(&levels)?;
        if plain.faults.is_empty() {
            return Ok(plain);
        }
        let mut flat = Vec::from_iter((0..levels.len()).filter(|&n| sizes[n].level().is_some()));
        let share = |&n: &usize| sizes[n].spread / sizes[n].scale;
        flat.sort_by(|a, b| share(a).total_cmp(&share(b)));
        for alike in flat.chunk_by(|a, b| share(b) <= 3.0 * share(a)) {
            alike.iter().for_each(|&n| levels[n] = sizes[n].level());
            let verdict = self.verdict_with(&levels)?;
            if verdict.faults.is_empty() {
                return Ok(verdict);
            }
        }
        Ok(plain)
    }

    fn verdict_with(&self, levels: &[Option<f64>]) -> Result<Verdict> {
        let (system, readings) = (self.probe.system, self.probe.read(levels)?);
        let amplifications = self.forcing.amplifications(&readings);
        let mut verdict = Verdict { residuals: Vec::new(), faults: Vec::new() };
        for (n, (term, reading)) in system.terms().zip(&readings).enumerate() {
            let group = &system.groups[reading.group];
            let (mut relative, size) = (reading.relative(), reading.size());
            let is_met = if group.is_measured(&system.domain) && group.terms[0].name == term.name {
                relative <= 1.0 && self.systematic(reading) <= MEASURED_LIMIT * size
            } else {
                let own = match reading.group {
                    0 => self.accumulation(term, reading, levels).max(self.instability(reading)),
                    _ => self.smallness(reading, self.forcing.of_all[n]),
                };
                relative *= own.max(amplifications[n]);
                let smooths = reading.group == 0 && term.residual.network_order() >= Some(2);
                relative <= if smooths { SMOOTHING_LIMIT } else { LIMIT }
            };
            if !is_met {
                verdict.faults.push(format!("{}, `{}`, is not met", term.name, term.text.brief()));
            }
            verdict.residuals.push((term.name.clone(), relative));
        }
        Ok(verdict)
    }

    /// The factor on the residual of a small initial condition of size `source`, whose error may
    /// grow.
    fn smallness(&self, reading: &Residuals, source: f64) -> f64 {
        let share = source / reading.size();
        let may_grow = share > FAINTEST && self.is_initial(reading.group);
        if may_grow { share.clamp(LEAST_START, 1.0).recip() } else { 1.0 }
    }

    /// Whether it is a condition at one value of a variable, and no other is at another.
    fn is_initial(&self, group: usize) -> bool {
        let place = |group: usize, variable: usize| {
            let rows = &self.probe.rows[group];
            let first = rows[0][variable];
            rows.iter().all(|row| row[variable] == first).then_some(first)
        };
        let System { domain, groups, .. } = self.probe.system;
        let conditions = (1..groups.len()).filter(|&n| !groups[n].is_measured(domain));
        (0..domain.variables.len()).any(|variable| {
            let mut places = conditions.clone().filter_map(|n| place(n, variable));
            place(group, variable).is_some_and(|own| places.all(|other| other == own))
        })
    }

    /// The factor on an equation's residual for accumulating over the oscillations of its fields.
    fn accumulation(&self, term: &Term, reading: &Residuals, levels: &[Option<f64>]) -> f64 {
        let Probe { system, rows, sizes, .. } = self.probe;
        let fields =
            (0..levels.len()).filter(|&n| levels[n].is_none() && reading.responses[n] > 0.0);
        let ranges = &system.domain.variables;
        let is_linear = term.residual.is_linear_in(&system.fields);
        let each =
            fields.map(|n| sizes[n].accumulation(&reading.residuals, is_linear, &rows[0], ranges));
        each.fold(1.0, f64::max)
    }

    /// The factor on an equation's residual for lying where errors grow.
    fn instability(&self, reading: &Residuals) -> f64 {
        let grown = reading.residuals.iter().zip(self.growths).map(|(own, by)| own.abs() * by);
        f64::max(mean(grown) / reading.residual(), 1.0)
    }

    /// The systematic part of a misfit: its covariance between nearest measurements, less that of
    /// noise.
    fn systematic(&self, Residuals { group, residuals, .. }: &Residuals) -> f64 {
        let stride = residuals.len().div_ceil(MOST_MEASUREMENTS);
        let rows = self.probe.rows[*group].iter().step_by(stride);
        let rows = Vec::from_iter(rows.map(|row| row.to_vec()));
        let misfits = Vec::from_iter(residuals.iter().step_by(stride));
        let nearest = neighbours(&rows, &self.probe.system.domain.variables);
        let shared = mean(misfits.iter().zip(nearest).map(|(&own, other)| own * misfits[other]));
        // Three standard deviations, but a few measurements must not excuse any misfit.
        let chance = f64::min(3.0 * (2.0 / rows.len() as f64).sqrt(), 0.5);
        (shared - chance * mean(misfits.iter().map(|&own| own * own))).max(0.0).sqrt()
    }
}
