//! Max pooling, with the position of each maximum.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Range;

use super::blocks::{Real, for_blocks, load, load_pairs, load_strided, store};
use super::spans::{AxisSpans, LONG_WINDOW, Regular, Span, Tiling, partition, simplified};
use super::{elements, elements_mut, for_floats, items_per_task};
use crate::{Disjoint, ElementType, Fault, Kernel, Level, PoolAxis, Team};

/// The maxima of `[planes, inputs..]` as `[planes, outputs..]` and, if there is a second output,
/// their flat positions in the input plane.
///
/// The first maximum in row-major order wins, and NaN is largest. Padding never competes: a window
/// with no real cell gives minus infinity at position 0.
pub fn max_pool(
    level: Level,
    element: ElementType,
    planes: usize,
    axes: &[PoolAxis],
) -> Box<dyn Kernel> {
    for_floats!(element, |T| MaxPool::<T>::new(level, planes, axes))
}

/// An axis other than the last, with the elements from one of its cells to the next.
struct OuterAxis {
    windows: AxisSpans,
    input_stride: usize,
    output_stride: usize,
}

struct MaxPool<T> {
    level: Level,
    planes: usize,
    /// At least one.
    outer: Vec<OuterAxis>,
    row: AxisSpans,
    /// The windows of a row that take a vector lane each.
    regular: Regular,
    input_plane: usize,
    output_plane: usize,
    tiling: Tiling,
    /// Room for the offsets of a window's rows, and of its larger parts on the way there.
    offsets_len: usize,
    element: PhantomData<T>,
}

/// The planes of one task. The outputs may be only a part of one.
struct Buffers<'a, T> {
    input: &'a [T],
    values: &'a mut [T],
    /// Empty if they are not wanted.
    positions: &'a mut [i64],
}

/// Adjacent output rows whose windows have the same shape, in every plane of a task.
struct Rows<'a> {
    /// Where the windows start along the last axis but one.
    spans: &'a [Span],
    /// Where they start along the axes before it, as an offset in the input plane.
    origin: usize,
    /// The start of each input row of a window, from the start of the first.
    offsets: &'a [usize],
    /// Where the first output row is in the first plane.
    output: usize,
}

impl<T: Real> MaxPool<T> {
    fn new(level: Level, planes: usize, axes: &[PoolAxis]) -> Self {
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
        // Whole pairs of cache lines keep workers apart.
        let offsets_len = offsets_len.next_multiple_of(16);
        Self {
            level,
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
                let rows = Rows { spans, origin, offsets, output };
                match self.regular.stride {
                    1 => self.rows::<1>(rows, buffers),
                    2 if self.row.step == 1 && self.regular.taps > 1 => {
                        self.rows::<2>(rows, buffers)
                    }
                    _ => self.rows::<0>(rows, buffers),
                }
            }
            output += spans.len() * axis.output_stride;
        }
    }

    /// `STRIDE` is that of the regular windows, or 0 for any.
    fn rows<const STRIDE: usize>(&self, rows: Rows, buffers: &mut Buffers<T>) {
        let Rows { spans, origin, offsets, output } = rows;
        let (input, values, positions) =
            (buffers.input, &mut *buffers.values, &mut *buffers.positions);
        let (input_plane, output_plane) = (self.input_plane, self.output_plane);
        let AxisSpans { input: input_row, spans: ref windows, step, .. } = self.row;
        let Regular { outputs, first, taps, stride } =
            if offsets.is_empty() { Regular::default() } else { self.regular.clone() };
        let stride = if STRIDE == 0 { stride } else { STRIDE };
        let windows = &windows[..];
        self.level.vectorize(
            #[inline(always)]
            move || {
                for (index, plane) in input.chunks(input_plane).enumerate() {
                    let mut row = output + index * output_plane;
                    for span in spans {
                        let origin = origin + span.first * input_row;
                        for_blocks!(outputs.len(), |at, N| {
                            let start = origin + first + at * stride;
                            let mut best = Best { values: [T::LOWEST; N], offsets: [0; N] };
                            for &offset in offsets {
                                best.scan::<STRIDE>(&plane[start..], offset, taps, stride, step);
                            }
                            let at = row + outputs.start + at;
                            store(values, at, best.values);
                            if !positions.is_empty() {
                                let position = |lane: usize| {
                                    (start + lane * stride) as i64 + i64::from(best.offsets[lane])
                                };
                                store::<_, N>(positions, at, from_fn(position));
                            }
                        });
                        for edge in [0..outputs.start, outputs.end..windows.len()] {
                            for at in edge {
                                let (value, position) =
                                    window_max(plane, origin, offsets, windows[at], step);
                                values[row + at] = value;
                                if !positions.is_empty() {
                                    positions[row + at] = position as i64;
                                }
                            }
                        }
                        row += windows.len();
                    }
                }
            },
        );
    }
}

