//! The options that every layer with weights and a bias takes.

use std::rc::Rc;

use tritonia_core::{DType, Result, Rng, Tensor};

use crate::nn::initialiser::drawn;
use crate::nn::{Fans, Initialise, Initialiser, Param};

#[derive(Clone, Debug)]
pub(crate) struct WeightOptions {
    pub(crate) has_bias: bool,
    pub(crate) weight: Rc<dyn Initialise>,
    pub(crate) bias: Rc<dyn Initialise>,
}

impl Default for WeightOptions {
    fn default() -> Self {
        Self::new(Initialiser::DEFAULT, Initialiser::DEFAULT)
    }
}

impl WeightOptions {
    pub(crate) fn new(weight: Initialiser, bias: Initialiser) -> Self {
        Self { has_bias: true, weight: Rc::new(weight), bias: Rc::new(bias) }
    }

    pub(crate) fn weight(&self, shape: &[usize], dtype: DType, rng: &mut Rng) -> Result<Param> {
        drawn(&*self.weight, shape, Fans::of(shape), dtype, rng)
    }

    /// Weights of shape `weight` and, if there is to be one, a bias of shape `bias`.
    pub(crate) fn params(
        &self,
        weight: &[usize],
        bias: &[usize],
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<(Param, Option<Param>)> {
        let weights = self.weight(weight, dtype, rng)?;
        let bias = self.has_bias.then(|| drawn(&*self.bias, bias, Fans::of(weight), dtype, rng));
        Ok((weights, bias.transpose()?))
    }
}

pub(crate) fn plus_bias(y: Tensor, bias: &Option<Param>) -> Tensor {
    match bias {
        Some(bias) => y + bias.value(),
        None => y,
    }
}

/// The builder methods of a blueprint that has a field `weights: WeightOptions`.
macro_rules! weight_options {
    () => {
        /// Whether to add a bias, as the layer does unless set.
        pub fn bias(mut self, bias: bool) -> Self {
            self.weights.has_bias = bias;
            self
        }

        /// The first values of the weights.
        pub fn weight_initialiser(mut self, values: impl $crate::nn::Initialise + 'static) -> Self {
            self.weights.weight = std::rc::Rc::new(values);
            self
        }

        /// The first values of the bias.
        pub fn bias_initialiser(mut self, values: impl $crate::nn::Initialise + 'static) -> Self {
            self.weights.bias = std::rc::Rc::new(values);
            self
        }
    };
}

pub(crate) use weight_options;
