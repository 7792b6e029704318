//! Convolution and transposed convolution.

use tritonia_core::{
    Convolution, DType, Pad, Padding, PerAxis, Result, Rng, Tensor, bail, compile, ensure,
};

use super::checks::{expect_channels, for_each_axis, per_channel};
use super::weights::{WeightOptions, weight_options};
use crate::nn::{Blueprint, Context, Example, Forward, Module, Param, only};

/// A convolution over any number of spatial axes, or its transpose:
/// `[batch, channels, lengths..]` to `[batch, filters, lengths..]`.
///
/// Parameters: `bias`, `[filters]`, and `weight`, which is `[filters, channels / groups, taps..]`,
/// or `[channels, filters / groups, taps..]` when transposed.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Conv {
    weight: Param,
    bias: Option<Param>,
    options: Convolution,
    channels: usize,
    transposed: bool,
}

impl Conv {
    /// A layer with the default options. `kernel` has one size for each spatial axis.
    pub fn new(
        channels: usize,
        filters: usize,
        kernel: impl AsRef<[usize]>,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<Self> {
        Self::blueprint(filters, &kernel).build(
            [&[1, channels], kernel.as_ref()].concat(),
            dtype,
            rng,
        )
    }

    /// Describes a layer. `kernel` has a size for each spatial axis, or one for all of them.
    pub fn blueprint(filters: usize, kernel: impl AsRef<[usize]>) -> ConvBlueprint {
        ConvBlueprint {
            filters,
            kernel: kernel.as_ref().to_vec(),
            groups: 1,
            options: Convolution::new(),
            transposed: false,
            weights: WeightOptions::default(),
        }
    }
}

impl Forward for Conv {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            expect_channels(x, self.channels)?;
            let y = match self.transposed {
                true => x.conv_transpose(self.weight.value(), &self.options),
                false => x.conv(self.weight.value(), &self.options),
            };
            Ok(match &self.bias {
                Some(bias) => y + per_channel(bias.value(), x),
                None => y,
            })
        })
    }
}

/// The options of a [`Conv`] layer, which mean what they do in [`Convolution`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ConvBlueprint {
    filters: usize,
    kernel: Vec<usize>,
    groups: usize,
    options: Convolution,
    transposed: bool,
    weights: WeightOptions,
}

impl ConvBlueprint {
    /// Whether it is a transposed convolution, as [`Tensor::conv_transpose`].
    pub fn transposed(self, transposed: bool) -> Self {
        Self { transposed, ..self }
    }

    /// See [`Convolution::stride`].
    pub fn stride(self, stride: impl Into<PerAxis<usize>>) -> Self {
        Self { options: self.options.stride(stride), ..self }
    }

    /// See [`Convolution::dilation`].
    pub fn dilation(self, dilation: impl Into<PerAxis<usize>>) -> Self {
        Self { options: self.options.dilation(dilation), ..self }
    }

    /// See [`Convolution::padding`].
    pub fn padding(self, padding: impl Into<Padding>) -> Self {
        Self { options: self.options.padding(padding), ..self }
    }

    /// See [`Convolution::padding_mode`].
    pub fn padding_mode(self, mode: impl Into<PerAxis<Pad>>) -> Self {
        Self { options: self.options.padding_mode(mode), ..self }
    }

    /// See [`Convolution::groups`].
    pub fn groups(self, groups: usize) -> Self {
        Self { options: self.options.groups(groups), groups, ..self }
    }

    /// See [`Convolution::output_padding`].
    pub fn output_padding(self, cells: impl Into<PerAxis<usize>>) -> Self {
        Self { options: self.options.output_padding(cells), ..self }
    }

    weight_options!();
}

impl Blueprint for ConvBlueprint {
    type Layer = Conv;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Conv> {
        let input = only(inputs)?;
        let &[_, channels, _, ..] = input.shape() else {
            bail!(Shape: "needs [batch, channels, lengths..], not {input}");
        };
        let Self { filters, groups, transposed, .. } = *self;
        ensure!(
            groups > 0 && channels.is_multiple_of(groups) && filters.is_multiple_of(groups),
            "{channels} channels and {filters} filters do not split into {groups} groups"
        );
        let taps = for_each_axis(&self.kernel, input.shape().len() - 2, "the kernel")?;
        let pair =
            if transposed { [channels, filters / groups] } else { [filters, channels / groups] };
        let (weight, bias) =
            self.weights.params(&[&pair[..], &taps].concat(), &[filters], dtype, rng)?;
        Ok(Conv { weight, bias, options: self.options.clone(), channels, transposed })
    }
}
