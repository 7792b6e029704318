//! A run's checkpoint: writing it, and going on from one that belongs to this run.

use tritonia_core::Result;

use super::run::Run;
use crate::train::Checkpoint;

impl Run<'_, '_> {
    /// Prepares to write checkpoints, and resumes from the last one if asked to. The ranks must
    /// then agree on the settings, and on where they start.
    pub fn resume(&mut self) -> Result<()> {
        if self.driver.checkpoint.is_some() || self.driver.ranks.size() > 1 {
            self.settings = self.task.settings(&self.driver.stages)?;
        }
        if let Some(path) = self.driver.checkpoint.clone()
            && let Some(checkpoint) = Checkpoint::open(&path, self.driver.resume)?
        {
            self.restore(&checkpoint).map_err(|error| {
                error.within(format_args!("cannot resume from {}", path.display()))
            })?;
        }
        self.driver.ranks.agree_on_run(&self.settings, self.driver.stages.steps())
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.task.recognise(checkpoint)?;
        self.settings.iter().try_for_each(|(name, value)| checkpoint.check_setting(name, value))?;
        (self.history, self.version) = (checkpoint.history()?, checkpoint.version());
        self.task.restore(checkpoint, &mut self.driver.stages)
    }

    /// Only the first rank writes.
    pub fn save(&self) -> Result<()> {
        let Some(path) = self.driver.checkpoint.as_ref().filter(|_| self.driver.ranks.is_first())
        else {
            return Ok(());
        };
        let mut checkpoint = self.task.save(&self.driver.stages)?;
        self.settings.iter().for_each(|(name, value)| checkpoint.set_setting(name, value));
        checkpoint.set_version(self.version);
        checkpoint.set_history(&self.history);
        checkpoint.save(path)
    }
}
