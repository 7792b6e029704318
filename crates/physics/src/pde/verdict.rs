//! How well a solution meets its problem.

/// The estimated error of a solution, and any reason not to trust it. No reference plays a part.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(super) residuals: Vec<(String, f64)>,
    pub(super) faults: Vec<String>,
    pub(super) error: f64,
    pub(super) errors: Vec<(String, f64)>,
    pub(super) standard_errors: Vec<(String, f64)>,
}

fn named(all: &[(String, f64)]) -> impl Iterator<Item = (&str, f64)> {
    all.iter().map(|(name, value)| (name.as_str(), *value))
}

impl Verdict {
    /// The relative L2 error of all fields together. It includes what noise in measurements leaves
    /// uncertain.
    pub fn error_estimate(&self) -> f64 {
        self.error
    }

    /// The same for each field, by its name.
    pub fn error_estimates(&self) -> impl Iterator<Item = (&str, f64)> {
        named(&self.errors)
    }

    /// The standard error of each unknown constant, in its own units.
    pub fn standard_errors(&self) -> impl Iterator<Item = (&str, f64)> {
        named(&self.standard_errors)
    }

    /// For each equation, condition and measured quantity, its name in the history and its mean
    /// residual, relative to how far that would move if the fields were wrong by their own size.
    pub fn residuals(&self) -> impl Iterator<Item = (&str, f64)> {
        named(&self.residuals)
    }

    /// Why the solution cannot be trusted, in words. It is empty if no fault was found.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }
}
