//! The loss for one class among several.

use tritonia_core::{Axes, DType, Result, Tensor, checked, ensure};

use super::binary::floored_log;
use super::targets::{self, Classes, along_channels};
use super::{Loss, Terms};

#[derive(Clone, Copy, Debug, Default)]
enum Prediction {
    #[default]
    Scores,
    LogProbabilities,
    Probabilities,
}

/// Minus the logarithm of the probability that is given to the right class.
///
/// Predictions are `[samples, classes, ..]`. Targets are labels `[samples, ..]`, counted from 0, or
/// probabilities in the predictions' shape. The terms are `[samples, ..]`.
#[derive(Clone, Debug, Default)]
pub struct CrossEntropy {
    prediction: Prediction,
    class_weights: Option<Vec<f64>>,
    smoothing: f64,
}

impl CrossEntropy {
    /// For scores, to which it applies the softmax: PyTorch's `CrossEntropyLoss`.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a model that ends in a log-softmax: PyTorch's `NLLLoss`.
    #[doc(alias = "nll")]
    pub fn of_log_probabilities() -> Self {
        Self { prediction: Prediction::LogProbabilities, ..Self::default() }
    }

    /// For a model that ends in a softmax. Scores are more accurate.
    #[doc(alias = "cce")]
    pub fn of_probabilities() -> Self {
        Self { prediction: Prediction::Probabilities, ..Self::default() }
    }

    /// One weight for each class. As in PyTorch, the mean divides by the sum of the labels' weights.
    #[must_use]
    pub fn class_weights(mut self, weights: &[f64]) -> Self {
        self.class_weights = Some(weights.to_vec());
        self
    }

    /// Spreads this share of each target evenly over all classes.
    #[must_use]
    pub fn label_smoothing(mut self, share: f64) -> Self {
        self.smoothing = share;
        self
    }

    fn weights_for(&self, prediction: &Tensor) -> Result<Option<Tensor>> {
        let Some(weights) = &self.class_weights else { return Ok(None) };
        let (given, classes) = (weights.len(), prediction.dim(1));
        ensure!(
            classes.matches(&given.into()),
            Shape: "{given} class weights for {classes} classes"
        );
        let weights = Tensor::vector(weights).cast(prediction.dtype());
        Ok(Some(along_channels(&weights, prediction.rank())))
    }
}

impl Loss for CrossEntropy {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        let smoothing = self.smoothing;
        ensure!(
            (0.0..=1.0).contains(&smoothing),
            "label smoothing must be 0 to 1, not {smoothing}"
        );
        checked(|| {
            let classes = targets::classes(prediction, target)?;
            let weights = self.weights_for(prediction)?;
            let mut logs = match self.prediction {
                Prediction::Scores => prediction.log_softmax(1),
                Prediction::LogProbabilities => prediction.clone(),
                Prediction::Probabilities => floored_log(prediction),
            };
            if let Some(weights) = &weights {
                logs *= weights;
            }
            let mut values = -match &classes {
                Classes::Chosen(chosen) => chosen.select(&logs, 0).sum_over(1),
                Classes::Probabilities(probabilities) => (probabilities * &logs).sum_over(1),
            };
            if smoothing > 0.0 {
                values = (1.0 - smoothing) * values - smoothing * logs.mean_over(1);
            }
            Ok(match (classes, weights) {
                (Classes::Chosen(chosen), Some(weights)) => {
                    Terms::counted(values, chosen.select(weights, 0).sum_over(1))
                }
                _ => Terms::new(values),
            })
        })
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        weighted_by_label(self, prediction, target, weights)
    }

    fn mask(&self, prediction: &Tensor, target: &Tensor) -> Result<Option<Tensor>> {
        let weights = (0i64..).zip(self.class_weights.iter().flatten());
        let ignored: Vec<_> = weights.filter(|(_, weight)| **weight == 0.0).collect();
        checked(|| {
            if !ignored.is_empty()
                && targets::same_lengths(&target.dims(), &prediction.dims())
                && let Some(weights) = self.weights_for(prediction)?
            {
                let counted = target.cast(weights.dtype()) * weights;
                return Ok(Some(counted.sum_over(Axes::keep(1)).not_equal(0)));
            }
            let others = ignored.iter().map(|(class, _)| target.cast(DType::I64).not_equal(*class));
            Ok(others.reduce(|all, other| all & other))
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// [`Loss::weighted`] for a loss that has a term for each label, not for each of the `scores`.
pub(crate) fn weighted_by_label(
    loss: &impl Loss,
    scores: &Tensor,
    target: &Tensor,
    weights: &Tensor,
) -> Result<Terms> {
    checked(|| {
        let terms = loss.terms(scores, &targets::zeroed_where_masked(target, weights)?)?;
        terms.weighted(&targets::per_label(weights, scores))
    })
}
