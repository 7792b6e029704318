//! What one kind of run gives the driver.

use tritonia_core::Result;

use super::Stages;
use crate::nn::Model;
use crate::train::{Checkpoint, Ending, History, Outcome};

/// Named texts that a resumed run must not change, and that all ranks must agree on.
pub type Settings = Vec<(&'static str, String)>;

/// The steps of a run.
///
/// Stages are measured in epochs, which are passes over all the samples or points.
pub trait Task: Resumable {
    /// What the optimisers move, as callbacks see it.
    fn model(&mut self) -> &mut dyn Model;

    /// The epochs that have ended, in all stages.
    fn epochs(&self) -> usize;

    /// The fraction of the next epoch that is done, or `None` if every step is a whole epoch.
    fn part_of_epoch(&self) -> Option<f64> {
        None
    }

    /// How much is done, from 0 to 1, for a task that finds its own length as it goes.
    fn fraction(&self) -> Option<f64> {
        None
    }

    /// Takes one step with the current optimiser, and gives its loss. If it fails, the model and
    /// the optimiser are as they were.
    fn step(&mut self, stages: &mut Stages) -> Result<f64>;

    /// Whether the step that has just met NaN or infinity would have been sound at the start of the
    /// run. If so the run has diverged, and otherwise it has failed.
    fn was_sound_at_start(&self) -> bool {
        true
    }

    /// After each step, adds a row to the history if one is due, and gives that row's loss.
    fn record(&mut self, stages: &mut Stages, history: &mut History) -> Result<Option<f64>>;

    /// The figures beside the progress bar, after a step with this `loss`.
    fn summary(&self, _history: &History, loss: f64) -> String {
        format!("loss {loss:.3e}")
    }

    /// Why the stage ends before its last epoch, if it does.
    fn early_ending(&self, stages: &Stages, _history: &History) -> Option<Ending> {
        stages.optimiser().stall().map(|_| Ending::Stalled)
    }

    /// Whether the next stage may start after one that has diverged.
    fn recovers(&self) -> bool {
        false
    }

    /// Is called between two stages.
    fn next_stage(&mut self, _history: &mut History) -> Result<()> {
        Ok(())
    }

    /// Does what a run that went on would not, such as adding a last row or going back to the best
    /// weights. So it comes after the last checkpoint.
    fn close(&mut self, history: &mut History) -> Result<()>;

    /// The verdict on a run that was not interrupted: its ending, and how it has diverged if the
    /// outcome does not say so already.
    fn judge(&mut self, outcome: &Outcome) -> Result<(Ending, Option<String>)>;
}

/// A task's part of a checkpoint, and what tells it from that of another run.
pub trait Resumable {
    /// Is asked for before any checkpoint is restored, and only if there are checkpoints or ranks.
    fn settings(&mut self, stages: &Stages) -> Result<Settings>;

    /// The model, the optimiser and the task's own state. The driver adds settings and history.
    fn save(&self, stages: &Stages) -> Result<Checkpoint>;

    /// Whether the first step is saved too, which replaces any checkpoint of an earlier run.
    fn saves_first_step(&self) -> bool {
        false
    }

    /// Refuses a checkpoint before its settings are compared, where that gives a better reason.
    fn recognise(&self, _checkpoint: &Checkpoint) -> Result<()> {
        Ok(())
    }

    /// Takes back what [`Resumable::save`] gave, the place in the stages included.
    fn restore(&mut self, saved: &Checkpoint, stages: &mut Stages) -> Result<()>;
}
