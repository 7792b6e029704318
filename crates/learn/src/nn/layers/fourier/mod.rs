//! The Fourier layer, and the neural operator that is made of them.

mod operator;
mod spectrum;

pub use operator::{Fno, FnoBlueprint};
use tritonia_core::{DType, PerAxis, Result, Rng, Tensor, compile, ensure};

use super::Linear;
use super::checks::{expect_channels, expect_features, for_each_axis};
use super::weights::{WeightOptions, weight_options};
use crate::nn::{Blueprint, Context, Example, Fans, Forward, Module, Param, drawn, only};
use spectrum::{Truncation, kept};

/// `y = F⁻¹(R F x) + W x + b`, after Li et al. (2021), without the activation: `[batch, inputs,
/// lengths..]` to `[batch, outputs, lengths..]`, on a periodic grid of any size.
///
/// `R` is a complex matrix for each kept mode: `0..m` on the last axis, and `0..m` then `-m..0` on
/// the others. A grid that is too coarse for a mode leaves it out.
///
/// Parameters: `real` and `imaginary`, `[kept modes.., inputs, outputs]`, and the [`Linear`] layer
/// `local`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct FourierLayer {
    real: Param,
    imaginary: Param,
    local: Option<Linear>,
    modes: Vec<usize>,
    channels_last: bool,
}

impl FourierLayer {
    /// Describes a layer with this many output channels, and `m` for all axes or for each.
    pub fn blueprint(outputs: usize, modes: impl Into<PerAxis<usize>>) -> FourierLayerBlueprint {
        FourierLayerBlueprint {
            outputs,
            modes: modes.into(),
            local: true,
            channels_last: false,
            weights: WeightOptions::default(),
        }
    }

    fn on_channels_last(&self, x: &Tensor) -> Result<Tensor> {
        let truncation = Truncation::new(&self.modes, &x.dims()[1..x.rank() - 1]);
        let y = truncation.synthesise(&self.mixed(&truncation.analyse(x)));
        self.local.iter().try_fold(y, |y, local| Ok(y + local.apply(x)?))
    }

    /// Each mode times its matrix. The real and imaginary parts of all samples are the rows of one
    /// product with each part of the matrix.
    fn mixed(&self, spectrum: &Tensor) -> Tensor {
        let [batch, modes, inputs] = [0, 2, 3].map(|axis| spectrum.dim(axis));
        let outputs = self.real.value().dim(-1);
        let rows = spectrum.reshape([&(&batch * 2), &modes, &inputs]).swap_axes(0, 1);
        let times = |part: &Param| {
            let product = rows.matmul(&part.value().reshape([&modes, &inputs, &outputs]));
            product.reshape([&modes, &batch, &2.into(), &outputs]).permute([1, 2, 0, 3])
        };
        let signs = (Tensor::arange(2, spectrum.dtype()) * 2 - 1).reshape([2, 1, 1]);
        times(&self.real) + times(&self.imaginary).flip(1) * signs
    }
}

impl Forward for FourierLayer {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            expect_grid(x, self.modes.len())?;
            let inputs = self.real.value().dim(-2);
            if self.channels_last {
                expect_features(x, inputs)?;
                return self.on_channels_last(x);
            }
            expect_channels(x, inputs)?;
            Ok(channels_first(&self.on_channels_last(&channels_last(x))?))
        })
    }
}

fn expect_grid(x: &Tensor, axes: usize) -> Result<()> {
    ensure!(
        x.rank() == axes + 2,
        Shape: "needs a batch, channels and {axes} spatial axes, not {:?}",
        x.dims()
    );
    Ok(())
}

fn channels_last(x: &Tensor) -> Tensor {
    x.permute([0].into_iter().chain(2..x.rank() as isize).chain([1]))
}

fn channels_first(x: &Tensor) -> Tensor {
    x.permute([0, -1].into_iter().chain(1..x.rank() as isize - 1))
}

/// The options of a [`FourierLayer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FourierLayerBlueprint {
    outputs: usize,
    modes: PerAxis<usize>,
    local: bool,
    channels_last: bool,
    weights: WeightOptions,
}

impl FourierLayerBlueprint {
    tritonia_core::setters! {
        /// Whether to add `W x + b`, as the layer does unless set.
        pub fn local(local: bool) { local }
        /// Takes and gives `[batch, lengths.., channels]`, as [`Linear`] does. That spares two copies.
        pub fn channels_last(channels_last: bool) { channels_last }
    }

    weight_options!();
}

impl Blueprint for FourierLayerBlueprint {
    type Layer = FourierLayer;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<FourierLayer> {
        let (x, &Self { outputs, channels_last, ref weights, .. }) = (only(inputs)?, self);
        ensure!(x.shape().len() > 2, Shape: "needs a batch, channels and spatial axes, not {x}");
        let inputs = if channels_last { x.features()? } else { x.channels()? };
        let modes = for_each_axis(self.modes.as_ref(), x.shape().len() - 2, "the number of modes")?;
        ensure!(!modes.contains(&0), "each axis needs at least 1 mode, not {modes:?}");
        let shape = [kept(&modes), vec![inputs, outputs]].concat();
        let mut part = || drawn(&*weights.weight, &shape, Fans::of(&[outputs, inputs]), dtype, rng);
        let (real, imaginary) = (part()?, part()?);
        let local = self.local.then(|| Linear::with_options(inputs, outputs, weights, dtype, rng));
        Ok(FourierLayer { real, imaginary, local: local.transpose()?, modes, channels_last })
    }
}
