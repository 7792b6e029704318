//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tritonia_core::{DType, Error, Result, Rng, Tensor, compile};

use super::checks::{expect_channels, per_channel};
use crate::nn::initialiser::by_name;
use crate::nn::{Blueprint, Context, Example, Forward, Initialiser, Module, Param, only};

/// A fixed function of each element, or along one axis. It keeps the shape.
///
/// It parses from names such as `leaky_relu`, which take the defaults given here. For one of your
/// own, use [`Lambda`].
#[derive(Clone, Copy, Debug, PartialEq, Module)]
#[module(pure)]
#[non_exhaustive]
pub enum Activation {
    /// `x`.
    Identity,
    /// `x` times this factor.
    Scale(f64),
    /// `max(x, 0)`, with slope 0 at 0.
    Relu,
    /// `x` if positive, else `x` times this slope (0.01).
    LeakyRelu(f64),
    /// `x` if positive, else `α (eˣ - 1)` with this `α` (1).
    Elu(f64),
    /// The self-normalising ELU of Klambauer et al. (2017).
    Selu,
    /// `x Φ(x)`, where `Φ` is the normal distribution function.
    Gelu,
    /// The approximation of GELU by tanh.
    GeluTanh,
    /// `x sigmoid(β x)` with this `β` (1, which is SiLU).
    Swish(f64),
    /// `x tanh(softplus(x))`.
    Mish,
    /// `log(1 + eˣ)`.
    Softplus,
    /// `x / (1 + |x|)`.
    Softsign,
    /// `1 / (1 + e⁻ˣ)`.
    Sigmoid,
    /// `log(sigmoid(x))`.
    LogSigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `sin(ω x)` with this `ω` (1).
    Sine(f64),
    /// The nearest value between these limits: `hard_tanh` is (-1, 1), and `relu6` is (0, 6).
    HardTanh(f64, f64),
    /// `x` within `±limit`, continued with another slope beyond.
    Piecewise {
        /// Where the slope changes (1).
        limit: f64,
        /// The outer slope (0.1).
        slope: f64,
    },
    /// The density of a normal distribution.
    Gaussian {
        /// Its mean (0).
        mean: f64,
        /// Its standard deviation (1.5).
        deviation: f64,
    },
    /// [`Tensor::softmax`] along this axis (1).
    Softmax(isize),
    /// [`Tensor::log_softmax`] along this axis (1).
    LogSoftmax(isize),
}

impl Activation {
    /// The function's value. Like any tensor operation it panics, outside a transform, on misuse.
    #[must_use]
    pub fn apply(self, x: &Tensor) -> Tensor {
        match self {
            Self::Identity => x.clone(),
            Self::Scale(factor) => x * factor,
            Self::Relu => x.relu(),
            Self::LeakyRelu(slope) => x.greater(0).select(x, x * slope),
            Self::Elu(alpha) => {
                // A large input would overflow in the branch not taken, and spoil the derivatives.
                let positive = x.greater(0);
                positive.select(x, positive.select(0, x).expm1() * alpha)
            }
            Self::Selu => Self::Elu(1.673_263_242_354_377_2).apply(x) * 1.050_700_987_355_480_5,
            // `erfc` and `sigmoid` keep the left tail, which `1 + erf` and `1 + tanh` would cancel.
            Self::Gelu => x * 0.5 * (x * -FRAC_1_SQRT_2).erfc(),
            Self::GeluTanh => {
                let slope = 2.0 * FRAC_2_PI.sqrt();
                x * (x * (x.square() * (0.044715 * slope) + slope)).sigmoid()
            }
            Self::Swish(beta) => x * (x * beta).sigmoid(),
            Self::Mish => x * x.softplus().tanh(),
            Self::Softplus => x.softplus(),
            Self::Softsign => x / (x.abs() + 1),
            Self::Sigmoid => x.sigmoid(),
            Self::LogSigmoid => -(-x).softplus(),
            Self::Tanh => x.tanh(),
            Self::Sine(frequency) => (x * frequency).sin(),
            Self::HardTanh(low, high) => x.clamp(low, high),
            Self::Piecewise { limit, slope } => {
                let inner = x.clamp(-limit, limit);
                (x - &inner) * slope + inner
            }
            Self::Gaussian { mean, deviation } => x.gaussian(mean, deviation),
            Self::Softmax(axis) => x.softmax(axis),
            Self::LogSoftmax(axis) => x.log_softmax(axis),
        }
    }
}

impl Forward for Activation {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| Ok(self.apply(x)))
    }
}

impl FromStr for Activation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = [
            ("identity", Self::Identity),
            ("none", Self::Identity),
            ("relu", Self::Relu),
            ("relu6", Self::HardTanh(0.0, 6.0)),
            ("leaky_relu", Self::LeakyRelu(0.01)),
            ("elu", Self::Elu(1.0)),
            ("selu", Self::Selu),
            ("gelu", Self::Gelu),
            ("gelu_tanh", Self::GeluTanh),
            ("silu", Self::Swish(1.0)),
            ("swish", Self::Swish(1.0)),
            ("mish", Self::Mish),
            ("softplus", Self::Softplus),
            ("softsign", Self::Softsign),
            ("sigmoid", Self::Sigmoid),
            ("log_sigmoid", Self::LogSigmoid),
            ("tanh", Self::Tanh),
            ("hard_tanh", Self::HardTanh(-1.0, 1.0)),
            ("sine", Self::Sine(1.0)),
            ("piecewise", Self::Piecewise { limit: 1.0, slope: 0.1 }),
            ("gaussian", Self::Gaussian { mean: 0.0, deviation: 1.5 }),
            ("softmax", Self::Softmax(1)),
            ("log_softmax", Self::LogSoftmax(1)),
        ];
        by_name("activation", name, &named)
    }
}

/// Any function of tensor operations as a layer without parameters.
#[derive(Clone, Module)]
pub struct Lambda(#[module(skip)] Arc<dyn Fn(&Tensor) -> Tensor + Send + Sync>);

impl Lambda {
    /// The layer that applies `function`.
    pub fn new(function: impl Fn(&Tensor) -> Tensor + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

impl fmt::Debug for Lambda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lambda")
    }
}

impl Forward for Lambda {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| Ok((self.0)(x)))
    }
}

/// A leaky ReLU on `[batch, channels, ..]` that learns a slope for each channel (He et al., 2015).
///
/// Parameter: `weight`, `[channels]`, which starts at 0.25.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct PRelu {
    weight: Param,
}

impl PRelu {
    /// Describes the layer.
    pub fn blueprint() -> PReluBlueprint {
        PReluBlueprint
    }
}

impl Forward for PRelu {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            expect_channels(x, self.weight.value().count())?;
            Ok(x.greater(0).select(x, x * per_channel(self.weight.value(), x)))
        })
    }
}

/// The description of a [`PRelu`] layer.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct PReluBlueprint;

impl Blueprint for PReluBlueprint {
    type Layer = PRelu;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<PRelu> {
        Ok(PRelu {
            weight: Initialiser::Constant(0.25).param([only(inputs)?.channels()?], dtype, rng)?,
        })
    }
}
