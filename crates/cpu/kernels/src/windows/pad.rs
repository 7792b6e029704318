//! Padding, and its adjoint, which adds each border cell back onto the cell that it shows.

use std::ops::Range;

use smallvec::SmallVec;

use super::blocks::{Bits, Real, combine_row, copy_row, fill_row, prefetch_after};
use super::{for_bits, for_floats, items_per_task};
use crate::kernel::{elements, elements_mut};
use crate::{Boundary, ElementType, InstructionSet, Kernel, PadAxis, Team, from_fn};

/// Pads a dense array that has one entry of `axes` for each of its axes.
pub fn pad(isa: InstructionSet, element: ElementType, axes: &[PadAxis]) -> Box<dyn Kernel> {
    let padding = Padding::new(isa, axes);
    for_bits!(element, |T| from_fn(move |inputs, outputs, team| {
        let plain = elements::<T>(inputs[0], padding.plain_len);
        let padded = elements_mut(outputs[0], padding.padded_len);
        run_rows(team, padded, padding.row.padded, |owned| padding.pad(0, plain, 0, owned));
        Ok(())
    }))
}

/// The adjoint of [`pad`], from the padded shape to the plain one. Floats only.
pub fn pad_adjoint(isa: InstructionSet, element: ElementType, axes: &[PadAxis]) -> Box<dyn Kernel> {
    let padding = Padding::new(isa, axes);
    for_floats!(element, |T| from_fn(move |inputs, outputs, team| {
        let padded = elements::<T>(inputs[0], padding.padded_len);
        let plain = elements_mut(outputs[0], padding.plain_len);
        run_rows(team, plain, padding.row.plain, |owned| padding.fold(0, padded, 0, true, owned));
        Ok(())
    }))
}

/// Unpadded trailing axes with fewer elements than this become part of the rows.
const SHORT_ROW: usize = 16;

/// Which plain cell each padded cell of an axis shows.
struct AxisMap {
    plain: usize,
    padded: usize,
    /// The padded cells that show plain cells 0, 1, 2 and so on.
    body: Range<usize>,
    /// Each other padded cell with its plain one. Empty where the border is zero.
    border: SmallVec<[(usize, usize); 6]>,
    /// Elements from one cell to the next.
    plain_stride: usize,
    padded_stride: usize,
}

impl AxisMap {
    /// The map of the elements of an axis whose cells hold `cell` of them.
    fn new(axis: PadAxis, cell: usize) -> Self {
        let body = axis.before.min(axis.output)..(axis.before + axis.input).min(axis.output);
        let mut border = SmallVec::new();
        if axis.boundary != Boundary::Zero {
            for at in (0..body.start).chain(body.end..axis.output) {
                let position = at as isize - axis.before as isize;
                if let Some(source) = axis.boundary.source(position, axis.input) {
                    border.extend((0..cell).map(|part| (at * cell + part, source * cell + part)));
                }
            }
        }
        Self {
            plain: axis.input * cell,
            padded: axis.output * cell,
            body: body.start * cell..body.end * cell,
            border,
            plain_stride: 1,
            padded_stride: 1,
        }
    }
}

/// The axes of a padding, with neighbours that are not padded merged.
struct Padding {
    isa: InstructionSet,
    /// At least one.
    outer: Vec<AxisMap>,
    row: AxisMap,
    plain_len: usize,
    padded_len: usize,
}

impl Padding {
    fn new(isa: InstructionSet, axes: &[PadAxis]) -> Self {
        let unpadded =
            |len| PadAxis { input: len, output: len, before: 0, boundary: Boundary::Zero };
        let is_unpadded = |axis: &PadAxis| axis.before == 0 && axis.input == axis.output;
        let mut merged: SmallVec<[PadAxis; 6]> = axes
            .chunk_by(|a, b| is_unpadded(a) && is_unpadded(b))
            .map(|run| match run {
                [axis] => *axis,
                _ => unpadded(run.iter().map(|axis| axis.input).product()),
            })
            .collect();
        let last = merged.pop().unwrap_or(unpadded(1));
        let short = is_unpadded(&last) && last.input < SHORT_ROW;
        let row = match short.then(|| merged.pop()).flatten() {
            Some(axis) => AxisMap::new(axis, last.input),
            None => AxisMap::new(last, 1),
        };
        if merged.is_empty() {
            merged.push(unpadded(1));
        }
        let mut outer: Vec<_> = merged.iter().map(|&axis| AxisMap::new(axis, 1)).collect();
        let (mut plain_len, mut padded_len) = (row.plain, row.padded);
        for axis in outer.iter_mut().rev() {
            (axis.plain_stride, axis.padded_stride) = (plain_len, padded_len);
            plain_len *= axis.plain;
            padded_len *= axis.padded;
        }
        Self { isa, outer, row, plain_len, padded_len }
    }
}

/// The whole rows of an output that one task writes.
struct Owned<'a, T> {
    start: usize,
    elements: &'a mut [T],
}

impl<T> Owned<'_, T> {
    /// Which of the `count` cells of `stride` elements from `start` on are at least partly owned.
    #[inline]
    fn cells(&self, start: usize, count: usize, stride: usize) -> Range<usize> {
        let end = self.start + self.elements.len();
        if self.start <= start && start + count * stride <= end {
            return 0..count;
        }
        let last = end.saturating_sub(start).div_ceil(stride).min(count);
        (self.start.saturating_sub(start) / stride).min(last)..last
    }

    /// What is owned of a range of the output.
    #[inline(always)]
    fn part(&mut self, start: usize, len: usize) -> &mut [T] {
        let clamp = |at: usize| at.saturating_sub(self.start).min(self.elements.len());
        let range = clamp(start)..clamp(start + len);
        &mut self.elements[range]
    }
}

