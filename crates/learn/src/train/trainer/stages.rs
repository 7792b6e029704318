//! The optimisers that a run uses one after another.

use tritonia_core::{Result, bail};

use crate::optim::Optimiser;

pub(super) struct Stages {
    /// Each optimiser with its number of epochs. There is at least one.
    pub all: Vec<(Optimiser, usize)>,
    pub place: Place,
}

/// The current stage, and how much of the run came before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub stage: usize,
    pub epochs: usize,
    pub steps: u64,
}

impl Stages {
    pub fn new(optimiser: Optimiser) -> Self {
        Self { all: vec![(optimiser, 1)], place: Place::default() }
    }

    /// Readies a new run, of a model with this many parameters.
    pub fn restart(&mut self, parameters: usize, is_saved: bool) -> Result<()> {
        self.place = Place::default();
        self.all.iter_mut().try_for_each(|(optimiser, epochs)| {
            optimiser.objective_changed();
            optimiser.check_run(parameters, *epochs, is_saved)
        })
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
    pub fn last_epoch(&self) -> usize {
        self.place.epochs.saturating_add(self.all[self.place.stage].1)
    }

    /// The epoch with which the run ends, unless a stage ends early.
    pub fn planned_epochs(&self) -> usize {
        let to_come = self.all[self.place.stage..].iter().map(|(_, epochs)| *epochs);
        to_come.fold(self.place.epochs, usize::saturating_add)
    }

    /// Starts the next stage after this many epochs of the run, if there is one.
    pub fn advance(&mut self, epochs: usize) -> bool {
        let next = Place { stage: self.place.stage + 1, epochs, steps: self.steps() };
        let exists = next.stage < self.all.len();
        if exists {
            self.place = next;
        }
        exists
    }

    pub fn saved_place(&self) -> [i64; 3] {
        [self.place.stage as i64, self.place.epochs as i64, self.place.steps as i64]
    }

    /// The inverse of [`Stages::saved_place`], for a run that has done this many epochs.
    pub fn read_place(&self, saved: &[i64], done: usize) -> Result<Place> {
        let count = self.all.len();
        match *saved {
            [stage, ..] if stage >= count as i64 => bail!(
                "it belongs to another run: it has reached stage {} of the optimiser, and this \
                 run has {count}",
                stage as u64 + 1
            ),
            [stage @ (0..), epochs @ (0..), steps @ (0..)] if epochs as usize <= done => {
                Ok(Place { stage: stage as usize, epochs: epochs as usize, steps: steps as u64 })
            }
            _ => bail!("its stage is damaged"),
        }
    }
}
