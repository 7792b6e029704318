//! Values that several kinds of layer take: activations, initialisers and padding.

use std::f64::consts::SQRT_2;

use tritonia_core::{Pad, Padding, Result};
use tritonia_learn::nn::{Activation, Fan, Initialiser};

use super::section::{Kind, Read, Section};
use super::tree::{Content, Entry};

pub const ACTIVATIONS: &[Kind<Activation>] = &[
    ("identity", |_| Ok(Activation::Identity)),
    ("scale", |t| t.require("factor").map(Activation::Scale)),
    ("relu", |_| Ok(Activation::Relu)),
    ("relu6", |_| Ok(Activation::HardTanh(0.0, 6.0))),
    ("leaky_relu", |t| t.get_or("slope", 0.01).map(Activation::LeakyRelu)),
    ("elu", |t| t.get_or("alpha", 1.0).map(Activation::Elu)),
    ("selu", |_| Ok(Activation::Selu)),
    ("gelu", |_| Ok(Activation::Gelu)),
    ("gelu_tanh", |_| Ok(Activation::GeluTanh)),
    ("silu", |_| Ok(Activation::Swish(1.0))),
    ("swish", |t| t.get_or("beta", 1.0).map(Activation::Swish)),
    ("mish", |_| Ok(Activation::Mish)),
    ("softplus", |_| Ok(Activation::Softplus)),
    ("softsign", |_| Ok(Activation::Softsign)),
    ("sigmoid", |_| Ok(Activation::Sigmoid)),
    ("log_sigmoid", |_| Ok(Activation::LogSigmoid)),
    ("tanh", |_| Ok(Activation::Tanh)),
    ("hard_tanh", |t| {
        t.get_or("range", (-1.0, 1.0)).map(|(low, high)| Activation::HardTanh(low, high))
    }),
    ("sine", |t| t.get_or("frequency", 1.0).map(Activation::Sine)),
    ("piecewise", |t| {
        Ok(Activation::Piecewise { limit: t.get_or("limit", 1.0)?, slope: t.get_or("slope", 0.1)? })
    }),
    ("gaussian", |t| {
        let (mean, deviation) = (t.get_or("mean", 0.0)?, t.get_or("deviation", 1.5)?);
        Ok(Activation::Gaussian { mean, deviation })
    }),
    ("softmax", |t| t.get_or("axis", 1).map(Activation::Softmax)),
    ("log_softmax", |t| t.get_or("axis", 1).map(Activation::LogSoftmax)),
];

impl Read for Activation {
    fn read(entry: &Entry) -> Result<Self> {
        entry.of_kind(ACTIVATIONS)
    }
}

const INITIALISERS: &[Kind<Initialiser>] = &[
    ("default", |_| Ok(Initialiser::DEFAULT)),
    ("zeros", |_| Ok(Initialiser::ZEROS)),
    ("ones", |_| Ok(Initialiser::ONES)),
    ("constant", |t| t.require("value").map(Initialiser::Constant)),
    ("uniform", |t| t.require("range").map(|(low, high)| Initialiser::Uniform(low, high))),
    ("normal", |t| Ok(Initialiser::Normal(t.get_or("mean", 0.0)?, t.get_or("deviation", 1.0)?))),
    ("glorot_uniform", |t| scaled(t, Initialiser::ScaledUniform, 1.0, Fan::Mean)),
    ("glorot_normal", |t| scaled(t, Initialiser::ScaledNormal, 1.0, Fan::Mean)),
    ("he_uniform", |t| scaled(t, Initialiser::ScaledUniform, SQRT_2, Fan::In)),
    ("he_normal", |t| scaled(t, Initialiser::ScaledNormal, SQRT_2, Fan::In)),
    ("lecun_uniform", |t| scaled(t, Initialiser::ScaledUniform, 1.0, Fan::In)),
    ("lecun_normal", |t| scaled(t, Initialiser::ScaledNormal, 1.0, Fan::In)),
    ("identity", |_| Ok(Initialiser::Identity)),
    ("orthogonal", |t| t.get_or("scale", 1.0).map(Initialiser::Orthogonal)),
];

fn scaled(
    table: &Section,
    new: fn(f64, Fan) -> Initialiser,
    gain: f64,
    fan: Fan,
) -> Result<Initialiser> {
    let fans = &[("in", Fan::In), ("out", Fan::Out), ("mean", Fan::Mean)];
    let fan = table.choice("fan", fans)?.unwrap_or(fan);
    Ok(new(gain * table.get_or("scale", 1.0)?, fan))
}

impl Read for Initialiser {
    fn read(entry: &Entry) -> Result<Self> {
        entry.of_kind(INITIALISERS)
    }
}

/// `(before, after)` for all spatial axes or for each: `1`, `[1, 2]` or `[[0, 1], [2, 2]]`.
pub struct Widths(pub Vec<(usize, usize)>);

impl Read for Widths {
    fn read(entry: &Entry) -> Result<Self> {
        let sides = |axis: &Entry| match axis.value {
            Content::List(_) => axis.read(),
            _ => axis.read().map(|width| (width, width)),
        };
        entry.listed()?.items().iter().map(sides).collect::<Result<_>>().map(Self)
    }
}

impl Read for Padding {
    fn read(entry: &Entry) -> Result<Self> {
        let named = [("valid", Self::Valid), ("same", Self::Same), ("full", Self::Full)];
        match entry.value {
            Content::Text(_) => entry.choose(&named).cloned(),
            _ => entry.read().map(|Widths(widths)| Self::Widths(widths.into())),
        }
    }
}

/// What padding holds, for all spatial axes or for each. A number is a constant.
pub struct Modes(pub Vec<Pad>);

impl Read for Modes {
    fn read(entry: &Entry) -> Result<Self> {
        let named = [
            ("zeros", Pad::ZERO),
            ("circular", Pad::Circular),
            ("reflect", Pad::Reflect),
            ("replicate", Pad::Replicate),
            ("symmetric", Pad::Symmetric),
        ];
        let mode = |axis: &Entry| match axis.value {
            Content::Text(_) => axis.choose(&named).copied(),
            _ => axis.read().map(Pad::Constant),
        };
        entry.items().iter().map(mode).collect::<Result<_>>().map(Self)
    }
}

impl Modes {
    /// Whether any differs from the default.
    pub fn are_set(self) -> bool {
        self.0.iter().any(|mode| *mode != Pad::ZERO)
    }

    pub fn has_zeros(self) -> bool {
        self.0.contains(&Pad::ZERO)
    }
}

/// Whether a convolution or a pool asks for padding.
pub fn is_padded(table: &Section) -> Result<bool> {
    Ok(match table.child("padding") {
        Some(entry) if matches!(entry.value, Content::Text(_)) => {
            !matches!(entry.read()?, Padding::Valid)
        }
        Some(entry) => entry.read::<Widths>()?.0.iter().any(|sides| *sides != (0, 0)),
        None => false,
    })
}

pub const BIAS_KEYS: [&str; 2] = ["bias", "bias_initialiser"];

/// Refuses first values for a bias that is not there. Zeros are what no bias amounts to.
pub fn check_bias(table: &Section, by_default: bool) -> Result<()> {
    let values = table.get::<Initialiser>("bias_initialiser")?;
    let is_zero = matches!(values, Some(Initialiser::Constant(0.0)));
    let is_idle = !table.get_or("bias", by_default)? && !is_zero;
    table.exclude_if(is_idle, &["bias_initialiser"], "unless `bias` is true")
}
