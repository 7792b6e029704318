//! Cutting a grid of outputs into blocks whose inputs fit in cache.

use std::ops::Range;

use smallvec::SmallVec;

use crate::microkernels::piece;

/// A run this long wastes little in its last vector.
const LONG_RUN: usize = 128;
/// A run that is cut within a row is a multiple of this, and so of whole panels.
const RUN_UNIT: usize = 64;
/// The most outputs in a block, so that one grid gives many tasks.
const LARGEST_BLOCK: usize = 4096;
/// The size of patch that a block is shrunk to: half of a small second-level cache.
const PATCH_BYTES: usize = 256 << 10;

/// How one axis of the outputs is cut.
#[derive(Clone, Copy)]
pub struct Cut {
    outputs: usize,
    /// The outputs of a full block.
    pub extent: usize,
    count: usize,
    /// The number of blocks that the later axes make.
    pub later_blocks: usize,
    /// The step in the dense grid.
    pitch: usize,
}

impl Cut {
    /// The outputs that a block has along this axis.
    #[inline]
    pub fn range(&self, block: usize) -> Range<usize> {
        let index = if self.count == 1 { 0 } else { block / self.later_blocks % self.count };
        piece(index, self.extent, self.outputs)
    }
}

/// A block is some *runs*, each contiguous in the dense grid. A run spans part of the run axis and
/// all of the later ones; the runs follow each other along the axis before it.
#[derive(Clone)]
pub struct Blocks {
    pub cuts: SmallVec<[Cut; 3]>,
    pub run_axis: usize,
}

/// Where a block lies in the dense grid.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub runs: usize,
    pub run_len: usize,
}

impl Blocks {
    /// The largest blocks of a grid for which `patch_bytes` is small enough.
    pub fn new(outputs: impl Iterator<Item = usize>, patch_bytes: impl Fn(&Self) -> usize) -> Self {
        let single = |outputs| Cut { outputs, extent: 1, count: 1, later_blocks: 1, pitch: 1 };
        let mut cuts: SmallVec<[Cut; 3]> = outputs.map(single).collect();
        for axis in (1..cuts.len()).rev() {
            cuts[axis - 1].pitch = cuts[axis].pitch * cuts[axis].outputs;
        }
        let run_axis =
            cuts.iter().rposition(|cut| cut.outputs * cut.pitch >= LONG_RUN).unwrap_or(0);
        cuts[run_axis.saturating_sub(1)..].iter_mut().for_each(|cut| cut.extent = cut.outputs);

        let mut blocks = Self { cuts, run_axis };
        let mut bytes = patch_bytes(&blocks);
        while bytes > PATCH_BYTES || blocks.points() > LARGEST_BLOCK {
            let halves = [blocks.with_fewer_runs(), blocks.with_shorter_runs()];
            let sized = halves.into_iter().flatten().map(|half| (patch_bytes(&half), half));
            let Some(smaller) = sized.min_by_key(|&(bytes, _)| bytes) else { break };
            (bytes, blocks) = smaller;
        }
        let mut later_blocks = 1;
        for cut in blocks.cuts.iter_mut().rev() {
            (cut.count, cut.later_blocks) = (cut.outputs.div_ceil(cut.extent), later_blocks);
            later_blocks *= cut.count;
        }
        blocks
    }

    fn with_fewer_runs(&self) -> Option<Self> {
        let axis = self.run_axis.checked_sub(1)?;
        let extent = self.cuts[axis].extent;
        (extent > 1).then(|| self.with_extent(axis, extent.div_ceil(2)))
    }

    fn with_shorter_runs(&self) -> Option<Self> {
        let Cut { extent, pitch, .. } = self.cuts[self.run_axis];
        let half = extent.div_ceil(2).next_multiple_of(if pitch == 1 { RUN_UNIT } else { 1 });
        (half < extent && half * pitch >= LONG_RUN).then(|| self.with_extent(self.run_axis, half))
    }

    fn with_extent(&self, axis: usize, extent: usize) -> Self {
        let mut blocks = Self { cuts: SmallVec::from_slice(&self.cuts), ..*self };
        blocks.cuts[axis].extent = extent;
        blocks
    }

    pub fn count(&self) -> usize {
        self.cuts[0].count * self.cuts[0].later_blocks
    }

    /// The outputs of a full block.
    pub fn points(&self) -> usize {
        self.cuts.iter().map(|cut| cut.extent).product()
    }

    /// The outputs of the whole grid.
    pub fn plane(&self) -> usize {
        self.cuts[0].outputs * self.cuts[0].pitch
    }

    /// The step from one run to the next in the dense grid.
    pub fn run_pitch(&self) -> usize {
        self.cuts[self.run_axis].outputs * self.cuts[self.run_axis].pitch
    }

    pub fn block(&self, index: usize) -> Block {
        let mut block = Block { start: 0, runs: 1, run_len: 1 };
        for cut in &self.cuts[..=self.run_axis] {
            let range = cut.range(index);
            block.start += range.start * cut.pitch;
            block.run_len = range.len() * cut.pitch;
        }
        if let Some(axis) = self.run_axis.checked_sub(1) {
            block.runs = self.cuts[axis].range(index).len();
        }
        block
    }
}
