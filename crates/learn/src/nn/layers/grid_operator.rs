//! Dense layers with an extra term of low rank, between fixed one-dimensional grids.

use std::f64::consts::PI;

use tritonia_core::{DType, Result, Rng, Tensor, compile, ensure};

use super::Linear;
use super::weights::{WeightOptions, weight_options};
use crate::nn::initialiser::orthonormal_rows;
use crate::nn::{Blueprint, Context, Example, Forward, Initialiser, Module, Param, only};

#[derive(Clone, Debug, Module)]
#[module(pure)]
#[allow(clippy::large_enum_variant, reason = "a layer holds only one")]
enum Kernel {
    Mean { weight: Param },
    FixedExponentials { mixing: Param },
    LearnedExponentials { rates: Param, gains: Param },
    Cosines { gains: Param },
    Orthogonal { mixing: Param, basis: Param },
    Gated { query: Param, key: Param, value: Param, basis: Param },
}

/// `y = W x + b` plus a term of low rank: `[.., inputs]` to `[.., outputs]`.
///
/// These are athena's six operator layers. Each maps one function, sampled on a fixed grid, to
/// another. Since `W` is dense, none of them runs on another grid, as published neural operators do.
///
/// Below, `t` and `s` are the input and the output grid, equally spaced from 0 to 1. `W` and `b`
/// are the parameters of the [`Linear`] layer `dense`, and the others are under `kernel`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct GridOperator {
    dense: Linear,
    kernel: Kernel,
}

impl GridOperator {
    /// Adds `weight * mean(x)`, with `weight`, `[outputs]`. It is athena's `neural_operator`.
    pub fn mean(outputs: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, 1, |sizes| {
            Ok(Kernel::Mean { weight: sizes.drawn(&[sizes.outputs])? })
        })
    }

    /// Adds `D mixing E x`, with `mixing`, `[modes, modes]`, `E[k, j] = exp(-kπ t[j])` and
    /// `D[i, k] = exp(-kπ s[i])` for `k` from 1. It is athena's `fixed_lno`.
    pub fn fixed_exponentials(outputs: usize, modes: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, modes, |sizes| {
            Ok(Kernel::FixedExponentials { mixing: sizes.drawn(&[sizes.modes; 2])? })
        })
    }

    /// Adds `D (gains * E x)`, where `rates` take the place of `kπ`, at which they start. Both are
    /// `[modes]`. It is athena's `dynamic_lno`.
    pub fn learned_exponentials(outputs: usize, modes: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, modes, |sizes| {
            let gains = sizes.drawn(&[sizes.modes])?;
            Ok(Kernel::LearnedExponentials {
                rates: Param::new(harmonic_rates(gains.value())),
                gains,
            })
        })
    }

    /// Adds `G (gains * F x)`, with `gains`, `[modes]`, starting at 1. `F` holds the first modes of
    /// the unnormalised DCT-II, and `G` is its transpose on the output grid, not its inverse. It is
    /// athena's `spectral_filter`.
    pub fn cosine_filter(outputs: usize, modes: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, modes, |sizes| {
            Ok(Kernel::Cosines {
                gains: Initialiser::ONES.param([sizes.modes], sizes.dtype, sizes.rng)?,
            })
        })
    }

    /// Adds `W Q mixing Qᵀ x`, with `mixing`, `[modes, modes]`. `Q` is `basis`, `[inputs, modes]`,
    /// with its columns made orthonormal on every call. It is athena's `orthogonal_nop`.
    pub fn orthogonal_basis(outputs: usize, modes: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, modes, |sizes| {
            Ok(Kernel::Orthogonal {
                basis: sizes.basis()?,
                mixing: sizes.drawn(&[sizes.modes; 2])?,
            })
        })
    }

    /// Adds `value Q (a * Qᵀ x)`, with `value`, `[outputs, inputs]`, and `Q` as in
    /// [`GridOperator::orthogonal_basis`]. The gates `a` are the softmax, over the modes, of
    /// `tanh((query x) * (key x) / sqrt(modes))`, with `query` and `key`, `[modes, inputs]`. No
    /// position attends to another. It is athena's `orthogonal_attention`.
    pub fn gated_basis(outputs: usize, modes: usize) -> GridOperatorBlueprint {
        GridOperatorBlueprint::new(outputs, modes, |sizes| {
            Ok(Kernel::Gated {
                basis: sizes.basis()?,
                query: sizes.drawn(&[sizes.modes, sizes.inputs])?,
                key: sizes.drawn(&[sizes.modes, sizes.inputs])?,
                value: sizes.drawn(&[sizes.outputs, sizes.inputs])?,
            })
        })
    }

    /// The functions that the input is projected on, `[modes, inputs]`: `E`, `F` or `Qᵀ`.
    pub fn basis(&self) -> Result<Tensor> {
        compile(|| Ok(self.functions(self.dense.weight().dim(1).get())))
    }

    /// The basis, `[modes, points]`. An orthogonal one exists only on the input grid.
    fn functions(&self, points: usize) -> Tensor {
        let dtype = self.dense.weight().dtype();
        let decays =
            |rates: &Tensor| (-rates.outer(&Tensor::linspace(0.0, 1.0, points, dtype))).exp();
        match &self.kernel {
            Kernel::Mean { .. } => Tensor::full([1, points], (points as f64).recip(), dtype),
            Kernel::FixedExponentials { mixing } => decays(&harmonic_rates(mixing.value())),
            Kernel::LearnedExponentials { rates, .. } => decays(rates.value()),
            Kernel::Cosines { gains } => {
                let centres = (Tensor::arange(points, dtype) + 0.5) * (PI / points as f64);
                Tensor::arange(gains.value().dim(0), dtype).outer(&centres).cos()
            }
            Kernel::Orthogonal { basis, .. } | Kernel::Gated { basis, .. } => {
                orthonormal_rows(&basis.value().transpose())
            }
        }
    }
}

