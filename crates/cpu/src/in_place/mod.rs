//! Replaces arrays with an elementwise function of themselves: all of them, or else none.
//!
//! This is an optimiser's update, which memory bounds. Results go to the workspace, a chunk at a
//! time, and are copied back. Large arrays are overwritten as the chunks go, once intervals prove
//! that every result will be finite. Otherwise all results are kept and checked first.

mod chunks;
mod interval;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use chunks::{Chunk, Piece};
use interval::Interval;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia_ir::backend::Mode;
use tritonia_ir::buffer::ALIGNMENT;
use tritonia_ir::graph::{Graph, Reduction};
use tritonia_ir::{DType, Result, scalar};
use tritonia_kernels::{Disjoint, Kernel, Team, reduce};

use crate::backend::plan;
use crate::plan::buffers::Buffers;
use crate::plan::{Bound, Plan, profile};
use crate::settings;
use crate::workspace::with_workspace;

/// Results up to this size stay in the second-level cache, where checking them costs less than a proof.
const MOST_CHECKED_BYTES: usize = 256 << 10;

/// An elementwise function that is applied to many sets of arrays.
///
/// A set is `width` arrays that change, and one of their length that is only read.
pub struct InPlace {
    graph: Graph,
    plan: Plan,
    layout: Layout,
    /// Each holds one of the changing arrays of every set. It is empty while they are unknown.
    intervals: Vec<Interval>,
    node_intervals: Vec<Interval>,
}

/// The chunks for sets of some lengths, and their kernels.
struct Layout {
    dtype: DType,
    width: usize,
    sizes: Vec<usize>,
    chunks: Vec<BoundChunk>,
    kernel_bytes: usize,
}

type BoundChunk = (Chunk, Arc<Kernels>);

/// Those for chunks of one length.
struct Kernels {
    function: Bound,
    extremes: [Box<dyn Kernel>; 2],
}

/// The operands of one run.
struct Pass<'a> {
    layout: &'a Layout,
    changing: &'a [Disjoint<'a, u8>],
    read: &'a [&'a [u8]],
    /// Each starts with one element.
    numbers: &'a [u64],
    team: Team<'a>,
}

impl InPlace {
    /// For a lowered graph in one float type. It takes the changing vectors, the one that is read
    /// and any numbers, and gives the changing ones. Symbol 0 is their length.
    pub fn new(graph: Graph) -> Result<Self> {
        let (dtype, width) = (graph.inputs[0].dtype, graph.outputs.len());
        Ok(Self {
            plan: plan(&graph, Mode::Training)?,
            graph,
            layout: Layout { dtype, width, sizes: Vec::new(), chunks: Vec::new(), kernel_bytes: 0 },
            intervals: Vec::new(),
            node_intervals: Vec::new(),
        })
    }

    /// Says that the changing arrays may not be what the last run has left.
    pub fn forget_values(&mut self) {
        self.intervals.clear();
    }

