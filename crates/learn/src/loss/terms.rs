//! The terms of a loss before they are averaged.

use tritonia_core::{Result, Tensor, checked};

use super::targets::spread;

/// The terms of a loss, `[samples, ..]`, and how much each counts in their mean.
#[derive(Clone, Debug)]
pub struct Terms {
    values: Tensor,
    /// In the shape of `values`. Without it, each term counts once.
    counts: Option<Tensor>,
    /// If `values` are weighted squares: what was squared, and then each of the weights.
    factors: Vec<Tensor>,
}

impl Terms {
    /// Terms that each count once.
    pub fn new(values: Tensor) -> Self {
        Self { values, counts: None, factors: Vec::new() }
    }

    /// The squares of `errors`. Unlike other terms, they have [`Terms::residuals`].
    pub fn squares(errors: Tensor) -> Self {
        Self { values: errors.square(), counts: None, factors: vec![errors] }
    }

    pub(super) fn counted(values: Tensor, counts: Tensor) -> Self {
        Self { values, counts: Some(counts), factors: Vec::new() }
    }

    /// Multiplies the terms by `weights`, and leaves out those whose weight is 0 or `false`.
    ///
    /// The axes of `weights` are the *leading* axes of the terms, and those of length 1 broadcast:
    /// `[samples]` weighs samples, and `[1, outputs]` outputs. The mean divides by the number of
    /// terms left, not by the weights' sum, so that weights also act in a batch of one.
    pub fn weighted(self, weights: &Tensor) -> Result<Self> {
        checked(|| {
            let dtype = self.values.dtype();
            let weights = spread(weights, &self.values)?.cast(dtype);
            let kept = weights.not_equal(0);
            let counts =
                self.counts.map_or_else(|| kept.cast(dtype), |counts| kept.select(counts, 0));
            let mut factors = self.factors;
            if !factors.is_empty() {
                factors.push(weights.clone());
            }
            Ok(Self { factors, ..Self::counted(kept.select(weights * self.values, 0), counts) })
        })
    }

    /// The terms, weighted.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// What the mean divides by, of rank 0.
    pub fn count(&self) -> Tensor {
        let all = || Tensor::from_dim(self.values.count(), self.values.dtype());
        self.counts.as_ref().map_or_else(all, Tensor::sum)
    }

    /// For [`Terms::squares`], a tensor of the same shape whose squares sum to the mean.
    pub fn residuals(&self) -> Option<Tensor> {
        let (errors, weights) = self.factors.split_first()?;
        let count = self.count();
        let mut residuals = errors / count.equal(0).select(1, count).sqrt();
        for weights in weights {
            residuals = weights.equal(0).select(0, residuals * weights.sqrt());
        }
        Some(residuals)
    }

    /// The mean, of rank 0. It is 0 if every term is left out.
    pub fn mean(&self) -> Tensor {
        if self.counts.is_none() {
            return self.values.mean();
        }
        let count = self.count();
        self.values.sum() / count.equal(0).select(1, count)
    }
}
