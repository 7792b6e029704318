//! The result of a scatter that ends a tiled stage.
//!
//! Each task adds its tiles' rows into a copy of its own, of which it clears and uses only the range
//! that its indices span. Edges mostly join nearby vertices, so the ranges barely overlap.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tritonia_ir::buffer::ALIGNMENT;
use tritonia_ir::graph::Type;
use tritonia_kernels::{
    Disjoint, ElementType, Fault, InstructionSet, Outcome, RowSums, Team, accumulate, carry_bytes,
};

use super::arena::aligned;

/// What is worth handing to another thread when tasks are joined.
const CHUNK_BYTES: usize = 32 << 10;

/// Among the stage's totals, a task has the ends of its range in a cache line, and then its copy.
pub(super) struct Scattered {
    isa: InstructionSet,
    element: ElementType,
    rows: usize,
    row_bytes: usize,
    tasks: usize,
    start: usize,
    pitch: usize,
}

/// One task's part of a [`Scattered`].
pub(super) struct TaskScatter<'a> {
    of: &'a Scattered,
    ends: &'a mut [usize],
    total: RowSums<'a>,
}

impl Scattered {
    /// For a result of type `ty`, with tasks from the byte `start` of the totals on.
    pub(super) fn new(
        isa: InstructionSet,
        ty: &Type,
        sizes: &[usize],
        tasks: usize,
        start: usize,
    ) -> Self {
        let (rows, row_bytes) = (ty.shape[0].at(sizes) as usize, ty.item().bytes_at(sizes));
        let pitch = ALIGNMENT + aligned(rows * row_bytes);
        Self { isa, element: ty.dtype.element_type(), rows, row_bytes, tasks, start, pitch }
    }

    pub(super) fn end(&self) -> usize {
        self.start + self.tasks * self.pitch
    }

    fn bytes_of(&self, task: usize) -> Range<usize> {
        self.start + task * self.pitch..self.start + (task + 1) * self.pitch
    }

    /// The scratch that a task needs while it runs.
    pub(super) fn carry_bytes(&self) -> usize {
        carry_bytes(self.rows, self.row_bytes)
    }

    /// Takes the task's scratch from the front of `scratch`.
    ///
    /// # Safety
    /// Nothing else may use this `task` of `totals` while the result lives.
    pub(super) unsafe fn start<'a>(
        &'a self,
        totals: &Disjoint<'a, u8>,
        task: usize,
        scratch: &mut &'a mut [u8],
    ) -> TaskScatter<'a> {
        // SAFETY: passed on from the caller.
        let (ends, sums) = unsafe { totals.part(self.bytes_of(task)) }.split_at_mut(ALIGNMENT);
        ends.fill(0);
        let &Self { isa, element, rows, row_bytes, .. } = self;
        let carries = scratch.split_off_mut(..self.carry_bytes()).expect("room for the carries");
        let sums = &mut sums[..rows * row_bytes];
        let total = RowSums { isa, element, row_bytes, sums, carries };
        TaskScatter { of: self, ends: cast_slice_mut(ends), total }
    }

    /// Adds up the tasks, in order.
    pub(super) fn join(&self, totals: &[u8], output: &mut [u8], team: Team<'_>) {
        team.run_chunks(output, CHUNK_BYTES, |index, chunk, _| {
            let offset = index * CHUNK_BYTES;
            chunk.fill(0);
            for task in 0..self.tasks {
                let (ends, total) = totals[self.bytes_of(task)].split_at(ALIGNMENT);
                let ends: &[usize] = cast_slice(ends);
                let start = (ends[0] * self.row_bytes).max(offset);
                let end = (ends[1] * self.row_bytes).min(offset + chunk.len());
                if start < end {
                    let sums = &mut chunk[start - offset..end - offset];
                    accumulate(self.isa, self.element, sums, &total[start..end]);
                }
            }
        });
    }
}

impl TaskScatter<'_> {
    /// Adds each row of `values` at its index.
    pub(super) fn add(&mut self, values: &[u8], indices: &[u8]) -> Outcome {
        let (rows, indices) = (self.of.rows, cast_slice::<_, i64>(indices));
        let (mut first, mut end) = (rows, 0);
        for (position, &index) in indices.iter().enumerate() {
            let row = usize::try_from(index).ok().filter(|&row| row < rows);
            let row = row.ok_or(Fault::IndexOutOfRange { index, position, length: rows })?;
            (first, end) = (first.min(row), end.max(row + 1));
        }
        let used = if self.ends[1] == 0 { first..first } else { self.ends[0]..self.ends[1] };
        (self.ends[0], self.ends[1]) = (first.min(used.start), end.max(used.end));
        self.total.clear(self.ends[0]..used.start);
        self.total.clear(used.end..self.ends[1]);
        self.total.add(values, indices);
        Ok(())
    }

    pub(super) fn finish(mut self) {
        self.total.finish(self.ends[0]..self.ends[1]);
    }
}
