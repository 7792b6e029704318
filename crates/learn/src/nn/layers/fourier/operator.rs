//! The Fourier neural operator.

use tritonia_core::{DType, Pad, PerAxis, Result, Rng, Tensor, compile, ensure};

use super::{FourierLayer, channels_first, channels_last, expect_grid};
use crate::nn::layers::checks::expect_channels;
use crate::nn::{Activation, Blueprint, Context, Example, Forward, Linear, Module, only};

/// Padding is rounded to 1/1024 of an axis, so that the padded length is an integer formula of a
/// free one.
const PADDING_UNIT: usize = 1 << 10;

/// The Fourier neural operator of Li et al. (2021): `[batch, inputs, lengths..]` to `[batch,
/// outputs, lengths..]`. It runs on grids of any size that cover the same domain.
///
/// It appends each point's coordinates to its channels, widens those by `lift`, applies the
/// [`FourierLayer`]s in `layers` with the activation between them, and narrows the channels by
/// `hidden`, the activation and `output`.
///
/// ```
/// use tritonia::nn::{Blueprint, Context, Fno, Forward};
/// use tritonia::{DType, Rng};
///
/// let mut rng = Rng::new(0);
/// let model = Fno::blueprint(1, 4).width(8).build([1, 2, 16, 16], DType::F32, &mut rng)?;
/// let finer = rng.normal([5, 2, 40, 33], DType::F32);
/// assert_eq!(model.forward(&finer, &mut Context::inference())?.shape(), [5, 1, 40, 33]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Fno {
    lift: Linear,
    layers: Vec<FourierLayer>,
    hidden: Linear,
    output: Linear,
    activation: Activation,
    coordinates: bool,
    padding: usize,
    /// Whether the grids come without an axis of channels.
    bare: bool,
}

impl Fno {
    /// Describes an operator with this many output channels, and modes for all axes or for each.
    ///
    /// With modes for each of two or more axes, it can also be built for `[batch, lengths..]`. One
    /// output then has that shape too.
    pub fn blueprint(outputs: usize, modes: impl Into<PerAxis<usize>>) -> FnoBlueprint {
        FnoBlueprint {
            outputs,
            modes: modes.into(),
            width: 32,
            depth: 4,
            projection: 128,
            activation: Activation::Gelu,
            coordinates: true,
            padding: 0.0,
        }
    }
}

/// `x`, `[batch, lengths.., channels]`, with a channel `i / length` for each axis.
fn with_coordinates(x: &Tensor) -> Tensor {
    let (last, one_channel) = (x.rank() as isize - 1, x.slice(-1, ..1).dims());
    let coordinate = |axis: isize| {
        let steps = Tensor::arange(x.dim(axis), x.dtype()) / x.dim(axis);
        (axis..last).fold(steps, |steps, _| steps.unsqueeze(-1)).broadcast_to(&one_channel)
    };
    Tensor::concat([x].into_iter().chain(&(1..last).map(coordinate).collect::<Vec<_>>()), -1)
}

impl Forward for Fno {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        compile(|| {
            let axes = self.layers[0].modes.len();
            let bare = self.bare && x.rank() == axes + 1;
            let x = &if bare { x.unsqueeze(1) } else { x.clone() };
            expect_grid(x, axes)?;
            expect_channels(
                x,
                self.lift.weight().dim(1) - if self.coordinates { axes } else { 0 },
            )?;
            let x = &channels_last(x);
            let mut h =
                self.lift.apply(&if self.coordinates { with_coordinates(x) } else { x.clone() })?;
            let padded = (1..=axes as isize).filter(|_| self.padding > 0);
            for axis in padded.clone() {
                let width = (x.dim(axis) * self.padding + PADDING_UNIT / 2) / PADDING_UNIT;
                h = h.pad(axis, (0, width), Pad::ZERO);
            }
            for (number, layer) in self.layers.iter().enumerate() {
                h = layer.forward(&if number == 0 { h } else { self.activation.apply(&h) }, cx)?;
            }
            h = padded.fold(h, |h, axis| h.slice_by(axis, 0, x.dim(axis), 1));
            let y = self.output.apply(&self.activation.apply(&self.hidden.apply(&h)?))?;
            Ok(if bare && y.dim(-1) == 1.into() { y.squeeze(-1) } else { channels_first(&y) })
        })
    }
}

/// The options of an [`Fno`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FnoBlueprint {
    outputs: usize,
    modes: PerAxis<usize>,
    width: usize,
    depth: usize,
    projection: usize,
    activation: Activation,
    coordinates: bool,
    padding: f64,
}

impl FnoBlueprint {
    tritonia_core::setters! {
        /// The channels of the Fourier layers. The default is 32.
        pub fn width(width: usize) { width }
        /// The number of Fourier layers. The default is 4.
        pub fn depth(depth: usize) { depth }
        /// The channels of the last hidden layer. The default is 128.
        pub fn projection(projection: usize) { projection }
        /// The default is [`Activation::Gelu`].
        pub fn activation(activation: Activation) { activation }
        /// Whether to append the coordinates, as it does unless set. Without them and without padding,
        /// the operator commutes with shifts of a periodic grid.
        pub fn coordinates(coordinates: bool) { coordinates }
        /// Lengthens each axis by this fraction, from 0 (the default) to 1, within the Fourier layers.
        /// That keeps opposite edges apart in a domain that is not periodic.
        pub fn padding(padding: f64) { padding }
    }
}

impl Blueprint for FnoBlueprint {
    type Layer = Fno;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Fno> {
        let &Self { outputs, width, depth, projection, activation, coordinates, padding, .. } =
            self;
        let x = only(inputs)?;
        let rank = x.shape().len();
        ensure!(rank > 2, Shape: "needs [batch, channels, lengths..], not {x}");
        ensure!(depth > 0, "needs at least 1 Fourier layer");
        ensure!(
            (0.0..=1.0).contains(&padding),
            "the padding is a fraction from 0 to 1, not {padding}"
        );
        let bare = self.modes.as_ref().len() + 1 == rank;
        let (channels, axes) = if bare { (1, rank - 1) } else { (x.channels()?, rank - 2) };
        let lift = Linear::new(channels + if coordinates { axes } else { 0 }, width, dtype, rng)?;
        let layer = FourierLayer::blueprint(width, self.modes.clone()).channels_last(true);
        let shape = [vec![1; axes + 1], vec![width]].concat();
        Ok(Fno {
            lift,
            layers: (0..depth).map(|_| layer.build(&shape, dtype, rng)).collect::<Result<_>>()?,
            hidden: Linear::new(width, projection, dtype, rng)?,
            output: Linear::new(projection, outputs, dtype, rng)?,
            activation,
            coordinates,
            padding: (padding * PADDING_UNIT as f64).round() as usize,
            bare,
        })
    }
}
