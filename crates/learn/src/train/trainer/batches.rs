//! Steps and evaluations over any samples, in as many batches as they need.

use std::collections::BTreeMap;

use tritonia_core::internal::{are_alike, send_ahead};
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Error, Result, Tensor, compile, ensure};

use super::Evaluation;
use super::criterion::{Criterion, Tally};
use super::shards::shards;
use crate::data::{Batch, Dataset};
use crate::nn::{self, Context, Gradients, Model, Param, Role};
use crate::optim::{Optimiser, Replays};
use crate::train::Ranks;

/// What one step leaves for the next, which then neither records nor allocates.
pub(super) struct Reused {
    batch: Batch,
    /// The samples that are expected next, and their batch, which is sent ahead to a device.
    ahead: Option<(Vec<usize>, Batch)>,
    replays: Replays,
    tally: Tally,
}

impl Default for Reused {
    fn default() -> Self {
        let batch = Batch::new(Vec::new(), Vec::new());
        Self { batch, ahead: None, replays: Replays::default(), tally: Tally::default() }
    }
}

impl Criterion<'_> {
    pub(super) fn check(&self, data: &dyn Dataset) -> Result<()> {
        ensure!(self.batch_size > 0, "the batch size must be at least 1");
        ensure!(!data.is_empty(), "the data set is empty");
        Ok(())
    }

    /// `samples` in batches of one shape each.
    pub(super) fn batches(&self, data: &dyn Dataset, samples: &[usize]) -> Vec<Vec<usize>> {
        let classes = by_shape(data, samples);
        classes.iter().flat_map(|class| class.chunks(self.batch_size)).map(<[_]>::to_vec).collect()
    }

    /// A batch to try a model on. It is of full size, since an imported model may take no other.
    pub(super) fn first_batch(&self, data: &dyn Dataset) -> Vec<usize> {
        let first: Vec<_> = (0..data.len().min(self.batch_size)).collect();
        self.batches(data, &first).swap_remove(0)
    }

    fn is_one_batch(&self, data: &dyn Dataset, samples: &[usize]) -> bool {
        (1..=self.batch_size).contains(&samples.len())
            && samples
                .iter()
                .all(|&sample| data.shape_class(sample) == data.shape_class(samples[0]))
    }

    /// One step of the optimiser on `samples`, which those that are `next` will follow. If it fails,
    /// nothing has changed.
    pub(super) fn step<'r, M: Model + Clone>(
        &self,
        ranks: &Ranks,
        optimiser: &mut Optimiser,
        model: &mut M,
        (data, samples, next): (&dyn Dataset, &[usize], &[usize]),
        reused: &'r mut Reused,
    ) -> Result<&'r Tally> {
        let Reused { batch, ahead, replays, tally } = reused;
        let outcome = if self.is_one_batch(data, samples)
            && ranks.size() == 1
            && !optimiser.searches()
        {
            match ahead.take().filter(|(expected, _)| expected == samples) {
                Some((_, ready)) => *batch = ready,
                None => data.refill(samples, batch)?,
            }
            // An error is for the step that needs the batch to find.
            let mut fetch = || {
                if ahead.is_none() && self.is_one_batch(data, next) {
                    *ahead = fetched(data, next, batch).ok().map(|ready| (next.to_vec(), ready));
                }
            };
            let measure =
                |model: &M, batch: &Batch, cx: &mut _| Ok(leaves(&self.measure(model, batch, cx)?));
            let measured = optimiser.descend_on(
                replays,
                model,
                (batch, &mut fetch),
                || self.is_pure(),
                measure,
            );
            measured.and_then(|measured| tally.read(measured, batch.targets.len()))
        } else {
            let (batches, context) = (&self.batches(data, samples), optimiser.contexts());
            let evaluate = |draft: &mut M| self.accumulate(ranks, draft, data, batches, &context);
            let residuals = || self.data_residuals(ranks, &*model, data, batches, &context);
            optimiser
                .step_by(&*model, evaluate, residuals)
                .map(|stepped| (*model, *tally) = stepped)
        };
        outcome.map_err(|error| {
            self.blame(model, data, &self.batches(data, samples)).unwrap_or(error)
        })?;
        Ok(tally)
    }

    /// A loss that is not finite is an error only if the data is to blame: a model may recover.
    pub(super) fn evaluate(
        &self,
        ranks: &Ranks,
        model: &impl Model,
        data: &dyn Dataset,
        samples: &[usize],
    ) -> Result<Evaluation> {
        let batches = self.batches(data, samples);
        let mut tally = Tally::default();
        for shard in shards(ranks, &batches, false) {
            let batch = data.batch(shard.samples)?;
            let measured = shard.run(ranks, || self.infer(model, &batch));
            let sound =
                measured.as_ref().is_ok_and(|(loss, ..)| loss.item().is_ok_and(f64::is_finite));
            if !sound && let Some(error) = self.blame(model, data, &[shard.samples.into()]) {
                return Err(error);
            }
            tally.add(&Tally::of(&measured?)?.kept_if(shard.counts))?;
        }
        tally.sum_over(ranks)?;
        Ok(self.evaluation(&tally))
    }

    /// The loss and its gradients as if the batches were one, on one rank: each is weighted by its
    /// number of terms. The model's running statistics follow the batches.
    fn accumulate<M: Model + Clone>(
        &self,
        ranks: &Ranks,
        model: &mut M,
        data: &dyn Dataset,
        batches: &[Vec<usize>],
        context: &impl Fn() -> Context,
    ) -> Result<(f64, Gradients, Tally)> {
        let is_buffer = |param: &Param| param.role() == Role::Buffer;
        let mut has_buffers = false;
        model.visit(&mut |_, param| has_buffers |= is_buffer(param));

        let (mut tally, mut sums) = (Tally::default(), None::<(Tensor, Gradients)>);
        for shard in shards(ranks, batches, has_buffers) {
            let batch = data.batch(shard.samples)?;
            let mut cx = context().first_sample(shard.position);
            let add_shard = |cx: &mut Context| {
                let ((loss, terms, measured), own) = nn::gradients(model, cx, |model, cx| {
                    Ok(self.as_part(self.measure(model, &batch, cx)?))
                })?;
                let weight = terms * Tensor::scalar(shard.counts.into(), DType::F64);
                let (mut loss, mut gradients) = (loss * &weight, scaled(&own, &weight));
                if let Some(earlier) = sums {
                    loss += earlier.0;
                    gradients += earlier.1;
                }
                Ok((measured, (loss, gradients)))
            };
            let (measured, added) = shard.run(ranks, || cx.compile(add_shard))?;
            cx.updates(model).apply(model)?;
            tally.add(&Tally::of(&measured)?.kept_if(shard.counts))?;
            sums = Some(added);
        }
        let sums = sums.ok_or_else(|| Error::new("a step needs at least 1 sample"))?;
        let (loss, gradients) = ranks.total(sums, true)?;
        tally.sum_over(ranks)?;
        // A user's layer may have updated its buffer from this rank's samples alone.
        ranks.align(model, is_buffer)?;

        let each = if tally.count() == 0.0 { 0.0 } else { tally.count().recip() };
        let gradients = compile(|| Ok(scaled(&gradients, &Tensor::scalar(each, DType::F64))))?;
        Ok((loss.item()? * each, gradients, tally))
    }
}

/// The batch of `samples`. It starts on its way to the device if it is shaped as the one `before`,
/// since it is then likely to need no padding.
fn fetched(data: &dyn Dataset, samples: &[usize], before: &Batch) -> Result<Batch> {
    let mut batch = before.clone();
    data.refill(samples, &mut batch)?;
    if batch.tensors().zip(before.tensors()).all(|(own, other)| are_alike(own, other)) {
        batch.tensors().try_for_each(send_ahead)?;
    }
    Ok(batch)
}

/// `samples` in groups of one shape each.
pub(super) fn by_shape(data: &dyn Dataset, samples: &[usize]) -> Vec<Vec<usize>> {
    let mut classes = BTreeMap::<usize, Vec<usize>>::new();
    for &sample in samples {
        classes.entry(data.shape_class(sample)).or_default().push(sample);
    }
    classes.into_values().collect()
}

fn scaled(gradients: &Gradients, factor: &Tensor) -> Gradients {
    gradients.map(|_, gradient| gradient * factor.cast(gradient.dtype()))
}
