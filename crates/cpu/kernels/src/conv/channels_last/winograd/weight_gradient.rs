//! The weights' gradient: summed over tiles at each point, and transformed back once.

use std::marker::PhantomData;
use std::ops::Range;

use super::blocking::{Blocking, PRODUCT};
use super::pass::Map;
use super::side::Side;
use super::weights::Piece;
use super::{Products, Values, Winograd};
use crate::Team;
use crate::conv::channels_last::Vectors;
use crate::conv::channels_last::guard::{Watch, Watched};
use crate::conv::channels_last::tiling::Cuts;
use crate::microkernels::{MANY_TASKS, Matrix, Schedule, SplitK, even_piece, piece};
use crate::simd::Float;

/// What the sums of a task should fit in: most of the L2 cache. Smaller pieces of the weights would
/// each transform the same tiles.
const SUM_BYTES: usize = 768 << 10;
/// What a block's values at the points should fit in.
const BLOCK_BYTES: usize = 320 << 10;
/// What loading and storing a vector of the sums costs a block, in vector multiply-adds.
const SUM_COST: usize = 4;
/// The tiles that hide it.
const FEWEST_TILES: usize = 32;
/// More would gain nothing, and take the windows out of the L1 cache.
const MOST_TILES: usize = 64;
/// The tiles in a part of the sum that pay well for transforming and joining its result.
const PART_TILES: usize = 128;

pub struct WeightGradient<T> {
    plan: Winograd,
    cuts: Cuts,
    /// The sources and the targets of a piece of the weights.
    piece: [usize; 2],
    part_blocks: usize,
    split: SplitK,
    /// The elements of a worker's scratch that hold the sums, the sources' values and the targets'.
    own: [usize; 3],
    element: PhantomData<T>,
}

impl<T: Float> WeightGradient<T> {
    pub fn new(plan: Winograd) -> Self {
        let Winograd { ref stencil, ref tiling, sources, targets } = plan;
        let points = plan.points();
        let room = SUM_BYTES / (points * size_of::<T>());
        let cut = |vectors: Vectors, most: usize| {
            even_piece(vectors.count(), most / vectors.lanes) * vectors.lanes
        };
        // Near-square pieces transform the least.
        let columns =
            cut(targets, room.isqrt().next_multiple_of(targets.lanes).max(room / sources.padded()));
        let rows = cut(sources, room / columns);
        let pieces =
            stencil.groups * stencil.sources.div_ceil(rows) * stencil.targets.div_ceil(columns);

        let total = stencil.batch * tiling.tiles();
        // A power of two divides evenly among the usual numbers of threads. A lone sample is most
        // likely one of a stage, which has a thread to itself.
        let fewest = if pieces % 2 == 1 && stencil.batch > 1 { 2 } else { 1 };
        let parts = 1 << (total / PART_TILES).min(MANY_TASKS.div_ceil(pieces)).max(fewest).ilog2();
        let tile_bytes = points * (rows + columns) * size_of::<T>();
        let most_tiles = (BLOCK_BYTES / tile_bytes).clamp(FEWEST_TILES, MOST_TILES);
        let cost = |blocking: &Blocking| {
            let products = (blocking.tiles + SUM_COST) * rows * columns / targets.lanes + PRODUCT;
            let sides = blocking.source_cost * rows / sources.lanes
                + blocking.target_cost * columns / targets.lanes;
            blocking.count.div_ceil(parts) * (points * products + sides)
        };
        let blocking =
            plan.blockings::<T>(most_tiles).min_by_key(cost).expect("a group is a block");
        let work = cost(&blocking) * targets.lanes;
        let Blocking { cuts, count, tiles, scratch, .. } = blocking;
        let part_blocks = count.div_ceil(parts);
        let parts = count.div_ceil(part_blocks);

        let own = [(rows, columns), (tiles, rows), (tiles, columns)]
            .map(|(rows, channels)| plan.values_len(rows, channels));
        let scratch = own.iter().sum::<usize>() + scratch.max(plan.weight_scratch(columns));
        let schedule = Schedule::new(parts * pieces, work, scratch);
        let split = SplitK { isa: targets.isa, schedule, parts, len: stencil.weights() };
        Self { plan, cuts, piece: [rows, columns], part_blocks, split, own, element: PhantomData }
    }

    /// Sums some blocks for one piece of a group's weights. Returns as `Run::scatter` does.
    unsafe fn sum(
        &self,
        (planes, dw): ([Matrix<T>; 2], *mut T),
        blocks: Range<usize>,
        (group, rows, columns): (usize, Range<usize>, Range<usize>),
        own: *mut T,
    ) -> f64 {
        let (tiling, [x, dy]) = (&self.plan.tiling, self.plan.grids(planes, group));
        let (x, dy) = (x.from(rows.start), dy.from(columns.start));
        let (sources, targets) =
            (self.plan.sources.of(rows.len()), self.plan.targets.of(columns.len()));
        let start = |array: usize| own.wrapping_add(self.own[..array].iter().sum());
        let (sums, scratch) = (Values::new(start(0), rows.len(), targets), start(3));
        for index in blocks.clone() {
            let block = self.cuts.block(index);
            let (seen, covered) = (Side::sources(tiling, &block), Side::targets(tiling, &block));
            let (terms, adds) = (seen.tiles(), index > blocks.start);
            let inputs = Values::new(start(1), terms, sources).part(0, sources);
            // SAFETY: the scratch was sized for the largest block.
            unsafe { seen.spread(sources, x, inputs, scratch) };
            let (a, a_step, rows) = (Matrix { column: 1, ..inputs }, inputs.column, rows.len());
            for (first, vectors) in targets.parts() {
                let (b, out) = (
                    Values::new(start(2), terms, vectors).part(0, vectors),
                    sums.part(first, vectors),
                );
                let products = Products { a, a_step, b, out, vectors, rows, terms, adds };
                // SAFETY: as above.
                unsafe {
                    covered.spread(vectors, dy.from(first), b, scratch);
                    self.plan.multiply(products);
                }
            }
        }
        let parts = targets.parts().map(|(first, targets)| {
            let piece = Piece {
                group,
                sources: rows.clone(),
                first_target: columns.start + first,
                targets,
            };
            // SAFETY: these weights are this task's alone.
            unsafe {
                self.plan.transform_weights(
                    Map::Collect,
                    piece,
                    [dw, scratch],
                    sums.part(first, targets),
                )
            }
        });
        parts.fold(0.0, f64::max)
    }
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
        let (stencil, [rows, columns]) = (&self.plan.stencil, self.piece);
        let (x, dy) = (stencil.source(inputs[0]), stencil.target(inputs[1]));
        let (down, across) = (stencil.sources.div_ceil(rows), stencil.targets.div_ceil(columns));
        self.split.run(out, scratch, team, |item, parts, own| {
            let (part, item) = (item % self.split.parts, item / self.split.parts);
            let blocks = piece(part, self.part_blocks, self.cuts.count());
            let rows = piece(item / across % down, rows, stencil.sources);
            let weights =
                (item / (down * across), rows, piece(item % across, columns, stencil.targets));
            // SAFETY: every buffer's length is checked, and items write different weights or parts.
            watch
                .report(0, unsafe { self.sum(([x, dy], parts.start(part)), blocks, weights, own) });
        });
    }
}
