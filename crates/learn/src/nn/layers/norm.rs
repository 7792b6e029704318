//! Batch, layer and group normalisation.

use std::marker::PhantomData;

use tritonia_core::{Axes, DType, Dim, Result, Rng, Tensor, compile, ensure, peers};

use super::checks::{expect_channels, per_channel};
use super::weights::{WeightOptions, weight_options};
use crate::nn::{Blueprint, Context, Example, Forward, Initialiser, Module, Param, only};

/// The options of the layer `Norm`: a [`BatchNorm`], a [`LayerNorm`] or a [`GroupNorm`].
#[derive(Clone, Debug)]
#[must_use]
pub struct NormBlueprint<Norm> {
    epsilon: f64,
    affine: bool,
    weights: WeightOptions,
    momentum: f64,
    axes: usize,
    centred: bool,
    /// Unless set, each channel is a group.
    groups: Option<usize>,
    layer: PhantomData<Norm>,
}

impl<Norm> NormBlueprint<Norm> {
    fn new() -> Self {
        Self {
            epsilon: 1e-5,
            affine: true,
            weights: WeightOptions::new(Initialiser::ONES, Initialiser::ZEROS),
            momentum: 0.1,
            axes: 1,
            centred: true,
            groups: None,
            layer: PhantomData,
        }
    }

    tritonia_core::setters! {
        /// What is added to the variance: 1e-5 unless set.
        pub fn epsilon(epsilon: f64) { epsilon }
        /// Whether a learned `weight` and `bias` follow, as they do unless set. They start at 1 and 0.
        pub fn affine(affine: bool) { affine }
    }

    weight_options!();

    fn params(&self, shape: &[usize], dtype: DType, rng: &mut Rng) -> Result<[Option<Param>; 2]> {
        let epsilon = self.epsilon;
        ensure!(epsilon >= 0.0 && epsilon.is_finite(), "epsilon must be 0 or more, not {epsilon}");
        if !self.affine {
            return Ok([None, None]);
        }
        let (weight, bias) = self.weights.params(shape, shape, dtype, rng)?;
        Ok([Some(weight), bias])
    }
}

/// The mean and the biased variance, with the axes kept.
#[doc(hidden)]
pub fn moments(x: &Tensor, axes: Vec<isize>) -> (Tensor, Tensor) {
    let axes = Axes::keep(axes);
    let mean = x.mean_over(axes.clone());
    let variance = variance(&mean, |centre| (x - centre).square().mean_over(axes));
    (mean, variance)
}

/// The variance, from the mean square about any centre. Holding the centre still changes no
/// derivative, and spares the gradient a pass over the data.
fn variance(mean: &Tensor, mean_square: impl FnOnce(&Tensor) -> Tensor) -> Tensor {
    let centre = mean.stop_gradient();
    mean_square(&centre) - (mean - &centre).square()
}

/// The mean and the biased variance of each channel, `[channels]`, and the number of values behind
/// them, an i64. They cover the whole batch where ranks share it.
#[doc(hidden)]
pub fn batch_moments(x: &Tensor) -> [Tensor; 3] {
    let axes: Vec<_> = (0..x.rank() as isize).filter(|&axis| axis != 1).collect();
    let own = x.dims().iter().skip(2).fold(x.dim(0), |count, length| count * length);
    let count = peers::total(&Tensor::from_dim(own, DType::I64));
    let mean_of = |x: &Tensor| peers::total(&x.sum_over(axes.clone())) / count.cast(x.dtype());
    let mean = mean_of(x);
    let variance = variance(&mean, |centre| mean_of(&(x - per_channel(centre, x)).square()));
    [mean, variance, count]
}

/// `x / sqrt(variance + epsilon)`, with one division per statistic rather than one per element.
fn scaled(x: &Tensor, variance: &Tensor, epsilon: f64) -> Tensor {
    x * (1.0 / (variance + epsilon).sqrt())
}

