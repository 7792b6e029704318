//! The copy of a block's inputs in which every tap of every run is contiguous.
//!
//! Along each axis a patch keeps one or more *phases*: copies of every `stride`-th cell, padding
//! included. Taps that are a whole number of strides apart share a phase. Within a run, where there
//! is no room for the cells that sharing adds at the end, each tap has a phase to itself.

use std::ops::Range;

use smallvec::SmallVec;

use super::blocks::{Blocks, Cut};
use super::walk::{Direction, Walk};
use crate::microkernels::{Loop, odd_lines};
use crate::simd::Float;
use crate::{Boundary, ConvAxis, InstructionSet};

/// One axis: tap `t` of output `i` sees position `origin + i * stride + t * dilation` of a grid.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub length: usize,
    pub boundary: Boundary,
    pub outputs: usize,
    pub taps: usize,
    pub origin: isize,
    pub stride: usize,
    pub dilation: usize,
}

impl Sweep {
    pub fn forward(axis: &ConvAxis) -> Self {
        let &ConvAxis { input, output, taps, stride, dilation, before, boundary } = axis;
        let origin = -(before as isize);
        Self { length: input, boundary, outputs: output, taps, origin, stride, dilation }
    }

    /// `(period, shift)`: tap `t + period` of output `i` sees what tap `t` of `i + shift` does.
    pub fn repeat(&self) -> (usize, usize) {
        let (mut divisor, mut rest) = (self.stride, self.dilation);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (self.stride / divisor, self.dilation / divisor)
    }

    /// The position that tap `tap` of output `output` sees.
    pub fn position(&self, output: usize, tap: usize) -> isize {
        self.origin + (output * self.stride + tap * self.dilation) as isize
    }
}

/// How a patch keeps one axis.
#[derive(Clone, Copy)]
pub struct Axis {
    pub sweep: Sweep,
    pub cut: Cut,
    pub phases: usize,
    /// The cells between taps that share a phase, and those that a phase has beyond its outputs.
    shift: usize,
    pub halo: usize,
    pub pitch: usize,
    pub phase_pitch: usize,
    pub grid_pitch: usize,
}

impl Axis {
    fn new(sweep: Sweep, cut: Cut, within_run: bool) -> Self {
        let (period, shift) = sweep.repeat();
        let halo = (sweep.taps - 1) / period * shift;
        let share = !within_run && period * (cut.extent + halo) < sweep.taps * cut.extent;
        let (phases, halo) = if share { (period, halo) } else { (sweep.taps, 0) };
        Self { sweep, cut, phases, shift, halo, pitch: 0, phase_pitch: 0, grid_pitch: 0 }
    }
}

/// The layout of a patch: channels, then the axes before the run's, then phases of runs.
pub struct Patch {
    axes: SmallVec<[Axis; 3]>,
    pub channel_pitch: usize,
    pub run_pitch: usize,
    /// The cells of one channel of the grid.
    grid_plane: usize,
}

impl Patch {
    /// The blocks for patches of this many channels, and the patches' layout.
    pub fn plan<T>(sweeps: &[Sweep], channels: usize) -> (Blocks, Self) {
        let bytes =
            |blocks: &_| channels * Self::new(sweeps, blocks).channel_pitch * size_of::<T>();
        let blocks = Blocks::new(sweeps.iter().map(|sweep| sweep.outputs), bytes);
        let patch = Self::new(sweeps, &blocks);
        (blocks, patch)
    }

    pub fn new(sweeps: &[Sweep], blocks: &Blocks) -> Self {
        let mut axes: SmallVec<[Axis; 3]> = (sweeps.iter().zip(&blocks.cuts).enumerate())
            .map(|(axis, (&sweep, &cut))| Axis::new(sweep, cut, axis > blocks.run_axis))
            .collect();
        let (mut len, mut grid_plane) = (1, 1);
        let lay = |len: &mut usize, count: usize| std::mem::replace(len, *len * count);
        let (outer, run) = axes.split_at_mut(blocks.run_axis);
        for axis in run.iter_mut().rev() {
            axis.pitch = lay(&mut len, axis.cut.extent + axis.halo);
        }
        len = odd_lines(len);
        run.iter_mut().rev().for_each(|axis| axis.phase_pitch = lay(&mut len, axis.phases));
        for axis in outer.iter_mut().rev() {
            axis.pitch = lay(&mut len, axis.cut.extent + axis.halo);
            axis.phase_pitch = lay(&mut len, axis.phases);
        }
        let run_pitch = outer.last().map_or(0, |axis| axis.pitch);
        for axis in axes.iter_mut().rev() {
            axis.grid_pitch = lay(&mut grid_plane, axis.sweep.length);
        }
        Self { axes, channel_pitch: len, run_pitch, grid_plane }
    }

    /// Where each tap of each channel starts, for the first run.
    pub fn tap_offsets(&self, channels: usize) -> Vec<isize> {
        let mut table = OffsetTable::new();
        for axis in self.axes.iter().rev() {
            table.repeat(axis.sweep.taps, |tap| {
                let cell = tap / axis.phases * axis.shift;
                (tap % axis.phases * axis.phase_pitch + cell * axis.pitch) as isize
            });
        }
        table.repeat(channels, |channel| (channel * self.channel_pitch) as isize);
        table.0
    }

    /// Whether a block sees only real cells along the first axis.
    pub fn starts_inside(&self, block: usize) -> bool {
        let Axis { sweep, cut, .. } = &self.axes[0];
        let outputs = cut.range(block);
        let last = sweep.position(outputs.end - 1, sweep.taps - 1);
        sweep.position(outputs.start, 0) >= 0 && last < sweep.length as isize
    }

    /// Moves a block's cells between `patch` and these `planes` of `grid`.
    ///
    /// # Safety
    /// Both are valid for as many channels, and nothing else uses the cells that are written.
    pub unsafe fn transfer<T: Float>(
        &self,
        isa: InstructionSet,
        direction: Direction,
        (grid, planes): (*mut T, Range<usize>),
        block: usize,
        patch: *mut T,
    ) {
        let grid = grid.wrapping_add(planes.start * self.grid_plane);
        let (from, to) = (self.grid_plane as isize, self.channel_pitch as isize);
        let channels = Loop { count: planes.len(), from, to };
        // SAFETY: the caller vouches for these channels.
        unsafe { Walk { isa, direction, block }.run(&self.axes, channels, grid, patch) };
    }
}

/// Sums of one offset from each of several axes, in row-major order.
pub struct OffsetTable(pub Vec<isize>);

impl OffsetTable {
    pub fn new() -> Self {
        Self(vec![0])
    }

    /// Adds an axis outside the others. Its first offset is zero.
    pub fn repeat(&mut self, count: usize, offset: impl Fn(usize) -> isize) {
        let len = self.0.len();
        self.0.reserve((count - 1) * len);
        for index in 1..count {
            let offset = offset(index);
            self.0.extend_from_within(..len);
            self.0[index * len..].iter_mut().for_each(|entry| *entry += offset);
        }
    }
}
