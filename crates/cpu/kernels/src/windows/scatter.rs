//! Combining values into the cells of an axis that their indices name.
//!
//! Each task owns a part of the output and takes its values in index order, so the result does not
//! depend on how the output is cut.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::blocks::{Number, Real, combine_row};
use super::carry::{Carries, RUN_TERMS, carry_bytes};
use super::gather::slot;
use super::{TASK_BYTES, for_floats, for_types, items_per_task};
use crate::kernel::{check_indices, elements, elements_mut};
use crate::{
    Disjoint, ElementType, Indexing, InstructionSet, Kernel, Outcome, Reads, Reduction, Team,
    Writes,
};

/// Combines the inputs `[values, indices]` into `[outer, length, inner]`, or reports an index out
/// of range. Cells that no index names get the reduction's empty value. Floats and `I64` only.
pub fn scatter(
    isa: InstructionSet,
    element: ElementType,
    reduction: Reduction,
    indexing: Indexing,
) -> Box<dyn Kernel> {
    if reduction == Reduction::Sum && element != ElementType::I64 && indexing.count > RUN_TERMS {
        return for_floats!(element, |T| Box::new(LongSum::<T>(Scatter::new(
            isa, reduction, indexing
        ))));
    }
    for_types!(element, T, Box::new(Scatter::<T>::new(isa, reduction, indexing)), F32 => f32, F64 => f64, I64 => i64)
}

/// Threads share a plane only if its rows have this many elements: for fewer, finding a thread's
/// own rows costs as much as combining them all.
const SHARED_ROW: usize = 8;

struct Scatter<T> {
    isa: InstructionSet,
    reduction: Reduction,
    indexing: Indexing,
    element: PhantomData<T>,
}

/// A sum of floats in which a cell may get more than one run of terms.
struct LongSum<T>(Scatter<T>);

/// What is kept beside a task's rows while they are combined.
trait Tally<T> {
    fn count(&mut self, _row: usize, _cells: &mut [T]) {}

    /// Completes each of so many rows, which `row` gives.
    fn complete<'a>(&self, _rows: usize, _row: impl Fn(usize) -> &'a mut [T])
    where
        T: 'a,
    {
    }
}

impl<T> Tally<T> for () {}

impl<T: Real> Tally<T> for Carries<'_, T> {
    #[inline(always)]
    fn count(&mut self, row: usize, cells: &mut [T]) {
        Carries::count(self, row, cells);
    }

    fn complete<'a>(&self, rows: usize, row: impl Fn(usize) -> &'a mut [T]) {
        if self.has_carried() {
            (0..rows).for_each(|at| self.finish(at, row(at)));
        }
    }
}

type Fill<'a, T> = dyn Fn(Part<T>, usize, usize) -> Option<()> + Sync + 'a;

/// A part of one plane of the output, which one task fills.
struct Part<'a, T> {
    values: &'a [T],
    indices: &'a [i64],
    output: &'a Disjoint<'a, T>,
    /// Where the plane starts in the output.
    start: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

/// How the work is cut into tasks: by planes, or each plane into parts.
struct Tasks {
    count: usize,
    planes: usize,
    parts: usize,
}

impl<T: Number> Scatter<T> {
    fn new(isa: InstructionSet, reduction: Reduction, indexing: Indexing) -> Self {
        Self { isa, reduction, indexing, element: PhantomData }
    }

    fn tasks(&self, threads: usize) -> Tasks {
        let Indexing { outer, length, count, inner, .. } = self.indexing;
        let worthwhile = count * inner * size_of::<T>() / TASK_BYTES;
        let parts = match inner {
            ..SHARED_ROW => 1,
            _ => threads.div_ceil(outer.max(1)).min(worthwhile).max(1),
        };
        let planes = if parts > 1 { 1 } else { items_per_task::<T>((count + length) * inner) };
        Tasks { count: outer.div_ceil(planes) * parts, planes, parts }
    }

    /// Whether each cell of a row has an index of its own. Parts are then columns, not rows.
    fn by_cells(&self) -> bool {
        self.indexing.per_element && self.indexing.inner > 1
    }

