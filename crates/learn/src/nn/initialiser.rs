//! First values for parameters.

use std::fmt::Debug;
use std::str::FromStr;

use tritonia_core::{DType, Error, Result, Rng, Tensor, bail, compile, ensure};

use super::{Param, sizing};

/// How many inputs feed each output of a layer, and how many outputs each input feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fans {
    /// The fan-in.
    pub inputs: usize,
    /// The fan-out.
    pub outputs: usize,
}

impl Fans {
    /// The fans of weights `[outputs, inputs, taps..]`. A vector counts as one column.
    pub fn of(shape: &[usize]) -> Self {
        let length = |axis| shape.get(axis).copied().unwrap_or(1);
        let taps = shape.iter().skip(2).fold(1, |taps: usize, &length| taps.saturating_mul(length));
        Self { inputs: length(1).saturating_mul(taps), outputs: length(0).saturating_mul(taps) }
    }
}

/// The fan that scales a random draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fan {
    /// The fan-in, which keeps the size of activations.
    In,
    /// The fan-out, which keeps the size of gradients.
    Out,
    /// The mean of the two.
    Mean,
}

impl Fan {
    fn deviation(self, fans: Fans) -> f64 {
        let (inputs, outputs) = (fans.inputs as f64, fans.outputs as f64);
        let fan = match self {
            Self::In => inputs,
            Self::Out => outputs,
            Self::Mean => (inputs + outputs) / 2.0,
        };
        fan.max(1.0).sqrt().recip()
    }
}

/// A way to choose first values. Implement it for one that [`Initialiser`] lacks.
pub trait Initialise: Debug {
    /// Values of this shape and type. For a bias, `fans` are those of its weights.
    fn values(&self, shape: &[usize], fans: Fans, dtype: DType, rng: &mut Rng) -> Result<Tensor>;
}

/// The usual first values. It parses from names such as `he_normal`.
#[doc(alias = "Initializer", alias = "init")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Initialiser {
    /// This number everywhere.
    Constant(f64),
    /// Uniform between the lower and the upper limit.
    Uniform(f64, f64),
    /// Normal, with this mean and standard deviation.
    Normal(f64, f64),
    /// Uniform about 0, with standard deviation `gain / sqrt(fan)`.
    ScaledUniform(f64, Fan),
    /// Normal about 0, not truncated, with standard deviation `gain / sqrt(fan)`.
    ScaledNormal(f64, Fan),
    /// Passes input `i` to output `i`, through the middle tap of a kernel.
    Identity,
    /// This gain times a random matrix `[outputs, rest]` whose rows, or if they are too many its
    /// columns, are orthonormal.
    Orthogonal(f64),
    /// These values, which must have the parameter's shape.
    Values(Tensor),
}

impl Initialiser {
    /// All zeros.
    pub const ZEROS: Self = Self::Constant(0.0);
    /// All ones.
    pub const ONES: Self = Self::Constant(1.0);
    /// Uniform within `±1 / sqrt(fan-in)`: PyTorch's default for weights and biases, and ours.
    pub const DEFAULT: Self = Self::ScaledUniform(0.577_350_269_189_625_8, Fan::In);
    /// Glorot and Bengio (2010), for tanh. PyTorch calls it Xavier.
    pub const GLOROT_UNIFORM: Self = Self::ScaledUniform(1.0, Fan::Mean);
    /// The normal form of [`Initialiser::GLOROT_UNIFORM`].
    pub const GLOROT_NORMAL: Self = Self::ScaledNormal(1.0, Fan::Mean);
    /// He et al. (2015), for ReLU. PyTorch calls it Kaiming.
    pub const HE_UNIFORM: Self = Self::ScaledUniform(std::f64::consts::SQRT_2, Fan::In);
    /// The normal form of [`Initialiser::HE_UNIFORM`].
    pub const HE_NORMAL: Self = Self::ScaledNormal(std::f64::consts::SQRT_2, Fan::In);
    /// LeCun et al. (1998), for SELU.
    pub const LECUN_UNIFORM: Self = Self::ScaledUniform(1.0, Fan::In);
    /// The normal form of [`Initialiser::LECUN_UNIFORM`].
    pub const LECUN_NORMAL: Self = Self::ScaledNormal(1.0, Fan::In);
}

impl FromStr for Initialiser {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = [
            ("default", Self::DEFAULT),
            ("zeros", Self::ZEROS),
            ("ones", Self::ONES),
            ("normal", Self::Normal(0.0, 1.0)),
            ("glorot_uniform", Self::GLOROT_UNIFORM),
            ("glorot_normal", Self::GLOROT_NORMAL),
            ("he_uniform", Self::HE_UNIFORM),
            ("he_normal", Self::HE_NORMAL),
            ("lecun_uniform", Self::LECUN_UNIFORM),
            ("lecun_normal", Self::LECUN_NORMAL),
            ("identity", Self::Identity),
            ("orthogonal", Self::Orthogonal(1.0)),
        ];
        by_name("initialiser", name, &named)
    }
}

