//! Combining values into the cells of an axis that their indices name.
//!
//! Each task owns a part of the output and takes its values in index order, so the result does not
//! depend on how the output is cut.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{cast_slice, cast_slice_mut};

use super::blocks::{Number, combine_row};
use super::gather::slot;
use super::{TASK_BYTES, for_types, items_per_task};
use crate::kernel::{elements, elements_mut};
use crate::{Disjoint, ElementType, Fault, Indexing, Kernel, Level, Reduction, Team};

/// Combines the inputs `[values, indices]` into `[outer, length, inner]`, or reports an index out
/// of range. Cells that no index names get the reduction's empty value. Floats and `I64` only.
pub fn scatter(
    level: Level,
    element: ElementType,
    reduction: Reduction,
    indexing: Indexing,
) -> Box<dyn Kernel> {
    for_types!(element, T, Scatter::<T> { level, reduction, indexing, element: PhantomData }, F32 => f32, F64 => f64, I64 => i64)
}

/// Adds each row of `values` to the row of `totals` that its index names. Floats only.
///
/// # Panics
/// If an index is out of range.
pub fn add_rows(
    level: Level,
    element: ElementType,
    totals: &mut [u8],
    values: &[u8],
    indices: &[i64],
) {
    fn add<T: Number>(level: Level, totals: &mut [u8], values: &[u8], indices: &[i64]) {
        let (totals, values) = (cast_slice_mut::<_, T>(totals), cast_slice::<_, T>(values));
        let inner = values.len() / indices.len();
        level.vectorize(
            #[inline(always)]
            move || {
                for (values, &index) in values.chunks_exact(inner).zip(indices) {
                    combine_row(&mut totals[slot(index) * inner..][..inner], values, T::plus);
                }
            },
        );
    }
    match element {
        _ if values.is_empty() => {}
        ElementType::F32 => add::<f32>(level, totals, values, indices),
        ElementType::F64 => add::<f64>(level, totals, values, indices),
        other => panic!("rows of {other:?} are not added"),
    }
}

/// Threads share a plane only if its rows have this many elements: for fewer, finding a thread's
/// own rows costs as much as combining them all.
const SHARED_ROW: usize = 8;

struct Scatter<T> {
    level: Level,
    reduction: Reduction,
    indexing: Indexing,
    element: PhantomData<T>,
}

impl<T: Number> Scatter<T> {
    /// Returns whether every index was in range.
    fn combine(
        &self,
        values: &[T],
        indices: &[i64],
        output: &mut [T],
        team: Team,
        empty: T,
        combine: impl Fn(T, T) -> T + Copy + Sync,
    ) -> bool {
        let Indexing { outer, length, count, inner, per_element } = self.indexing;
        let (from_len, to_len) = (count * inner, length * inner);
        let parts = match inner {
            ..SHARED_ROW => 1,
            _ => team.threads().div_ceil(outer).min(from_len * size_of::<T>() / TASK_BYTES).max(1),
        };
        let planes_per_task = if parts > 1 { 1 } else { items_per_task::<T>(from_len + to_len) };
        let (output, in_range) = (Disjoint::new(output), AtomicBool::new(true));
        team.run(outer.div_ceil(planes_per_task) * parts, &|task, _| {
            let (first, part) = (task / parts * planes_per_task, task % parts);
            let share = |len: usize| part * len / parts..(part + 1) * len / parts;
            let (rows, columns) = if per_element && parts > 1 {
                (0..length, share(inner))
            } else {
                (share(length), 0..inner)
            };
            for plane in first..outer.min(first + planes_per_task) {
                let from = plane * from_len..(plane + 1) * from_len;
                let indices = if per_element { &indices[from.clone()] } else { indices };
                let values = &values[from];
                let done = if per_element && inner > 1 {
                    let cells = |row: usize| {
                        let start = plane * to_len + row * inner;
                        start + columns.start..start + columns.end
                    };
                    // SAFETY: only this task has these columns of this plane, and it holds one
                    // row of them at a time.
                    let row = |row| unsafe { output.part(cells(row)) };
                    rows.clone().for_each(|at| row(at).fill(empty));
                    self.elements(values, indices, columns.clone(), row, combine)
                } else {
                    let start = plane * to_len;
                    // SAFETY: only this task has these rows of this plane.
                    let to = unsafe {
                        output.part(start + rows.start * inner..start + rows.end * inner)
                    };
                    to.fill(empty);
                    match inner {
                        1 => short_rows::<T, 1>(values, indices, to, combine),
                        2 => short_rows::<T, 2>(values, indices, to, combine),
                        3 => short_rows::<T, 3>(values, indices, to, combine),
                        _ => self.rows(values, indices, rows.clone(), to, combine),
                    }
                };
                if done.is_none() {
                    in_range.store(false, Relaxed);
                }
            }
        });
        in_range.into_inner()
    }

    /// Combines the values whose indices are in `owned` into those rows. Like the other loops, it
    /// gives `None` if an index is out of range.
    fn rows(
        &self,
        values: &[T],
        indices: &[i64],
        owned: Range<usize>,
        to: &mut [T],
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Option<()> {
        const BATCH: usize = 256;
        let Indexing { length, inner, .. } = self.indexing;
        self.level.vectorize(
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
                        combine_row(
                            &mut to[row * inner..][..inner],
                            &values[at * inner..],
                            combine,
                        );
                    }
                }
                Some(())
            },
        )
    }

    /// Combines `columns` of the values, each by its own index. `row` gives them in the output.
    fn elements<'a>(
        &self,
        values: &[T],
        indices: &[i64],
        columns: Range<usize>,
        row: impl Fn(usize) -> &'a mut [T],
        combine: impl Fn(T, T) -> T,
    ) -> Option<()> {
        let Indexing { length, inner, .. } = self.indexing;
        for (values, indices) in values.chunks(inner).zip(indices.chunks(inner)) {
            let cells = values[columns.clone()].iter().zip(&indices[columns.clone()]);
            for (column, (&value, &index)) in cells.enumerate() {
                let cell = &mut row(Some(slot(index)).filter(|&row| row < length)?)[column];
                *cell = combine(*cell, value);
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
) -> Option<()> {
    let to = to.as_chunks_mut::<INNER>().0;
    for (values, &index) in values.as_chunks::<INNER>().0.iter().zip(indices) {
        for (cell, &value) in to.get_mut(slot(index))?.iter_mut().zip(values) {
            *cell = combine(*cell, value);
        }
    }
    Some(())
}

impl<T: Number> Kernel for Scatter<T> {
    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        team: Team,
    ) -> Result<(), Fault> {
        let Indexing { outer, length, count, inner, .. } = self.indexing;
        let values = elements::<T>(inputs[0], outer * count * inner);
        let indices = self.indexing.indices(inputs[1]);
        let output = elements_mut::<T>(outputs[0], outer * length * inner);
        let larger = |best: T, value: T| if value.beats(best) { value } else { best };
        let smaller =
            |best: T, value: T| if (value < best) | !value.is_number() { value } else { best };
        let checked = !output.is_empty()
            && match self.reduction {
                Reduction::Sum => self.combine(values, indices, output, team, T::zeroed(), T::plus),
                Reduction::Max => self.combine(values, indices, output, team, T::LOWEST, larger),
                Reduction::Min => self.combine(values, indices, output, team, T::HIGHEST, smaller),
            };
        if checked { Ok(()) } else { self.indexing.check(indices) }
    }
}
