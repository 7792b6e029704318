//! The weights' gradient: summed over tiles at each point, and transformed back once.
//!
//! The blocks and the parts of the sum fix its order, so they follow from the shape. The weights may
//! be cut into pieces to suit the team.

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
use crate::microkernels::{MANY_TASKS, Matrix, Schedule, SplitK, piece};
use crate::simd::Float;

/// Sums up to this size stay in the L2 cache, beside a block's values of up to the next.
const CACHED_SUM_BYTES: usize = 512 << 10;
const CACHED_BLOCK_BYTES: usize = 320 << 10;
/// Larger sums are streamed, by blocks that are large enough to hide it. Cutting them to fit would
/// cost more, since every piece transforms its tiles anew. These only bound the scratch.
const MOST_SUM_BYTES: usize = 4 << 20;
const MOST_BLOCK_BYTES: usize = 8 << 20;
/// For cached and for streamed sums: what a block pays for a vector of them, in vector
/// multiply-adds, and the bounds on its tiles.
const SUM_COST: [usize; 2] = [4, 10];
const FEWEST_TILES: usize = 32;
const MOST_TILES: [usize; 2] = [64, 144];
/// The tiles in a part of the sum that pay for transforming and joining its result: well, and just.
const PART_TILES: [usize; 2] = [128, 24];
/// The fewest channels along a side of a piece that still do far more multiplying than transforming.
const PIECE_CHANNELS: usize = 64;

pub struct WeightGradient<T> {
    plan: Winograd,
    blocking: Blocking,
    parts: usize,
    /// The sources and the targets of the largest piece of the weights.
    largest: [usize; 2],
    /// The elements of a worker's scratch that hold the sums, the sources' values, the targets' and
    /// a side's scratch.
    own: [usize; 4],
    element: PhantomData<T>,
}

/// The channels of each of about so many pieces.
fn cut(vectors: Vectors, pieces: usize) -> usize {
    vectors.count().div_ceil(pieces) * vectors.lanes
}

impl Winograd {
    fn pieces(&self, [rows, columns]: [usize; 2]) -> usize {
        let stencil = &self.stencil;
        stencil.groups * stencil.sources.div_ceil(rows) * stencil.targets.div_ceil(columns)
    }

    fn is_streamed<T>(&self, [rows, columns]: [usize; 2]) -> bool {
        self.points() * rows * columns * size_of::<T>() > CACHED_SUM_BYTES
    }

    /// Of one part of the sum for one piece, in vector multiply-adds.
    fn sum_cost<T>(&self, blocking: &Blocking, parts: usize, piece: [usize; 2]) -> usize {
        let (sources, targets) = (piece[0] / self.sources.lanes, piece[1] / self.targets.lanes);
        let terms = blocking.tiles + SUM_COST[usize::from(self.is_streamed::<T>(piece))];
        let products = self.points() * (terms * piece[0] * targets + PRODUCT);
        let sides = sources * blocking.source_cost + targets * blocking.target_cost;
        blocking.count.div_ceil(parts) * (products + sides)
    }
}

