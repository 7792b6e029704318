//! The geometry that pools share: the cells in each window, and the tiles that tasks work on.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{PoolAxis, Windows};

/// Windows with this many adjacent cells are read with vectors along the window.
const LONG_WINDOW: usize = 16;

/// Evenly spaced cells of an axis. The spacing is the same for all spans of the axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub first: usize,
    pub count: usize,
}

/// The windows of an axis that lie wholly inside it and follow each other at a fixed stride.
#[derive(Clone, Default)]
pub(super) struct Regular {
    pub outputs: Range<usize>,
    /// The first cell of the first of them.
    pub first: usize,
    pub taps: usize,
    pub stride: usize,
}

/// The real cells in each window of an axis.
pub(super) struct AxisSpans {
    pub input: usize,
    pub spans: Vec<Span>,
    /// The spacing of the cells in a span.
    pub step: usize,
    pub regular: Regular,
}

impl AxisSpans {
    pub fn new(axis: PoolAxis) -> Self {
        let PoolAxis { input, output, windows } = axis;
        let (spans, step, regular): (Vec<_>, _, _) = match windows {
            Windows::Adaptive => {
                let span = |at: usize| {
                    let first = at * input / output;
                    Span { first, count: ((at + 1) * input).div_ceil(output) - first }
                };
                ((0..output).map(span).collect(), 1, Regular::default())
            }
            Windows::Sliding { taps, stride, dilation, before, .. } => {
                let span = |at: usize| {
                    let skipped = taps_below(before, at * stride, taps, dilation);
                    match taps_below(before + input, at * stride, taps, dilation) - skipped {
                        0 => Span::default(),
                        count => Span { first: at * stride + skipped * dilation - before, count },
                    }
                };
                let spans: Vec<_> = (0..output).map(span).collect();
                let whole = |span: &Span| span.count == taps && taps > 0;
                let regular = spans.iter().position(whole).map(|start| {
                    let count = spans[start..].iter().take_while(|span| whole(span)).count();
                    Regular {
                        outputs: start..start + count,
                        first: spans[start].first,
                        taps,
                        stride,
                    }
                });
                (spans, dilation, regular.unwrap_or_default())
            }
        };
        Self { input, spans, step, regular }
    }

    /// Whether the windows cut the axis into equal parts, so that rows can be pooled as one.
    pub fn is_partition(&self) -> bool {
        let Regular { outputs, taps, stride, .. } = &self.regular;
        let all_regular = outputs.len() == self.spans.len() && !outputs.is_empty();
        all_regular && self.step == 1 && taps == stride && outputs.len() * taps == self.input
    }

    /// The regular windows, if they are better read with one vector lane for each.
    pub fn across_lanes(&self) -> Regular {
        let Regular { taps, stride, .. } = self.regular;
        let long = self.step == 1 && taps >= LONG_WINDOW;
        if long && (stride > 2 || self.regular.outputs.len() < 4) {
            Regular::default()
        } else {
            self.regular.clone()
        }
    }
}

/// How many taps of the window that starts at `start` lie below `limit`.
pub(super) fn taps_below(limit: usize, start: usize, taps: usize, dilation: usize) -> usize {
    match limit.saturating_sub(start) {
        0 => 0,
        room if room >= taps * dilation => taps,
        room => room.div_ceil(dilation),
    }
}

/// The same pool in its simplest terms: adaptive windows of one size become sliding ones, and
/// neighbouring axes that are pooled whole become one.
pub(super) fn simplified(axes: &[PoolAxis]) -> SmallVec<[PoolAxis; 4]> {
    let is_whole = |axis: &PoolAxis| {
        axis.output == 1
            && match axis.windows {
                Windows::Adaptive => true,
                Windows::Sliding { taps, dilation, before, .. } => {
                    (taps, dilation, before) == (axis.input, 1, 0)
                }
            }
    };
    let simplify = |run: &[PoolAxis]| match *run {
        [PoolAxis { input, output, windows: Windows::Adaptive }]
            if input > 0 && output > 0 && input % output == 0 =>
        {
            partition(output, input / output)
        }
        [axis] => axis,
        _ => partition(1, run.iter().map(|axis| axis.input).product()),
    };
    axes.chunk_by(|a, b| is_whole(a) && is_whole(b)).map(simplify).collect()
}

/// An axis of `output` adjacent windows.
pub(super) fn partition(output: usize, taps: usize) -> PoolAxis {
    let windows = Windows::Sliding { taps, stride: taps, dilation: 1, before: 0, after: 0 };
    PoolAxis { input: output * taps, output, windows }
}

/// A cut of `[planes, slices, ..]` into runs of whole planes, or else runs of one plane's slices.
pub(super) struct Tiling {
    planes: usize,
    slices: usize,
    pub planes_per_tile: usize,
    pub slices_per_tile: usize,
}

/// One contiguous part of a [`Tiling`].
pub(super) struct Tile {
    pub planes: Range<usize>,
    pub slices: Range<usize>,
}

impl Tiling {
    /// Tiles of at most `budget` slices.
    pub fn new(planes: usize, slices: usize, budget: usize) -> Self {
        let planes_per_tile = (budget / slices.max(1)).min(planes).max(1);
        let tiles_per_plane = slices.div_ceil(budget.max(1)).max(1);
        let slices_per_tile = slices.div_ceil(tiles_per_plane).max(1);
        Self { planes, slices, planes_per_tile, slices_per_tile }
    }

    pub fn len(&self) -> usize {
        self.planes.div_ceil(self.planes_per_tile) * self.slices.div_ceil(self.slices_per_tile)
    }

    pub fn tile(&self, index: usize) -> Tile {
        let per_plane = self.slices.div_ceil(self.slices_per_tile);
        let plane = index / per_plane * self.planes_per_tile;
        let slice = index % per_plane * self.slices_per_tile;
        Tile {
            planes: plane..self.planes.min(plane + self.planes_per_tile),
            slices: slice..self.slices.min(slice + self.slices_per_tile),
        }
    }

    /// Where `tile` lies in an array whose slices hold `slice_len` elements.
    pub fn elements(&self, tile: &Tile, slice_len: usize) -> Range<usize> {
        let start = (tile.planes.start * self.slices + tile.slices.start) * slice_len;
        start..start + tile.planes.len() * tile.slices.len() * slice_len
    }
}
