//! What a job does with its potential once it is trained.

use tritonia_core::Result;
use tritonia_physics::atoms::Potential;

use super::data::Frames;
use super::errors::{self, Errors};
use crate::data::Findings;
use crate::results::ERRORS;

/// Calibrates the uncertainty, and measures the errors.
pub fn assess(potential: &mut Potential, frames: &Frames) -> Result<Findings> {
    let parts = frames.parts();
    let [training, validation, _] =
        parts.each_ref().map(|(_, own)| Vec::from_iter(own.iter().map(|one| one.0)));
    if potential.can_calibrate() {
        potential.calibrate(&training, &validation)?;
    }
    let parts = parts.iter().filter(|(_, own)| !own.is_empty());
    let parts = parts
        .map(|(name, own)| Errors::measure(name, potential, own))
        .collect::<Result<Vec<_>>>()?;
    let mut findings = Findings { has_changed_model: true, ..Findings::default() };
    for part in parts.iter().skip(1) {
        if let Some(correlation) = part.rank_correlation() {
            findings.metrics.push(format!("{}_uncertainty_correlation", part.name), correlation);
        }
    }
    findings.notes.extend(parts.last().and_then(Errors::table));
    findings.files.push((ERRORS, errors::csv(&parts)?));
    #[cfg(feature = "pictures")]
    {
        use crate::results::{DIMERS_PICTURE, PARITY_PICTURE};
        let bonded = training.iter().filter(|one| !one.is_isolated());
        let numbers =
            std::collections::BTreeSet::from_iter(bonded.flat_map(|one| one.numbers()).copied());
        let dimers = super::dimers::dimers(potential, &Vec::from_iter(numbers))?;
        findings.charts.push((PARITY_PICTURE, super::pictures::parity(&parts)));
        findings.charts.push((DIMERS_PICTURE, super::pictures::dimers(&dimers)));
    }
    Ok(findings)
}
