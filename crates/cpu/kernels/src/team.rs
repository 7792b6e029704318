//! The threads that share a kernel's work, and the ways to share its buffers among them.

use std::marker::PhantomData;
use std::ops::Range;

use crate::Pool;

/// The threads that a kernel may use.
#[derive(Clone, Copy)]
pub struct Team<'pool> {
    pool: Option<&'pool Pool>,
}

impl<'pool> Team<'pool> {
    /// The calling thread alone.
    pub fn serial() -> Self {
        Self { pool: None }
    }

    pub(crate) fn of(pool: &'pool Pool) -> Self {
        Self { pool: (pool.threads() > 1).then_some(pool) }
    }

    /// How many threads take part, the caller's included.
    #[inline]
    pub fn threads(self) -> usize {
        self.pool.map_or(1, Pool::threads)
    }

    /// Calls `work(task, worker)` once for each task, in no set order, and returns when all are done.
    ///
    /// `worker` is below [`Team::threads`], and no two of these calls that overlap in time share one.
    /// If the pool is busy, the calling thread runs every task. A task's panic reaches the caller.
    #[inline]
    pub fn run(self, tasks: usize, work: &(dyn Fn(usize, usize) + Sync)) {
        if tasks < 2 || !self.pool.is_some_and(|pool| pool.try_run(tasks, work)) {
            (0..tasks).for_each(|task| work(task, 0));
        }
    }

    /// Calls `work(task, chunk, worker)` for each chunk of `output.chunks_mut(chunk_len)`.
    #[inline]
    pub fn run_chunks<T: Send>(
        self,
        output: &mut [T],
        chunk_len: usize,
        work: impl Fn(usize, &mut [T], usize) + Sync,
    ) {
        let (len, chunk_len) = (output.len(), chunk_len.max(1));
        let output = Disjoint::new(output);
        self.run(len.div_ceil(chunk_len), &|task, worker| {
            let start = task * chunk_len;
            // SAFETY: each task runs once, and the chunks of different tasks do not overlap.
            work(task, unsafe { output.part(start..len.min(start + chunk_len)) }, worker);
        });
    }

    /// Calls `work(task, own)` for each task, where `own` is `per_worker` elements of `scratch`.
    ///
    /// # Panics
    /// If `scratch` is too short for a worker that takes part.
    #[inline]
    pub fn run_with_scratch<T: Send>(
        self,
        tasks: usize,
        scratch: &mut [T],
        per_worker: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let scratch = Disjoint::new(scratch);
        self.run(tasks, &|task, worker| {
            // SAFETY: calls that overlap in time have different workers, so different parts.
            work(task, unsafe { scratch.part(worker * per_worker..(worker + 1) * per_worker) });
        });
    }
}

/// A buffer that several tasks write at once, each to elements of its own.
#[derive(Debug)]
pub struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    buffer: PhantomData<&'a mut [T]>,
}

// SAFETY: sharing this only lets threads take parts that no other thread uses, like `chunks_mut`.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    /// Takes over `buffer` for as long as it is shared.
    pub fn new(buffer: &'a mut [T]) -> Self {
        Self { start: buffer.as_mut_ptr(), len: buffer.len(), buffer: PhantomData }
    }

    /// The elements in `range`.
    ///
    /// # Safety
    /// Nothing else may read or write them while the result lives.
    ///
    /// # Panics
    /// If `range` is not within the buffer.
    #[inline]
    pub unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len, "a buffer is too short");
        // SAFETY: the range is within the buffer, and the caller vouches that it is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// The elements in `range`, to be read.
    ///
    /// # Safety
    /// Nothing may write them while the result lives.
    ///
    /// # Panics
    /// If `range` is not within the buffer.
    #[inline]
    pub unsafe fn shared_part(&self, range: Range<usize>) -> &'a [T] {
        assert!(range.start <= range.end && range.end <= self.len, "a buffer is too short");
        // SAFETY: the range is within the buffer, and the caller vouches that it stays unchanged.
        unsafe { std::slice::from_raw_parts(self.start.add(range.start), range.len()) }
    }

    /// The first element, for tasks whose parts interleave.
    pub fn as_ptr(&self) -> *mut T {
        self.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_cover_a_ragged_output() {
        let mut output = [usize::MAX; 103];
        Pool::new(3).team().run_chunks(&mut output, 10, |task, chunk, _| chunk.fill(task));
        assert!(output.iter().enumerate().all(|(at, &task)| task == at / 10));
    }

    #[test]
    fn workers_keep_their_scratch_to_themselves() {
        let mut counts = [0; 3];
        Pool::new(3).team().run_with_scratch(5000, &mut counts, 1, |_, own| own[0] += 1);
        assert_eq!(counts.iter().sum::<i32>(), 5000);
    }
}
