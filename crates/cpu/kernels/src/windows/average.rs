//! Average pooling and its adjoint, an axis at a time over tiles that stay in cache.
//!
//! The last axis needs shuffles, so it goes where the data is smallest: last when pooling, and
//! first in the adjoint.

use std::mem::swap;

use super::average_axis::AxisAverage;
use super::average_pairs::PairedWindows;
use super::blocks::Real;
use super::spans::{Tile, Tiling, partition, simplified};
use super::{TASK_BYTES, for_floats, items_per_task};
use crate::kernel::{elements, elements_mut};
use crate::{
    Disjoint, ElementType, InstructionSet, Kernel, Outcome, PoolShape, Reads, Team, Writes,
};

/// The mean of each window. A window with no counted cell gives 0.
pub fn average_pool(
    isa: InstructionSet,
    element: ElementType,
    pool: &PoolShape,
) -> Box<dyn Kernel> {
    for_floats!(element, |T| build::<T>(isa, pool, false))
}

/// The adjoint of [`average_pool`], from `[planes, outputs..]` to `[planes, inputs..]`.
pub fn average_pool_adjoint(
    isa: InstructionSet,
    element: ElementType,
    pool: &PoolShape,
) -> Box<dyn Kernel> {
    for_floats!(element, |T| build::<T>(isa, pool, true))
}

fn build<T: Real>(isa: InstructionSet, pool: &PoolShape, adjoint: bool) -> Box<dyn Kernel> {
    match PairedWindows::new(pool.planes, &simplified(&pool.axes)) {
        Some(windows) => windows.kernel::<T>(isa, adjoint),
        None => Box::new(AveragePool::<T>::new(isa, pool, adjoint)),
    }
}

/// The most that a tile should hold between two axes. Pooling can stay in L1, but the adjoint's
/// tiles repeat the windows that straddle them, so they are larger.
const TILE_BYTES: usize = 16 << 10;
const ADJOINT_TILE_BYTES: usize = 128 << 10;

struct AveragePool<T> {
    adjoint: bool,
    /// At least one. Slices are the cells of the first.
    axes: Vec<AxisAverage<T>>,
    /// Elements of the whole input, and of the whole output.
    lens: [usize; 2],
    /// Elements in a slice on the pooled side.
    pooled_slice: usize,
    /// Elements in a slice of the output.
    output_slice: usize,
    tiling: Tiling,
    tiles_per_task: usize,
    /// Elements in each of a worker's two buffers.
    buffer_len: usize,
}

impl<T: Real> AveragePool<T> {
    fn new(isa: InstructionSet, pool: &PoolShape, adjoint: bool) -> Self {
        let PoolShape { planes, ref axes, count_padding } = *pool;
        let mut shape = simplified(axes);
        if shape.is_empty() {
            shape.push(partition(1, 1));
        }
        let mut axes = Vec::with_capacity(shape.len());
        for (at, &axis) in shape.iter().enumerate() {
            let inner = shape[at + 1..].iter().map(|axis| axis.input).product();
            axes.push(AxisAverage::new(isa, axis, inner, count_padding));
            if adjoint {
                axes[at].find_holders(axis);
            }
        }
        let (first, rest) = (shape[0], &shape[1..]);
        let plain_slice = axes[0].inner;
        let pooled_slice: usize = rest.iter().map(|axis| axis.output).product();
        let widest_slice: usize = rest.iter().map(|axis| axis.input.max(axis.output)).product();
        let mut lens = [planes * first.input * plain_slice, planes * first.output * pooled_slice];
        let (slices, output_slice, tile_bytes) = if adjoint {
            lens.reverse();
            let apart = axes[0].windows.is_partition();
            (first.input, plain_slice, if apart { 2 * TILE_BYTES } else { ADJOINT_TILE_BYTES })
        } else {
            (first.output, pooled_slice, TILE_BYTES)
        };
        let budget = tile_bytes / (widest_slice * size_of::<T>()).max(1);
        let moved_per_slice = lens[0].max(lens[1]) / (planes * slices).max(1);
        let budget = budget.min(items_per_task::<T>(moved_per_slice));
        // Rows are never cut.
        let tiling =
            Tiling::new(planes, slices, if plain_slice == 1 { budget.max(slices) } else { budget });
        let step = tiling.slices_per_tile;
        let buffered_slices = match (rest, adjoint) {
            ([], _) => 0,
            (_, false) => step,
            (_, true) => (0..slices)
                .step_by(step)
                .map(|start| axes[0].holders_of(start..slices.min(start + step)).len())
                .fold(0, usize::max),
        };
        let buffer_len = tiling.planes_per_tile * buffered_slices * widest_slice;
        let buffer_len = buffer_len.next_multiple_of(64 / size_of::<T>());
        let tasks = ((lens[0] + lens[1]) * size_of::<T>() / TASK_BYTES).max(1);
        let tiles_per_task = tiling.len().div_ceil(tasks).max(1);
        Self { adjoint, axes, lens, pooled_slice, output_slice, tiling, tiles_per_task, buffer_len }
    }

