//! What is computed from one batch, and how it adds up over many.

use std::collections::BTreeMap;

use tritonia_core::internal::elements;
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Error, Result, Tensor, bail, compile, ensure, peers};

use super::Evaluation;
use crate::data::Batch;
use crate::loss::{Loss, Terms, targets};
use crate::metric::Metric;
use crate::nn::{Context, Model};
use crate::train::{Preprocessing, Ranks, numbered};

pub(super) struct Criterion<'a> {
    loss: Box<dyn Loss + 'a>,
    /// By output: a weight, and the loss that stands in for the common one.
    pub own_losses: BTreeMap<usize, (f64, Box<dyn Loss + 'a>)>,
    pub metrics: Vec<(usize, Box<dyn Metric + 'a>)>,
    pub output_names: Vec<String>,
    pub preprocessing: Preprocessing,
    /// The most samples that the model is given at once.
    pub batch_size: usize,
}

/// Of one batch: the loss, each output's mean loss and number of terms, and each metric's totals.
pub(super) type Measured = (Tensor, Vec<[Tensor; 2]>, Vec<Tensor>);

impl<'a> Criterion<'a> {
    pub fn new(loss: Box<dyn Loss + 'a>) -> Self {
        let preprocessing = Preprocessing::default();
        let (own_losses, metrics, output_names) = Default::default();
        Self { loss, own_losses, metrics, output_names, preprocessing, batch_size: 32 }
    }

    /// Whether its losses and metrics are all known only to record.
    pub fn is_pure(&self) -> bool {
        self.loss.is_pure()
            && self.own_losses.values().all(|(_, loss)| loss.is_pure())
            && self.metrics.iter().all(|(_, metric)| metric.is_pure())
    }

    /// The model's outputs, in scaled units.
    pub fn predict(
        &self,
        model: &impl Model,
        batch: &Batch,
        cx: &mut Context,
    ) -> Result<Vec<Tensor>> {
        model.call(&self.preprocessing.scale_inputs(&batch.inputs)?, cx)
    }

    /// Records the forward pass of one batch.
    pub fn measure(&self, model: &impl Model, batch: &Batch, cx: &mut Context) -> Result<Measured> {
        let outputs = self.predict(model, batch, cx)?;
        let (count, given) = (outputs.len(), batch.targets.len());
        ensure!(count == given, "the model has {count} outputs, but the data has {given} targets");
        let mut named = self.own_losses.keys().chain(self.metrics.iter().map(|(output, _)| output));
        if let Some(output) = named.find(|&&output| output >= count) {
            bail!("a loss or metric is for output {output}, but there are {count}, counted from 0");
        }

        let targets = self.preprocessing.scale_targets(&batch.targets)?;
        let of_output = |number: usize| {
            self.terms(number, &outputs[number], &targets[number], batch)
                .map(|(terms, count)| [terms.mean(), count])
                .map_err(|error| if count > 1 { numbered("target", number)(error) } else { error })
        };
        let losses = (0..count).map(of_output).collect::<Result<Vec<_>>>()?;
        let weighted =
            losses.iter().enumerate().map(|(number, [mean, _])| mean * self.weight(number));
        let loss = weighted.reduce(|sum, term| &sum + term.cast(sum.dtype()));
        let loss = loss.ok_or_else(|| Error::new("the model has no outputs"))?;
        Ok((loss, losses, self.totals(&outputs, &targets, batch)?))
    }

    /// What measured rows add to the loss of a batch that ranks share, and the number of terms in
    /// all of it, both in f64. Each output is weighed before the gradient is taken, since batch norm
    /// passes that on to the other ranks.
    pub fn as_part(&self, measured: Measured) -> (Tensor, Tensor, Measured) {
        let own: Vec<_> = measured.1.iter().map(|[_, count]| count.cast(DType::F64)).collect();
        let own = Tensor::stack(&own, 0).stop_gradient();
        let all = peers::total(&own);
        let fractions = own / all.equal(0).select(1, &all);
        let parts = (0..).zip(&measured.1).map(|(output, [mean, _])| {
            mean.cast(DType::F64) * fractions.at(0, output) * self.weight(output as usize)
        });
        (
            parts.fold(Tensor::zeros([0usize; 0], DType::F64), |sum, part| sum + part),
            all.sum(),
            measured,
        )
    }

    /// [`Criterion::measure`] at once, in inference.
    pub fn infer(&self, model: &impl Model, batch: &Batch) -> Result<Measured> {
        compile(|| self.measure(model, batch, &mut Context::inference()))
    }

    fn weight(&self, output: usize) -> f64 {
        self.own_losses.get(&output).map_or(1.0, |(weight, _)| *weight)
    }

    fn loss(&self, output: usize) -> &dyn Loss {
        self.own_losses.get(&output).map_or(&*self.loss, |(_, loss)| &**loss)
    }

    /// The terms of one output's loss, and their number.
    fn terms(
        &self,
        number: usize,
        output: &Tensor,
        target: &Tensor,
        batch: &Batch,
    ) -> Result<(Terms, Tensor)> {
        let terms = match &batch.weights {
            Some(weights) => self.loss(number).weighted(output, target, weights)?,
            None => self.loss(number).terms(output, target)?,
        };
        // A loss that has averaged already still stands for all its samples.
        let averaged = terms.values().rank() == 0 && target.rank() > 0;
        let count =
            if averaged { Tensor::from_dim(target.dim(0), DType::F64) } else { terms.count() };
        Ok((terms, count))
    }

    /// Records a vector whose squares sum to the batch's loss, and the number of terms, both in f64.
    pub fn residuals(
        &self,
        model: &impl Model,
        batch: &Batch,
        cx: &mut Context,
    ) -> Result<(Tensor, Tensor)> {
        let outputs = self.predict(model, batch, cx)?;
        let targets = self.preprocessing.scale_targets(&batch.targets)?;
        let (mut parts, mut count) = (Vec::new(), Tensor::zeros([0usize; 0], DType::F64));
        for (number, (output, target)) in outputs.iter().zip(&targets).enumerate() {
            let (terms, own) = self.terms(number, output, target, batch)?;
            count += own.cast(DType::F64);
            if self.weight(number) != 0.0 {
                let Some(residuals) = terms.residuals() else {
                    bail!(
                        "this optimiser needs a sum of squares, such as `Mse`, and the loss of output {number} is none"
                    );
                };
                parts.push(residuals.cast(DType::F64).flatten(0) * self.weight(number).sqrt());
            }
        }
        Ok((Tensor::concat(&parts, 0), count.stop_gradient()))
    }

    /// `outputs` and `scaled` targets are those of the loss, which decides what is left out.
    fn totals(&self, outputs: &[Tensor], scaled: &[Tensor], batch: &Batch) -> Result<Vec<Tensor>> {
        if self.metrics.is_empty() {
            return Ok(Vec::new());
        }
        let restored = self.preprocessing.restore_outputs(outputs)?;
        let of_metric = |(output, metric): &(usize, Box<dyn Metric + 'a>)| {
            let (output, weights) = (*output, batch.weights.as_ref());
            let mask = match (self.loss(output).mask(&outputs[output], &scaled[output])?, weights) {
                (Some(own), _) => targets::both(&scaled[output], &own, weights)?,
                (None, Some(weights)) => weights.cast(DType::Bool),
                (None, None) => Tensor::ones([1], DType::Bool),
            };
            let totals =
                metric.totals(&restored[output].stop_gradient(), &batch.targets[output], &mask);
            let place = |error: Error| error.within(format_args!("metric `{}`", metric.name()));
            Ok(totals.map_err(place)?.cast(DType::F64))
        };
        self.metrics.iter().map(of_metric).collect()
    }

    pub fn metric_names(&self) -> impl Iterator<Item = String> {
        self.metrics.iter().map(|(output, metric)| match self.output_names.get(*output) {
            Some(name) => format!("{name}_{}", metric.name()),
            None if *output == 0 => metric.name().to_owned(),
            None => format!("{}_{output}", metric.name()),
        })
    }

    pub fn loss_of(&self, tally: &Tally) -> f64 {
        let means =
            tally.losses.iter().map(|&[sum, count]| if count == 0.0 { 0.0 } else { sum / count });
        means.enumerate().map(|(output, mean)| self.weight(output) * mean).sum()
    }

    pub fn evaluation(&self, tally: &Tally) -> Evaluation {
        let values = self.metrics.iter().zip(&tally.totals);
        let values = values.map(|((_, metric), totals)| metric.value(totals));
        Evaluation { loss: self.loss_of(tally), metrics: self.metric_names().zip(values).collect() }
    }
}

/// Sums over batches.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// For each output, the sum of the loss's terms and their number.
    pub losses: Vec<[f64; 2]>,
    /// For each metric, its totals.
    pub totals: Vec<Vec<f64>>,
}

