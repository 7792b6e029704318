//! Layers without parameters that pool, pad, rearrange or join.

use tritonia_core::{Pad, PerAxis, Result, Tensor, Window, bail, compile, ensure};

use super::checks::{for_each_axis, spatial_lengths};
use crate::nn::{Context, Forward, Model, Module};

/// Pools each channel of `[batch, channels, lengths..]`: sliding, adaptive or global.
#[derive(Clone, Debug, Module)]
#[module(pure)]
#[non_exhaustive]
pub enum Pool {
    /// As [`Tensor::max_pool`].
    Max(Window),
    /// As [`Tensor::avg_pool`].
    Average(Window),
}

impl Forward for Pool {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| match self {
            Self::Max(window) => Ok(x.max_pool(window)),
            Self::Average(window) => Ok(x.avg_pool(window)),
        })
    }
}

/// Pads the spatial axes of `[batch, channels, lengths..]`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct PadAxes {
    #[module(skip)]
    widths: Vec<(usize, usize)>,
    modes: PerAxis<Pad>,
}

impl PadAxes {
    /// `widths` has `(before, after)` for each spatial axis, or one pair for all of them.
    pub fn new(widths: impl AsRef<[(usize, usize)]>, modes: impl Into<PerAxis<Pad>>) -> Self {
        Self { widths: widths.as_ref().to_vec(), modes: modes.into() }
    }
}

impl Forward for PadAxes {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        let axes = spatial_lengths(x)?.len();
        let widths = for_each_axis(&self.widths, axes, "the padding")?;
        compile(|| Ok(x.pad_axes(&widths, self.modes.clone())))
    }
}

/// `[batch, ..]` to `[batch, features]`, in row-major order.
#[derive(Clone, Copy, Debug, Module)]
#[module(pure)]
pub struct Flatten;

impl Forward for Flatten {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| Ok(if x.rank() == 1 { x.unsqueeze(1) } else { x.flatten(1) }))
    }
}

/// Gives each sample of `[batch, ..]` another shape.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Reshape {
    shape: Vec<isize>,
}

impl Reshape {
    /// `shape` leaves out the batch. One length may be -1, to take what remains.
    pub fn new(shape: impl AsRef<[isize]>) -> Self {
        Self { shape: shape.as_ref().to_vec() }
    }
}

impl Forward for Reshape {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            // Reshaping one sample settles a length of -1 also where the batch is empty.
            let sample =
                Tensor::zeros(x.dims().into_iter().skip(1), x.dtype()).reshape(&self.shape);
            Ok(x.reshape([x.dim(0)].into_iter().chain(sample.dims())))
        })
    }
}

/// Reorders the axes, as [`Tensor::permute`]: `[0, 2, 1]` turns channels into features.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Permute {
    order: Vec<isize>,
}

impl Permute {
    /// `order` names every axis, the batch too.
    pub fn new(order: impl AsRef<[isize]>) -> Self {
        Self { order: order.as_ref().to_vec() }
    }
}

impl Forward for Permute {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| Ok(x.permute(self.order.iter().copied())))
    }
}

/// Joins one or more inputs of one rank into one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Module)]
#[module(pure)]
#[non_exhaustive]
pub enum Merge {
    /// The sum of equal shapes.
    Add,
    /// The product. Axes of length 1 broadcast, so that one input can gate another's channels.
    Multiply,
    /// Side by side along this axis, in the order given: 1 for channels, -1 for features.
    Concat(isize),
}

impl Model for Merge {
    fn call(&self, inputs: &[Tensor], _: &mut Context) -> Result<Vec<Tensor>> {
        let Some((first, rest)) = inputs.split_first() else {
            bail!(Shape: "has no inputs to join")
        };
        compile(|| {
            for other in rest {
                let (a, b) = (first.dims(), other.dims());
                let equal = || a.iter().zip(&b).all(|(a, b)| a.matches(b));
                let fits = a.len() == b.len() && (*self != Self::Add || equal());
                ensure!(fits, Shape: "cannot join the shapes {a:?} and {b:?}");
            }
            Ok(vec![match *self {
                Self::Add => rest.iter().fold(first.clone(), |sum, term| sum + term),
                Self::Multiply => {
                    rest.iter().fold(first.clone(), |product, factor| product * factor)
                }
                Self::Concat(axis) => Tensor::concat(inputs, axis),
            }])
        })
    }
}