/// Shares out `output` by whole rows.
fn run_rows<T: Bits>(
    team: Team,
    output: &mut [T],
    row: usize,
    work: impl Fn(&mut Owned<T>) + Sync,
) {
    let chunk = row * items_per_task::<T>(row);
    team.run_chunks(output, chunk, |task, elements, _| {
        work(&mut Owned { start: task * chunk, elements });
    });
}

/// Calls `work` on each row of the output with its row of the input, given the length of both.
#[inline(always)]
fn stream_rows<T>(
    isa: InstructionSet,
    (mut input, input_row): (&[T], usize),
    (mut output, output_row): (&mut [T], usize),
    work: impl Fn(&[T], &mut [T]),
) {
    isa.vectorize(
        #[inline(always)]
        move || {
            while let Some((to, rest)) = output.split_at_mut_checked(output_row) {
                let from;
                ((from, input), output) = (input.split_at(input_row), rest);
                prefetch_after(from);
                prefetch_after(to);
                work(from, to);
            }
        },
    );
}

impl Padding {
    /// Pads the block of `plain` that spans the axes from `depth` on into the output from `start` on.
    fn pad<T: Bits>(&self, depth: usize, plain: &[T], start: usize, output: &mut Owned<T>) {
        let axis = &self.outer[depth];
        let stride = axis.padded_stride;
        let owned = output.cells(start, axis.padded, stride);
        if axis.border.is_empty() {
            output.part(start, axis.body.start * stride).fill(T::zeroed());
            let after = axis.padded - axis.body.end;
            output.part(start + axis.body.end * stride, after * stride).fill(T::zeroed());
        }
        let mut cells = |at: usize, source: usize, count: usize| {
            let (plain, start) = (&plain[source * axis.plain_stride..], start + at * stride);
            if depth + 1 == self.outer.len() {
                return self.pad_rows(plain, output.part(start, count * stride));
            }
            for cell in 0..count {
                let plain = &plain[cell * axis.plain_stride..];
                self.pad(depth + 1, plain, start + cell * stride, output);
            }
        };
        let body = owned.start.max(axis.body.start)..owned.end.min(axis.body.end);
        if !body.is_empty() {
            cells(body.start, body.start - axis.body.start, body.len());
        }
        for &(at, source) in axis.border.iter().filter(|(at, _)| owned.contains(at)) {
            cells(at, source, 1);
        }
    }

    fn pad_rows<T: Bits>(&self, plain: &[T], padded: &mut [T]) {
        let row = &self.row;
        let (border, body) = (&row.border[..], row.body.clone());
        stream_rows(
            self.isa,
            (plain, row.plain),
            (padded, row.padded),
            #[inline(always)]
            move |from, to| {
                if border.is_empty() {
                    fill_row(&mut to[..body.start], T::zeroed());
                    fill_row(&mut to[body.end..], T::zeroed());
                }
                copy_row(&mut to[body.clone()], from);
                for &(at, source) in border {
                    to[at] = from[source];
                }
            },
        );
    }

    /// Folds the block of `padded` that spans the axes from `depth` on into the output from `start`
    /// on. The body comes `first` and overwrites, so that only borders read the output.
    fn fold<T: Real>(
        &self,
        depth: usize,
        padded: &[T],
        start: usize,
        first: bool,
        output: &mut Owned<T>,
    ) {
        let axis = &self.outer[depth];
        let (stride, shown) = (axis.plain_stride, axis.body.len());
        let owned = output.cells(start, axis.plain, stride);
        if first && shown < axis.plain {
            output.part(start + shown * stride, (axis.plain - shown) * stride).fill(T::ZERO);
        }
        let mut cells = |at: usize, source: usize, count: usize, first: bool| {
            let (padded, start) = (&padded[at * axis.padded_stride..], start + source * stride);
            if depth + 1 == self.outer.len() {
                return self.fold_rows(padded, output.part(start, count * stride), first);
            }
            for cell in 0..count {
                let padded = &padded[cell * axis.padded_stride..];
                self.fold(depth + 1, padded, start + cell * stride, first, output);
            }
        };
        let body = owned.start..owned.end.min(shown);
        if !body.is_empty() {
            cells(axis.body.start + body.start, body.start, body.len(), first);
        }
        for &(at, source) in axis.border.iter().filter(|(_, source)| owned.contains(source)) {
            cells(at, source, 1, false);
        }
    }

    fn fold_rows<T: Real>(&self, padded: &[T], plain: &mut [T], first: bool) {
        let row = &self.row;
        let (border, body) = (&row.border[..], row.body.clone());
        stream_rows(
            self.isa,
            (padded, row.padded),
            (plain, row.plain),
            #[inline(always)]
            move |from, to| {
                let (shown, hidden) = to.split_at_mut(body.len());
                if first {
                    copy_row(shown, &from[body.start..]);
                    fill_row(hidden, T::ZERO);
                } else {
                    combine_row(shown, &from[body.start..], T::plus);
                }
                for &(at, source) in border {
                    to[source] += from[at];
                }
            },
        );
    }
}
