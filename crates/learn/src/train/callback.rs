//! Hooks into the training loop.

use tritonia_core::Result;

use super::History;
use crate::nn::Model;
use crate::optim::Optimiser;

/// Code that a [`Trainer`](super::Trainer) calls as it goes. An error ends the run with that error.
///
/// A closure that takes a `&mut Progress` is one too, and is called after each epoch. Checkpoints do
/// not hold a callback's own state, and a resumed run repeats the calls made since the last one.
pub trait Callback: Send {
    /// Is called after each step of the optimiser.
    fn after_step(&mut self, progress: &mut Progress) -> Result<()> {
        let _ = progress;
        Ok(())
    }

    /// Is called after each epoch, once that is in the history.
    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        let _ = progress;
        Ok(())
    }

    /// Is called when the loop ends, for any reason, a failed step included.
    fn finish(&mut self, history: &History) -> Result<()> {
        let _ = history;
        Ok(())
    }

    /// Whether it runs on every rank of a [`Communicator`](super::Communicator), as one that changes
    /// the model or the optimiser must. One that only writes or prints should leave that to rank 0.
    fn on_every_rank(&self) -> bool {
        true
    }
}

impl<F: FnMut(&mut Progress) -> Result<()> + Send> Callback for F {
    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        self(progress)
    }
}

impl Callback for Box<dyn Callback + '_> {
    fn after_step(&mut self, progress: &mut Progress) -> Result<()> {
        (**self).after_step(progress)
    }

    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        (**self).after_epoch(progress)
    }

    fn finish(&mut self, history: &History) -> Result<()> {
        (**self).finish(history)
    }

    fn on_every_rank(&self) -> bool {
        (**self).on_every_rank()
    }
}

/// A run, as a [`Callback`] sees it.
pub struct Progress<'a> {
    pub(super) model: &'a mut dyn Model,
    pub(super) optimiser: &'a mut Optimiser,
    pub(super) history: &'a History,
    pub(super) epoch: usize,
    pub(super) loss: f64,
    pub(super) stopped: &'a mut bool,
}

impl Progress<'_> {
    /// The model, which may be changed: frozen in part, say.
    pub fn model(&mut self) -> &mut dyn Model {
        self.model
    }

    /// The optimiser, which counts the steps.
    pub fn optimiser(&mut self) -> &mut Optimiser {
        self.optimiser
    }

    /// The epochs that have ended.
    pub fn history(&self) -> &History {
        self.history
    }

    /// The epoch of the last step, counted from 1.
    pub fn epoch(&self) -> usize {
        self.epoch
    }

    /// The training loss of the step or the epoch that has just ended.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// Ends the run cleanly before its next step.
    pub fn stop(&mut self) {
        *self.stopped = true;
    }
}
