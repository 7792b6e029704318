//! A least-squares fit to data, as residuals.

use tritonia_core::{DType, Error, Result, Tensor, compile};

use super::criterion::{Criterion, Tally};
use crate::data::Dataset;
use crate::nn::{Context, Model};
use crate::optim::Residuals;
use crate::train::Ranks;

/// The batches of one step. Each is a block, and the ranks take them in turn.
struct DataResiduals<'a, M> {
    criterion: &'a Criterion<'a>,
    ranks: &'a Ranks,
    model: &'a M,
    data: &'a dyn Dataset,
    /// This rank's batches, each with the position of its first sample in the step.
    own: Vec<(&'a [usize], usize)>,
    context: &'a dyn Fn() -> Context,
    /// The number of terms in the batches of all ranks.
    terms: f64,
}

impl Criterion<'_> {
    pub fn data_residuals<'a, M: Model + Clone>(
        &'a self,
        ranks: &'a Ranks,
        model: &'a M,
        data: &'a dyn Dataset,
        batches: &'a [Vec<usize>],
        context: &'a dyn Fn() -> Context,
    ) -> Result<Box<dyn Residuals + 'a>> {
        let (mut own, mut position, mut terms) = (Vec::new(), 0, [0.0]);
        for (number, samples) in batches.iter().enumerate() {
            if number % ranks.size() == ranks.rank() {
                own.push((&samples[..], position));
                terms[0] += Tally::of(&self.infer(model, &data.batch(samples)?)?)?.count();
            }
            position += samples.len();
        }
        ranks.sum(&mut terms)?;
        let terms = terms[0].max(1.0);
        Ok(Box::new(DataResiduals { criterion: self, ranks, model, data, own, context, terms }))
    }
}

impl<M: Model + Clone> Residuals for DataResiduals<'_, M> {
    fn blocks(&self) -> usize {
        self.own.len()
    }

    fn block(&self, block: usize, parameters: &Tensor) -> Result<Tensor> {
        let missing = || Error::new(format_args!("there is no block {block} of residuals"));
        let &(samples, position) = self.own.get(block).ok_or_else(missing)?;
        let batch = self.data.batch(samples)?;
        compile(|| {
            let mut model = self.model.clone();
            model.set_flat_parameters(parameters)?;
            let mut cx = (self.context)().first_sample(position);
            let (residuals, terms) = self.criterion.residuals(&model, &batch, &mut cx)?;
            // As in a step's loss, a batch counts by its share of the terms.
            Ok(residuals * (terms / Tensor::scalar(self.terms, DType::F64)).sqrt())
        })
    }

    fn sum_over_ranks(&self, values: &mut [f64]) -> Result<()> {
        self.ranks.sum(values)
    }
}
