//! The U-Net.

use tritonia_core::{DType, Pad, PerAxis, Result, Rng, Tensor, compile, ensure};

use crate::nn::{
    Activation, Blueprint, Context, Conv, Example, Forward, Interpolation, Module, Upsample, only,
};

const DEEPEST: usize = 16;

/// A U-Net (Ronneberger et al., 2015): `[batch, inputs, lengths..]` to `[batch, outputs, lengths..]`,
/// for grids of 1 to 3 axes and of any size.
///
/// Each level of `down` has two convolutions. Below the first, it halves the grid by a stride and
/// doubles the channels. Each level of `up` repeats the cells of the level below, joins them to the
/// channels of its own, and has two more. `output` mixes the channels of each cell.
///
/// ```
/// use tritonia::nn::{Blueprint, Context, Forward, Unet};
/// use tritonia::{DType, Rng};
///
/// let mut rng = Rng::new(0);
/// let channel = Unet::blueprint(3).width(8).periodic([false, true]);
/// let model = channel.build([1, 4, 16, 32], DType::F32, &mut rng)?;
/// let x = rng.normal([2, 4, 21, 40], DType::F32);
/// assert_eq!(model.forward(&x, &mut Context::inference())?.shape(), [2, 3, 21, 40]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Unet {
    down: Vec<Vec<Conv>>,
    up: Vec<Vec<Conv>>,
    output: Conv,
    activation: Activation,
}

impl Unet {
    /// Describes one with this many output channels.
    pub fn blueprint(outputs: usize) -> UnetBlueprint {
        let (periodic, activation) = (vec![false], Activation::Gelu);
        UnetBlueprint { outputs, width: 16, depth: 2, size: 3, periodic, activation }
    }

    fn level(&self, convs: &[Conv], x: Tensor, cx: &mut Context) -> Result<Tensor> {
        convs.iter().try_fold(x, |x, conv| Ok(self.activation.apply(&conv.forward(&x, cx)?)))
    }
}

impl Forward for Unet {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        compile(|| {
            let (mut h, mut skipped) = (x.clone(), Vec::new());
            for convs in &self.down {
                h = self.level(convs, h, cx)?;
                skipped.push(h.clone());
            }
            for (convs, skip) in self.up.iter().zip(skipped.iter().rev().skip(1)) {
                let finer = Upsample::by([2], Interpolation::Nearest).forward(&h, cx)?;
                // Halving has rounded an odd length up.
                let cut = |finer: Tensor, axis| finer.slice_by(axis, 0, skip.dim(axis), 1);
                let finer = (2..x.rank() as isize).fold(finer, cut);
                h = self.level(convs, Tensor::concat([skip, &finer], 1), cx)?;
            }
            self.output.forward(&h, cx)
        })
    }
}

/// The options of a [`Unet`].
#[derive(Clone, Debug)]
#[must_use]
pub struct UnetBlueprint {
    outputs: usize,
    width: usize,
    depth: usize,
    size: usize,
    periodic: Vec<bool>,
    activation: Activation,
}

impl UnetBlueprint {
    tritonia_core::setters! {
        /// The channels at the first level. The default is 16.
        pub fn width(width: usize) { width }
        /// How often the grid is halved. The default is 2.
        pub fn depth(depth: usize) { depth }
        /// The length of the kernels along each axis, which is odd. The default is 3.
        pub fn size(size: usize) { size }
        /// The default is [`Activation::Gelu`].
        pub fn activation(activation: Activation) { activation }
    }

    /// Whether each axis wraps around, or with one flag whether all do. Others are padded with
    /// zeros. Along a periodic axis that `2^depth` divides, the network commutes with shifts by that.
    pub fn periodic(self, periodic: impl AsRef<[bool]>) -> Self {
        Self { periodic: periodic.as_ref().to_vec(), ..self }
    }
}

impl Blueprint for UnetBlueprint {
    type Layer = Unet;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Unet> {
        let &Self { outputs, width, depth, size, activation, .. } = self;
        let x = only(inputs)?;
        let axes = x.shape().len().saturating_sub(2);
        ensure!((1..=3).contains(&axes), Shape: "needs [batch, channels, 1 to 3 lengths], not {x}");
        ensure!(size % 2 == 1, "the size of the kernels must be odd, not {size}");
        ensure!(depth <= DEEPEST, "the depth may be {DEEPEST} at most, not {depth}");
        let flags = self.periodic.len();
        ensure!(
            flags == 1 || flags == axes,
            "`periodic` has {flags} flags for a grid of {axes} axes"
        );
        let mode = |&wraps: &bool| if wraps { Pad::Circular } else { Pad::ZERO };
        let modes = PerAxis::from(Vec::from_iter(self.periodic.iter().map(mode)));
        let mut conv = |from: usize, to: usize, size: usize, stride: usize| {
            let conv = Conv::blueprint(to, [size]).stride(stride).padding(size / 2);
            let shape = [vec![1, from], vec![size; axes]].concat();
            conv.padding_mode(modes.clone()).build(shape, dtype, rng)
        };
        let channels = |level: usize| width << level;
        let mut level =
            |from, to, stride| Ok(vec![conv(from, to, size, stride)?, conv(to, to, size, 1)?]);
        let mut down = vec![level(x.channels()?, width, 1)?];
        for below in 1..=depth {
            down.push(level(channels(below - 1), channels(below), 2)?);
        }
        let up = (0..depth).rev().map(|own| level(3 * channels(own), channels(own), 1));
        let up = up.collect::<Result<_>>()?;
        Ok(Unet { down, up, output: conv(width, outputs, 1, 1)?, activation })
    }
}
