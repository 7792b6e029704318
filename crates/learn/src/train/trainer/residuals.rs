//! A least-squares fit to data, as residuals.

use tritonia_core::{DType, Error, Result, Tensor, compile, jacobian, vmap};

use super::criterion::{Criterion, Tally};
use crate::data::{Batch, Dataset};
use crate::nn::{Context, Model};
use crate::optim::{Residuals, jacobian_by_rows};
use crate::train::Ranks;

/// About how many rows of the Jacobian are held at once.
const ROWS: usize = 512;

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

impl<M: Model + Clone> DataResiduals<'_, M> {
    /// A block's samples, and the position of the first in the step.
    fn samples(&self, block: usize) -> Result<(&[usize], usize)> {
        let missing = || Error::new(format_args!("there is no block {block} of residuals"));
        self.own.get(block).copied().ok_or_else(missing)
    }

    fn of_batch(&self, batch: &Batch, position: usize, parameters: &Tensor) -> Result<Tensor> {
        compile(|| {
            let mut model = self.model.clone();
            model.set_flat_parameters(parameters)?;
            let mut cx = (self.context)().first_sample(position);
            let (residuals, terms) = self.criterion.residuals(&model, batch, &mut cx)?;
            // As in a step's loss, a batch counts by its share of the terms.
            Ok(residuals * (terms / Tensor::scalar(self.terms, DType::F64)).sqrt())
        })
    }

    /// What `work` makes of each sample, as a batch of one.
    fn by_sample(batch: &Batch, work: impl Fn(&Batch) -> Result<Tensor>) -> Result<Tensor> {
        let all = (batch.inputs.clone(), batch.targets.clone(), batch.weights.clone());
        vmap(&all, |(inputs, targets, weights)| {
            let lifted = |all: &[Tensor]| all.iter().map(|x| x.unsqueeze(0)).collect();
            let weights = weights.as_ref().map(|weights| weights.unsqueeze(0));
            work(&Batch { inputs: lifted(inputs), targets: lifted(targets), weights })
        })
    }

    /// The number of residuals in each sample, if they are the same alone as in the batch. They are
    /// not with batch norm or dropout, and a batch of graphs has no axis of samples.
    fn separable(&self, block: usize, parameters: &Tensor) -> Result<Option<usize>> {
        let (samples, position) = self.samples(block)?;
        let batch = self.data.batch(samples)?;
        let mut all = batch.inputs.iter().chain(&batch.targets).chain(&batch.weights);
        if !all.all(|tensor| tensor.shape().first() == Some(&samples.len())) {
            return Ok(None);
        }
        let Ok(apart) = Self::by_sample(&batch, |one| self.of_batch(one, position, parameters))
        else {
            return Ok(None);
        };
        let together = self.of_batch(&batch, position, parameters)?.square().sum().item()?;
        let agree = (apart.square().sum().item()? - together).abs() <= 1e-4 * together;
        Ok(agree.then(|| apart.shape()[1]))
    }
}

impl<M: Model + Clone> Residuals for DataResiduals<'_, M> {
    fn blocks(&self) -> usize {
        self.own.len()
    }

    fn block(&self, block: usize, parameters: &Tensor) -> Result<Tensor> {
        let (samples, position) = self.samples(block)?;
        self.of_batch(&self.data.batch(samples)?, position, parameters)
    }

    fn jacobian(
        &self,
        block: usize,
        parameters: &Tensor,
        each: &mut dyn FnMut(&Tensor) -> Result<()>,
    ) -> Result<()> {
        let Some(per_sample @ ..=ROWS) = self.separable(block, parameters)? else {
            return jacobian_by_rows(&|x| self.block(block, x), parameters, each);
        };
        let (samples, position) = self.samples(block)?;
        samples.chunks(ROWS / per_sample.max(1)).try_for_each(|samples| {
            let batch = self.data.batch(samples)?;
            let slopes = |one: &Batch| jacobian(parameters, |x| self.of_batch(one, position, x));
            let shape = [samples.len() * per_sample, parameters.shape()[0]];
            each(&compile(|| Ok(Self::by_sample(&batch, slopes)?.reshape(shape)))?)
        })
    }

    fn sum_over_ranks(&self, values: &mut [f64]) -> Result<()> {
        self.ranks.sum(values)
    }
}
