//! Steps and evaluations over any samples, in as many batches as they need.

use std::collections::BTreeMap;

use super::objective::Tally;
use super::{Evaluation, Trainer};
use crate::data::Dataset;
use crate::nn::{self, Gradients, Model};
use crate::optim::check_loss;
use crate::{DType, Result, Tensor};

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
        let outcome = if let [samples] = batches.as_slice() {
            let batch = data.batch(samples)?;
            let objective = &self.objective;
            let measured =
                self.optimiser.descend(model, |model, cx| objective.measure(model, &batch, cx));
            measured.and_then(|measured| Tally::of(&measured))
        } else {
            self.accumulated_step(model, data, &batches)
        };
        outcome.map_err(|error| self.blame(model, data, &batches).unwrap_or(error))
    }

    /// Each batch's gradient is weighted by its number of terms, so the step is that of one batch.
    fn accumulated_step<M: Model + Clone>(
        &mut self,
        model: &mut M,
        data: &dyn Dataset,
        batches: &[Vec<usize>],
    ) -> Result<Tally> {
        // Running statistics change after each batch, so they do so in a copy.
        let mut draft = model.clone();
        let (mut tally, mut mean, mut position) = (Tally::default(), None::<Gradients>, 0);
        for samples in batches {
            let batch = data.batch(samples)?;
            let mut cx = self.optimiser.context().first_sample(position);
            let before = Tensor::scalar(tally.count(), DType::F64);
            let (measured, blended) = cx.compile(|cx| {
                let (measured, own) = nn::gradients(&draft, cx, |model, cx| {
                    self.objective.measure(model, &batch, cx)
                })?;
                let Some(mean) = mean else { return Ok((measured, own)) };
                let counts = measured.1.iter().map(|[_, count]| count.cast(DType::F64));
                let after = counts.fold(before.clone(), |sum, count| sum + count);
                let kept = before / after.maximum(f64::MIN_POSITIVE);
                let mut blended = scaled(&mean, &kept);
                blended += scaled(&own, &(1.0 - kept));
                Ok((measured, blended))
            })?;
            check_loss(measured.0.item()?)?;
            cx.updates(&draft).apply(&mut draft)?;
            tally.add(&Tally::of(&measured)?)?;
            (mean, position) = (Some(blended), position + samples.len());
        }
        if let Some(gradients) = mean {
            self.optimiser.follow(&mut draft, &gradients)?;
        }
        *model = draft;
        Ok(tally)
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

fn scaled(gradients: &Gradients, factor: &Tensor) -> Gradients {
    gradients.map(|_, gradient| gradient * factor.cast(gradient.dtype()))
}