    /// The rows that a [`Tally`] sees in a part of this size, and their width.
    fn tallied(&self, rows: usize, columns: usize) -> (usize, usize) {
        if self.by_cells() { (rows * columns, 1) } else { (rows, columns) }
    }

    /// Calls `fill(part, task, worker)` for each part. It gives `None` for an index out of range.
    fn for_parts(&self, inputs: Reads, output: &mut [u8], team: Team, fill: &Fill<T>) -> Outcome {
        let Indexing { outer, length, count, inner, per_element } = self.indexing;
        let (from_len, to_len) = (count * inner, length * inner);
        let values = elements::<T>(inputs[0], outer * from_len);
        let indices = self.indexing.indices(inputs[1]);
        if outer * to_len == 0 {
            return check_indices(indices, length);
        }
        let output = &Disjoint::new(elements_mut::<T>(output, outer * to_len));
        let (Tasks { count: tasks, planes, parts }, in_range) =
            (self.tasks(team.threads()), AtomicBool::new(true));
        team.run(tasks, &|task, worker| {
            let (first, part) = (task / parts * planes, task % parts);
            let share = |len: usize| part * len / parts..(part + 1) * len / parts;
            for plane in first..outer.min(first + planes) {
                let (rows, columns) = match self.by_cells() {
                    true => (0..length, share(inner)),
                    false => (share(length), 0..inner),
                };
                let from = plane * from_len..(plane + 1) * from_len;
                let indices = if per_element { &indices[from.clone()] } else { indices };
                let (values, start) = (&values[from], plane * to_len);
                let part = Part { values, indices, output, start, rows, columns };
                if fill(part, task, worker).is_none() {
                    in_range.store(false, Relaxed);
                }
            }
        });
        if in_range.into_inner() { Ok(()) } else { check_indices(indices, length) }
    }

    fn fill(
        &self,
        Part { values, indices, output, start, rows, columns }: Part<T>,
        empty: T,
        combine: impl Fn(T, T) -> T + Copy,
        mut tally: impl Tally<T>,
    ) -> Option<()> {
        let inner = self.indexing.inner;
        // SAFETY: only this task has these columns of these rows, and it holds one at a time.
        let row = |row: usize| unsafe {
            let start = start + (rows.start + row) * inner;
            output.part(start + columns.start..start + columns.end)
        };
        if self.by_cells() {
            let width = columns.len();
            (0..rows.len()).for_each(|at| row(at).fill(empty));
            self.cells(values, indices, columns.clone(), row, combine, &mut tally)?;
            tally.complete(rows.len() * width, |cell| &mut row(cell / width)[cell % width..][..1]);
            return Some(());
        }
        // SAFETY: only this task has these rows, and `row` is not called while they are held.
        let to = unsafe { output.part(start + rows.start * inner..start + rows.end * inner) };
        to.fill(empty);
        match inner {
            1 => short_rows::<T, 1>(values, indices, to, combine, &mut tally),
            2 => short_rows::<T, 2>(values, indices, to, combine, &mut tally),
            3 => short_rows::<T, 3>(values, indices, to, combine, &mut tally),
            _ => self.rows(values, indices, rows.clone(), to, combine, &mut tally),
        }?;
        tally.complete(rows.len(), row);
        Some(())
    }

    /// Combines the values whose indices are in `owned` into those rows.
    fn rows(
        &self,
        values: &[T],
        indices: &[i64],
        owned: Range<usize>,
        to: &mut [T],
        combine: impl Fn(T, T) -> T + Copy,
        tally: &mut impl Tally<T>,
    ) -> Option<()> {
        const BATCH: usize = 256;
        let Indexing { length, inner, .. } = self.indexing;
        self.isa.vectorize(
            #[inline(always)]
            move || {
                let mut picked = [0u8; BATCH];
                for (values, indices) in values.chunks(BATCH * inner).zip(indices.chunks(BATCH)) {
                    // Listing the task's own rows first avoids a branch that cannot be predicted.
                    let mut count = 0;
                    for (at, &index) in indices.iter().enumerate() {
                        let row = Some(slot(index)).filter(|&row| row < length)?;
                        picked[count % BATCH] = at as u8;
                        count += usize::from(row.wrapping_sub(owned.start) < owned.len());
                    }
                    for at in picked[..count].iter().map(|&at| usize::from(at)) {
                        let row = slot(indices[at]) - owned.start;
                        let cells = &mut to[row * inner..][..inner];
                        combine_row(cells, &values[at * inner..], combine);
                        tally.count(row, cells);
                    }
                }
                Some(())
            },
        )
    }

