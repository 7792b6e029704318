//! One batch at a time, for a caller that has no data set.

use tritonia_core::Result;

use super::criterion::{Criterion, Tally};
use super::{Evaluation, Trainer};
use crate::data::Batch;
use crate::nn::Model;
use crate::optim::{Optimiser, Replays};

/// Takes single steps down a trainer's loss. Between them, the model must change only through
/// [`Module`](crate::nn::Module)'s methods, or be replaced by a clone.
#[doc(hidden)]
pub struct Stepper<'a> {
    pub optimiser: Optimiser,
    criterion: Criterion<'a>,
    replays: Replays,
}

impl Stepper<'_> {
    /// Takes one step, and gives the loss from before it. For a batch without targets, that is the
    /// mean of the model's first output.
    pub fn step<M: Model + Clone>(&mut self, model: &mut M, batch: &Batch) -> Result<f64> {
        let Self { optimiser, criterion, replays } = self;
        optimiser.objective_changed();
        let loss = |model: &M, batch: &Batch, cx: &mut _| {
            Ok(vec![match batch.targets.is_empty() {
                true => model.call(&batch.inputs, cx)?.swap_remove(0).mean(),
                false => criterion.measure(model, batch, cx)?.0,
            }])
        };
        let results =
            optimiser.descend_on(replays, model, (batch, &mut || ()), || criterion.is_pure(), loss);
        results.map_err(|error| optimiser.at_step(error))?[0].item()
    }
}

impl<'a> Trainer<'a> {
    #[doc(hidden)]
    pub fn optimiser_mut(&mut self) -> &mut Optimiser {
        self.driver.stages.optimiser_mut()
    }

    #[doc(hidden)]
    pub fn into_stepper(self, optimiser: Optimiser) -> Stepper<'a> {
        Stepper { optimiser, criterion: self.criterion, replays: Replays::default() }
    }

    #[doc(hidden)]
    pub fn evaluate_batch(&self, model: &impl Model, batch: &Batch) -> Result<Evaluation> {
        Ok(self.criterion.evaluation(&Tally::of(&self.criterion.infer(model, batch)?)?))
    }
}