impl Tally {
    pub fn of(measured: &Measured) -> Result<Self> {
        let mut tally = Self::default();
        tally.read(&leaves(measured), measured.1.len()).map(|()| tally)
    }

    /// Becomes that of a [`Measured`] with so many `outputs`, given as a list, in the memory it has.
    pub fn read(&mut self, measured: &[Tensor], outputs: usize) -> Result<()> {
        let (losses, totals) = measured[1..].split_at(2 * outputs);
        self.losses.clear();
        for [mean, count] in losses.as_chunks().0 {
            let count = count.item()?;
            self.losses.push([mean.item()? * count, count]);
        }
        self.totals.resize_with(totals.len(), Vec::new);
        for (own, totals) in self.totals.iter_mut().zip(totals) {
            elements::<f64>(totals)?.clone_into(own);
        }
        Ok(())
    }

    pub fn add(&mut self, other: &Self) -> Result<()> {
        if self.losses.is_empty() {
            self.clone_from(other);
            return Ok(());
        }
        let add = |sums: &mut [f64], terms: &[f64]| {
            ensure!(
                sums.len() == terms.len(),
                "a metric has a total for each position of axis 1, whose length differs between \
                 samples: give the targets a channel axis"
            );
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            Ok(())
        };
        add(self.losses.as_flattened_mut(), other.losses.as_flattened())?;
        self.totals.iter_mut().zip(&other.totals).try_for_each(|(sums, terms)| add(sums, terms))
    }

    fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        self.losses.iter_mut().flatten().chain(self.totals.iter_mut().flatten())
    }

    /// These sums, or else as many zeros.
    pub fn kept_if(mut self, kept: bool) -> Self {
        if !kept {
            self.numbers().for_each(|number| *number = 0.0);
        }
        self
    }

    pub fn sum_over(&mut self, ranks: &Ranks) -> Result<()> {
        let mut sums: Vec<_> = self.numbers().map(|number| *number).collect();
        ranks.sum(&mut sums)?;
        self.numbers().zip(sums).for_each(|(number, sum)| *number = sum);
        Ok(())
    }

    /// The number of terms in all outputs.
    pub fn count(&self) -> f64 {
        self.losses.iter().map(|[_, count]| count).sum()
    }
}
