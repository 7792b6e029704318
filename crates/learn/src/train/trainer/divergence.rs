//! Whether a run has left its model far worse than it found it.

use tritonia_core::{Result, Rng, Tensor};

use super::batches::by_shape;
use super::evaluation::LOSS;
use super::fit::Fit;
use crate::data::{Batch, Dataset};
use crate::nn::{self, Model};
use crate::train::Outcome;
use crate::train::driver::divergence::{DIVERGENCE_FACTOR, is_above, is_no_better};

/// A loss that has grown by less than this in two steps stays within [`DIVERGENCE_FACTOR`] after a third.
const SUSPECT_FACTOR: f64 = 3.0;
/// A run of one step shows no trend. It is how a gradient is read off, at a rate that overshoots.
const SINGLE_STEP_FACTOR: f64 = 1e3;

/// The losses of this call's steps, which spare most runs any further look.
#[derive(Default)]
pub(super) struct Trend {
    /// Of the run's first step, unless that came before a checkpoint.
    first: Option<f64>,
    last: f64,
    pub steps_in_stage: u64,
}

impl Trend {
    pub fn note(&mut self, loss: f64, is_first: bool) {
        if is_first {
            self.first = Some(loss);
        }
        (self.last, self.steps_in_stage) = (loss, self.steps_in_stage + 1);
    }

    fn is_stable(&self, epoch_loss: f64) -> bool {
        let stays = |first| !is_above(self.last.max(epoch_loss), first, SUSPECT_FACTOR);
        self.steps_in_stage > 1 && self.first.is_some_and(stays)
    }
}

impl<M: Model + Clone> Fit<'_, M> {
    /// How the run has diverged, if it has. The model has the weights of this `row` of the history.
    ///
    /// The history alone cannot tell: its first epoch may be past the rise, and its last is before
    /// the last step. So the first and the last weights are evaluated.
    pub fn divergence(&self, outcome: &Outcome, row: usize) -> Result<Option<String>> {
        let losses = outcome.history.column(LOSS).unwrap_or_default();
        let Some(&epoch_loss) = losses.get(row).filter(|&&loss| !self.trend.is_stable(loss)) else {
            return Ok(None);
        };
        let history_has_risen = is_above(epoch_loss, losses[0], DIVERGENCE_FACTOR);
        let few = self.criterion.first_batch(self.data);
        let (start, end) = (self.loss(&self.untrained, &few)?, self.loss(self.model, &few)?);
        if !history_has_risen && !is_above(end, start, SUSPECT_FACTOR) {
            return Ok(None);
        }
        let all = Vec::from_iter(0..self.data.len());
        let (start, end) = (self.loss(&self.untrained, &all)?, self.loss(self.model, &all)?);
        // Untrained running statistics may give any loss in inference.
        let start = if history_has_risen { start.min(losses[0]) } else { start };
        let factor = if outcome.steps == 1 { SINGLE_STEP_FACTOR } else { DIVERGENCE_FACTOR };
        let has_diverged = is_above(end, start, factor) && self.is_near_baseline(end, &all)?;
        Ok(has_diverged.then(|| format!("the loss has risen from {start:.3e} to {end:.3e}")))
    }

    pub fn loss(&self, model: &M, samples: &[usize]) -> Result<f64> {
        Ok(self.criterion.evaluate(&self.ranks, model, self.data, samples)?.loss())
    }

    /// Weights of zero know nothing of the data. Nor do the first weights of another sample's
    /// targets, which is the harder test where those lie far from zero.
    fn is_near_baseline(&self, loss: f64, samples: &[usize]) -> Result<bool> {
        let mut blank = self.untrained.clone();
        let weights = nn::trainable_values(&blank);
        nn::set_trainable_values(&mut blank, weights.iter().map(Tensor::zeros_like));
        if is_no_better(loss, self.loss(&blank, samples)?) {
            return Ok(true);
        }
        let mixed = self.criterion.evaluate(
            &self.ranks,
            &self.untrained,
            &ShuffledTargets::new(self.data),
            samples,
        )?;
        Ok(mixed.loss().is_finite() && is_no_better(loss, mixed.loss()))
    }
}

/// A data set in which each sample has the targets of another.
struct ShuffledTargets<'a> {
    data: &'a dyn Dataset,
    partners: Vec<usize>,
}

impl<'a> ShuffledTargets<'a> {
    fn new(data: &'a dyn Dataset) -> Self {
        let mut partners = Vec::from_iter(0..data.len());
        for mut class in by_shape(data, &partners) {
            Rng::new(0).shuffle(&mut class);
            for (&sample, &next) in class.iter().zip(class.iter().cycle().skip(1)) {
                partners[sample] = next;
            }
        }
        Self { data, partners }
    }
}

impl Dataset for ShuffledTargets<'_> {
    fn len(&self) -> usize {
        self.data.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        let partners: Vec<_> = samples.iter().map(|&sample| self.partners[sample]).collect();
        let (own, other) = (self.data.batch(samples)?, self.data.batch(&partners)?);
        let fits = own.targets.iter().zip(&other.targets).all(|(a, b)| a.shape() == b.shape());
        if fits && partners != samples {
            return Ok(Batch { inputs: own.inputs, ..other });
        }
        // As for graphs of unequal sizes.
        Ok(Batch { targets: own.targets.iter().map(|target| target * 0.0).collect(), ..own })
    }

    fn shape_class(&self, sample: usize) -> usize {
        self.data.shape_class(sample)
    }
}
