//! The output or the input's gradient. A block's sources are transformed once, and then multiplied
//! into one *panel* of targets after another.
//!
//! A tile's bits do not depend on its block, so the work may be divided to suit the team.

use std::marker::PhantomData;
use std::ops::Range;

use super::blocking::{Blocking, PRODUCT};
use super::pass::Map;
use super::side::{Grid, Side};
use super::weights::Piece;
use super::{Products, Values, Winograd};
use crate::Team;
use crate::conv::channels_last::Vectors;
use crate::conv::channels_last::guard::{Watch, Watched};
use crate::conv::channels_last::tiling::Block;
use crate::kernel::elements_mut;
use crate::microkernels::{
    Matrix, Schedule, even_piece, operand, piece, whole_lines, widest_panel,
};
use crate::simd::Float;

/// What a block's values at the points should fit in: a part of the L2 cache.
const BLOCK_BYTES: usize = 320 << 10;
/// Transformed weights up to this size stay in the L2 cache beside a block.
const CACHED_WEIGHT_BYTES: usize = 640 << 10;
/// The tiles that hide the loading of weights from the L2 cache.
const FEWEST_TILES: usize = 16;
/// The tiles that hide their loading from beyond it. More would take the windows out of the L1 cache.
const MOST_TILES: usize = 64;
/// The blockings that are kept for a team to choose from.
const BLOCKINGS: usize = 12;

/// Who transforms the weights.
#[derive(Clone, Copy, PartialEq)]
enum Weights {
    /// They stay in cache, where it is faster to make them than to fetch them from another core's.
    EachWorker,
    /// Each block makes a panel's just before it uses them, so that they never leave the cache.
    EachBlock,
    /// The team makes them first, and each block streams them.
    Shared,
}

impl Weights {
    /// What a block pays for a vector of them, in vector multiply-adds.
    fn cost(self, blocks: usize) -> usize {
        match self {
            Self::EachWorker => 1,
            Self::EachBlock => 7,
            Self::Shared => 3 + 12 / blocks,
        }
    }
}

/// A division of the work into items: each block of each group, in shares of so many panels.
#[derive(Clone, Copy)]
struct Division<'a> {
    blocking: &'a Blocking,
    panels: usize,
    weights: Weights,
}

pub struct Correlation<T> {
    plan: Winograd,
    /// The targets of a panel, and how many panels a group has.
    panel: usize,
    panels: usize,
    is_cached: bool,
    /// Each has another number of blocks. The first is best for one thread.
    blockings: Vec<Blocking>,
    /// Where a worker's scratch has its weights, the sources' values, the targets', a side's scratch
    /// and its end. Its first element is zero until it holds the weights.
    own: [usize; 5],
    element: PhantomData<T>,
}

impl<T: Float> Correlation<T> {
    pub fn new(plan: Winograd) -> Self {
        let Winograd { ref stencil, sources, targets, .. } = plan;
        let vector_bytes = plan.points() * sources.channels * targets.lanes * size_of::<T>();
        let is_cached = stencil.groups * targets.count() * vector_bytes <= CACHED_WEIGHT_BYTES;
        let widest = widest_panel(targets.isa.lanes_and_registers::<T>().1);
        let vectors =
            even_piece(targets.count(), (CACHED_WEIGHT_BYTES / vector_bytes).clamp(2, widest));
        let (panel, panels) = (vectors * targets.lanes, targets.count().div_ceil(vectors));
        let tile_bytes = plan.points() * (sources.padded() + panel) * size_of::<T>();
        let most_tiles = match is_cached {
            true => (BLOCK_BYTES / tile_bytes).clamp(FEWEST_TILES, MOST_TILES),
            false => MOST_TILES,
        };
        let mut blockings: Vec<_> = plan.blockings::<T>(most_tiles).collect();
        let (own, element) = ([0; 5], PhantomData);
        let mut kernel =
            Self { plan, panel, panels, is_cached, blockings: Vec::new(), own, element };
        blockings.sort_by_cached_key(|blocking| {
            blocking.count * kernel.cost(kernel.division(blocking, panels))
        });
        for blocking in blockings {
            let kept = &mut kernel.blockings;
            if kept.len() < BLOCKINGS && kept.iter().all(|other| other.count != blocking.count) {
                kept.push(blocking);
            }
        }
        kernel.own = kernel.layout();
        kernel
    }