    fn average(&self, input: &[T], tile: Tile, output: &mut [T], scratch: &mut [T]) {
        let (mut from, mut to) = scratch.split_at_mut(self.buffer_len);
        let plane = self.axes[0].windows.input * self.axes[0].inner;
        let input = &input[tile.planes.start * plane..tile.planes.end * plane];
        let (mut outer, mut len) = (tile.planes.len(), 0);
        for (at, axis) in self.axes.iter().enumerate() {
            let (source, outputs) = match at {
                0 => (input, tile.slices.clone()),
                _ => (&from[..len], 0..axis.windows.spans.len()),
            };
            outer *= outputs.len();
            len = outer * axis.inner;
            let target = if at + 1 == self.axes.len() { &mut *output } else { &mut to[..len] };
            axis.average(source, target, outputs);
            swap(&mut from, &mut to);
        }
    }

    fn spread(&self, input: &[T], tile: Tile, output: &mut [T], scratch: &mut [T]) {
        let (mut from, mut to) = scratch.split_at_mut(self.buffer_len);
        let (first, rest) = (&self.axes[0], &self.axes[1..]);
        let holders = first.holders_of(tile.slices.clone());
        let start = tile.planes.start * first.windows.spans.len() + holders.start;
        let mut len = tile.planes.len() * holders.len() * self.pooled_slice;
        let mut input = Some(&input[start * self.pooled_slice..][..len]);
        for axis in rest.iter().rev() {
            let source = input.take().unwrap_or_else(|| &from[..len]);
            let (outputs, cells) = (axis.windows.spans.len(), axis.windows.input);
            len = len / outputs * cells;
            if len > 0 {
                axis.spread(source, 0..outputs, &mut to[..len], 0..cells);
            }
            swap(&mut from, &mut to);
        }
        first.spread(input.unwrap_or_else(|| &from[..len]), holders, output, tile.slices);
    }

    fn tasks(&self) -> usize {
        self.tiling.len().div_ceil(self.tiles_per_task)
    }

    fn scratch_len(&self, threads: usize) -> usize {
        2 * self.buffer_len * if self.tasks() > 1 { threads } else { 1 }
    }
}

impl<T: Real> Kernel for AveragePool<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.scratch_len(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let input = elements::<T>(inputs[0], self.lens[0]);
        let output = elements_mut::<T>(outputs[0], self.lens[1]);
        if input.is_empty() || output.is_empty() {
            output.fill(T::ZERO);
            return Ok(());
        }
        let output = Disjoint::new(output);
        let scratch = elements_mut(scratch, self.scratch_len(team.threads()));
        let work = if self.adjoint { Self::spread } else { Self::average };
        team.run_with_scratch(self.tasks(), scratch, 2 * self.buffer_len, |task, scratch| {
            for index in (task * self.tiles_per_task..self.tiling.len()).take(self.tiles_per_task) {
                let tile = self.tiling.tile(index);
                // SAFETY: tiles do not overlap, and each belongs to one task.
                let output = unsafe { output.part(self.tiling.elements(&tile, self.output_slice)) };
                work(self, input, tile, output, scratch);
            }
        });
        Ok(())
    }
}