    /// Applies the function to each set, whose `changing` arrays follow one another.
    ///
    /// If the first array of some set would not be finite, nothing changes, and this gives the
    /// earliest such set.
    pub fn run<'a>(
        &mut self,
        changing: impl Iterator<Item = Result<&'a mut [u8]>>,
        read: impl Iterator<Item = Result<&'a [u8]>>,
        numbers: &[f64],
    ) -> Result<Option<usize>> {
        let (mut shared, mut reads) = (Buffers::new(), Buffers::new());
        for array in changing {
            shared.push(Disjoint::new(array?));
        }
        for array in read {
            reads.push(array?);
        }
        profile::as_one_kernel("update in place", || {
            settings::with_team(|team| self.run_on(&shared, &reads, numbers, team))
        })
    }

    fn run_on(
        &mut self,
        changing: &[Disjoint<u8>],
        read: &[&[u8]],
        numbers: &[f64],
        team: Team,
    ) -> Result<Option<usize>> {
        if !read.iter().map(|array| array.len()).eq(self.layout.sizes.iter().copied()) {
            self.lay_out(read.iter().map(|array| array.len()).collect())?;
        }
        let Self { graph, layout, intervals, node_intervals, .. } = self;
        let stored = |&number: &f64| match layout.dtype {
            DType::F32 => bytemuck::cast([number as f32, 0.0]),
            _ => number.to_bits(),
        };
        let elements: SmallVec<[u64; 4]> = numbers.iter().map(stored).collect();
        let pass = Pass { layout, changing, read, numbers: &elements, team };
        let width = layout.width;
        if layout.result_bytes() > MOST_CHECKED_BYTES
            && let Some(of_read) = pass.interval(width)?
        {
            let mut prove = |known: &[Interval]| {
                let input = |number: usize| match number.checked_sub(width) {
                    None => known.get(number).copied(),
                    Some(0) => Some(of_read),
                    Some(later) => Interval::around([numbers[later - 1]]),
                };
                interval::propagate(graph, input, node_intervals).is_some()
            };
            // Intervals widen with each run, until the arrays are measured again.
            if prove(intervals) || prove(&pass.intervals()?) {
                pass.overwrite()?;
                intervals.clear();
                intervals.extend(graph.outputs.iter().map(|output| node_intervals[output.node()]));
                return Ok(None);
            }
        }
        intervals.clear();
        pass.check_and_overwrite()
    }

    #[cold]
    fn lay_out(&mut self, sizes: Vec<usize>) -> Result<()> {
        let (isa, dtype) = (settings::instruction_set()?, self.layout.dtype);
        let mut by_length = FxHashMap::<usize, Arc<Kernels>>::default();
        let with_kernels = |chunk: Chunk| {
            let length = chunk.bytes / dtype.size();
            let kernels = by_length.entry(length).or_insert_with(|| {
                let extreme = |kind| reduce(isa, dtype.element_type(), kind, &[length], &[0]);
                let extremes = [Reduction::Min, Reduction::Max].map(extreme);
                Arc::new(Kernels { function: self.plan.bind(&[length]), extremes })
            });
            (chunk, Arc::clone(kernels))
        };
        let chunks = chunks::chunks(&sizes).into_iter().map(with_kernels).collect();
        let needs = by_length.values().flat_map(|kernels| {
            let Kernels { function, extremes: [min, max] } = &**kernels;
            [function.scratch_bytes(1), min.scratch_bytes(1), max.scratch_bytes(1)]
        });
        let kernel_bytes = needs.max().unwrap_or(0).next_multiple_of(ALIGNMENT);
        self.layout = Layout { sizes, chunks, kernel_bytes, ..self.layout };
        self.forget_values();
        Ok(())
    }
}

impl Layout {
    /// The room for the results of all chunks.
    fn result_bytes(&self) -> usize {
        self.chunks.last().map_or(0, |(last, _)| self.width * (last.earlier_room + last.room()))
    }

    /// A worker's room for one chunk: its results, its joined operands and its kernels' own.
    fn worker_bytes(&self) -> usize {
        (2 * self.width + 1) * Chunk::MOST_ROOM + self.kernel_bytes
    }
}

impl Kernels {
    /// The smallest and the largest element, which are NaN if any is.
    fn extremes(&self, dtype: DType, vector: &[u8], scratch: &mut [u8]) -> [f64; 2] {
        self.extremes.each_ref().map(|kernel| {
            let mut word = 0u64;
            let extreme = &mut bytemuck::bytes_of_mut(&mut word)[..dtype.size()];
            let outcome = kernel.run(&[vector], &mut [extreme], scratch, Team::serial());
            assert!(outcome.is_ok(), "a reduction cannot fail");
            scalar::to_f64(scalar::read(dtype, extreme, 0))
        })
    }
}

