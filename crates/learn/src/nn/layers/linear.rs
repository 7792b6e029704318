//! The dense layer.

use tritonia_core::{DType, Result, Rng, Tensor, compile};

use super::checks::expect_features;
use super::weights::{WeightOptions, plus_bias, weight_options};
use crate::nn::{Blueprint, Context, Example, Forward, Module, Param, only};

/// `y = x Wᵀ + b`: `[.., inputs]` to `[.., outputs]`.
///
/// Parameters: `weight`, `[outputs, inputs]`, and `bias`, `[outputs]`.
#[doc(alias = "Dense")]
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Linear {
    weight: Param,
    bias: Option<Param>,
}

impl Linear {
    /// A layer with the default options.
    pub fn new(inputs: usize, outputs: usize, dtype: DType, rng: &mut Rng) -> Result<Self> {
        Self::blueprint(outputs).build([1, inputs], dtype, rng)
    }

    /// Describes a layer with this many outputs.
    pub fn blueprint(outputs: usize) -> LinearBlueprint {
        LinearBlueprint { outputs, weights: WeightOptions::default() }
    }

    pub(crate) fn with_options(
        inputs: usize,
        outputs: usize,
        weights: &WeightOptions,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<Self> {
        let (weight, bias) = weights.params(&[outputs, inputs], &[outputs], dtype, rng)?;
        Ok(Self { weight, bias })
    }

    /// The weights, `[outputs, inputs]`.
    pub fn weight(&self) -> &Tensor {
        self.weight.value()
    }

    pub(super) fn bias(&self) -> Option<&Tensor> {
        self.bias.as_ref().map(Param::value)
    }

    /// [`Forward::forward`], which for this layer needs no context.
    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        compile(|| {
            expect_features(x, self.weight().dim(1))?;
            Ok(plus_bias(x.matmul(&self.weight().transpose()), &self.bias))
        })
    }
}

impl Forward for Linear {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        self.apply(x)
    }
}

/// The options of a [`Linear`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct LinearBlueprint {
    outputs: usize,
    weights: WeightOptions,
}

impl LinearBlueprint {
    weight_options!();
}

impl Blueprint for LinearBlueprint {
    type Layer = Linear;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Linear> {
        Linear::with_options(only(inputs)?.features()?, self.outputs, &self.weights, dtype, rng)
    }
}
