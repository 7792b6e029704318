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

use super::{Callback, Ranks, Stop};
pub use crate::driver_builders as builders;
pub use stages::{Place, Stages};
pub use task::{Resumable, Settings, Task};

/// The settings that every kind of run has. `builders!` gives them to its public type.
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
        (self.stages.all.iter()).try_for_each(|(optimiser, epochs)| {
            optimiser.check_run(parameters, *epochs, self.checkpoint.is_some())
        })
    }
}
