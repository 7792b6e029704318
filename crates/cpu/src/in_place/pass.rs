//! The passes over all chunks that one update is made of.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;
use tritonia_ir::buffer::ALIGNMENT;
use tritonia_ir::{DType, Result};
use tritonia_kernels::{Disjoint, Kernel, Team};

use super::chunks::{Chunk, Piece, task_length};
use super::interval::Interval;
use super::{Function, Work};
use crate::plan::Bound;
use crate::plan::buffers::Buffers;
use crate::workspace::with_workspace;

/// The operands of one update.
pub(super) struct Pass<'a> {
    pub work: &'a Work,
    pub changing: &'a [Disjoint<'a, u8>],
    pub read: &'a [&'a [u8]],
    pub numbers: &'a [f64],
    pub team: Team<'a>,
}

impl Pass<'_> {
    /// One that holds this array of every set, unless some element is NaN or huge. The array that is
    /// only read counts as the last.
    pub fn interval(&self, array: usize) -> Option<Interval> {
        let whole = Mutex::new(Some(Interval::ZERO));
        self.for_each_task(&mut [], 0, |chunks, _| {
            let pieces = chunks.iter().flat_map(|chunk| &chunk.pieces);
            let own = Interval::around(
                self.work.loops.bounds(&mut pieces.map(|it| self.operand(array, it))),
            );
            let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
            *whole = whole.zip(own).map(|(whole, own)| whole.hull(own));
        });
        whole.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn overwrite(&self) -> Result<()> {
        if let Function::Adam(adam) = &self.work.function {
            self.for_each_task(&mut [], 0, |chunks, _| {
                for piece in chunks.iter().flat_map(|chunk| &chunk.pieces) {
                    // SAFETY: this task alone has the piece, and holds nothing else of it.
                    let changing = [0, 1, 2].map(|array| unsafe { self.part(array, piece) });
                    self.work.loops.adam(adam, changing, self.operand(3, piece), self.numbers);
                }
            });
            return Ok(());
        }
        let each = self.work.width * Chunk::MOST_ROOM + self.scratch_bytes();
        with_workspace(self.team.threads() * each, |workspace| {
            self.for_each_task(workspace, each, |chunks, own| {
                for chunk in chunks {
                    let (results, scratch) = own.split_at_mut(self.work.width * chunk.room());
                    self.compute(chunk, results, scratch);
                    self.store(chunk, results);
                }
            });
        })
    }

    /// Overwrites nothing if the first result of some set is not finite, and gives the earliest such.
    #[cold]
    pub fn check_and_overwrite(&self) -> Result<Option<usize>> {
        let Work { width, loops, ref chunks, .. } = *self.work;
        let place =
            |chunk: &Chunk| width * chunk.earlier_room..width * (chunk.earlier_room + chunk.room());
        let (kept, each) = (chunks.last().map_or(0, |last| place(last).end), self.scratch_bytes());
        with_workspace(kept + self.team.threads() * each, |workspace| {
            let (results, scratch) = workspace.split_at_mut(kept);
            let (results, culprit) = (Disjoint::new(results), AtomicUsize::new(usize::MAX));
            // SAFETY: each chunk has a place of its own, which only its task asks for.
            let results_of = |chunk: &Chunk| unsafe { results.part(place(chunk)) };
            self.for_each_task(scratch, each, |chunks, scratch| {
                for chunk in chunks {
                    let results = results_of(chunk);
                    self.compute(chunk, results, scratch);
                    for (piece, place) in chunk.placed() {
                        if !loops.bounds(&mut [&results[place]].into_iter())[1].is_finite() {
                            culprit.fetch_min(piece.set, Relaxed);
                        }
                    }
                }
            });
            let culprit = Some(culprit.into_inner()).filter(|&set| set != usize::MAX);
            if culprit.is_none() {
                self.for_each_task(&mut [], 0, |chunks, _| {
                    chunks.iter().for_each(|chunk| self.store(chunk, results_of(chunk)));
                });
            }
            culprit
        })
    }

    /// Calls `work` for the chunks of each task, with `each` bytes of `scratch`.
    fn for_each_task(
        &self,
        scratch: &mut [u8],
        each: usize,
        work: impl Fn(&[Chunk], &mut [u8]) + Sync,
    ) {
        let chunks = &self.work.chunks;
        let length = task_length(chunks.len());
        self.team.run_with_scratch(chunks.len().div_ceil(length), scratch, each, |task, own| {
            work(&chunks[task * length..chunks.len().min((task + 1) * length)], own);
        });
    }

    /// What [`Pass::compute`] needs: room for joined operands, and the kernels' own.
    fn scratch_bytes(&self) -> usize {
        let Function::Plan(_, bindings) = &self.work.function else { return 0 };
        let of_kernels = bindings.values().map(|bound| bound.scratch_bytes(1)).max().unwrap_or(0);
        (self.work.width + 1) * Chunk::MOST_ROOM + of_kernels.next_multiple_of(ALIGNMENT)
    }

    /// A piece of one array of its set, for the task that has the piece.
    #[inline]
    fn operand(&self, array: usize, Piece { set, bytes }: &Piece) -> &[u8] {
        if array == self.work.width {
            return &self.read[*set][bytes.clone()];
        }
        // SAFETY: only that task writes the piece, and it does once it has dropped what it read.
        unsafe { self.changing[set * self.work.width + array].shared_part(bytes.clone()) }
    }

    /// # Safety
    /// Nothing else may read or write this piece of the array while the result lives.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "tasks share the pass, and take disjoint pieces")]
    unsafe fn part(&self, array: usize, Piece { set, bytes }: &Piece) -> &mut [u8] {
        // SAFETY: passed on from the caller.
        unsafe { self.changing[set * self.work.width + array].part(bytes.clone()) }
    }

    /// Fills `results`, which has a [`Chunk::room`] for each changing array.
    fn compute(&self, chunk: &Chunk, results: &mut [u8], scratch: &mut [u8]) {
        let mut results = results.chunks_exact_mut(chunk.room()).map(|it| &mut it[..chunk.bytes]);
        match &self.work.function {
            Function::Plan(_, bindings) => {
                let mut writes = Buffers::new();
                writes.extend(results);
                self.run_plan(&bindings[&chunk.bytes], chunk, &mut writes, scratch);
            }
            Function::Adam(adam) => {
                let mut results = [(); 3].map(|()| results.next().expect("Adam has two sums"));
                for (piece, place) in chunk.placed() {
                    let mut copies = results.each_mut().map(|result| &mut result[place.clone()]);
                    (0..3).for_each(|array| {
                        copies[array].copy_from_slice(self.operand(array, piece))
                    });
                    self.work.loops.adam(adam, copies, self.operand(3, piece), self.numbers);
                }
            }
        }
    }

    fn run_plan(&self, bound: &Bound, chunk: &Chunk, writes: &mut [&mut [u8]], scratch: &mut [u8]) {
        let Work { dtype, width, .. } = *self.work;
        let stored = |&number: &f64| match dtype {
            DType::F32 => bytemuck::cast([number as f32, 0.0]),
            _ => number.to_bits(),
        };
        let numbers: SmallVec<[u64; 4]> = self.numbers.iter().map(stored).collect();
        let (rooms, scratch) = scratch.split_at_mut((width + 1) * chunk.room());
        let (rooms, mut reads) = (rooms.chunks_exact_mut(chunk.room()).enumerate(), Buffers::new());
        reads.extend(rooms.map(|(array, room)| chunk.vector(|it| self.operand(array, it), room)));
        reads.extend(numbers.iter().map(|number| &bytemuck::bytes_of(number)[..dtype.size()]));
        let outcome = bound.run(&reads, writes, scratch, Team::serial());
        assert!(outcome.is_ok(), "an elementwise function cannot fail");
    }

    fn store(&self, chunk: &Chunk, results: &[u8]) {
        for (array, result) in results.chunks_exact(chunk.room()).enumerate() {
            for (piece, place) in chunk.placed() {
                // SAFETY: this task alone has the piece, and has dropped what it read of it.
                unsafe { self.part(array, piece) }.copy_from_slice(&result[place]);
            }
        }
    }
}
