//! Steps and evaluations over any samples, in as many batches as they need.

use std::collections::BTreeMap;

use tritonia_core::{DType, Error, Result, Tensor, compile};

use super::objective::{Objective, Tally};
use super::shares::shares;
use super::{Evaluation, Trainer};
use crate::data::Dataset;
use crate::nn::{self, Context, Gradients, Model, Param, Role};
use crate::optim::check_loss;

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
        } else if let ([samples], 1) = (batches.as_slice(), objective.ranks.size()) {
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
        let (ranks, batches) = (&self.objective.ranks, self.batches(data, samples));
        let mut tally = Tally::default();
        for share in shares(ranks, &batches, false) {
            let batch = data.batch(share.samples)?;
            let measured = share.run(ranks, || self.objective.infer(model, &batch));
            let sound =
                measured.as_ref().is_ok_and(|(loss, ..)| loss.item().is_ok_and(f64::is_finite));
            if !sound && let Some(error) = self.blame(model, data, &[share.samples.into()]) {
                return Err(error);
            }
            tally.add(&Tally::of(&measured?)?.kept_if(share.counts))?;
        }
        tally.sum_over(ranks)?;
        Ok(self.objective.evaluation(&tally))
    }
}

impl Objective<'_> {
    /// The loss and its gradients as if the batches were one, on one rank: each is weighted by its
    /// number of terms. The model's running statistics follow the batches.
    fn accumulate<M: Model + Clone>(
        &self,
        model: &mut M,
        data: &dyn Dataset,
        batches: &[Vec<usize>],
        context: &impl Fn() -> Context,
    ) -> Result<(f64, Gradients, Tally)> {
        let is_buffer = |param: &Param| param.role() == Role::Buffer;
        let mut has_buffers = false;
        model.visit(&mut |_, param| has_buffers |= is_buffer(param));

        let (mut tally, mut sums) = (Tally::default(), None::<(Tensor, Gradients)>);
        for share in shares(&self.ranks, batches, has_buffers) {
            let batch = data.batch(share.samples)?;
            let mut cx = context().first_sample(share.position);
            let add_share = |cx: &mut Context| {
                let ((loss, terms, measured), own) = nn::gradients(model, cx, |model, cx| {
                    Ok(self.as_part(self.measure(model, &batch, cx)?))
                })?;
                let weight = terms * Tensor::scalar(share.counts.into(), DType::F64);
                let (mut loss, mut gradients) = (loss * &weight, scaled(&own, &weight));
                if let Some(earlier) = sums {
                    loss += earlier.0;
                    gradients += earlier.1;
                }
                Ok((measured, (loss, gradients)))
            };
            let (measured, added) = share.run(&self.ranks, || cx.compile(add_share))?;
            cx.updates(model).apply(model)?;
            tally.add(&Tally::of(&measured)?.kept_if(share.counts))?;
            sums = Some(added);
        }
        let sums = sums.ok_or_else(|| Error::new("a step needs at least 1 sample"))?;
        let (loss, gradients) = self.ranks.total(sums, true)?;
        tally.sum_over(&self.ranks)?;
        // A user's layer may have updated its buffer from this rank's samples alone.
        self.ranks.align(model, is_buffer)?;

        let each = if tally.count() == 0.0 { 0.0 } else { tally.count().recip() };
        let gradients = compile(|| Ok(scaled(&gradients, &Tensor::scalar(each, DType::F64))))?;
        Ok((loss.item()? * each, gradients, tally))
    }
}

fn scaled(gradients: &Gradients, factor: &Tensor) -> Gradients {
    gradients.map(|_, gradient| gradient * factor.cast(gradient.dtype()))
}
