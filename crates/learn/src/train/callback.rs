//! Hooks into the training loop.

use std::time::{Duration, Instant};

use tritonia_core::Result;

use super::History;
use crate::nn::Model;
use crate::optim::Optimiser;

/// Code that a trainer, a PDE's solver or an inverse design calls as it goes. An error ends the run
/// with that error.
///
/// A closure that takes a `&mut Progress` is one too, and is called after each epoch. Checkpoints do
/// not hold a callback's own state, and a resumed run repeats the calls made since the last one.
pub trait Callback: Send {
    /// Is called after each step of the optimiser.
    fn after_step(&mut self, progress: &mut Progress) -> Result<()> {
        let _ = progress;
        Ok(())
    }

    /// Is called after each new row of the history: an epoch, 50 steps of a PDE or a step of a design.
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
    pub(super) position: Position,
    pub(super) loss: f64,
    pub(super) stopped: &'a mut bool,
}

impl Progress<'_> {
    /// The model, which may be changed: frozen in part, say.
    ///
    /// A PDE's maps `[points, variables]` to `[points, fields]`, and has one flat parameter. That of
    /// an inverse design has the input as its parameter, and returns it.
    pub fn model(&mut self) -> &mut dyn Model {
        self.model
    }

    /// The optimiser of this stage, which counts its own steps.
    pub fn optimiser(&mut self) -> &mut Optimiser {
        self.optimiser
    }

    /// The rows so far.
    pub fn history(&self) -> &History {
        self.history
    }

    /// The epoch of the last step, counted from 1. Each step of a PDE or a design is an epoch.
    pub fn epoch(&self) -> usize {
        self.position.epoch
    }

    /// The steps of all stages so far.
    pub fn step(&self) -> u64 {
        self.position.step
    }

    /// The stage of the last step, counted from 1.
    pub fn stage(&self) -> usize {
        self.position.stage
    }

    /// How much of the run is done, from 0 to 1, if no further stage ends early.
    pub fn fraction(&self) -> f64 {
        self.position.fraction()
    }

    /// The time until the last stage ends, at the pace of this one. It is known from a stage's
    /// second step on.
    pub fn time_left(&self) -> Option<Duration> {
        self.position.time_left()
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

/// How far a run has come.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub stage: usize,
    pub epoch: usize,
    pub step: u64,
    /// Both in epochs.
    pub done: f64,
    pub planned: usize,
    /// When the pace began to be measured, and what was done by then.
    pub timed_from: Option<(Instant, f64)>,
}

impl Position {
    pub fn fraction(self) -> f64 {
        (self.done / self.planned as f64).min(1.0)
    }

    pub fn time_left(self) -> Option<Duration> {
        let (start, earlier) = self.timed_from?;
        let per_epoch = start.elapsed().as_secs_f64() / (self.done - earlier);
        Duration::try_from_secs_f64(per_epoch * (self.planned as f64 - self.done).max(0.0)).ok()
    }
}
