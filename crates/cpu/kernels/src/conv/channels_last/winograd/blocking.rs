//! The ways to gather tiles into blocks, and what each costs. Costs are in vector multiply-adds.

use super::Winograd;
use super::side::Side;
use crate::conv::channels_last::tiling::Cuts;
use crate::conv::channels_last::window::Window;

/// Of moving a cell between a grid and a window, with its first pass.
const CELL: usize = 9;
/// Of the later passes, for each value at a point.
const VALUE: usize = 3;
/// Of starting a window, and of starting a product.
const WINDOW: usize = 400;
pub const PRODUCT: usize = 60;

pub struct Blocking {
    pub cuts: Cuts,
    pub count: usize,
    /// Those of the largest block. So are the costs.
    pub tiles: usize,
    /// Of taking one vector of sources, and of targets, between the grid and the points.
    pub source_cost: usize,
    pub target_cost: usize,
    /// The elements that a [`Side`] needs.
    pub scratch: usize,
}

impl Winograd {
    /// Blocks of up to `most` tiles, or of one group.
    pub(super) fn blockings<T>(&self, most: usize) -> impl Iterator<Item = Blocking> {
        let tiling = &self.tiling;
        tiling.all_cuts(self.stencil.batch, most).into_iter().map(move |cuts| {
            let block = cuts.block(0);
            let (samples, tiles) =
                (block.samples.len(), block.samples.len() * tiling.tiles_in(&block));
            let cost = |window: Window| {
                let cells = window.transposed_cells(self.sources.lanes);
                samples * (WINDOW + CELL * cells) + VALUE * tiles * self.points()
            };
            Blocking {
                count: cuts.count(),
                source_cost: cost(tiling.inputs(&block)),
                target_cost: cost(tiling.outputs(&block)),
                scratch: Side::sources(tiling, &block).scratch::<T>(),
                cuts,
                tiles,
            }
        })
    }
}
