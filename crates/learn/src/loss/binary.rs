//! The loss for yes-or-no targets.

use tritonia_core::internal::check_in_replay;
use tritonia_core::{Result, Tensor, bail, checked};

use super::{Loss, Terms, targets};

/// `-y log p - (1 - y) log(1 - p)` for each element, with targets `y` from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct BinaryCrossEntropy {
    probabilities: bool,
}

impl BinaryCrossEntropy {
    /// For scores, with `p = sigmoid(score)`: PyTorch's `BCEWithLogitsLoss`.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a model that ends in a sigmoid: PyTorch's `BCELoss`. Scores are more accurate.
    pub fn of_probabilities() -> Self {
        Self { probabilities: true }
    }
}

/// The logarithm of a probability, and at 0 PyTorch's -100, with a finite gradient.
pub(super) fn floored_log(probability: &Tensor) -> Tensor {
    let vanishes = probability.greater_equal(0) & probability.less(f64::from(f32::MIN_POSITIVE));
    vanishes.select(-100, vanishes.select(1, probability).log())
}

impl Loss for BinaryCrossEntropy {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        if target.is_traced() {
            check_in_replay(|| targets::is_within(target, 1.0));
        } else if let Some((value, place)) =
            targets::first_invalid(target, |value| (0.0..=1.0).contains(&value))?
        {
            bail!("label {value}{place} is out of range: binary targets run from 0 to 1");
        }
        checked(|| {
            let target = targets::like(prediction, target)?;
            let (if_yes, if_no) = match self.probabilities {
                true => (-floored_log(prediction), -floored_log(&(1.0 - prediction))),
                false => ((-prediction).softplus(), prediction.softplus()),
            };
            Ok(Terms::new(&target * if_yes + (1.0 - &target) * if_no))
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}