/// `y * weight + bias`, where `align` shapes a parameter to broadcast.
fn affine(
    y: Tensor,
    [weight, bias]: [&Option<Param>; 2],
    align: impl Fn(&Tensor) -> Tensor,
) -> Tensor {
    let y = match weight {
        Some(weight) => y * align(weight.value()),
        None => y,
    };
    match bias {
        Some(bias) => y + align(bias.value()),
        None => y,
    }
}

/// Normalises each channel of `[batch, channels, ..]` over the batch and all spatial axes (Ioffe
/// and Szegedy, 2015).
///
/// Training uses the batch's statistics, and moves the running ones towards them. Inference uses
/// the running ones, and so does a training batch that has only one value for each channel.
///
/// Parameters, all `[channels]`: `weight`, `bias`, and the buffers `running_mean` and `running_var`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct BatchNorm {
    weight: Option<Param>,
    bias: Option<Param>,
    running_mean: Param,
    running_var: Param,
    momentum: f64,
    epsilon: f64,
}

impl BatchNorm {
    /// A layer with the default options.
    pub fn new(channels: usize, dtype: DType) -> Result<Self> {
        Self::blueprint().build([1, channels], dtype, &mut Rng::new(0))
    }

    /// Describes the layer.
    pub fn blueprint() -> NormBlueprint<Self> {
        NormBlueprint::new()
    }

    fn normalised(&self, x: &Tensor, mean: &Tensor, variance: &Tensor) -> Tensor {
        scaled(&(x - per_channel(mean, x)), &per_channel(variance, x), self.epsilon)
    }

    fn by_batch(&self, x: &Tensor, cx: &mut Context) -> Tensor {
        let [mean, variance, count] = batch_moments(x);
        // The count is a tensor, so that one recording serves a batch of one as well.
        let (enough, count) = (count.greater(1), count.cast(x.dtype()));
        let unbiased = &variance * &count / (&count - 1).maximum(1);
        let mut track = |buffer: &Param, observed: &Tensor| {
            let old = cx.latest(buffer);
            let moved = &old * (1.0 - self.momentum) + observed * self.momentum;
            cx.update(buffer, enough.select(moved, &old));
            old
        };
        let (old_mean, old_variance) =
            (track(&self.running_mean, &mean), track(&self.running_var, &unbiased));
        self.normalised(x, &enough.select(mean, old_mean), &enough.select(variance, old_variance))
    }
}

impl Forward for BatchNorm {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        cx.compile(|cx| {
            let (mean, variance) = (self.running_mean.value(), self.running_var.value());
            expect_channels(x, mean.count())?;
            let y = cx.by_mode(
                |cx| Ok(self.by_batch(x, cx)),
                |_| Ok(self.normalised(x, mean, variance)),
            )?;
            Ok(affine(y, [&self.weight, &self.bias], |values| per_channel(values, x)))
        })
    }
}

impl NormBlueprint<BatchNorm> {
    /// The share of each batch in the running statistics: 0.1 unless set.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }
}

impl Blueprint for NormBlueprint<BatchNorm> {
    type Layer = BatchNorm;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<BatchNorm> {
        let (shape, momentum) = ([only(inputs)?.channels()?], self.momentum);
        ensure!(
            (0.0..=1.0).contains(&momentum),
            "the momentum must be from 0 to 1, not {momentum}"
        );
        let [weight, bias] = self.params(&shape, dtype, rng)?;
        let running_mean = Param::buffer(Tensor::zeros(shape, dtype));
        let running_var = Param::buffer(Tensor::ones(shape, dtype));
        Ok(BatchNorm { weight, bias, running_mean, running_var, momentum, epsilon: self.epsilon })
    }
}

/// Normalises each sample over its last axis, or several (Ba et al., 2016). It keeps the shape.
///
/// Parameters: `weight` and `bias`, with the shape of those axes.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct LayerNorm {
    weight: Option<Param>,
    bias: Option<Param>,
    shape: Vec<usize>,
    centred: bool,
    epsilon: f64,
}

impl LayerNorm {
    /// A layer over one axis, with the default options.
    pub fn new(features: usize, dtype: DType) -> Result<Self> {
        Self::blueprint().build([1, features], dtype, &mut Rng::new(0))
    }

