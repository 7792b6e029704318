//! Solves a problem from its equations and conditions alone, and estimates the error.
//!
//! `analysis` turns the problem into blocks of residuals, `basis` has the functions, `points` and
//! `weights` make a least-squares problem of the two, and `control` decides what to fit next.

mod analysis;
mod basis;
mod control;
mod estimate;
mod findings;
mod fit;
mod judge;
mod model;
mod noise;
mod plans;
mod points;
mod run;
mod sizes;
pub(super) mod staged;
mod stored;
mod weights;

pub(super) use analysis::Posed;
pub(super) use basis::Space;
use findings::Findings;
pub(super) use judge::Judgement;
pub(super) use model::Stitched;
pub(super) use run::Run;
pub(super) use stored::is_adaptive;

const TOLERANCE: f64 = 1e-6;
/// The default budget, in floating-point operations of a large product.
const BUDGET: f64 = 5e12;
/// A tolerance that is asked for is worth this many budgets.
const STATED: f64 = 4.0;

/// What a run aims at, and what the user has fixed.
#[derive(Clone, Debug)]
pub(super) struct Goal {
    pub tolerance: Option<f64>,
    /// A factor on the default.
    pub budget: f64,
    /// After so many, the budget counts as spent.
    pub steps: u64,
    pub seed: u64,
    pub points: Option<usize>,
    pub widths: Option<Vec<usize>>,
    /// Whether nothing has been said of the network, so that a series may stand in for it.
    pub is_open: bool,
}

impl Goal {
    fn aim(&self) -> f64 {
        self.tolerance.unwrap_or(TOLERANCE)
    }

    fn in_budgets(&self) -> f64 {
        self.budget * if self.tolerance.is_some() { STATED } else { 1.0 }
    }

    fn work(&self) -> f64 {
        BUDGET * self.in_budgets()
    }
}
