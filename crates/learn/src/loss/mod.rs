//! Losses, with PyTorch's definitions.
//!
//! A [`Loss`] gives one term for each element or label, and the loss is their mean. Weights scale
//! the terms. A term whose weight is 0 or `false` is left out of the mean, and its target may be
//! anything, NaN included.
//!
//! ```
//! use tritonia::Tensor;
//! use tritonia::loss::{Loss, Mse};
//!
//! let prediction = Tensor::vector(&[1.0, 2.0, 3.0]);
//! let target = Tensor::vector(&[0.0, f64::NAN, 6.0]);
//! let known = target.is_finite();
//! assert_eq!(Mse.weighted(&prediction, &target, &known)?.mean().item()?, 5.0);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod binary;
mod classes;
mod regression;
#[doc(hidden)]
pub mod targets;
mod terms;
mod wrappers;

pub use binary::BinaryCrossEntropy;
pub use classes::CrossEntropy;
pub(crate) use classes::weighted_by_label;
pub use regression::{Gaussian, Huber, Mae, Mse, RelativeL2};
pub use terms::Terms;
use tritonia_core::{Result, Tensor, checked, compile};
pub use wrappers::{PerOutput, SkipMissing};

/// A measure of how far a prediction is from its target.
///
/// Implement [`Loss::terms`] in tensor operations. A closure from a prediction and a target to a
/// tensor of terms is a loss too.
pub trait Loss: Send {
    /// The loss of each element or label, with the samples on the first axis.
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms>;

    /// The mean of the terms, of rank 0.
    fn mean(&self, prediction: &Tensor, target: &Tensor) -> Result<Tensor> {
        compile(|| Ok(self.terms(prediction, target)?.mean()))
    }

    /// The terms with `weights`, as in [`Terms::weighted`]. Targets of weight 0 are never read.
    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        checked(|| {
            self.terms(prediction, &targets::zeroed_where_masked(target, weights)?)?
                .weighted(weights)
        })
    }

    /// A mask of the targets that count, if the loss leaves any out of its own accord. Its axes are
    /// the target's leading ones. A [`Trainer`](crate::train::Trainer)'s metrics follow it.
    fn mask(&self, _prediction: &Tensor, _target: &Tensor) -> Result<Option<Tensor>> {
        Ok(None)
    }

    /// Whether it is known only to record, and always the same, so that a step may be replayed.
    #[doc(hidden)]
    fn is_pure(&self) -> bool {
        false
    }
}

impl<F: Fn(&Tensor, &Tensor) -> Result<Tensor> + Send> Loss for F {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        checked(|| self(prediction, target)).map(Terms::new)
    }
}

impl Loss for Box<dyn Loss + '_> {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        (**self).terms(prediction, target)
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        (**self).weighted(prediction, target, weights)
    }

    fn mask(&self, prediction: &Tensor, target: &Tensor) -> Result<Option<Tensor>> {
        (**self).mask(prediction, target)
    }

    fn is_pure(&self) -> bool {
        (**self).is_pure()
    }
}

/// The mean of [`Mse`]: the mean squared error of two tensors of one shape.
pub fn mse(prediction: &Tensor, target: &Tensor) -> Result<Tensor> {
    Mse.mean(prediction, target)
}

/// The mean of [`CrossEntropy`], for scores `[samples, classes, ..]` and labels `[samples, ..]`.
pub fn cross_entropy(scores: &Tensor, target: &Tensor) -> Result<Tensor> {
    CrossEntropy::new().mean(scores, target)
}