    /// Describes the layer.
    pub fn blueprint() -> NormBlueprint<Self> {
        NormBlueprint::new()
    }
}

impl Forward for LayerNorm {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            let (given, shape) = (x.dims(), &self.shape);
            let mut ends = given.iter().rev().zip(shape.iter().rev());
            let fits = given.len() >= shape.len() && ends.all(|(a, b)| a.matches(&b.into()));
            ensure!(fits, Shape: "needs a shape that ends in {shape:?}, not {given:?}");
            let axes: Vec<_> = (-(shape.len() as isize)..0).collect();
            let y = if self.centred {
                let (mean, variance) = moments(x, axes);
                scaled(&(x - mean), &variance, self.epsilon)
            } else {
                scaled(x, &x.square().mean_over(Axes::keep(axes)), self.epsilon)
            };
            Ok(affine(y, [&self.weight, &self.bias], Tensor::clone))
        })
    }
}

impl NormBlueprint<LayerNorm> {
    /// How many of the last axes to normalise over: 1 unless set.
    pub fn axes(self, axes: usize) -> Self {
        Self { axes, ..self }
    }

    /// Whether to divide by the root mean square alone, with no centring (Zhang and Sennrich,
    /// 2019). That turns the bias off, until [`NormBlueprint::bias`] turns it on again.
    pub fn root_mean_square(self, only: bool) -> Self {
        let bias = self.weights.has_bias && !only;
        Self { centred: !only, ..self.bias(bias) }
    }
}

impl Blueprint for NormBlueprint<LayerNorm> {
    type Layer = LayerNorm;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<LayerNorm> {
        let (input, axes, centred) = (only(inputs)?.shape(), self.axes, self.centred);
        let fits = (1..input.len()).contains(&axes);
        ensure!(fits, Shape: "cannot normalise the last {axes} axes of each sample of {input:?}");
        let shape = input[input.len() - axes..].to_vec();
        let [weight, bias] = self.params(&shape, dtype, rng)?;
        Ok(LayerNorm { weight, bias, shape, centred, epsilon: self.epsilon })
    }
}

/// Normalises groups of channels within each sample of `[batch, channels, ..]` (Wu and He, 2018).
///
/// Parameters: `weight` and `bias`, `[channels]`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct GroupNorm {
    weight: Option<Param>,
    bias: Option<Param>,
    channels: usize,
    groups: usize,
    epsilon: f64,
}

impl GroupNorm {
    /// A layer with the default options.
    pub fn new(groups: usize, channels: usize, dtype: DType) -> Result<Self> {
        Self::blueprint(groups).build([1, channels], dtype, &mut Rng::new(0))
    }

    /// Describes a layer with this many groups.
    pub fn blueprint(groups: usize) -> NormBlueprint<Self> {
        NormBlueprint { groups: Some(groups), ..NormBlueprint::new() }
    }

    /// Describes instance normalisation: a group for each channel and, unless set, no parameters.
    pub fn instance() -> NormBlueprint<Self> {
        NormBlueprint::new().affine(false)
    }
}

impl Forward for GroupNorm {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            expect_channels(x, self.channels)?;
            let members = Dim::from(self.channels / self.groups);
            let cells = x.dims().iter().skip(2).fold(members, |cells, length| cells * length);
            let grouped = x.reshape([x.dim(0), self.groups.into(), cells]);
            let (mean, variance) = moments(&grouped, vec![2]);
            let y = scaled(&(grouped - mean), &variance, self.epsilon).reshape(x.dims());
            Ok(affine(y, [&self.weight, &self.bias], |values| per_channel(values, x)))
        })
    }
}

impl Blueprint for NormBlueprint<GroupNorm> {
    type Layer = GroupNorm;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<GroupNorm> {
        let channels = only(inputs)?.channels()?;
        let groups = self.groups.unwrap_or(channels);
        let splits = groups > 0 && channels.is_multiple_of(groups);
        ensure!(splits, "{channels} channels do not split into {groups} groups");
        let [weight, bias] = self.params(&[channels], dtype, rng)?;
        Ok(GroupNorm { weight, bias, channels, groups, epsilon: self.epsilon })
    }
}
