//! Losses for continuous targets.

use tritonia_core::internal::current;
use tritonia_core::{Result, Tensor, bail, checked, ensure};

use super::{Loss, Terms, targets};

fn of_difference(
    prediction: &Tensor,
    target: &Tensor,
    term: impl FnOnce(Tensor) -> Tensor,
) -> Result<Terms> {
    checked(|| Ok(Terms::new(term(prediction - targets::like(prediction, target)?))))
}

/// The squared error of each element, not halved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mse;

impl Loss for Mse {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        checked(|| Ok(Terms::squares(prediction - targets::like(prediction, target)?)))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The absolute error of each element.
#[doc(alias = "L1Loss")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Mae;

impl Loss for Mae {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        of_difference(prediction, target, |difference| difference.abs())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Half the squared error of each element up to `delta`, and linear beyond.
#[derive(Clone, Copy, Debug)]
pub struct Huber {
    delta: f64,
}

impl Huber {
    /// The loss that turns linear at an error of `delta`. The default is 1.
    pub fn new(delta: f64) -> Self {
        Self { delta }
    }
}

impl Default for Huber {
    fn default() -> Self {
        Self::new(1.0)
    }
}

impl Loss for Huber {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        let delta = self.delta;
        ensure!(delta > 0.0, "the Huber loss needs a positive delta, not {delta}");
        of_difference(prediction, target, |difference| {
            let slope = difference.clamp(-delta, delta);
            &slope * (difference - 0.5 * &slope)
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The negative log-likelihood of each element under a normal distribution, less its constant:
/// `(log(v) + (target - mean)^2 / v) / 2`.
///
/// The prediction has twice the target's channels on axis 1: the means, and then each `log(v)`.
#[doc(alias = "GaussianNLLLoss")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaussian;

impl Loss for Gaussian {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        checked(|| {
            let (shape, wanted) = (prediction.dims(), target.dims());
            let half = shape.get(1).map_or(0, current) as isize / 2;
            let has_halves = half > 0 && current(&shape[1]) % 2 == 0;
            let mean = has_halves.then(|| prediction.slice(1, ..half));
            let Some((Ok(target), mean)) = mean.map(|mean| (targets::like(&mean, target), mean))
            else {
                bail!(
                    Shape: "a Gaussian loss needs a mean and a variance for each channel, but the \
                     prediction has shape {shape:?} and the target {wanted:?}"
                )
            };
            let log_variance = prediction.slice(1, half..);
            Ok(Terms::new(((mean - target).square() * (-&log_variance).exp() + log_variance) * 0.5))
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// For each sample, the norm of the error over the norm of the target. The terms are `[samples]`.
///
/// Weights for the elements weigh the squares in both norms, and the largest weighs the sample.
#[doc(alias = "LpLoss")]
#[derive(Clone, Copy, Debug, Default)]
pub struct RelativeL2;

impl Loss for RelativeL2 {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        self.weighted(prediction, target, &Tensor::ones([1], prediction.dtype()))
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        checked(|| {
            let norm = |x: &Tensor| x.unsqueeze(-1).flatten(1).norm_over(1);
            let mut target =
                targets::like(prediction, &targets::zeroed_where_masked(target, weights)?)?;
            let (mut error, mut weights) = (prediction - &target, weights.clone());
            if weights.rank() > 1 {
                let all = targets::spread(&weights, &target)?.cast(target.dtype());
                let roots = all.sqrt();
                (error, target) = (all.equal(0).select(0, error * &roots), target * roots);
                weights = all.unsqueeze(-1).flatten(1).max_over(1);
            }
            let (error, size) = (norm(&error), norm(&target));
            // A sample that is left out has no target to divide by.
            let left_out = targets::spread(&weights, &size)?.equal(0);
            Terms::new(error / left_out.select(1, size)).weighted(&weights)
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}