impl Pass<'_> {
    /// Calls `work` for the chunks of each task, with a worker's part of `scratch`.
    fn for_each_task(&self, scratch: &mut [u8], work: impl Fn(&[BoundChunk], &mut [u8]) + Sync) {
        let chunks = &self.layout.chunks;
        let length = chunks::task_length(chunks.len());
        let tasks = chunks.len().div_ceil(length);
        self.team.run_with_scratch(tasks, scratch, self.layout.worker_bytes(), |task, own| {
            work(&chunks[task * length..chunks.len().min((task + 1) * length)], own);
        });
    }

    fn for_each(&self, scratch: &mut [u8], work: impl Fn(&Chunk, &Kernels, &mut [u8]) + Sync) {
        self.for_each_task(scratch, |chunks, own| {
            chunks.iter().for_each(|(chunk, kernels)| work(chunk, kernels, own));
        });
    }

    fn scratch_bytes(&self) -> usize {
        self.team.threads() * self.layout.worker_bytes()
    }

    /// A piece of one array of its set, where the one that is only read comes last.
    #[inline]
    fn operand(&self, array: usize, Piece { set, bytes }: &Piece) -> &[u8] {
        if array == self.layout.width {
            return &self.read[*set][bytes.clone()];
        }
        // SAFETY: only `store` writes a piece, in the one task that has its chunk, and by then that
        // task has dropped what it read.
        unsafe { self.changing[set * self.layout.width + array].shared_part(bytes.clone()) }
    }

    fn compute(&self, chunk: &Chunk, kernels: &Kernels, results: &mut [u8], scratch: &mut [u8]) {
        let Layout { dtype, width, .. } = *self.layout;
        let (rooms, scratch) = scratch.split_at_mut((width + 1) * chunk.room());
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        let rooms = rooms.chunks_exact_mut(chunk.room()).enumerate();
        reads.extend(rooms.map(|(array, room)| chunk.vector(|it| self.operand(array, it), room)));
        reads.extend(self.numbers.iter().map(|it| &bytemuck::bytes_of(it)[..dtype.size()]));
        writes.extend(results.chunks_exact_mut(chunk.room()).map(|it| &mut it[..chunk.bytes]));
        let outcome = kernels.function.run(&reads, &mut writes, scratch, Team::serial());
        assert!(outcome.is_ok(), "an elementwise function cannot fail");
    }

    fn store(&self, chunk: &Chunk, results: &[u8]) {
        for (array, result) in results.chunks_exact(chunk.room()).enumerate() {
            for (Piece { set, bytes }, place) in chunk.placed() {
                let whole = &self.changing[set * self.layout.width + array];
                // SAFETY: pieces do not overlap, and this task alone has those of this chunk.
                unsafe { whole.part(bytes.clone()) }.copy_from_slice(&result[place]);
            }
        }
    }

    fn overwrite(&self) -> Result<()> {
        with_workspace(self.scratch_bytes(), |scratch| {
            self.for_each(scratch, |chunk, kernels, own| {
                let (results, scratch) = own.split_at_mut(self.layout.width * chunk.room());
                self.compute(chunk, kernels, results, scratch);
                self.store(chunk, results);
            });
        })
    }

    fn check_and_overwrite(&self) -> Result<Option<usize>> {
        let Layout { dtype, width, .. } = *self.layout;
        with_workspace(self.layout.result_bytes() + self.scratch_bytes(), |workspace| {
            let (results, scratch) = workspace.split_at_mut(self.layout.result_bytes());
            let (results, culprit) = (Disjoint::new(results), AtomicUsize::new(usize::MAX));
            // SAFETY: each chunk has a range of its own, which only its task asks for.
            let results_of = |chunk: &Chunk| unsafe {
                results
                    .part(width * chunk.earlier_room..width * (chunk.earlier_room + chunk.room()))
            };
            self.for_each(scratch, |chunk, kernels, scratch| {
                let results = results_of(chunk);
                self.compute(chunk, kernels, results, scratch);
                let first = &results[..chunk.bytes];
                if !kernels.extremes(dtype, first, scratch).iter().all(|x| x.is_finite()) {
                    for (piece, _) in
                        chunk.placed().filter(|(_, it)| !is_finite(dtype, &first[it.clone()]))
                    {
                        culprit.fetch_min(piece.set, Relaxed);
                    }
                }
            });
            let culprit = Some(culprit.into_inner()).filter(|&set| set != usize::MAX);
            if culprit.is_none() {
                self.for_each(scratch, |chunk, _, _| self.store(chunk, results_of(chunk)));
            }
            culprit
        })
    }

    /// One that holds this array of every set, unless some element is NaN or huge.
    fn interval(&self, array: usize) -> Result<Option<Interval>> {
        let whole = Mutex::new(Some(Interval::ZERO));
        with_workspace(self.scratch_bytes(), |scratch| {
            self.for_each_task(scratch, |chunks, own| {
                let (room, scratch) = own.split_at_mut(Chunk::MOST_ROOM);
                let own = chunks.iter().try_fold(Interval::ZERO, |hull, (chunk, kernels)| {
                    let vector = chunk.vector(|piece| self.operand(array, piece), room);
                    let extremes = kernels.extremes(self.layout.dtype, vector, scratch);
                    Some(hull.hull(Interval::around(extremes)?))
                });
                let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
                *whole = whole.zip(own).map(|(whole, own)| whole.hull(own));
            });
        })?;
        Ok(whole.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Those of the changing arrays, as far as they have any.
    fn intervals(&self) -> Result<Vec<Interval>> {
        (0..self.layout.width).map_while(|array| self.interval(array).transpose()).collect()
    }
}

fn is_finite(dtype: DType, elements: &[u8]) -> bool {
    let element = |position| scalar::to_f64(scalar::read(dtype, elements, position));
    (0..elements.len() / dtype.size()).all(|position| element(position).is_finite())
}