    fn layout(&self) -> [usize; 5] {
        let most = |len: fn(&Blocking) -> usize| self.blockings.iter().map(len).fold(0, usize::max);
        let (plan, tiles) = (&self.plan, most(|blocking| blocking.tiles));
        let lengths = [
            1,
            self.panel_len() * if self.is_cached { self.all_panels() } else { 1 },
            plan.values_len(tiles, plan.sources.padded()),
            plan.values_len(tiles, self.panel),
            most(|blocking| blocking.scratch).max(plan.weight_scratch(self.panel)),
        ];
        let mut end = 0;
        lengths.map(|len| {
            end += whole_lines(len);
            end
        })
    }

    fn all_panels(&self) -> usize {
        self.plan.stencil.groups * self.panels
    }

    /// The elements of one panel's transformed weights.
    fn panel_len(&self) -> usize {
        self.plan.values_len(self.plan.sources.channels, self.panel)
    }

    fn shared_len(&self) -> usize {
        let is_used = |blocking| self.division(blocking, 1).weights == Weights::Shared;
        usize::from(self.blockings.iter().any(is_used)) * self.all_panels() * self.panel_len()
    }

    fn division<'a>(&self, blocking: &'a Blocking, panels: usize) -> Division<'a> {
        let weights = match blocking.count {
            _ if self.is_cached => Weights::EachWorker,
            blocks if Weights::EachBlock.cost(blocks) <= Weights::Shared.cost(blocks) => {
                Weights::EachBlock
            }
            _ => Weights::Shared,
        };
        Division { blocking, panels, weights }
    }

    /// Of the largest item, in vector multiply-adds.
    fn cost(&self, Division { blocking, panels, weights }: Division) -> usize {
        // A product takes as long for fewer rows, whose sums cannot keep the multipliers busy.
        const ROWS: usize = 4;
        let Winograd { sources, targets, .. } = self.plan;
        let vectors = targets.count().min(panels * self.panel / targets.lanes);
        let rows = blocking.tiles.next_multiple_of(ROWS) + weights.cost(blocking.count);
        let products = self.plan.points() * (rows * sources.channels * vectors + panels * PRODUCT);
        products + sources.count() * blocking.source_cost + vectors * blocking.target_cost
    }

    fn items(&self, division: Division) -> usize {
        self.plan.stencil.groups * self.panels.div_ceil(division.panels) * division.blocking.count
    }

    /// The division with which a team is done soonest.
    fn divide(&self, threads: usize) -> Division<'_> {
        let alone = self.division(&self.blockings[0], self.panels);
        if threads == 1 {
            return alone;
        }
        let shares = [self.panels, self.panels.div_ceil(2), self.panels.div_ceil(threads)];
        let all = self
            .blockings
            .iter()
            .flat_map(|blocking| shares.map(|panels| self.division(blocking, panels)));
        let time =
            |&division: &Division| self.items(division).div_ceil(threads) * self.cost(division);
        all.min_by_key(time).unwrap_or(alone)
    }

    /// The group, the first target and the targets of a panel, counted over all groups.
    fn panel(&self, index: usize) -> (usize, usize, Vectors) {
        let targets = piece(index % self.panels, self.panel, self.plan.targets.channels);
        (index / self.panels, targets.start, self.plan.targets.of(targets.len()))
    }

    /// Transforms the weights from some sources into the panel's `values`.
    unsafe fn transform(
        &self,
        panel: usize,
        sources: Range<usize>,
        [weights, values, own]: [*mut T; 3],
    ) {
        let (group, first_target, targets) = self.panel(panel);
        let values = Values::new(values, self.plan.sources.channels, targets);
        for (first, targets) in targets.parts() {
            let (values, sources) =
                (values.part(first, targets).at(0, sources.start), sources.clone());
            let piece = Piece { group, sources, first_target: first_target + first, targets };
            let arrays = [weights, own.wrapping_add(self.own[3])];
            // SAFETY: the caller vouches for the arrays.
            unsafe { self.plan.transform_weights(Map::Evaluate, piece, arrays, values) };
        }
    }

    /// A panel's transformed weights, which are made here unless they are `shared`.
    unsafe fn weights(
        &self,
        panel: usize,
        who: Weights,
        [weights, shared, own]: [*mut T; 3],
    ) -> *mut T {
        let place = |panel: usize| own.wrapping_add(self.own[0] + panel * self.panel_len());
        let sources = 0..self.plan.sources.channels;
        // SAFETY: the caller vouches for the arrays, and the layout has room for these panels.
        unsafe {
            match who {
                Weights::EachWorker => {
                    if own.replace(T::ONE) == T::ZERO {
                        for panel in 0..self.all_panels() {
                            self.transform(panel, sources.clone(), [weights, place(panel), own]);
                        }
                    }
                    place(panel)
                }
                Weights::EachBlock => {
                    self.transform(panel, sources, [weights, place(0), own]);
                    place(0)
                }
                Weights::Shared => shared.add(panel * self.panel_len()),
            }
        }
    }

    /// Writes some panels of one group in one block.
    unsafe fn compute(
        &self,
        [source, target]: [Grid<T>; 2],
        (block, panels): (Block, Range<usize>),
        weights: impl Fn(usize) -> *mut T,
        own: *mut T,
        watch: Watch,
    ) {
        let Winograd { ref tiling, sources, .. } = self.plan;
        let [_, inputs, sums, scratch, _] = self.own.map(|start| own.wrapping_add(start));
        let (side, terms) = (Side::sources(tiling, &block), sources.channels);
        let (rows, a) = (side.tiles(), Values::new(inputs, side.tiles(), sources).part(0, sources));
        // SAFETY: the scratch was sized for the largest block.
        unsafe { side.spread(sources, source, a, scratch) };
        let side = Side::targets(tiling, &block);
        for panel in panels {
            let (_, first_target, targets) = self.panel(panel);
            let weights = Values::new(weights(panel), terms, targets);
            for (first, vectors) in targets.parts() {
                let (b, target) = (weights.part(first, vectors), target.skip(first_target + first));
                let out = Values::new(sums, rows, vectors).part(0, vectors);
                let products = Products { a, a_step: 1, b, out, vectors, rows, terms, adds: false };
                // SAFETY: the values are within scratch, and the caller vouches for these targets.
                unsafe {
                    self.plan.multiply(products);
                    side.collect(vectors, (target, watch), out, scratch);
                }
            }
        }
    }
}

