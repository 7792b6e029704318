//! Max pooling, with the position of each maximum.

use std::marker::PhantomData;
use std::ops::Range;

use super::blocks::Real;
use super::max_rows::{Buffers, Rows, WindowShape};
use super::spans::{AxisSpans, Regular, Span, Tiling, partition, simplified};
use super::{for_floats, items_per_task};
use crate::kernel::{elements, elements_mut};
use crate::{
    Disjoint, ElementType, InstructionSet, Kernel, Outcome, PoolAxis, PoolShape, Reads, Team,
    Writes,
};

/// The maxima of `[planes, inputs..]` as `[planes, outputs..]` and, if there is a second output,
/// their flat positions in the input plane.
///
/// The first maximum in row-major order wins, and NaN is largest. Padding never competes: a window
/// with no real cell gives minus infinity at position 0.
pub fn max_pool(isa: InstructionSet, element: ElementType, pool: &PoolShape) -> Box<dyn Kernel> {
    for_floats!(element, |T| Box::new(MaxPool::<T>::new(isa, pool.planes, &pool.axes)))
}

/// An axis other than the last, with the elements from one of its cells to the next.
struct OuterAxis {
    windows: AxisSpans,
    input_stride: usize,
    output_stride: usize,
}

struct MaxPool<T> {
    isa: InstructionSet,
    planes: usize,
    /// At least one.
    outer: Vec<OuterAxis>,
    row: AxisSpans,
    /// The windows of a row that take a vector lane each.
    regular: Regular,
    input_plane: usize,
    output_plane: usize,
    tiling: Tiling,
    /// Room for the offsets of a window's rows, and for those of each outer axis that they come from.
    offsets_len: usize,
    element: PhantomData<T>,
}

impl<T: Real> MaxPool<T> {
    fn new(isa: InstructionSet, planes: usize, axes: &[PoolAxis]) -> Self {
        let mut axes = simplified(axes);
        while axes.len() < 2 {
            axes.insert(0, partition(1, 1));
        }
        let (first, last) = (axes[0], axes[axes.len() - 1]);
        let mut outer = Vec::with_capacity(axes.len() - 1);
        let (mut input_plane, mut output_plane) = (last.input, last.output);
        let mut offsets_len = 0;
        for &axis in axes.iter().rev().skip(1) {
            let windows = AxisSpans::new(axis);
            let most = windows.spans.iter().fold(0, |most, span| span.count.max(most));
            offsets_len = most * (1 + offsets_len);
            outer.insert(
                0,
                OuterAxis { windows, input_stride: input_plane, output_stride: output_plane },
            );
            input_plane *= axis.input;
            output_plane *= axis.output;
        }
        let row = AxisSpans::new(last);
        // Lanes hold offsets in 32 bits.
        let regular = if u32::try_from(input_plane).is_ok() {
            row.across_lanes()
        } else {
            Regular::default()
        };
        let budget = items_per_task::<T>(input_plane.max(output_plane) / first.output.max(1));
        let tiling = Tiling::new(planes, first.output, budget);
        // Whole pairs of cache lines, against false sharing between workers.
        let offsets_len = offsets_len.next_multiple_of(16);
        Self {
            isa,
            planes,
            outer,
            row,
            regular,
            input_plane,
            output_plane,
            tiling,
            offsets_len,
            element: PhantomData,
        }
    }

    /// Pools `outputs` of the axis at `depth`, given what the windows hold of the axes before it.
    fn block(
        &self,
        depth: usize,
        outputs: Range<usize>,
        (origin, parts): (usize, &[usize]),
        mut output: usize,
        scratch: &mut [usize],
        buffers: &mut Buffers<T>,
    ) {
        let axis = &self.outer[depth];
        let step = axis.windows.step * axis.input_stride;
        for spans in axis.windows.spans[outputs].chunk_by(|a, b| a.count == b.count) {
            let count = spans[0].count;
            let (offsets, scratch) = scratch.split_at_mut(parts.len() * count);
            let expanded =
                parts.iter().flat_map(|part| (0..count).map(move |tap| part + tap * step));
            offsets.iter_mut().zip(expanded).for_each(|(slot, offset)| *slot = offset);
            if let Some(next) = self.outer.get(depth + 1) {
                for (at, span) in spans.iter().enumerate() {
                    let window = (origin + span.first * axis.input_stride, &*offsets);
                    let (all, output) =
                        (0..next.windows.spans.len(), output + at * axis.output_stride);
                    self.block(depth + 1, all, window, output, scratch, buffers);
                }
            } else {
                let rows =
                    match (self.regular.stride, self.row.step, self.regular.taps, offsets.len()) {
                        (1, ..) => Self::rows::<1, 0, 0>,
                        (2, 1, 2, 2) => Self::rows::<2, 2, 2>,
                        (2, 1, 2, _) => Self::rows::<2, 2, 0>,
                        (2, 1, 2.., _) => Self::rows::<2, 0, 0>,
                        _ => Self::rows::<0, 0, 0>,
                    };
                rows(self, spans, (origin, offsets), output, buffers.reborrow());
            }
            output += spans.len() * axis.output_stride;
        }
    }

    fn rows<const STRIDE: usize, const TAPS: usize, const ROWS: usize>(
        &self,
        spans: &[Span],
        (origin, rows): (usize, &[usize]),
        output: usize,
        buffers: Buffers<T>,
    ) {
        self.isa.dispatch(Rows::<T, STRIDE, TAPS, ROWS> {
            buffers,
            origin,
            row_stride: self.row.input,
            spans,
            output,
            shape: WindowShape { rows, step: self.row.step },
            windows: &self.row.spans,
            regular: if rows.is_empty() { Regular::default() } else { self.regular.clone() },
        });
    }
}

impl<T: Real> Kernel for MaxPool<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        threads * self.offsets_len * size_of::<usize>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let input = elements::<T>(inputs[0], self.planes * self.input_plane);
        let len = self.planes * self.output_plane;
        let (values, positions) = outputs.split_at_mut(1);
        let values = elements_mut::<T>(values[0], len);
        let positions = positions.first_mut().map_or(&mut [][..], |bytes| elements_mut(bytes, len));
        if input.is_empty() || values.is_empty() {
            values.fill(T::LOWEST);
            positions.fill(0);
            return Ok(());
        }
        let wanted = !positions.is_empty();
        let (values, positions) = (Disjoint::new(values), Disjoint::new(positions));
        let scratch = elements_mut(scratch, team.threads() * self.offsets_len);
        team.run_with_scratch(self.tiling.len(), scratch, self.offsets_len, |task, scratch| {
            let tile = self.tiling.tile(task);
            let owned = self.tiling.elements(&tile, self.outer[0].output_stride);
            let (input_plane, output_plane) = (self.input_plane, self.output_plane);
            let (planes, input) = (tile.planes.len(), &input[tile.planes.start * input_plane..]);
            // SAFETY: tiles do not overlap, and each is one task.
            let (values, positions) = unsafe {
                (values.part(owned.clone()), positions.part(if wanted { owned } else { 0..0 }))
            };
            let mut buffers =
                Buffers { planes, input_plane, output_plane, input, values, positions };
            self.block(0, tile.slices, (0, &[0]), 0, scratch, &mut buffers);
        });
        Ok(())
    }
}
