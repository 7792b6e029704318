//! Weights of order 1, which are scaled where they are used, so that one learning rate suits them all.

use tritonia_core::{DType, Factor, Result, Rng, Tensor, TensorProduct};
use tritonia_learn::nn::Param;

pub(super) struct Weights<'a> {
    pub dtype: DType,
    pub rng: &'a mut Rng,
}

impl Weights<'_> {
    pub fn normal<const RANK: usize>(&mut self, shape: [usize; RANK]) -> Param {
        Param::new(self.rng.normal(shape, self.dtype))
    }

    pub fn full<const RANK: usize>(&self, shape: [usize; RANK], value: f64) -> Param {
        Param::new(Tensor::full(shape, value, self.dtype))
    }
}

/// What keeps the variance through a sum of so many terms.
pub(super) fn share(terms: usize) -> f64 {
    (terms as f64).sqrt().recip()
}

/// `[.., inputs]` by `[inputs, outputs]`, times a `gain`.
pub(super) fn linear(x: &Tensor, weights: &Param, gain: f64) -> Tensor {
    x.matmul(&(weights.value() * (gain * share(weights.value().shape()[0]))))
}

/// `[rows, components, inputs]` by each row's own matrix of `[elements, inputs, outputs]`.
pub(super) fn linear_by_element(
    x: &Tensor,
    table: &Param,
    species: &Tensor,
    gain: f64,
) -> Result<Tensor> {
    let (components, inputs) = (x.dim(1).get(), table.value().shape()[1]);
    let scale = gain * share(inputs);
    let terms = (0..components * inputs).map(|at| (scale, at / inputs, [at, at % inputs]));
    let product = TensorProduct::new(components, &[components * inputs, inputs], terms)?;
    Ok(product.apply(&[(&x.flatten(1)).into(), Factor::rows(table.value(), species)]))
}
