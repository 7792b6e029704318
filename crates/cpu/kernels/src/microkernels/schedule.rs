//! Cutting work into tasks by its shape alone, so that any team gives the same bits.

use std::ops::Range;

use super::whole_lines;
use crate::kernel::elements_mut;
use crate::simd::Float;
use crate::{Disjoint, InstructionSet, Team};

/// The multiply-adds, a few microseconds' worth, that pay for handing a task to another thread.
pub const TASK_WORK: usize = 1 << 19;
/// Enough tasks to balance a team. Blocks are not made smaller, and so slower, to get more.
pub const MANY_TASKS: usize = 16;

/// The length of the fewest near-equal pieces of `length` that are at most `limit`.
pub fn even_piece(length: usize, limit: usize) -> usize {
    length.div_ceil(length.div_ceil(limit.max(1)).max(1)).max(1)
}

/// Piece `index` of `0..length` cut into pieces of `size`.
#[inline]
pub fn piece(index: usize, size: usize, length: usize) -> Range<usize> {
    index * size..length.min((index + 1) * size)
}

/// Independent items of work, grouped into tasks, with scratch for each worker.
#[derive(Clone, Copy)]
pub struct Schedule {
    items: usize,
    per_task: usize,
    tasks: usize,
    per_worker: usize,
}

impl Schedule {
    /// For `items` that each take about `work` multiply-adds and need `scratch` elements.
    pub fn new(items: usize, work: usize, scratch: usize) -> Self {
        let per_task = even_piece(items, TASK_WORK.div_ceil(work.max(1)));
        Self { items, per_task, tasks: items.div_ceil(per_task), per_worker: whole_lines(scratch) }
    }

    /// The elements of scratch that a team of `threads` needs.
    pub fn scratch(self, threads: usize) -> usize {
        self.per_worker * if self.tasks > 1 { threads } else { 1 }
    }

    /// Calls `work(item, own scratch)` for every item.
    #[inline]
    pub fn run<T: Send>(
        self,
        team: Team<'_>,
        scratch: &mut [T],
        work: impl Fn(usize, *mut T) + Sync,
    ) {
        team.run_with_scratch(self.tasks, scratch, self.per_worker, |task, own| {
            piece(task, self.per_task, self.items).for_each(|item| work(item, own.as_mut_ptr()));
        });
    }
}

/// A schedule that also cuts the summed axis, `k`, into parts. The first partial sum is made in the
/// output, and the others in scratch.
#[derive(Clone, Copy)]
pub struct SplitK {
    pub isa: InstructionSet,
    pub schedule: Schedule,
    pub parts: usize,
    /// The elements of the output.
    pub len: usize,
}

/// Where the parts of a [`SplitK`] are made.
pub struct Parts<'a, T> {
    first: Disjoint<'a, T>,
    later: Disjoint<'a, T>,
    pitch: usize,
}

impl<T> Parts<'_, T> {
    #[inline]
    pub fn start(&self, part: usize) -> *mut T {
        let later = |index| self.later.as_ptr().wrapping_add(index * self.pitch);
        part.checked_sub(1).map_or(self.first.as_ptr(), later)
    }
}

impl SplitK {
    /// The elements of scratch that a team of `threads` needs.
    pub fn scratch(self, threads: usize) -> usize {
        (self.parts - 1) * whole_lines(self.len) + self.schedule.scratch(threads)
    }

    /// Calls `work(item, parts, own scratch)` for every item, then adds up the parts in order.
    #[inline]
    pub fn run<T: Float>(
        self,
        output: &mut [u8],
        scratch: &mut [u8],
        team: Team<'_>,
        work: impl Fn(usize, &Parts<'_, T>, *mut T) + Sync,
    ) {
        let (output, pitch) = (elements_mut::<T>(output, self.len), whole_lines(self.len));
        let scratch = elements_mut(scratch, self.scratch(team.threads()));
        let (later, scratch) = scratch.split_at_mut((self.parts - 1) * pitch);
        let parts = Parts { first: Disjoint::new(output), later: Disjoint::new(later), pitch };
        self.schedule.run(team, scratch, |item, own| work(item, &parts, own));
        if self.parts > 1 {
            self.join(output, later, team);
        }
    }

    fn join<T: Float>(self, output: &mut [T], later: &[T], team: Team<'_>) {
        const CHUNK: usize = 4096;
        team.run_chunks(output, CHUNK, |index, sums, _| {
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for part in later.chunks(whole_lines(self.len)) {
                        for (sum, &term) in sums.iter_mut().zip(&part[index * CHUNK..]) {
                            *sum += term;
                        }
                    }
                },
            );
        });
    }
}
