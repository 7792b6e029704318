//! How a run has ended.

use tritonia_core::Error;

use super::History;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// All epochs or steps have run.
    Completed,
    /// Early stopping ran out of patience.
    StoppedEarly,
    /// A line search could go no further. [`Optimiser::stall`](crate::optim::Optimiser::stall)
    /// says why.
    Stalled,
    /// A [`Stop`](crate::train::Stop) or a callback asked. The run can be resumed.
    Interrupted,
    /// The loss ended far above where it began, so the model is of no use.
    Diverged,
    /// A solver's equations or conditions are not met at points that it did not train on.
    Unconverged,
}

impl Ending {
    /// The name that `metrics.json` gives it, such as `stopped_early`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::StoppedEarly => "stopped_early",
            Self::Stalled => "stalled",
            Self::Interrupted => "interrupted",
            Self::Diverged => "diverged",
            Self::Unconverged => "unconverged",
        }
    }

    /// Whether the run's result can be used.
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Completed | Self::StoppedEarly | Self::Stalled)
    }
}

/// The result of [`Trainer::fit`](super::Trainer::fit), or of a solver's run.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(super) ending: Ending,
    pub(super) history: History,
    pub(super) best_epoch: Option<usize>,
    pub(super) steps: u64,
    pub(super) divergence: Option<String>,
    /// Of the step that has ended a diverging run.
    pub(super) overflow: Option<Error>,
}

impl Outcome {
    /// Why the run ended.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// How the run has diverged, if a step has overflowed or a trainer's loss has risen.
    pub fn divergence(&self) -> Option<&str> {
        self.divergence.as_deref()
    }

    /// One row for each whole epoch, those before a resumed checkpoint included.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The steps of all stages together.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The best epoch by early stopping's measure, counted from 1.
    pub fn best_epoch(&self) -> Option<usize> {
        self.best_epoch
    }
}
