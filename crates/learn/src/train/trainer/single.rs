//! One batch at a time, for a caller that has no data set.

use tritonia_core::Result;

use super::criterion::Tally;
use super::{Evaluation, Trainer};
use crate::data::Batch;
use crate::nn::Model;
use crate::optim::Optimiser;

impl Trainer<'_> {
    #[doc(hidden)]
    pub fn optimiser_mut(&mut self) -> &mut Optimiser {
        self.driver.stages.optimiser_mut()
    }

    /// Takes one step, and gives the loss from before it.
    #[doc(hidden)]
    pub fn step_on<M: Model + Clone>(&mut self, model: &mut M, batch: &Batch) -> Result<f64> {
        let (criterion, optimiser) = (&self.criterion, self.driver.stages.optimiser_mut());
        optimiser.objective_changed();
        optimiser.step(model, |model, cx| Ok(criterion.measure(model, batch, cx)?.0))
    }

    #[doc(hidden)]
    pub fn evaluate_batch(&self, model: &impl Model, batch: &Batch) -> Result<Evaluation> {
        Ok(self.criterion.evaluation(&Tally::of(&self.criterion.infer(model, batch)?)?))
    }
}