/// The maxima so far of `N` adjacent windows, and how far each lies from its window's start.
struct Best<T, const N: usize> {
    values: [T; N],
    offsets: [u32; N],
}

impl<T: Real, const N: usize> Best<T, N> {
    /// Takes in the row of each window that starts `offset` from its first cell.
    #[inline(always)]
    fn scan<const STRIDE: usize>(
        &mut self,
        input: &[T],
        offset: usize,
        taps: usize,
        stride: usize,
        step: usize,
    ) {
        if STRIDE == 2 {
            for pair in 0..taps / 2 {
                let [even, odd] = load_pairs(input, offset + 2 * pair);
                self.offer(even, offset + 2 * pair);
                self.offer(odd, offset + 2 * pair + 1);
            }
            if taps % 2 == 1 {
                self.offer(load_pairs(input, offset + taps - 2)[1], offset + taps - 1);
            }
        } else {
            for at in (0..taps).map(|tap| offset + tap * step) {
                self.offer(
                    if STRIDE == 1 { load(input, at) } else { load_strided(input, at, stride) },
                    at,
                );
            }
        }
    }

    #[inline(always)]
    fn offer(&mut self, cells: [T; N], offset: usize) {
        for (lane, cell) in cells.into_iter().enumerate() {
            let better = cell.beats(self.values[lane]);
            self.values[lane] = if better { cell } else { self.values[lane] };
            self.offsets[lane] = if better { offset as u32 } else { self.offsets[lane] };
        }
    }
}

/// The maximum of one window, and its position in the plane.
#[inline(always)]
fn window_max<T: Real>(
    plane: &[T],
    origin: usize,
    offsets: &[usize],
    span: Span,
    step: usize,
) -> (T, usize) {
    if offsets.is_empty() || span.count == 0 {
        return (T::LOWEST, 0);
    }
    let start = origin + span.first;
    let mut best = (T::LOWEST, start);
    for start in offsets.iter().map(|offset| start + offset) {
        if step == 1 && span.count >= LONG_WINDOW && u32::try_from(span.count).is_ok() {
            let (value, at) = long_max(&plane[start..start + span.count]);
            best = if value.beats(best.0) { (value, start + at) } else { best };
        } else {
            for at in (0..span.count).map(|tap| start + tap * step) {
                best =
                    std::hint::select_unpredictable(plane[at].beats(best.0), (plane[at], at), best);
            }
        }
    }
    best
}

/// The first maximum of at least [`LONG_WINDOW`] cells, and its position.
#[inline(always)]
fn long_max<T: Real>(cells: &[T]) -> (T, usize) {
    let mut lanes = Best { values: [T::LOWEST; LONG_WINDOW], offsets: [0; LONG_WINDOW] };
    for_blocks!(cells.len(), [16], |at, N| lanes.offer(load::<T, N>(cells, at), at));
    let value = lanes
        .values
        .into_iter()
        .fold(T::LOWEST, |best, lane| if lane.beats(best) { lane } else { best });
    let mut first = u32::MAX;
    for lane in 0..LONG_WINDOW {
        let at = lanes.offsets[lane] + lane as u32;
        first = first.min(if value.beats(lanes.values[lane]) { u32::MAX } else { at });
    }
    (cells[first as usize], first as usize)
}

impl<T: Real> Kernel for MaxPool<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        threads * self.offsets_len * size_of::<usize>()
    }

    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        team: Team,
    ) -> Result<(), Fault> {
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
            let input =
                &input[tile.planes.start * self.input_plane..tile.planes.end * self.input_plane];
            // SAFETY: tiles do not overlap, and each is one task.
            let (values, positions) = unsafe {
                (values.part(owned.clone()), positions.part(if wanted { owned } else { 0..0 }))
            };
            self.block(
                0,
                tile.slices,
                (0, &[0]),
                0,
                scratch,
                &mut Buffers { input, values, positions },
            );
        });
        Ok(())
    }
}
