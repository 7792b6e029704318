//! The adjoint of a convolution in its weights: a sum over samples and points.

use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use super::blocks::{Block, Blocks};
use super::channels::Channels;
use super::patch::{Patch, Sweep};
use super::walk::Direction;
use super::{Lengths, volume};
use crate::microkernels::{
    Dots, Loop, MANY_TASKS, Matrix, Product, RowStarts, Schedule, SplitK, Strided, StridedCopy,
    TASK_WORK, copy_matrix, even_piece, has_cache_conflicts, odd_lines, operand, piece,
    whole_lines,
};
use crate::simd::Float;
use crate::{ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// The most points that are transposed and summed in registers at once.
const DEPTH: usize = 256;
/// The most taps, over all channels, that a task sums for.
const MOST_TAPS: usize = 320;
/// The bytes of a row of `dy` in one pass of dot products: a tile's rows stay in the L1 cache.
const DOT_BYTES: usize = 2048;
/// The fewest taps that pay for a copy of `dy`.
const PACKING_TAPS: usize = 12;
/// The fewest points in a part of the sum, which pay for storing and joining its result.
const PART_POINTS: usize = 384;

pub struct WeightGradient<T> {
    isa: InstructionSet,
    channels: Channels,
    blocks: Blocks,
    patch: Patch,
    tap_offsets: Vec<isize>,
    /// Whether vectors lie along the filters of a transposed `dy`, and not along its points.
    along_filters: bool,
    /// The blocks of all samples, and how many of them make a part of the sum.
    terms: usize,
    part_terms: usize,
    split: SplitK,
    lengths: Lengths,
    element: PhantomData<T>,
}

/// What one block adds to the weights of one group: `[filters, taps]` of them.
struct Term<T> {
    block: Block,
    dy: Matrix<T>,
    cells: *mut T,
    filters: usize,
    taps: usize,
    is_first: bool,
}

impl<T: Float> WeightGradient<T> {
    pub fn new(isa: InstructionSet, shape: &ConvShape, lengths: Lengths) -> Self {
        let (sources, targets) = (shape.channels / shape.groups, shape.filters / shape.groups);
        let sizes = [shape.groups, sources, targets, volume(shape, |axis| axis.taps)];
        let channels = Channels::new(sizes, MOST_TAPS, volume(shape, |axis| axis.output));
        let sweeps: SmallVec<[_; 3]> = shape.axes.iter().map(Sweep::forward).collect();
        let (blocks, patch) = Patch::plan::<T>(&sweeps, channels.copied());
        let tap_offsets = patch.tap_offsets(channels.source_chunk);
        let along_filters = suits_filters(isa.lanes_and_registers::<T>().0, channels, &blocks);

        let (terms, pieces) =
            (shape.batch * blocks.count(), channels.shares() * channels.source_chunks());
        let work = channels.share_work() / channels.source_chunks() * blocks.points();
        let worthwhile =
            usize::min(terms * work / TASK_WORK, terms * blocks.points() / PART_POINTS);
        // A power of two divides evenly among the usual numbers of threads.
        let parts = 1 << worthwhile.clamp(1, MANY_TASKS.div_ceil(pieces)).ilog2();
        let part_terms = terms.div_ceil(parts);
        let parts = terms.div_ceil(part_terms);

        let piece_of_dy = match along_filters {
            true => DEPTH * whole_lines(channels.target_chunk),
            false => channels.target_chunk * odd_lines(DOT_BYTES / size_of::<T>()),
        };
        let sums = tap_offsets.len() * whole_lines(channels.target_chunk);
        let scratch = channels.copied() * patch.channel_pitch + sums + piece_of_dy;
        let schedule = Schedule::new(parts * pieces, part_terms * work, scratch);
        Self {
            split: SplitK { isa, schedule, parts, len: lengths[2] },
            element: PhantomData,
            isa,
            channels,
            blocks,
            patch,
            tap_offsets,
            along_filters,
            terms,
            part_terms,
            lengths,
        }
    }

    /// Sums some terms for one share of the filters and one chunk of the channels.
    unsafe fn sum(
        &self,
        [x, dy, dw]: [Matrix<T>; 3],
        terms: Range<usize>,
        [share, chunk]: [usize; 2],
        scratch: *mut T,
    ) {
        let Self { isa, channels, ref blocks, ref patch, .. } = *self;
        let (share, sources) = (channels.share(share), channels.sources_in(chunk));
        let (filters, taps) = (share.targets.len(), sources.len() * channels.taps);
        let dw = dw.at(channels.target_planes(0, &share).start, sources.start * channels.taps);
        let after_patch = scratch.wrapping_add(channels.copied() * patch.channel_pitch);
        let transposed = Matrix::rows(after_patch, whole_lines(filters));
        // The sums of a single group are kept transposed, which lets both ways add whole vectors.
        let (is_transposed, spare) = (channels.bundle == 1, transposed.at(taps, 0).start);
        for term in terms.clone() {
            let (sample, index) = (term / blocks.count(), term % blocks.count());
            let planes = (x.start, channels.source_planes(sample, &share, &sources));
            // SAFETY: scratch holds a patch of a chunk's channels.
            unsafe { patch.transfer(isa, Direction::Gather, planes, index, scratch) };
            let block = blocks.block(index);
            let dy = dy.at(channels.target_planes(sample, &share).start, block.start);
            for member in 0..share.groups.len() {
                let cells = scratch.wrapping_add(member * sources.len() * patch.channel_pitch);
                let (dy, is_first) = (dy.at(member * filters, 0), term == terms.start);
                let term = Term { block, dy, cells, filters, taps, is_first };
                // SAFETY: the term is within `dy` and the patch; the caller vouches for the rest.
                unsafe {
                    if self.along_filters {
                        self.add_along_filters(&term, transposed);
                    } else if is_transposed {
                        self.add_along_points(&term, transposed.transposed(), spare);
                    } else {
                        self.add_along_points(&term, dw.at(member * filters, 0), spare);
                    }
                }
            }
        }
        if is_transposed {
            // SAFETY: these weights are this task's alone.
            unsafe { copy_matrix(isa, transposed.transposed(), dw, [filters, taps]) };
        }
    }

    /// `spare` has room for a piece of `dy`.
    unsafe fn add_along_points(&self, term: &Term<T>, dw: Matrix<T>, spare: *mut T) {
        let Block { runs, run_len, .. } = term.block;
        let points = DOT_BYTES / size_of::<T>();
        let (count, len) =
            (even_piece(runs, points / run_len), whole_lines(even_piece(run_len, points)));
        for (run, start) in grid_steps([runs, run_len], [count, len]) {
            let (count, len) = (count.min(runs - run), len.min(run_len - start));
            let mut dy = term.dy.at(0, run * self.blocks.run_pitch() + start);
            let mut run_pitch = self.blocks.run_pitch() as isize;
            if has_cache_conflicts::<T>(dy.row) && term.taps >= PACKING_TAPS {
                let packed = Matrix::rows(spare, odd_lines(points));
                let loops = [
                    Loop { count: term.filters, from: dy.row, to: packed.row },
                    Loop { count, from: run_pitch, to: len as isize },
                    Loop { count: len, from: 1, to: 1 },
                ];
                // SAFETY: as for `sum`. The piece has no more than `points` in each row.
                unsafe {
                    StridedCopy { from: dy.start, to: spare, loops, add: false }.run(self.isa)
                };
                (dy, run_pitch) = (packed, len as isize);
            }
            let dots = Dots {
                a: dy.start,
                a_row: dy.row,
                b: term.cells.wrapping_add(run * self.patch.run_pitch + start),
                b_rows: RowStarts::Listed(&self.tap_offsets),
                runs: Strided { count, a: run_pitch, b: self.patch.run_pitch as isize },
                run_len: len,
                addend: (!term.is_first || run + start > 0).then_some(dw),
                out: dw,
                rows: term.filters,
                columns: term.taps,
            };
            // SAFETY: as for `sum`.
            unsafe { dots.run(self.isa) };
        }
    }

    /// Adds to `[taps, filters]` sums in scratch, which has room after them for a piece of `dy`.
    unsafe fn add_along_filters(&self, term: &Term<T>, sums: Matrix<T>) {
        let Block { runs, run_len, .. } = term.block;
        let (packed, depth) = (sums.at(term.taps, 0), even_piece(run_len, DEPTH));
        for (run, start) in grid_steps([runs, run_len], [1, depth]) {
            let count = depth.min(run_len - start);
            let dy = term.dy.at(0, run * self.blocks.run_pitch() + start);
            let product = Product {
                a: term.cells.wrapping_add(run * self.patch.run_pitch + start),
                a_rows: RowStarts::Listed(&self.tap_offsets),
                b: packed.start,
                steps: Strided { count, a: 1, b: packed.row },
                addend: (!term.is_first || run + start > 0).then_some(sums),
                out: sums,
                rows: term.taps,
                columns: term.filters,
            };
            // SAFETY: as for `sum`.
            unsafe {
                copy_matrix(self.isa, dy.transposed(), packed, [count, term.filters]);
                product.run(self.isa);
            }
        }
    }
}

/// The first run and point of each piece of a block.
fn grid_steps(lengths: [usize; 2], steps: [usize; 2]) -> impl Iterator<Item = (usize, usize)> {
    let along = move |axis: usize| (0..lengths[axis]).step_by(steps[axis]);
    along(0).flat_map(move |run| along(1).map(move |point| (run, point)))
}

/// Whether a block costs less with vectors along the filters than along the points.
fn suits_filters(lanes: usize, channels: Channels, blocks: &Blocks) -> bool {
    // Costs are in quarters of a vector multiply-add.
    const MULTIPLY_ADD: usize = 4;
    // Dot products load more for each multiply-add, and end by adding up their lanes.
    const DOT_STEP: usize = 5;
    const HORIZONTAL_SUM: usize = 20;
    // A tile that is one vector wide is bound by its loads.
    const LEAST_STEP: usize = 6;
    // For each vector of `dy`.
    const TRANSPOSE: usize = 40;

    let Block { runs, run_len, .. } = blocks.block(0);
    let (filters, taps) = (channels.target_chunk, channels.source_chunk * channels.taps);
    let along_points =
        filters * taps * (DOT_STEP * runs * run_len.div_ceil(lanes) + HORIZONTAL_SUM);
    let vectors = filters.div_ceil(lanes);
    let step = (MULTIPLY_ADD * vectors).max(LEAST_STEP);
    let along_filters = runs * run_len * (taps * step + TRANSPOSE * vectors);
    channels.bundle == 1 && along_filters < along_points
}

impl<T: Float> Kernel for WeightGradient<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.split.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let x = Matrix::rows(operand::<T>(inputs[0], self.lengths[0]), 0);
        let dy = Matrix::rows(operand(inputs[1], self.lengths[1]), self.blocks.plane());
        let (shares, chunks) = (self.channels.shares(), self.channels.source_chunks());
        let row = self.channels.sources * self.channels.taps;
        self.split.run(outputs[0], scratch, team, |item, parts, own| {
            let (part, piece_index) = (item / (shares * chunks), item % (shares * chunks));
            let arrays = [x, dy, Matrix::rows(parts.start(part), row)];
            let terms = piece(part, self.part_terms, self.terms);
            // SAFETY: every buffer's length is checked, and items write different weights or parts.
            unsafe { self.sum(arrays, terms, [piece_index / chunks, piece_index % chunks], own) };
        });
        Ok(())
    }
}
