//! Steps and evaluations over any samples, in as many batches as they need.

use std::collections::BTreeMap;

use super::objective::{Objective, Tally};
use super::{Evaluation, Trainer};
use crate::data::Dataset;
use crate::nn::{self, Context, Gradients, Model};
use crate::optim::check_loss;
use crate::{DType, Error, Result, Tensor};

impl Trainer<'_> {
    /// `samples` in batches of one shape each.
    pub(super) fn batches(&self, data: &dyn Dataset, samples: &[usize]) -> Vec<Vec<usize>> {
        let mut classes = BTreeMap::<usize, Vec<usize>>::new();
        for &sample in samples {
            classes.entry(data.shape_class(sample)).or_default().push(sample);
        }
        classes
            .values()
            .flat_map(|class| class.chunks(self.batch_size))
            .map(<[_]>::to_vec)
            .collect()
    }

    /// A batch to try a model on. It is of full size, since an imported model may take no other.
    pub(super) fn first_batch(&self, data: &dyn Dataset) -> Vec<usize> {
        let first: Vec<_> = (0..data.len().min(self.batch_size)).collect();
        self.batches(data, &first).swap_remove(0)
    }

    /// One step of the optimiser. If it fails, nothing has changed.
    pub(super) fn step<M: Model + Clone>(
        &mut self,
        model: &mut M,
        data: &dyn Dataset,
        samples: &[usize],
    ) -> Result<Tally> {
        let batches = self.batches(data, samples);
        let (objective, optimiser) = (&self.objective, self.stages.optimiser_mut());
        let context = optimiser.contexts();
        let outcome = if optimiser.searches() {
            optimiser.search(model, |draft| objective.accumulate(draft, data, &batches, &context))
        } else if let [samples] = batches.as_slice() {
            let batch = data.batch(samples)?;
            let measured =
                optimiser.descend(model, |model, cx| objective.measure(model, &batch, cx));
            measured.and_then(|measured| Tally::of(&measured))
        } else {
            // Running statistics change after each batch, so they do so in a copy.
            let mut draft = model.clone();
            let sums = objective.accumulate(&mut draft, data, &batches, &context);
            sums.and_then(|(loss, gradients, tally)| {
                check_loss(loss)?;
                optimiser.follow(&mut draft, &gradients)?;
                *model = draft;
                Ok(tally)
            })
        };
        outcome.map_err(|error| self.blame(model, data, &batches).unwrap_or(error))
    }

    /// A loss that is not finite is an error only if the data is to blame: a model may recover.
    pub(super) fn evaluate_on(
        &self,
        model: &impl Model,
        data: &dyn Dataset,
        samples: &[usize],
    ) -> Result<Evaluation> {
        let mut tally = Tally::default();
        for samples in self.batches(data, samples) {
            let measured = self.objective.infer(model, &data.batch(&samples)?);
            let sound =
                measured.as_ref().is_ok_and(|(loss, ..)| loss.item().is_ok_and(f64::is_finite));
            if !sound && let Some(error) = self.blame(model, data, &[samples]) {
                return Err(error);
            }
            tally.add(&Tally::of(&measured?)?)?;
        }
        Ok(self.objective.evaluation(&tally))
    }
}

impl Objective<'_> {
    /// The loss and its gradients as if the batches were one: each is weighted by its number of
    /// terms. The model's running statistics follow the batches.
    fn accumulate<M: Model + Clone>(
        &self,
        model: &mut M,
        data: &dyn Dataset,
        batches: &[Vec<usize>],
        context: &impl Fn() -> Context,
    ) -> Result<(f64, Gradients, Tally)> {
        let (mut tally, mut mean) = (Tally::default(), None::<Gradients>);
        let (mut total, mut position) = (0.0, 0);
        for samples in batches {
            let batch = data.batch(samples)?;
            let mut cx = context().first_sample(position);
            let before = Tensor::scalar(tally.count(), DType::F64);
            let (measured, blended) = cx.compile(|cx| {
                let (measured, own) =
                    nn::gradients(model, cx, |model, cx| self.measure(model, &batch, cx))?;
                let Some(mean) = mean else { return Ok((measured, own)) };
                let counts = measured.1.iter().map(|[_, count]| count.cast(DType::F64));
                let after = counts.fold(before.clone(), |sum, count| sum + count);
                let kept = before / after.maximum(f64::MIN_POSITIVE);
                let mut blended = scaled(&mean, &kept);
                blended += scaled(&own, &(1.0 - kept));
                Ok((measured, blended))
            })?;
            cx.updates(model).apply(model)?;
            let own = Tally::of(&measured)?;
            total += measured.0.item()? * own.count();
            tally.add(&own)?;
            (mean, position) = (Some(blended), position + samples.len());
        }
        let gradients = mean.ok_or_else(|| Error::new("a step needs at least 1 sample"))?;
        Ok((total / tally.count().max(f64::MIN_POSITIVE), gradients, tally))
    }
}

fn scaled(gradients: &Gradients, factor: &Tensor) -> Gradients {
    gradients.map(|_, gradient| gradient * factor.cast(gradient.dtype()))
}