impl<T: Float> Watched for Correlation<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        (self.shared_len() + threads * self.own[4]) * size_of::<T>()
    }

    fn run(
        &self,
        inputs: [&[u8]; 2],
        out: &mut [u8],
        scratch: &mut [u8],
        team: Team,
        watch: Watch,
    ) {
        // The sources whose shared weights make an item.
        const SOURCES: usize = 32;
        let (stencil, lanes, own_len) = (&self.plan.stencil, self.plan.targets.lanes, self.own[4]);
        let planes = [stencil.source(inputs[0]), stencil.target_mut(out)];
        let weights = Matrix::rows(operand::<T>(inputs[1], stencil.weights()), 0);
        let scratch =
            elements_mut::<T>(scratch, self.scratch_bytes(team.threads()) / size_of::<T>());
        let (shared, scratch) = scratch.split_at_mut(scratch.len() - team.threads() * own_len);
        let shared = Matrix::rows(shared.as_mut_ptr(), self.panel_len());
        scratch.chunks_mut(own_len).for_each(|own| own[0] = T::ZERO);

        let division = self.divide(team.threads());
        if division.weights == Weights::Shared {
            let chunks = stencil.sources.div_ceil(SOURCES);
            let work = self.plan.points() * SOURCES * self.panel * Weights::EachBlock.cost(1);
            Schedule::new(self.all_panels() * chunks, work, own_len).run(
                team,
                scratch,
                |item, own| {
                    let (panel, sources) =
                        (item / chunks, piece(item % chunks, SOURCES, stencil.sources));
                    let arrays = [weights.at(0, 0).start, shared.at(panel, 0).start, own];
                    // SAFETY: every buffer's length is checked above, and items write different weights.
                    unsafe { self.transform(panel, sources, arrays) };
                },
            );
        }
        let Blocking { cuts, count, .. } = division.blocking;
        let shares = self.panels.div_ceil(division.panels);
        let schedule = Schedule::new(self.items(division), self.cost(division) * lanes, own_len);
        schedule.run(team, scratch, |item, own| {
            let (group, share) = (item / count / shares, item / count % shares);
            let (first, panels) = (group * self.panels, piece(share, division.panels, self.panels));
            let task = (cuts.block(item % count), first + panels.start..first + panels.end);
            let arrays = [weights.at(0, 0).start, shared.at(0, 0).start, own];
            // SAFETY: every buffer's length is checked above, and items write different outputs.
            unsafe {
                let weights = |panel| self.weights(panel, division.weights, arrays);
                self.compute(self.plan.grids(planes, group), task, weights, own, watch);
            }
        });
    }
}
