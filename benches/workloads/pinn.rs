//! Physics-informed networks: four hidden layers, trained on the residual of an equation.

use std::f64::consts::PI;

use tritonia::nn::{Activation, Forward};
use tritonia::{DType, Derivatives, Result, Rng, Tensor, derivatives};

use crate::networks::dense_stack;
use crate::{Step, training};

#[derive(Clone, Copy)]
pub struct Pinn {
    pub variables: usize,
    pub residual: fn(&Derivatives) -> Result<Tensor>,
    pub width: usize,
    pub activation: Activation,
    pub points: usize,
    pub dtype: DType,
}

impl Pinn {
    pub const BURGERS: Self = Self {
        variables: 2,
        residual: |u| {
            Ok(u.partial(&[1])? + u.value()? * u.partial(&[0])? - 0.01 / PI * u.partial(&[0, 0])?)
        },
        width: 50,
        activation: Activation::Tanh,
        points: 2048,
        dtype: DType::F32,
    };

    pub const POISSON: Self =
        Self { variables: 3, residual: |u| Ok(u.laplacian(0..3)? + 1), ..Self::BURGERS };

    pub fn with(activation: Activation) -> Self {
        Self { activation, ..Self::BURGERS }
    }

    pub fn step(self, scale: usize, rng: &mut Rng) -> Result<Step> {
        let Self { variables, residual, width, activation, dtype, .. } = self;
        let widths = [variables, width, width, width, width, 1];
        let model = dense_stack(&widths, activation, dtype, rng)?;
        let points = rng.uniform([scale * self.points, variables], 0.0, 1.0, dtype);
        let x = points.clone();
        let step = training(model, move |model, cx| {
            Ok(residual(&derivatives(&x, |x| model.forward(x, cx))?)?.square().mean())
        });
        Ok(step?.with_inputs(&[("points", &points)]))
    }
}