/// `π, 2π, ..`: one for each row of `like`, in its type.
fn harmonic_rates(like: &Tensor) -> Tensor {
    (Tensor::arange(like.dim(0), like.dtype()) + 1) * PI
}

impl Forward for GridOperator {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            let dense = self.dense.apply(x)?;
            let by = |x: &Tensor, matrix: &Param| x.matmul(&matrix.value().transpose());
            let basis = self.basis()?;
            let modes = x.matmul(&basis.transpose());
            let on_output_grid = |modes: Tensor| modes.matmul(&self.functions(dense.dim(-1).get()));
            Ok(match &self.kernel {
                Kernel::Mean { weight } => &dense + modes * weight.value(),
                Kernel::FixedExponentials { mixing } => &dense + on_output_grid(by(&modes, mixing)),
                Kernel::LearnedExponentials { gains, .. } | Kernel::Cosines { gains } => {
                    &dense + on_output_grid(modes * gains.value())
                }
                Kernel::Orthogonal { mixing, .. } => {
                    self.dense.apply(&(x + by(&modes, mixing).matmul(&basis)))?
                }
                Kernel::Gated { query, key, value, .. } => {
                    let scale = (basis.dim(0).get() as f64).sqrt().recip();
                    let gates = (by(x, query) * by(x, key) * scale).tanh().softmax(-1);
                    &dense + by(&(gates * modes).matmul(&basis), value)
                }
            })
        })
    }
}

/// What making a kernel's parameters takes.
struct Sizes<'a> {
    inputs: usize,
    outputs: usize,
    modes: usize,
    weights: &'a WeightOptions,
    dtype: DType,
    rng: &'a mut Rng,
}

impl Sizes<'_> {
    fn drawn(&mut self, shape: &[usize]) -> Result<Param> {
        self.weights.weight(shape, self.dtype, self.rng)
    }

    fn basis(&mut self) -> Result<Param> {
        let Self { inputs, modes, .. } = *self;
        ensure!(modes <= inputs, "{inputs} points cannot hold {modes} orthogonal modes");
        self.drawn(&[inputs, modes])
    }
}

/// The options of a [`GridOperator`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GridOperatorBlueprint {
    outputs: usize,
    modes: usize,
    kernel: fn(&mut Sizes) -> Result<Kernel>,
    weights: WeightOptions,
}

impl GridOperatorBlueprint {
    fn new(outputs: usize, modes: usize, kernel: fn(&mut Sizes) -> Result<Kernel>) -> Self {
        Self { outputs, modes, kernel, weights: WeightOptions::default() }
    }

    weight_options!();
}

impl Blueprint for GridOperatorBlueprint {
    type Layer = GridOperator;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<GridOperator> {
        let (inputs, Self { outputs, modes, weights, kernel }) = (only(inputs)?.features()?, self);
        let dense = Linear::with_options(inputs, *outputs, weights, dtype, rng)?;
        let kernel =
            kernel(&mut Sizes { inputs, outputs: *outputs, modes: *modes, weights, dtype, rng })?;
        Ok(GridOperator { dense, kernel })
    }
}
