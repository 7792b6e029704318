//! Weighted sums over taps and channels: the output, and the core of the input gradient.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::Lengths;
use super::blocks::Blocks;
use super::channels::{Channels, Share};
use super::patch::{OffsetTable, Patch, Sweep};
use super::walk::Direction;
use crate::kernel::elements_mut;
use crate::microkernels::{Listed, Matrix, Product, RowStarts, Schedule, operand};
use crate::simd::Float;
use crate::{ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// The most terms, channels times taps, that are summed in registers at once.
const DEPTH: usize = 320;
const FEW_TARGETS: usize = 32;

/// Where a correlation finds its weights: the first, and the step along each of their axes.
pub struct WeightLayout {
    pub first: usize,
    pub group: usize,
    pub target: usize,
    pub source: usize,
    pub taps: SmallVec<[isize; 3]>,
}

/// `target[t, i] = Σ weight[t, s, tap] source[s, position(i, tap)]`, a block at a time.
pub struct Correlation<T> {
    pub isa: InstructionSet,
    pub channels: Channels,
    pub blocks: Blocks,
    patch: Patch,
    weights: WeightLayout,
    /// For each tap of each channel of a chunk, its place among the weights and in the patch.
    weight_offsets: Vec<isize>,
    patch_offsets: Vec<isize>,
    element: PhantomData<T>,
}

/// The source and the weights of a correlation.
#[derive(Clone, Copy)]
pub struct Inputs<T>(pub [Matrix<T>; 2]);

impl<T: Float> Inputs<T> {
    /// Checks that the buffers are as long as their shapes.
    pub fn new(inputs: &[&[u8]], lengths: Lengths) -> Self {
        Self([0, 1].map(|index| Matrix::rows(operand(inputs[index], lengths[index]), 0)))
    }
}

impl<T: Float> Correlation<T> {
    pub fn new(
        isa: InstructionSet,
        [groups, sources, targets]: [usize; 3],
        sweeps: &[Sweep],
        weights: WeightLayout,
    ) -> Self {
        let taps = sweeps.iter().map(|sweep| sweep.taps).product();
        let points = sweeps.iter().map(|sweep| sweep.outputs).product();
        // With few targets, copying the patch is much of the cost. Fewer channels leave room for
        // larger blocks, and so for less halo, which neighbouring blocks both copy.
        let depth = if targets > FEW_TARGETS { DEPTH } else { DEPTH / 2 };
        let channels = Channels::new([groups, sources, targets, taps], depth, points);
        let (blocks, patch) = Patch::plan::<T>(sweeps, channels.copied());
        let mut table = OffsetTable::new();
        for (sweep, step) in sweeps.iter().zip(&weights.taps).rev() {
            table.repeat(sweep.taps, |tap| tap as isize * step);
        }
        table.repeat(channels.source_chunk, |source| (source * weights.source) as isize);
        let (weight_offsets, patch_offsets) = (table.0, patch.tap_offsets(channels.source_chunk));
        let element = PhantomData;
        Self { isa, channels, blocks, patch, weights, weight_offsets, patch_offsets, element }
    }

    /// The elements of scratch that [`Correlation::compute`] needs.
    pub fn scratch(&self) -> usize {
        self.channels.copied() * self.patch.channel_pitch
    }

    /// The multiply-adds of one share of one block.
    pub fn work(&self) -> usize {
        self.channels.share_work() * self.blocks.points()
    }

    /// Writes one block of a share's channels to the rows of `out`, with runs `run_pitch` apart.
    ///
    /// # Safety
    /// The inputs, `out` and `scratch` are valid, and nothing else uses the last two.
    pub unsafe fn compute(
        &self,
        Inputs([source, weights]): Inputs<T>,
        (sample, share, index): (usize, &Share, usize),
        (out, run_pitch): (Matrix<T>, usize),
        scratch: *mut T,
    ) {
        let Self { isa, channels, ref patch, weights: ref layout, .. } = *self;
        let block = self.blocks.block(index);
        for chunk in 0..channels.source_chunks() {
            let sources = channels.sources_in(chunk);
            let planes = (source.start, channels.source_planes(sample, share, &sources));
            // SAFETY: scratch holds a patch of a chunk's channels.
            unsafe { patch.transfer(isa, Direction::Gather, planes, index, scratch) };
            let terms = sources.len() * channels.taps;
            let steps =
                Listed { a: &self.weight_offsets[..terms], b: &self.patch_offsets[..terms] };
            let first =
                layout.first + share.targets.start * layout.target + sources.start * layout.source;
            for (member, group) in share.groups.clone().enumerate() {
                let cells = scratch.wrapping_add(member * sources.len() * patch.channel_pitch);
                for run in 0..block.runs {
                    let out = out.at(member * share.targets.len(), run * run_pitch);
                    let product = Product {
                        a: weights.start.wrapping_add(first + group * layout.group),
                        a_rows: RowStarts::Every(layout.target as isize),
                        b: cells.wrapping_add(run * patch.run_pitch),
                        steps,
                        addend: (chunk > 0).then_some(out),
                        out,
                        rows: share.targets.len(),
                        columns: block.run_len,
                    };
                    // SAFETY: the tables stay within the weights and the patch just filled.
                    unsafe { product.run(isa) };
                }
            }
        }
    }
}

/// A correlation whose grid of outputs is the kernel's own.
pub struct Direct<T> {
    correlation: Correlation<T>,
    schedule: Schedule,
    lengths: Lengths,
}

impl<T: Float> Direct<T> {
    pub fn new(correlation: Correlation<T>, batch: usize, lengths: Lengths) -> Self {
        let items = batch * correlation.channels.shares() * correlation.blocks.count();
        let schedule = Schedule::new(items, correlation.work(), correlation.scratch());
        Self { correlation, schedule, lengths }
    }

    /// The convolution itself.
    pub fn forward(isa: InstructionSet, shape: &ConvShape, lengths: Lengths) -> Self {
        let (sources, targets) = (shape.channels / shape.groups, shape.filters / shape.groups);
        let channels = [shape.groups, sources, targets];
        let sweeps: SmallVec<[_; 3]> = shape.axes.iter().map(Sweep::forward).collect();
        let weights = WeightLayout::forward(shape);
        Self::new(Correlation::new(isa, channels, &sweeps, weights), shape.batch, lengths)
    }
}

impl WeightLayout {
    /// The dense `[filters, channels / groups, taps...]`.
    pub fn forward(shape: &ConvShape) -> Self {
        let mut taps = SmallVec::from_elem(0, shape.axes.len());
        let mut source = 1;
        for (step, axis) in taps.iter_mut().zip(&shape.axes).rev() {
            *step = source as isize;
            source *= axis.taps;
        }
        let target = shape.channels / shape.groups * source;
        Self { first: 0, group: shape.filters / shape.groups * target, target, source, taps }
    }
}

impl<T: Float> Kernel for Direct<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.schedule.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let Correlation { channels, ref blocks, .. } = self.correlation;
        let inputs = Inputs::new(inputs, self.lengths);
        let out = Matrix::rows(
            elements_mut::<T>(outputs[0], self.lengths[2]).as_mut_ptr(),
            blocks.plane(),
        );
        let scratch = elements_mut(scratch, self.schedule.scratch(team.threads()));
        self.schedule.run(team, scratch, |item, own| {
            let (item, block) = (item / blocks.count(), item % blocks.count());
            let (sample, share) =
                (item / channels.shares(), channels.share(item % channels.shares()));
            let out =
                out.at(channels.target_planes(sample, &share).start, blocks.block(block).start);
            let out = (out, blocks.run_pitch());
            // SAFETY: every buffer's length is checked above, and items write different outputs.
            unsafe { self.correlation.compute(inputs, (sample, &share, block), out, own) };
        });
        Ok(())
    }
}
