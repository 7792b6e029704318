//! Cutting the outputs into tiles of a fixed size, and gathering those into blocks.
//!
//! Along a dilated axis a tile takes every `dilation`-th output, so that its taps are adjacent among
//! the cells that it sees. That many tiles interleave into a *group*.

use std::ops::Range;

use smallvec::SmallVec;

use super::window::{Span, Window};
use crate::Boundary;
use crate::conv::direct::Sweep;
use crate::microkernels::{even_piece, piece};

/// One axis, whose tiles have `outputs` each.
#[derive(Clone, Copy)]
pub struct TiledAxis {
    pub sweep: Sweep,
    pub outputs: usize,
}

impl TiledAxis {
    /// The cells that a tile sees.
    pub fn inputs(self) -> usize {
        self.outputs + self.sweep.taps - 1
    }

    /// The tiles of a group.
    pub fn phases(self) -> usize {
        if self.outputs == 1 { 1 } else { self.sweep.dilation }
    }

    /// The outputs of a group.
    pub fn period(self) -> usize {
        self.outputs * self.phases()
    }

    fn groups(self) -> usize {
        self.sweep.outputs.div_ceil(self.period())
    }
}

/// The tiles of one sample. The last along each axis may reach beyond the outputs.
#[derive(Clone)]
pub struct Tiling(pub SmallVec<[TiledAxis; 3]>);

/// The sizes of the blocks of a batch: first in samples, then in groups along each axis.
#[derive(Clone)]
pub struct Cuts(SmallVec<[Cut; 4]>);

#[derive(Clone, Copy)]
struct Cut {
    length: usize,
    extent: usize,
}

/// The same box of groups in each of some samples.
pub struct Block {
    pub samples: Range<usize>,
    pub groups: SmallVec<[Range<usize>; 3]>,
}

impl Tiling {
    pub fn volume(&self, length: impl Fn(TiledAxis) -> usize) -> usize {
        self.0.iter().copied().map(length).product()
    }

    pub fn tiles(&self) -> usize {
        self.volume(|axis| axis.groups() * axis.phases())
    }

    /// Blocks of up to `most` tiles, or of one group, that are as long as can be on the last axes.
    pub fn cuts(&self, batch: usize, most: usize) -> Cuts {
        let lengths = [batch].into_iter().chain(self.0.iter().map(|axis| axis.groups()));
        let mut cuts = Cuts(lengths.map(|length| Cut { length, extent: 1 }).collect());
        let mut room = most / self.volume(TiledAxis::phases);
        for cut in cuts.0.iter_mut().rev() {
            cut.extent = even_piece(cut.length, room);
            room = if cut.extent == cut.length { room / cut.length } else { 1 };
        }
        cuts
    }

    /// Blocks of many proportions, of up to `most` tiles or of one group. Only whole samples share one.
    pub fn all_cuts(&self, batch: usize, most: usize) -> Vec<Cuts> {
        const EXTENTS: [usize; 12] = [2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64];
        let (mut all, room) = (vec![self.cuts(batch, 0)], most / self.volume(TiledAxis::phases));
        for axis in (0..=self.0.len()).rev() {
            for index in 0..all.len() {
                let mut cuts = all[index].clone();
                let groups: usize = cuts.0.iter().map(|cut| cut.extent).product();
                let may_grow = axis > 0 || cuts.0[1..].iter().all(|cut| cut.extent == cut.length);
                for extent in EXTENTS.map(|limit| even_piece(cuts.0[axis].length, limit)) {
                    if may_grow && extent > cuts.0[axis].extent && groups * extent <= room {
                        cuts.0[axis].extent = extent;
                        all.push(cuts.clone());
                    }
                }
            }
        }
        all
    }

    /// The tiles that a block has in each of its samples.
    pub fn tiles_in(&self, block: &Block) -> usize {
        let groups: usize = block.groups.iter().map(Range::len).product();
        groups * self.volume(TiledAxis::phases)
    }

    /// The cells of the sources that a block sees.
    pub fn inputs(&self, block: &Block) -> Window {
        self.window(block, |Sweep { length, boundary, origin, taps, dilation, .. }, outputs| Span {
            start: origin + outputs.start as isize,
            cells: outputs.len() + (taps - 1) * dilation,
            length,
            boundary,
        })
    }

    /// The cells of the targets that a block covers.
    pub fn outputs(&self, block: &Block) -> Window {
        self.window(block, |sweep, outputs| Span {
            start: outputs.start as isize,
            cells: outputs.len(),
            length: sweep.outputs,
            boundary: Boundary::Zero,
        })
    }

    fn window(&self, block: &Block, span: fn(Sweep, Range<usize>) -> Span) -> Window {
        let spans = self.0.iter().zip(&block.groups).map(|(axis, groups)| {
            span(axis.sweep, groups.start * axis.period()..groups.end * axis.period())
        });
        Window(spans.collect())
    }
}

impl Cuts {
    pub fn count(&self) -> usize {
        self.0.iter().map(|cut| cut.length.div_ceil(cut.extent)).product()
    }

    /// The first is the largest along every axis.
    pub fn block(&self, mut index: usize) -> Block {
        let mut groups = SmallVec::from_elem(0..0, self.0.len() - 1);
        for (range, &Cut { length, extent }) in groups.iter_mut().zip(&self.0[1..]).rev() {
            let count = length.div_ceil(extent);
            *range = piece(index % count, extent, length);
            index /= count;
        }
        Block { samples: piece(index, self.0[0].extent, self.0[0].length), groups }
    }
}
