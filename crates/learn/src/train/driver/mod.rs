//! The one training loop, for data, PDEs, potentials and inverse design.
//!
//! A [`Driver`] owns the stages, stopping, checkpoints, the history, callbacks, the progress bar and
//! the ranks. A [`Task`] gives it steps and state.

mod bar;
mod builders;
pub mod divergence;
mod resume;
mod run;
mod stages;
mod task;

use std::path::PathBuf;

use tritonia_core::{Result, ensure};

use super::{Callback, Outcome, Ranks, Stop};
pub use crate::driver_builders as builders;
use run::Run;
pub use stages::{Place, Stages};
pub use task::{Settings, Task};

/// The settings that every kind of run has. [`builders`] gives them to its public type.
#[derive(Default)]
pub struct Driver<'a> {
    pub stages: Stages,
    pub callbacks: Vec<Box<dyn Callback + 'a>>,
    pub stop: Stop,
    pub checkpoint: Option<PathBuf>,
    pub checkpoint_every: Option<u64>,
    pub resume: bool,
    pub hides_progress: bool,
    pub ranks: Ranks,
}

impl Driver<'_> {
    /// Refuses settings that cannot train so many parameters. It needs no task, which may be slow to make.
    pub fn check(&self, parameters: usize) -> Result<()> {
        ensure!(self.checkpoint_every != Some(0), "checkpoints must be at least 1 step apart");
        let needs_file = self.resume || self.checkpoint_every.is_some();
        ensure!(self.checkpoint.is_some() || !needs_file, "no checkpoint file has been named");
        self.stages.check(parameters, self.checkpoint.is_some())
    }

    /// Takes `task` through the stages, from the start or from the checkpoint. Every rank must call
    /// it, inside [`Ranks::together`] and after [`Driver::check`].
    pub fn run(&mut self, task: &mut dyn Task) -> Result<Outcome> {
        let is_first = self.ranks.is_first();
        self.callbacks.retain(|callback| is_first || callback.on_every_rank());
        self.stages.restart();
        let mut run = Run::new(self, task);
        run.resume()?;
        run.complete()
    }
}