impl<T: Float> WeightGradient<T> {
    pub fn new(plan: Winograd) -> Self {
        let Winograd { ref stencil, ref tiling, sources, targets } = plan;
        // Near-square pieces transform the least.
        let room = MOST_SUM_BYTES / (plan.points() * size_of::<T>());
        let columns =
            cut(targets, targets.padded().div_ceil(room.isqrt().max(room / sources.padded())));
        let rows = cut(sources, sources.padded().div_ceil(room / columns));
        let (largest, is_streamed) = ([rows, columns], plan.is_streamed::<T>([rows, columns]));

        // A power of two divides evenly among the usual numbers of threads. A lone sample is most
        // likely one of a stage, which has a thread to itself.
        let (total, pieces) = (stencil.batch * tiling.tiles(), plan.pieces([PIECE_CHANNELS; 2]));
        let fewest =
            if pieces == 1 && stencil.batch > 1 { (total / PART_TILES[1]).clamp(1, 2) } else { 1 };
        let parts =
            1 << (total / PART_TILES[0]).min(MANY_TASKS.div_ceil(pieces)).max(fewest).ilog2();
        let bytes = if is_streamed { MOST_BLOCK_BYTES } else { CACHED_BLOCK_BYTES };
        let most_tiles = bytes / (plan.points() * (rows + columns) * size_of::<T>());
        let blockings = plan
            .blockings::<T>(most_tiles.clamp(FEWEST_TILES, MOST_TILES[usize::from(is_streamed)]));
        let blocking =
            blockings.min_by_key(|blocking| plan.sum_cost::<T>(blocking, parts, largest));
        let blocking = blocking.expect("a group of tiles is a block");
        let parts = blocking.count.div_ceil(blocking.count.div_ceil(parts));
        let own = [
            plan.values_len(rows, columns),
            plan.values_len(blocking.tiles, rows),
            plan.values_len(blocking.tiles, columns),
            blocking.scratch.max(plan.weight_scratch(columns)),
        ];
        Self { plan, blocking, parts, largest, own, element: PhantomData }
    }

    /// The pieces with which a team is done soonest, and their schedule.
    fn divide(&self, threads: usize) -> ([usize; 2], SplitK) {
        const MOST_CUTS: usize = 4;
        let Self { ref plan, ref blocking, parts, largest, .. } = *self;
        let (items, cost) = (
            |piece| parts * plan.pieces(piece),
            |piece| plan.sum_cost::<T>(blocking, parts, piece),
        );
        let cuts = |vectors: Vectors, most: usize| {
            (1..=threads.min(MOST_CUTS)).map(move |pieces| cut(vectors.of(most), pieces))
        };
        let pieces = cuts(plan.sources, largest[0])
            .flat_map(|rows| cuts(plan.targets, largest[1]).map(move |columns| [rows, columns]));
        let piece = pieces
            .min_by_key(|&piece| items(piece).div_ceil(threads) * cost(piece))
            .unwrap_or(largest);
        let schedule =
            Schedule::new(items(piece), cost(piece) * plan.targets.lanes, self.own.iter().sum());
        (piece, SplitK { isa: plan.targets.isa, schedule, parts, len: plan.stencil.weights() })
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
        let (x, dy) = (x.skip(rows.start), dy.skip(columns.start));
        let (sources, targets) =
            (self.plan.sources.of(rows.len()), self.plan.targets.of(columns.len()));
        let start = |array: usize| own.wrapping_add(self.own[..array].iter().sum());
        let (sums, scratch) = (Values::new(start(0), rows.len(), targets), start(3));
        for index in blocks.clone() {
            let block = self.blocking.cuts.block(index);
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
                    covered.spread(vectors, dy.skip(first), b, scratch);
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
        self.divide(threads).1.scratch(threads) * size_of::<T>()
    }

    fn run(
        &self,
        inputs: [&[u8]; 2],
        out: &mut [u8],
        scratch: &mut [u8],
        team: Team,
        watch: Watch,
    ) {
        let (stencil, ([rows, columns], split)) = (&self.plan.stencil, self.divide(team.threads()));
        let blocks = self.blocking.count;
        let (x, dy) = (stencil.source(inputs[0]), stencil.target(inputs[1]));
        let (down, across) = (stencil.sources.div_ceil(rows), stencil.targets.div_ceil(columns));
        split.run(out, scratch, team, |item, parts, own| {
            let (part, item) = (item % self.parts, item / self.parts);
            let blocks = piece(part, blocks.div_ceil(self.parts), blocks);
            let rows = piece(item / across % down, rows, stencil.sources);
            let weights =
                (item / (down * across), rows, piece(item % across, columns, stencil.targets));
            // SAFETY: every buffer's length is checked, and items write different weights or parts.
            watch
                .report(0, unsafe { self.sum(([x, dy], parts.start(part)), blocks, weights, own) });
        });
    }
}
