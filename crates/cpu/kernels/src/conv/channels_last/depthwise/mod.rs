//! Convolutions that keep the channels apart, so that each lane has a stencil of its own.

mod multiply;

use std::marker::PhantomData;

use super::guard::{Guarded, Watch, Watched};
use super::squares::Run;
use super::tiling::{Cuts, TiledAxis, Tiling};
use super::{Stencil, Vectors};
use crate::kernel::elements_mut;
use crate::microkernels::{MANY_TASKS, Matrix, Schedule, SplitK, operand, piece};
use crate::simd::Float;
use crate::{ConvPart, ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};
use multiply::{Multiply, Operands, TILE};

/// The tiles of a block. Its window stays in the L2 cache, and is mostly not halo.
const BLOCK_TILES: usize = 288;
/// What transposing a value in and out costs, in multiply-adds.
const TRANSPOSE_WORK: usize = 14;

/// A stencil with one source and one target in each group.
pub struct Depthwise<T> {
    stencil: Stencil,
    tiling: Tiling,
    cuts: Cuts,
    channels: Vectors,
    element: PhantomData<T>,
}

impl<T: Float> Depthwise<T> {
    /// `None` where direct convolution is faster.
    pub fn plan(isa: InstructionSet, stencil: Stencil) -> Option<Self> {
        // Of a direct multiply-add, which loads an unaligned vector, and of its share of the patch.
        const DIRECT_WORK: usize = 3;
        let last = stencil.sweeps.len() - 1;
        let axes = stencil.sweeps.iter().enumerate();
        let axes = axes.map(|(axis, &sweep)| TiledAxis {
            sweep,
            outputs: if axis == last { TILE } else { 1 },
        });
        let (tiling, channels) = (Tiling(axes.collect()), Vectors::new::<T>(isa, stencil.groups));
        let cuts = tiling.cuts(1, BLOCK_TILES);
        let (block, taps) = (cuts.block(0), stencil.taps());
        let cells = tiling.inputs(&block).cells() + tiling.outputs(&block).cells();
        let work = tiling.tiles() * TILE * taps + cuts.count() * cells * TRANSPOSE_WORK / 2;
        let direct = stencil.volume(|sweep| sweep.outputs) * taps * DIRECT_WORK;
        let gains = work * channels.padded() < direct * channels.channels;
        gains.then_some(Self { stencil, tiling, cuts, channels, element: PhantomData })
    }

    pub fn build(self, isa: InstructionSet, part: ConvPart, shape: &ConvShape) -> Box<dyn Kernel> {
        let (terms, work, scratch) = (self.terms(), self.block_work(), self.scratch());
        if part != ConvPart::Weight {
            let schedule = Schedule::new(self.channels.count() * terms, work, scratch);
            return Box::new(Correlation { plan: self, schedule });
        }
        let part_terms =
            terms.div_ceil(MANY_TASKS.div_ceil(self.channels.count()).next_power_of_two());
        let parts = terms.div_ceil(part_terms);
        let schedule = Schedule::new(self.channels.count() * parts, part_terms * work, scratch);
        let split = SplitK { isa, schedule, parts, len: self.stencil.weights() };
        // The zeros that fill the last tile of a row would turn an infinite cell into NaN.
        let fast = Box::new(WeightGradient { plan: self, part_terms, split });
        Box::new(Guarded::new::<T>(fast, isa, part, shape))
    }

    /// The blocks of all samples.
    fn terms(&self) -> usize {
        self.stencil.batch * self.cuts.count()
    }

    fn block_work(&self) -> usize {
        let outputs = self.tiling.outputs(&self.cuts.block(0)).cells();
        outputs * self.channels.lanes * (self.stencil.taps() + TRANSPOSE_WORK)
    }

    /// A worker holds a vector for each tap, then for each cell of both windows.
    fn scratch(&self) -> usize {
        let block = self.cuts.block(0);
        let cells = self.tiling.inputs(&block).cells() + self.tiling.outputs(&block).cells();
        (self.stencil.taps() + cells) * self.channels.lanes
    }

    /// The first channel of a vector, and its channels.
    fn vector(&self, index: usize) -> (usize, Vectors) {
        let channels = piece(index, self.channels.lanes, self.channels.channels);
        (channels.start, self.channels.of(channels.len()))
    }