/// The choice with this name, in any letter case, or an error that lists the names.
pub(super) fn by_name<T: Clone>(what: &str, name: &str, named: &[(&str, T)]) -> Result<T> {
    let Some((_, choice)) = named.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = named.iter().map(|(own, _)| *own).collect();
        bail!("unknown {what} `{name}`: the choices are {}", names.join(", "));
    };
    Ok(choice.clone())
}

impl Initialise for Initialiser {
    fn values(&self, shape: &[usize], fans: Fans, dtype: DType, rng: &mut Rng) -> Result<Tensor> {
        compile(|| {
            Ok(match *self {
                Self::Constant(value) => Tensor::full(shape, value, dtype),
                Self::Uniform(low, high) => rng.uniform(shape, low, high, dtype),
                Self::Normal(mean, deviation) => rng.normal(shape, dtype) * deviation + mean,
                Self::ScaledUniform(gain, fan) => {
                    let limit = 3f64.sqrt() * gain * fan.deviation(fans);
                    rng.uniform(shape, -limit, limit, dtype)
                }
                Self::ScaledNormal(gain, fan) => {
                    rng.normal(shape, dtype) * (gain * fan.deviation(fans))
                }
                Self::Identity => identity(shape)?.cast(dtype),
                Self::Orthogonal(gain) => (orthogonal(shape, rng)? * gain).cast(dtype),
                Self::Values(ref values) => values.cast(dtype),
            })
        })
    }
}

fn identity(shape: &[usize]) -> Result<Tensor> {
    let [outputs, inputs, taps @ ..] = shape else {
        bail!("an identity needs 2 axes, not {shape:?}")
    };
    let positions = |length: &usize| Tensor::arange(length, DType::I64);
    let diagonal = positions(outputs).unsqueeze(1).equal(positions(inputs));
    let middle = |length: &usize| positions(length).equal((length / 2) as i64);
    Ok(taps.iter().fold(diagonal, |mask, length| mask.unsqueeze(-1) & middle(length)))
}

fn orthogonal(shape: &[usize], rng: &mut Rng) -> Result<Tensor> {
    ensure!(shape.len() >= 2, "an orthogonal matrix needs 2 axes, not {shape:?}");
    let (rows, columns) = (shape[0], Fans::of(shape).inputs);
    let wide = orthonormal_rows(&rng.normal([rows.min(columns), rows.max(columns)], DType::F64));
    Ok(if rows > columns { wide.transpose() } else { wide }.reshape(shape))
}

/// Modified Gram-Schmidt on the rows of a matrix, from the top. A row that vanishes stays zero.
pub(super) fn orthonormal_rows(matrix: &Tensor) -> Tensor {
    const SHORTEST: f64 = 1e-12;
    let (mut done, mut rest) = (Vec::new(), matrix.clone());
    for _ in 0..matrix.dim(0).get() {
        let (row, below) = (rest.at(0, 0), rest.slice(0, 1..));
        let length = row.norm();
        let vanishes = length.less_equal(SHORTEST);
        let unit = vanishes.select(0, row / vanishes.select(1, length));
        rest = &below - below.dot(&unit).outer(&unit);
        done.push(unit);
    }
    Tensor::stack(&done, 0)
}

/// A trainable parameter with the values that `initialiser` chooses.
pub(crate) fn drawn(
    initialiser: &dyn Initialise,
    shape: &[usize],
    fans: Fans,
    dtype: DType,
    rng: &mut Rng,
) -> Result<Param> {
    ensure!(!shape.contains(&0), "a parameter of shape {shape:?} is empty: sizes start at 1");
    if let Some(stand_in) = sizing::stand_in(shape, dtype)? {
        return Ok(Param::new(stand_in));
    }
    let values = initialiser.values(shape, fans, dtype, rng)?;
    let given = values.shape();
    ensure!(
        given == shape,
        Shape: "the initialiser gives shape {given:?} for a parameter of shape {shape:?}"
    );
    Ok(Param::new(values.cast(dtype)))
}

impl Initialiser {
    /// A trainable parameter of this shape, whose fans are [`Fans::of`] it.
    pub fn param(&self, shape: impl AsRef<[usize]>, dtype: DType, rng: &mut Rng) -> Result<Param> {
        drawn(self, shape.as_ref(), Fans::of(shape.as_ref()), dtype, rng)
    }
}
