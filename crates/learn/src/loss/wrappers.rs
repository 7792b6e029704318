//! Losses made from other losses.

use tritonia_core::internal::{current, untraced};
use tritonia_core::{DType, Result, Tensor, checked, ensure};

use super::{Loss, Terms, targets};

/// A loss with one weight for each output: each position of axis 1 of its terms.
#[derive(Clone, Debug)]
pub struct PerOutput<L> {
    loss: L,
    weights: Vec<f64>,
}

impl<L: Loss> PerOutput<L> {
    /// Multiplies the terms of `loss`, `[samples, outputs, ..]`, by `weights`.
    pub fn new(loss: L, weights: &[f64]) -> Self {
        Self { loss, weights: weights.to_vec() }
    }

    fn weigh(&self, terms: Terms) -> Result<Terms> {
        let (given, shape) = (self.weights.len(), terms.values().dims());
        let fits = shape.get(1).is_some_and(|outputs| current(outputs) == given as i64);
        ensure!(fits, Shape: "{given} output weights do not fit axis 1 of the loss's terms, {shape:?}");
        terms.weighted(&Tensor::new(&self.weights, [1, given])?)
    }
}

impl<L: Loss> Loss for PerOutput<L> {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        self.weigh(self.loss.terms(prediction, target)?)
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        self.weigh(self.loss.weighted(prediction, target, weights)?)
    }

    fn mask(&self, prediction: &Tensor, target: &Tensor) -> Result<Option<Tensor>> {
        let inner = self.loss.mask(prediction, target)?;
        if !self.weights.contains(&0.0) {
            return Ok(inner);
        }
        let own = Tensor::new(&self.weights, [1, self.weights.len()])?;
        checked(|| targets::both(target, &own, inner.as_ref()).map(Some))
    }

    fn is_pure(&self) -> bool {
        self.loss.is_pure()
    }
}

/// A loss that leaves out missing targets: NaN, or a negative number among i64 labels.
#[derive(Clone, Debug)]
pub struct SkipMissing<L>(L);

impl<L: Loss> SkipMissing<L> {
    /// `loss`, over the targets that are known.
    pub fn new(loss: L) -> Self {
        Self(loss)
    }
}

/// The mask of the targets that are not missing. It holds values if they do.
fn known(target: &Tensor) -> Result<Tensor> {
    let mask = || match target.dtype() {
        DType::I64 => Ok(target.greater_equal(0)),
        _ => Ok(target.equal(target)),
    };
    if target.is_traced() { checked(mask) } else { untraced(|| checked(mask)) }
}

impl<L: Loss> Loss for SkipMissing<L> {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        self.0.weighted(prediction, target, &known(target)?)
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        let weights = checked(|| Ok(known(target)?.select(targets::spread(weights, target)?, 0)))?;
        self.0.weighted(prediction, target, &weights)
    }

    fn mask(&self, prediction: &Tensor, target: &Tensor) -> Result<Option<Tensor>> {
        let inner = self.0.mask(prediction, target)?;
        checked(|| targets::both(target, &known(target)?, inner.as_ref()).map(Some))
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }
}
