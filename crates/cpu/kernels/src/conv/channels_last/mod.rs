//! Convolutions of stride 1 whose vectors lie along the channels.
//!
//! The outputs are cut into [`tiling`]s of a fixed size. The cells of a block of tiles are
//! transposed into a [`window`] and its results transposed back, so that all the arithmetic in
//! between is on whole, aligned vectors, however small or odd the grid is.

pub mod depthwise;
mod guard;
mod squares;
mod tiling;
mod window;
pub mod winograd;

use smallvec::SmallVec;

use super::direct::{Sweep, adjoint_sweep};
use crate::microkernels::{Matrix, operand};
use crate::simd::Float;
use crate::{ConvPart, ConvShape, InstructionSet};

/// A part of a convolution, seen as a correlation of sources into targets, or its weights' gradient.
#[derive(Clone)]
pub struct Stencil {
    batch: usize,
    groups: usize,
    /// The channels of one group.
    sources: usize,
    targets: usize,
    sweeps: SmallVec<[Sweep; 3]>,
    /// Whether the weights have their taps reversed, and their sources before their targets.
    is_adjoint: bool,
}

impl Stencil {
    /// `None` if the shape has a stride, or other than one to three axes.
    /// The input's gradient must not need folding.
    pub fn new(part: ConvPart, shape: &ConvShape) -> Option<Self> {
        if !(1..=3).contains(&shape.axes.len()) || shape.axes.iter().any(|axis| axis.stride > 1) {
            return None;
        }
        let &ConvShape { batch, channels, filters, groups, ref axes } = shape;
        let is_adjoint = part == ConvPart::Input;
        let (sources, targets) = if is_adjoint { (filters, channels) } else { (channels, filters) };
        let sweeps = axes.iter().map(if is_adjoint { adjoint_sweep } else { Sweep::forward });
        let (sources, targets, sweeps) = (sources / groups, targets / groups, sweeps.collect());
        Some(Self { batch, groups, sources, targets, sweeps, is_adjoint })
    }

    fn volume(&self, length: fn(&Sweep) -> usize) -> usize {
        self.sweeps.iter().map(length).product()
    }

    fn taps(&self) -> usize {
        self.volume(|sweep| sweep.taps)
    }

    fn weights(&self) -> usize {
        self.groups * self.sources * self.targets * self.taps()
    }

    /// The planes of the sources. This and the next two check that the buffer holds them.
    fn source<T: Float>(&self, bytes: &[u8]) -> Matrix<T> {
        let plane = self.volume(|sweep| sweep.length);
        Matrix::rows(operand(bytes, self.batch * self.groups * self.sources * plane), plane)
    }

    fn target<T: Float>(&self, bytes: &[u8]) -> Matrix<T> {
        let plane = self.volume(|sweep| sweep.outputs);
        Matrix::rows(operand(bytes, self.batch * self.groups * self.targets * plane), plane)
    }

    fn target_mut<T: Float>(&self, bytes: &mut [u8]) -> Matrix<T> {
        let planes = self.target(bytes);
        Matrix { start: bytes.as_mut_ptr().cast(), ..planes }
    }
}

/// How some channels fill vectors.
#[derive(Clone, Copy)]
struct Vectors {
    isa: InstructionSet,
    lanes: usize,
    channels: usize,
}

impl Vectors {
    fn new<T: Float>(isa: InstructionSet, channels: usize) -> Self {
        Self { isa, lanes: isa.lanes_and_registers::<T>().0, channels }.narrowed()
    }

    /// Vectors of half the width, if one of them holds all the channels.
    fn narrowed(self) -> Self {
        match self.isa.narrower() {
            Some(isa) if 2 * self.channels <= self.lanes => {
                Self { isa, lanes: self.lanes / 2, ..self }
            }
            _ => self,
        }
    }

    fn count(self) -> usize {
        self.channels.div_ceil(self.lanes)
    }

    /// The channels, and the zeros that fill their last vector.
    fn padded(self) -> usize {
        self.count() * self.lanes
    }

    fn of(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    /// The first channel and the vectors of each piece of `size` channels.
    fn pieces(self, size: usize) -> impl Iterator<Item = (usize, Self)> {
        let firsts = (0..self.channels).step_by(size);
        firsts.map(move |first| (first, self.of(size.min(self.channels - first)).narrowed()))
    }

    /// The whole as one piece, but for a last vector that can be narrowed.
    fn parts(self) -> impl Iterator<Item = (usize, Self)> {
        let rest = self.channels % self.lanes;
        let splits = self.channels > self.lanes && self.of(rest).narrowed().lanes < self.lanes;
        self.pieces(if splits { self.channels - rest } else { self.channels })
    }
}
