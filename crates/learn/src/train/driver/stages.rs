//! The optimisers that a run uses one after another.

use tritonia_core::{Result, Tensor, bail, ensure};

use crate::nn::Module;
use crate::optim::Optimiser;
use crate::train::Checkpoint;

/// The name of a [`Place`] in a checkpoint.
const SAVED_PLACE: &str = "stage";

#[derive(Debug, Default)]
pub struct Stages {
    /// Each optimiser with its number of epochs. A run needs at least one.
    pub all: Vec<(Optimiser, usize)>,
    pub place: Place,
}

/// The current stage, and how much of the run came before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub stage: usize,
    pub epochs: usize,
    pub steps: u64,
}

impl Place {
    pub(in crate::train) fn save(self, checkpoint: &mut Checkpoint) {
        let counts = [self.stage as i64, self.epochs as i64, self.steps as i64];
        checkpoint.set_tensor(SAVED_PLACE, Tensor::vector(&counts));
    }

    /// The inverse of [`Place::save`], for a run that has `done` this many epochs.
    pub(in crate::train) fn load(checkpoint: &Checkpoint, done: usize) -> Result<Self> {
        match checkpoint.tensor(SAVED_PLACE)?.to_vec::<i64>()?[..] {
            [stage @ (0..), epochs @ (0..), steps @ (0..)] if epochs as usize <= done => {
                Ok(Self { stage: stage as usize, epochs: epochs as usize, steps: steps as u64 })
            }
            _ => bail!("its stage is damaged"),
        }
    }
}

impl Stages {
    pub(super) fn restart(&mut self) {
        self.place = Place::default();
        self.all.iter_mut().for_each(|(optimiser, _)| optimiser.objective_changed());
    }

    pub fn optimiser(&self) -> &Optimiser {
        &self.all[self.place.stage].0
    }

    pub fn optimiser_mut(&mut self) -> &mut Optimiser {
        &mut self.all[self.place.stage].0
    }

    /// The steps of all stages so far.
    pub fn steps(&self) -> u64 {
        self.place.steps + self.optimiser().steps()
    }

    /// The epoch with which the current stage ends.
    pub(super) fn last_epoch(&self) -> usize {
        self.place.epochs.saturating_add(self.all[self.place.stage].1)
    }

    /// The epoch with which the run ends, unless a stage ends early.
    pub(super) fn planned_epochs(&self) -> usize {
        let to_come = self.all[self.place.stage..].iter().map(|(_, epochs)| *epochs);
        to_come.fold(self.place.epochs, usize::saturating_add)
    }

    pub(super) fn is_last(&self) -> bool {
        self.place.stage + 1 == self.all.len()
    }

    /// Starts the next stage, after this many epochs of the run.
    pub(super) fn advance(&mut self, epochs: usize) {
        self.place = Place { stage: self.place.stage + 1, epochs, steps: self.steps() };
    }

    /// Goes to `place`, with the saved model and optimiser. On an error, nothing changes.
    pub fn restore(
        &mut self,
        place: Place,
        checkpoint: &Checkpoint,
        model: &mut impl Module,
    ) -> Result<()> {
        ensure!(
            place.stage < self.all.len(),
            "it belongs to another run: it has reached stage {} of the optimiser, and this run has {}",
            place.stage + 1,
            self.all.len()
        );
        checkpoint.restore(model, &mut self.all[place.stage].0)?;
        self.place = place;
        Ok(())
    }
}
