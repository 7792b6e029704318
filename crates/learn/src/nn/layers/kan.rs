//! Kolmogorov-Arnold layers.

use tritonia_core::{DType, Result, Rng, Tensor, compile, ensure};

use super::weights::{WeightOptions, weight_options};
use super::{Activation, Linear};
use crate::nn::{Blueprint, Context, Example, Forward, Module, Param, only};

/// Each degree is recorded on its own.
const HIGHEST_DEGREE: usize = 32;

/// Equally spaced functions of one variable, over the range from `low` to `high`.
#[derive(Clone, Copy, Debug, Module)]
#[module(pure)]
struct Basis {
    /// That of B-splines. Gaussians have none.
    degree: Option<usize>,
    intervals: usize,
    low: f64,
    high: f64,
}

impl Basis {
    fn count(&self) -> usize {
        self.intervals.saturating_add(self.degree.unwrap_or(1))
    }

    /// `[..]` to `[.., count]`.
    fn at(&self, x: &Tensor) -> Tensor {
        let cells =
            ((x - self.low) * (self.intervals as f64 / (self.high - self.low))).unsqueeze(-1);
        let Some(degree) = self.degree else {
            return (-(cells - Tensor::arange(self.count(), x.dtype())).square()).exp();
        };
        // Cox and de Boor's recursion, on the distance in cells past each function's first knot.
        let knots = Tensor::arange(self.count() + degree, x.dtype()) - degree as f64;
        let mut splines = cells.floor().equal(&knots).cast(x.dtype());
        let mut past = cells - knots;
        for order in (1..=degree).map(|order| order as f64) {
            past = past.slice(-1, ..-1);
            let (rising, falling) = (splines.slice(-1, ..-1), splines.slice(-1, 1..));
            splines = (&past * rising + (order + 1.0 - &past) * falling) / order;
        }
        splines
    }
}

/// A layer that learns a function on each connection: `[.., inputs]` to `[.., outputs]`.
///
/// `y[o] = base(silu(x))[o] + Σ coefficients[o, i, k] φ[k](x[i])`, where the `φ` are B-splines (Liu
/// et al., 2024) or Gaussians (Li, 2024) on a fixed, uniform grid. They fade outside its range,
/// so scale the inputs to it, or put a [`LayerNorm`](super::LayerNorm) first.
///
/// Parameters: those of the [`Linear`] layer `base`, and `coefficients`, `[outputs, inputs, functions]`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Kan {
    base: Linear,
    coefficients: Param,
    basis: Basis,
}

impl Kan {
    /// Describes a layer of cubic B-splines on 5 intervals from -1 to 1, which makes 8 functions.
    pub fn splines(outputs: usize) -> KanBlueprint {
        let basis = Basis { degree: Some(3), intervals: 5, low: -1.0, high: 1.0 };
        KanBlueprint { outputs, basis, degree: None, weights: WeightOptions::default() }
    }

    /// Describes a layer of Gaussians `exp(-((x - centre) / spacing)²)`, centred at the 8 ends of
    /// 7 intervals from -2 to 2.
    pub fn gaussians(outputs: usize) -> KanBlueprint {
        let basis = Basis { degree: None, intervals: 7, low: -2.0, high: 2.0 };
        KanBlueprint { basis, ..Self::splines(outputs) }
    }
}

impl Forward for Kan {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            let base = self.base.apply(&Activation::Swish(1.0).apply(x))?;
            let coefficients = self.coefficients.value().flatten(1).transpose();
            Ok(base + self.basis.at(x).flatten(-2).matmul(&coefficients))
        })
    }
}

/// The options of a [`Kan`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct KanBlueprint {
    outputs: usize,
    basis: Basis,
    /// As asked for, which is an error with Gaussians.
    degree: Option<usize>,
    weights: WeightOptions,
}

impl KanBlueprint {
    /// The number of the grid's intervals.
    pub fn intervals(self, intervals: usize) -> Self {
        Self { basis: Basis { intervals, ..self.basis }, ..self }
    }

    /// The ends of the grid.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { basis: Basis { low, high, ..self.basis }, ..self }
    }

    /// The degree of the B-splines, which have one continuous derivative fewer.
    pub fn degree(self, degree: usize) -> Self {
        Self { degree: Some(degree), ..self }
    }

    weight_options!();
}

impl Blueprint for KanBlueprint {
    type Layer = Kan;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Kan> {
        let Basis { degree, intervals, low, high } = self.basis;
        ensure!(degree.is_some() || self.degree.is_none(), "Gaussians have no degree");
        ensure!(self.degree <= Some(HIGHEST_DEGREE), "splines go up to degree {HIGHEST_DEGREE}");
        ensure!(intervals > 0, "the grid needs at least 1 interval");
        ensure!(
            low < high && (high - low).is_finite(),
            "the range from {low} to {high} must rise and be finite"
        );
        let basis = Basis { degree: self.degree.or(degree), ..self.basis };
        let inputs = only(inputs)?.features()?;
        let base = Linear::with_options(inputs, self.outputs, &self.weights, dtype, rng)?;
        let coefficients =
            self.weights.weight(&[self.outputs, inputs, basis.count()], dtype, rng)?;
        Ok(Kan { base, coefficients, basis })
    }
}
