//! Judges a trained network on points that it has not seen.
//!
//! A residual is compared with the equation's own terms or, where those are few or vanish, with how
//! far it would move if the fields were wrong by their own size. Weights play no part.

mod corners;
mod correction;
mod field_size;
mod forcing;
mod instability;
mod judge;
mod probe;
mod underdetermined;

use tritonia_core::Result;

use super::Problem;
use super::sampling::Sampler;
use super::smoothness::Smoothness;
use field_size::FieldSize;
use forcing::Forcing;
use judge::Judge;
use probe::Probe;

/// How well a solution meets its problem, at points that it was not trained on.
#[derive(Clone, Debug)]
pub struct Verdict {
    residuals: Vec<(String, f64)>,
    pub(super) faults: Vec<String>,
}

impl Verdict {
    /// For each equation, condition and measured quantity, its name in the history and its mean
    /// residual, relative to the size of its terms or of the fields.
    pub fn residuals(&self) -> impl Iterator<Item = (&str, f64)> {
        self.residuals.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// Why the solution cannot be trusted, in words. It is empty if no fault was found.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    /// Judges the sampler's network, at points that the sampler has not drawn for training.
    pub(super) fn new(problem: &Problem, sampler: &Sampler) -> Result<Self> {
        let &Sampler { system, network, .. } = sampler;
        let mut sets = sampler.fresh()?;
        corners::leave_out(&mut sets[0], system, network)?;
        let mut rows = Vec::new();
        for set in &sets {
            rows.push(set.rows()?.map(|row| &row[..set.width()]).collect());
        }
        let sizes = FieldSize::of_fields(problem, system, network, &sets[0])?;
        let probe = &Probe { system, network, rows, sizes };
        let forcing = &Forcing::new(problem, probe)?;
        let growths = &instability::growths(system, network, &sets[0])?;
        let mut verdict = Judge { probe, forcing, growths }.verdict()?;

        // An inverse problem that fields of 0 solve says nothing of its unknowns. A form may rule
        // those out.
        let mut fields = problem.fields.iter().zip(&probe.sizes);
        let may_vanish = fields.all(|(field, own)| field.form.is_none() || own.is_near_zero());
        if let Some(unknown) = system.unknowns.first().filter(|_| may_vanish && forcing.are_none())
        {
            verdict.faults.push(format!(
                "fields of 0 meet every equation and condition, whatever `{}` is: add a condition \
                 that fixes their size",
                unknown.name
            ));
        }
        verdict.faults.extend(underdetermined::fault(problem, system)?);
        let rough = Smoothness { problem, system, network }.fault()?;
        verdict.faults.extend(rough.map(|(text, fault)| format!("`{}`: {fault}", text.brief())));
        if verdict.faults.is_empty() {
            verdict.faults.extend(correction::fault(problem, probe)?);
        }
        Ok(verdict)
    }
}
