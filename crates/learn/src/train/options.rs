//! What the trainer and the PDE solver share: checkpoints, stopping and the progress bar.

use std::path::{Path, PathBuf};
use std::time::Instant;

use tritonia_core::{Result, ensure};

use super::checkpoint::CHECKPOINT_INTERVAL;
use super::{Bar, Checkpoint, Ranks, Stop};

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub stop: Stop,
    pub checkpoint: Option<PathBuf>,
    pub checkpoint_every: Option<u64>,
    pub resume: bool,
    pub hides_progress: bool,
}

impl RunOptions {
    pub fn check(&self) -> Result<()> {
        ensure!(self.checkpoint_every != Some(0), "checkpoints must be at least 1 step apart");
        let needs_file = self.resume || self.checkpoint_every.is_some();
        ensure!(self.checkpoint.is_some() || !needs_file, "no checkpoint file has been named");
        Ok(())
    }

    /// Prepares to write checkpoints, and passes the last one to `restore` if the run is to resume.
    pub fn open_checkpoint(&self, restore: impl FnOnce(&Checkpoint) -> Result<()>) -> Result<()> {
        let Some(path) = &self.checkpoint else { return Ok(()) };
        let Some(checkpoint) = Checkpoint::open(path, self.resume)? else { return Ok(()) };
        restore(&checkpoint)
            .map_err(|error| error.within(format_args!("cannot resume from {}", path.display())))
    }

    /// Where this rank writes the checkpoint, if it does.
    pub fn own_checkpoint(&self, ranks: &Ranks) -> Option<&Path> {
        self.checkpoint.as_deref().filter(|_| ranks.is_first())
    }

    /// Whether to write the checkpoint after this step.
    pub fn checkpoint_is_due(&self, step: u64, last_saved: Instant) -> bool {
        let by_the_clock = || last_saved.elapsed() >= CHECKPOINT_INTERVAL;
        self.checkpoint_every.map_or_else(by_the_clock, |n| step.is_multiple_of(n))
    }

    pub fn bar(&self, ranks: &Ranks, done: u64, total: u64) -> Bar {
        Bar::new(!self.hides_progress && ranks.is_first(), done, total)
    }
}

/// The builder methods of a type that has a field `options: RunOptions`.
#[doc(hidden)]
#[macro_export]
macro_rules! run_options {
    () => {
        /// Ends the run between two steps, with a checkpoint, when `stop` is requested.
        #[must_use]
        pub fn stop(mut self, stop: $crate::train::Stop) -> Self {
            self.options.stop = stop;
            self
        }

        /// Keeps a checkpoint in this file: once a minute, and when the run ends or is stopped. Its
        /// folder is created if need be.
        #[must_use]
        pub fn checkpoint(mut self, path: impl Into<std::path::PathBuf>) -> Self {
            self.options.checkpoint = Some(path.into());
            self
        }

        /// Writes the checkpoint after every so many steps, instead of once a minute.
        #[must_use]
        pub fn checkpoint_every(mut self, steps: u64) -> Self {
            self.options.checkpoint_every = Some(steps);
            self
        }

        /// Whether to go on, bit for bit, from the checkpoint if there is one. One from another
        /// model, data set or problem, seed or optimiser is refused. The default is false.
        #[must_use]
        pub fn resume(mut self, resume: bool) -> Self {
            self.options.resume = resume;
            self
        }

        /// Whether to draw a progress bar on standard error, if that is a terminal. The default is
        /// true.
        #[must_use]
        pub fn progress_bar(mut self, progress_bar: bool) -> Self {
            self.options.hides_progress = !progress_bar;
            self
        }
    };
}
