//! The forcing of a problem: the residuals that remain when the fields are set to 0.
//!
//! A field that is far larger than what drives it has been amplified, by resonance or by growth,
//! and so has the effect of any residual.

use tritonia_core::Result;

use super::probe::{Probe, Residuals};
use crate::pde::Problem;

/// A source of this share of the size of its term is of the usual strength.
const STRONG: f64 = 0.25;
/// One below this share is rounding, as in `sin(pi)`.
pub(super) const FAINTEST: f64 = 1e-9;

/// Each list has the mean residual of every term.
pub(super) struct Forcing {
    /// With all fields 0.
    pub of_all: Vec<f64>,
    /// A form may drive its field in a way that no residual shows.
    has_forms: bool,
    /// With one field 0, for each of several that has no form.
    of_each: Vec<(usize, Vec<f64>)>,
}

impl Forcing {
    pub fn new(problem: &Problem, probe: &Probe) -> Result<Self> {
        let count = problem.fields.len();
        let without = |only: Option<usize>| -> Result<Vec<f64>> {
            let levels = (0..count).map(|n| only.is_none_or(|own| own == n).then_some(0.0));
            Ok(probe.read(&Vec::from_iter(levels))?.iter().map(Residuals::residual).collect())
        };
        let plain = Vec::from_iter((0..count).filter(|&n| problem.fields[n].form.is_none()));
        let each = plain.iter().filter(|_| count > 1).map(|&n| Ok((n, without(Some(n))?)));
        let of_each = each.collect::<Result<_>>()?;
        Ok(Self { of_all: without(None)?, has_forms: plain.len() < count, of_each })
    }

    /// Whether fields of 0 solve the problem.
    pub fn are_none(&self) -> bool {
        self.of_all.iter().all(|&source| source == 0.0)
    }

    /// The factor on each term's residual: how far the fields exceed what drives them.
    pub fn amplifications(&self, readings: &[Residuals]) -> Vec<f64> {
        let mut factors = vec![1.0; readings.len()];
        let mut amplify = |terms: &[usize], sources: &[f64]| {
            let shares = terms.iter().map(|&n| sources[n] / readings[n].size());
            let strongest = shares.fold(0.0, f64::max);
            if strongest > FAINTEST {
                terms.iter().for_each(|&n| factors[n] = f64::max(factors[n], STRONG / strongest));
            }
        };
        if !self.has_forms {
            amplify(&Vec::from_iter(0..readings.len()), &self.of_all);
        }
        // If a field of 0 meets an equation whatever the others are, only conditions drive it.
        for (field, sources) in &self.of_each {
            let is_own = |&n: &usize| {
                readings[n].responses[*field] > 0.0 && (readings[n].group > 0 || sources[n] == 0.0)
            };
            let own = Vec::from_iter((0..readings.len()).filter(is_own));
            if own.first().is_some_and(|&n| readings[n].group == 0) {
                amplify(&own, sources);
            }
        }
        factors
    }
}
