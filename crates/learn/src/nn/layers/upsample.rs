//! Resampling a grid.

use tritonia_core::internal::fourier_resampled;
use tritonia_core::{DType, Result, Tensor, compile, ensure};

use super::checks::{for_each_axis, spatial_lengths};
use crate::nn::{Context, Forward, Module};

/// How [`Upsample`] fills in between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Module)]
#[module(pure)]
#[non_exhaustive]
pub enum Interpolation {
    /// Output `i` copies input `floor(i * inputs / outputs)`.
    Nearest,
    /// Linear along each axis between the cells' centres, and constant beyond the outer ones.
    Linear,
    /// Linear, with the first and the last points of both grids in the same places.
    LinearAlignedCorners,
    /// The sum of the waves that both grids hold, for a periodic grid whose first point stays.
    Fourier,
}

/// Resamples `[batch, channels, lengths..]`, for any number of spatial axes.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Upsample {
    sizes: Vec<usize>,
    relative: bool,
    interpolation: Interpolation,
}

impl Upsample {
    /// Multiplies the lengths by a factor for each spatial axis, or by one for all of them.
    pub fn by(factors: impl AsRef<[usize]>, interpolation: Interpolation) -> Self {
        Self { relative: true, ..Self::to(factors, interpolation) }
    }

    /// Gives these lengths for any input, also shorter ones, which are not smoothed first.
    pub fn to(lengths: impl AsRef<[usize]>, interpolation: Interpolation) -> Self {
        Self { sizes: lengths.as_ref().to_vec(), relative: false, interpolation }
    }

    fn along(&self, x: &Tensor, axis: isize, size: usize) -> Tensor {
        if self.relative && self.interpolation == Interpolation::Nearest {
            return repeated(x, axis, size);
        }
        let outputs = &if self.relative { x.dim(axis) * size } else { size.into() };
        let (inputs, output) = (x.dim(axis), Tensor::arange(outputs, DType::I64));
        // Positions are fractions of whole numbers, so that rounding never picks the wrong cell.
        let (numerator, denominator) = match self.interpolation {
            Interpolation::Nearest => return x.take(axis, &(output * inputs / outputs)),
            Interpolation::Fourier => return fourier_resampled(x, axis, outputs),
            Interpolation::Linear => {
                (((output * 2 + 1) * &inputs - outputs).maximum(0), outputs * 2)
            }
            Interpolation::LinearAlignedCorners => (output * (&inputs - 1), (outputs - 1).max(1)),
        };
        let lower = &numerator / &denominator;
        let share = (numerator - &lower * &denominator).cast(x.dtype()) / denominator;
        let share = (axis + 1..x.rank() as isize).fold(share, |share, _| share.unsqueeze(-1));
        x.take(axis, &lower) * (1.0 - &share)
            + x.take(axis, &(lower + 1).minimum(inputs - 1)) * share
    }
}

impl Forward for Upsample {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            let sizes = for_each_axis(&self.sizes, spatial_lengths(x)?.len(), "the size")?;
            ensure!(!sizes.contains(&0), "sizes must be at least 1, not {:?}", self.sizes);
            // The last axis is the slowest to gather, so it goes first, while the grid is small.
            let axes = (2..x.rank() as isize).zip(sizes).rev();
            Ok(axes.fold(x.clone(), |y, (axis, size)| self.along(&y, axis, size)))
        })
    }
}

/// Each cell of an axis `times` times in a row. Unlike a gather, a broadcast fuses with what follows.
fn repeated(x: &Tensor, axis: isize, times: usize) -> Tensor {
    let (mut copies, mut merged) = (x.dims(), x.dims());
    copies.insert(axis as usize + 1, times.into());
    merged[axis as usize] = x.dim(axis) * times;
    x.unsqueeze(axis + 1).broadcast_to(copies).reshape(merged)
}