    /// The weights of a vector of channels, and their place at the start of `own`.
    fn weights(&self, index: usize, weights: *mut T, own: *mut T) -> Run<T> {
        let ((first, vectors), taps) = (self.vector(index), self.stencil.taps());
        let mut cells = Matrix { start: own, row: 0, column: vectors.lanes as isize };
        if self.stencil.is_adjoint {
            cells = Matrix { column: -cells.column, ..cells.at(0, taps - 1) };
        }
        let planes = Matrix::rows(weights, taps).at(first, 0);
        Run { vectors, planes, cells, rows: 1, columns: taps }
    }

    /// Gathers the sources of a term. Returns its operands, and the plane of its first channel.
    unsafe fn start(
        &self,
        vector: usize,
        term: usize,
        source: Matrix<T>,
        own: *mut T,
    ) -> (Operands<'_, T>, usize) {
        let ((first, vectors), blocks) = (self.vector(vector), self.cuts.count());
        let block = self.cuts.block(term % blocks);
        let (seen, covered) = (self.tiling.inputs(&block), self.tiling.outputs(&block));
        let inputs = own.wrapping_add(self.stencil.taps() * vectors.lanes);
        let outputs = inputs.wrapping_add(seen.cells() * vectors.lanes);
        let plane = term / blocks * self.channels.channels + first;
        // SAFETY: the scratch was sized for the largest block.
        unsafe { seen.gather(vectors, source.at(plane, 0), inputs) };
        let tiling = &self.tiling;
        (Operands { tiling, block, seen, covered, weights: own, inputs, outputs }, plane)
    }
}

/// The output, or the input's gradient.
struct Correlation<T> {
    plan: Depthwise<T>,
    schedule: Schedule,
}

impl<T: Float> Kernel for Correlation<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.schedule.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (plan, stencil) = (&self.plan, &self.plan.stencil);
        let (source, target) = (stencil.source(inputs[0]), stencil.target_mut(outputs[0]));
        let weights = Matrix::rows(operand::<T>(inputs[1], stencil.weights()), 0);
        let scratch = elements_mut(scratch, self.schedule.scratch(team.threads()));
        let (blocks, count) = (plan.cuts.count(), plan.channels.count());
        self.schedule.run(team, scratch, |item, own| {
            // In the order of memory: samples, then channels, then blocks.
            let (vector, term) =
                (item / blocks % count, item / (blocks * count) * blocks + item % blocks);
            let weights = plan.weights(vector, weights.at(0, 0).start, own);
            // SAFETY: every buffer's length is checked above, and items write different outputs.
            unsafe {
                weights.gather();
                let (operands, plane) = plan.start(vector, term, source, own);
                weights.vectors.isa.dispatch(Multiply::<T, false>(&operands));
                operands.covered.scatter(weights.vectors, target.at(plane, 0), operands.outputs);
            }
        });
        Ok(())
    }
}

struct WeightGradient<T> {
    plan: Depthwise<T>,
    part_terms: usize,
    split: SplitK,
}

impl<T: Float> Watched for WeightGradient<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.split.scratch(threads) * size_of::<T>()
    }

    fn run(
        &self,
        inputs: [&[u8]; 2],
        out: &mut [u8],
        scratch: &mut [u8],
        team: Team,
        watch: Watch,
    ) {
        let (plan, stencil) = (&self.plan, &self.plan.stencil);
        let (x, dy) = (stencil.source(inputs[0]), stencil.target(inputs[1]));
        self.split.run(out, scratch, team, |item, parts, own: *mut T| {
            let (part, vector) = (item / plan.channels.count(), item % plan.channels.count());
            let sums = plan.weights(vector, parts.start(part), own);
            // SAFETY: every buffer's length is checked, and items write different weights or parts.
            unsafe {
                own.write_bytes(0, stencil.taps() * sums.vectors.lanes);
                for term in piece(part, self.part_terms, plan.terms()) {
                    let (operands, plane) = plan.start(vector, term, x, own);
                    operands.covered.gather(sums.vectors, dy.at(plane, 0), operands.outputs);
                    sums.vectors.isa.dispatch(Multiply::<T, true>(&operands));
                }
                watch.report(0, sums.scatter());
            }
        });
    }
}
