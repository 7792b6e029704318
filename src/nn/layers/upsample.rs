//! Resampling a grid.

use tritonia_core::ensure;

use super::checks::{for_each_axis, spatial_lengths};
use crate::nn::{Context, Forward, Module};
use crate::{DType, Dim, Result, Tensor, compile};

/// How [`Upsample`] fills in between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Module)]
#[non_exhaustive]
pub enum Interpolation {
    /// Output `i` copies input `floor(i * inputs / outputs)`.
    Nearest,
    /// Linear along each axis between the cells' centres, and constant beyond the outer ones.
    Linear,
    /// Linear, with the first and the last points of both grids in the same places.
    LinearAlignedCorners,
}

/// Resamples `[batch, channels, lengths..]`, for any number of spatial axes.
#[derive(Clone, Debug, Module)]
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

    fn along(&self, x: &Tensor, axis: isize, outputs: &Dim) -> Tensor {
        let (inputs, output) = (x.dim(axis), Tensor::arange(outputs, DType::I64));
        // Positions are fractions of whole numbers, so that rounding never picks the wrong cell.
        let (numerator, denominator) = match self.interpolation {
            Interpolation::Nearest => return x.take(axis, &(output * inputs / outputs)),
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
            let lengths = spatial_lengths(x)?;
            let sizes = for_each_axis(&self.sizes, lengths.len(), "the size")?;
            ensure!(!sizes.contains(&0), "sizes must be at least 1, not {:?}", self.sizes);
            let mut y = x.clone();
            // The last axis is the slowest to gather, so it goes first, while the grid is small.
            for (axis, (length, size)) in lengths.iter().zip(sizes).enumerate().rev() {
                let outputs = if self.relative { length * size } else { size.into() };
                y = self.along(&y, axis as isize + 2, &outputs);
            }
            Ok(y)
        })
    }
}