    /// Combines `columns` of the values, each by its own index. `row` gives them in the output.
    fn cells<'a>(
        &self,
        values: &[T],
        indices: &[i64],
        columns: Range<usize>,
        row: impl Fn(usize) -> &'a mut [T],
        combine: impl Fn(T, T) -> T,
        tally: &mut impl Tally<T>,
    ) -> Option<()> {
        let Indexing { length, inner, .. } = self.indexing;
        for (values, indices) in values.chunks(inner).zip(indices.chunks(inner)) {
            let cells = values[columns.clone()].iter().zip(&indices[columns.clone()]);
            for (column, (&value, &index)) in cells.enumerate() {
                let at = Some(slot(index)).filter(|&row| row < length)?;
                let cell = &mut row(at)[column];
                *cell = combine(*cell, value);
                tally.count(at * columns.len() + column, std::slice::from_mut(cell));
            }
        }
        Some(())
    }
}

fn short_rows<T: Number, const INNER: usize>(
    values: &[T],
    indices: &[i64],
    to: &mut [T],
    combine: impl Fn(T, T) -> T,
    tally: &mut impl Tally<T>,
) -> Option<()> {
    let to = to.as_chunks_mut::<INNER>().0;
    for (values, &index) in values.as_chunks::<INNER>().0.iter().zip(indices) {
        let cells = to.get_mut(slot(index))?;
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = combine(*cell, value);
        }
        tally.count(slot(index), cells);
    }
    Some(())
}

impl<T: Number> Kernel for Scatter<T> {
    fn run(&self, inputs: Reads, outputs: Writes, _: &mut [u8], team: Team) -> Outcome {
        let larger = |best: T, value: T| if value.beats(best) { value } else { best };
        let smaller =
            |best: T, value: T| if (value < best) | !value.is_number() { value } else { best };
        self.for_parts(inputs, outputs[0], team, &|part, _, _| match self.reduction {
            Reduction::Sum => self.fill(part, T::zeroed(), T::plus, ()),
            Reduction::Max => self.fill(part, T::LOWEST, larger, ()),
            Reduction::Min => self.fill(part, T::HIGHEST, smaller, ()),
        })
    }
}

impl<T: Real> LongSum<T> {
    /// The scratch for the largest part.
    fn part_bytes(&self, parts: usize) -> usize {
        let Indexing { length, inner, .. } = self.0.indexing;
        let (rows, width) = match self.0.by_cells() {
            true => self.0.tallied(length, inner.div_ceil(parts)),
            false => self.0.tallied(length.div_ceil(parts), inner),
        };
        carry_bytes(rows, width * size_of::<T>())
    }
}

impl<T: Real> Kernel for LongSum<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let tasks = self.0.tasks(threads);
        tasks.count.min(threads) * self.part_bytes(tasks.parts)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (tasks, scratch) = (self.0.tasks(team.threads()), Disjoint::new(scratch));
        let bytes = self.part_bytes(tasks.parts);
        self.0.for_parts(inputs, outputs[0], team, &|part, task, worker| {
            // A few tasks do not need room for every thread.
            let own = if tasks.count <= team.threads() { task } else { worker };
            // SAFETY: calls that overlap in time differ in both their task and their worker.
            let scratch = unsafe { scratch.part(own * bytes..(own + 1) * bytes) };
            let (rows, width) = self.0.tallied(part.rows.len(), part.columns.len());
            self.0.fill(part, T::ZERO, T::plus, Carries::cleared(scratch, rows, width))
        })
    }
}
