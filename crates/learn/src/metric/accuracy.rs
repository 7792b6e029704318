//! The share of right answers.

use tritonia_core::{DType, Result, Tensor, checked};

use super::{Metric, sum_and_count};
use crate::loss::targets::{self, Classes};
use crate::loss::{Loss, weighted_by_label};

/// The share of labels whose class has the highest score. Shapes are as for
/// [`CrossEntropy`](crate::loss::CrossEntropy).
#[derive(Clone, Copy, Debug, Default)]
pub struct Accuracy;

impl Metric for Accuracy {
    fn name(&self) -> &str {
        "accuracy"
    }

    fn totals(&self, scores: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let hits = |scores: &Tensor, target: &Tensor| {
            let (Classes::Chosen(right) | Classes::Probabilities(right)) =
                targets::classes(scores, target)?;
            Ok(scores.arg_max(1).equal(right.arg_max(1)).cast(DType::F64))
        };
        checked(|| Ok(sum_and_count(&weighted_by_label(&hits, scores, target, mask)?)))
    }

    fn higher_is_better(&self) -> bool {
        true
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The share of elements where the prediction is above a threshold just if the target is above 0.5.
#[derive(Clone, Copy, Debug, Default)]
pub struct BinaryAccuracy {
    threshold: f64,
}

impl BinaryAccuracy {
    /// For scores, which say yes above 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// For probabilities, which say yes above 0.5.
    pub fn of_probabilities() -> Self {
        Self { threshold: 0.5 }
    }
}

impl Metric for BinaryAccuracy {
    fn name(&self) -> &str {
        Accuracy.name()
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let hits = |prediction: &Tensor, target: &Tensor| {
            let yes = targets::like(prediction, target)?.greater(0.5);
            Ok(prediction.greater(self.threshold).equal(yes).cast(DType::F64))
        };
        checked(|| Ok(sum_and_count(&hits.weighted(prediction, target, mask)?)))
    }

    fn higher_is_better(&self) -> bool {
        true
    }

    fn is_pure(&self) -> bool {
        true
    }
}
