//! Physics-informed networks: dense layers, trained on the residual of an equation.

use std::f64::consts::PI;

use tritonia::nn::{Activation, Forward};
use tritonia::{DType, Derivatives, Result, Rng, Tensor, derivatives};

use crate::networks::dense_stack;
use crate::{Step, training};

#[derive(Clone, Copy)]
pub struct Pinn {
    pub variables: usize,
    /// Takes the network's derivatives, and the points.
    pub residual: fn(&Derivatives, &Tensor) -> Result<Tensor>,
    pub hidden_layers: usize,
    pub width: usize,
    pub activation: Activation,
    pub points: usize,
    pub dtype: DType,
}

impl Pinn {
    pub const BURGERS: Self = Self {
        variables: 2,
        residual: |u, _| {
            Ok(u.partial(&[1])? + u.value()? * u.partial(&[0])? - 0.01 / PI * u.partial(&[0, 0])?)
        },
        hidden_layers: 4,
        width: 50,
        activation: Activation::Tanh,
        points: 2048,
        dtype: DType::F32,
    };

    pub const POISSON: Self =
        Self { variables: 3, residual: |u, _| Ok(u.laplacian(0..3)? + 1), ..Self::BURGERS };

    /// Heat flows with a conductivity that varies, and differs between the two directions.
    pub const WIDE_HEAT: Self = Self {
        variables: 3,
        residual: |u, points| {
            let (x, y) = (points.slice(1, 0..1), points.slice(1, 1..2));
            let diffusion = (1.0 + x) * u.partial(&[0, 0])? + (2.0 - y) * u.partial(&[1, 1])?;
            Ok(u.partial(&[2])? - diffusion - 1)
        },
        hidden_layers: 3,
        width: 256,
        activation: Activation::Tanh,
        points: 1024,
        dtype: DType::F64,
    };

    pub fn with(activation: Activation) -> Self {
        Self { activation, ..Self::BURGERS }
    }

    pub fn step(self, scale: usize, rng: &mut Rng) -> Result<Step> {
        let Self { variables, residual, hidden_layers, width, activation, dtype, .. } = self;
        let widths = [vec![variables], vec![width; hidden_layers], vec![1]].concat();
        let model = dense_stack(&widths, activation, dtype, rng)?;
        let points = rng.uniform([scale * self.points, variables], 0.0, 1.0, dtype);
        let x = points.clone();
        let step = training(model, move |model, cx| {
            Ok(residual(&derivatives(&x, |x| model.forward(x, cx))?, &x)?.square().mean())
        });
        Ok(step?.with_inputs(&[("points", &points)]))
    }
}
