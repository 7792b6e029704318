//! Runs a stage over tiles of rows.
//!
//! Tiles are dealt in order to lanes, and a lane is one task that keeps its own sums. Both counts
//! follow from shapes and the cache size alone, so the bits do not depend on the threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;
use tritonia_kernels::{
    Disjoint, ElementType, Fault, Kernel, Level, Reduction, Team, accumulate, level_2_cache_bytes,
    reduce, without_subnormals,
};

use super::arena::aligned;
use super::buffers::Buffers;
use super::scattered::{Lane, Scattered};
use super::{Bound, Plan};
use crate::graph::{Tiled, Type};

/// A batch is cut at least this finely, so that threads share it evenly, if tiles stay worthwhile.
const TILES_WANTED: usize = 16;
/// With less data in all, or in the average kernel's results, a tile's fixed costs stand out.
const SMALLEST_TILE_BYTES: usize = 96 << 10;
const SMALLEST_KERNEL_BYTES: usize = 10 << 10;
/// Where the second-level cache is small, spilling from it costs less than shorter products would.
const LEAST_ROOM_BYTES: usize = 512 << 10;
const MOST_LANES: usize = 64;
/// Whole vectors and register tiles.
const ROW_MULTIPLE: usize = 8;

enum Output {
    /// Bytes per row.
    Rows(usize),
    Sum(Sum),
    /// Rows or indices for a scatter, which go no further than a worker's scratch.
    Terms {
        per_row: usize,
        start: usize,
    },
}

struct Sum {
    element: ElementType,
    bytes: usize,
    /// Where a tile's share lies in a worker's scratch. The lanes' totals start `lanes` times as far in.
    start: usize,
    join: Box<dyn Kernel>,
}

struct Tiles {
    rows: usize,
    tile_rows: usize,
    lanes: usize,
    full: Bound,
    /// For a shorter last tile.
    last: Option<Bound>,
    /// Bytes per row of each operand that is cut.
    inputs: Vec<Option<usize>>,
    outputs: Vec<Output>,
    scattered: Vec<Scattered>,
    /// The totals of all lanes.
    total_bytes: usize,
    /// What a tile leaves in a worker's scratch.
    share_bytes: usize,
    level: Level,
    /// The scratch of a worker that runs tiles alone.
    worker_bytes: usize,
}

pub(super) fn bind(stage: &Tiled, body: &Plan, sizes: &[usize]) -> Box<dyn Kernel> {
    let kernel = cut(stage, body, sizes);
    if stage.trains { without_subnormals(kernel) } else { kernel }
}

fn cut(stage: &Tiled, body: &Plan, sizes: &[usize]) -> Box<dyn Kernel> {
    let (symbol, rows) = (stage.rows, stage.count.at(sizes) as usize);
    let with_rows = |count: usize| {
        let mut sizes = sizes.to_vec();
        sizes.resize(sizes.len().max(symbol as usize + 1), 0);
        sizes[symbol as usize] = count;
        sizes
    };
    let sizes = &with_rows(rows);
    let one_row = with_rows(1);
    let per_row = |ty: &Type| ty.mentions(symbol).then(|| ty.bytes_at(&one_row));
    let whole_bytes = |types: &[Type]| -> usize {
        types.iter().filter(|ty| !ty.mentions(symbol)).map(|ty| aligned(ty.bytes_at(sizes))).sum()
    };
    let sum_bytes = whole_bytes(&body.outputs);
    let passing: usize = body.inputs.iter().chain(&body.outputs).filter_map(per_row).sum();
    let placement = body.place(sizes);
    let row_bytes = (passing + placement.arena_bytes / rows.max(1)).max(1);
    // What a tile reads and writes whatever its size, leaving out tables that it only looks into.
    let fixed_bytes = whole_bytes(&body.inputs).min(level_2_cache_bytes() / 4) + 2 * sum_bytes;
    let written: usize = body.slots.iter().filter_map(|slot| per_row(&slot.ty)).sum();
    let worthwhile = SMALLEST_KERNEL_BYTES * body.instructions.len() / written.max(1);
    let tile_rows = tile_rows(rows.max(1), row_bytes, fixed_bytes, worthwhile);
    if tile_rows >= rows && stage.scattered.is_empty() {
        return Box::new(body.bind_placed(sizes, &placement));
    }
    // A lane seldom touches all the rows of a scatter's result.
    let lane_bytes = 8 * sum_bytes + 2 * whole_bytes(&stage.scattered);
    let affordable = (rows * row_bytes / lane_bytes.max(1)).clamp(2, MOST_LANES);
    let lanes = rows.div_ceil(tile_rows).min(1 << affordable.ilog2()).max(1);
    let mut next_sum = 0;
    let output = |ty: &Type| {
        per_row(ty).map(Output::Rows).unwrap_or_else(|| {
            let (element, bytes, start) = (ty.dtype.element_type(), ty.bytes_at(sizes), next_sum);
            next_sum += aligned(bytes);
            let join =
                reduce(body.level, element, Reduction::Sum, &[lanes, bytes / element.size()], &[0]);
            Output::Sum(Sum { element, bytes, start, join })
        })
    };
    let (results, terms) = body.outputs.split_at(body.outputs.len() - 2 * stage.scattered.len());
    let mut outputs: Vec<_> = results.iter().map(output).collect();
    let (mut share_bytes, mut total_bytes) = (sum_bytes, lanes * sum_bytes);
    for ty in terms {
        let per_row = ty.bytes_at(&one_row);
        outputs.push(Output::Terms { per_row, start: share_bytes });
        share_bytes += aligned(tile_rows * per_row);
    }
    let scattered = stage.scattered.iter().map(|ty| {
        let scattered = Scattered::new(body.level, ty, sizes, lanes, total_bytes);
        total_bytes = scattered.end();
        scattered
    });
    let mut tiles = Tiles {
        scattered: scattered.collect(),
        rows,
        tile_rows,
        lanes,
        full: body.bind(&with_rows(tile_rows)),
        last: (!rows.is_multiple_of(tile_rows)).then(|| body.bind(&with_rows(rows % tile_rows))),
        inputs: body.inputs.iter().map(per_row).collect(),
        outputs,
        total_bytes,
        share_bytes,
        level: body.level,
        worker_bytes: 0,
    };
    tiles.worker_bytes = tiles.lane_scratch_bytes(1);
    Box::new(tiles)
}

fn tile_rows(rows: usize, row_bytes: usize, fixed_bytes: usize, worthwhile: usize) -> usize {
    let fewest = (2 * fixed_bytes).max(SMALLEST_TILE_BYTES).div_ceil(row_bytes);
    let fitting = (level_2_cache_bytes() / 2).max(LEAST_ROOM_BYTES) / row_bytes;
    // Ample tiles are halved again, so that a thread that falls behind holds the others up less.
    let finest = rows.div_ceil(2 * TILES_WANTED).max(4 * worthwhile);
    let shared = rows.div_ceil(TILES_WANTED).min(finest).max(worthwhile.min(rows.div_ceil(2)));
    let wanted = shared.min(fitting).max(fewest);
    // Counts that divide evenly among the usual numbers of threads.
    let count = match rows.div_ceil(wanted) {
        few @ 0..=2 => few.max(1),
        count => count.next_multiple_of(4),
    };
    match rows.div_ceil(count) {
        few if few < 4 * ROW_MULTIPLE => few,
        many => many.next_multiple_of(ROW_MULTIPLE),
    }
}

impl Tiles {
    fn sums(&self) -> impl Iterator<Item = (usize, &Sum)> {
        self.outputs.iter().enumerate().filter_map(|(number, output)| match output {
            Output::Sum(sum) => Some((number, sum)),
            _ => None,
        })
    }

    /// With few lanes, threads do better to share each kernel.
    fn lanes_in_parallel(&self, threads: usize) -> bool {
        2 * self.lanes > threads
    }

    fn lane_scratch_bytes(&self, threads: usize) -> usize {
        let bodies = self.last.iter().chain([&self.full]);
        self.share_bytes
            + self.scattered.iter().map(Scattered::carry_bytes).sum::<usize>()
            + aligned(bodies.map(|body| body.scratch_bytes(threads)).max().unwrap_or(0))
    }

    fn lane_total(&self, sum: &Sum, lane: usize) -> Range<usize> {
        let start = self.lanes * sum.start + lane * sum.bytes;
        start..start + sum.bytes
    }

    /// # Safety
    /// No other call for the same `lane` may run on these outputs and totals.
    unsafe fn run_lane(
        &self,
        lane: usize,
        memory: &Memory<'_>,
        scratch: &mut [u8],
        team: Team<'_>,
    ) -> Result<(), Fault> {
        let count = self.rows.div_ceil(self.tile_rows);
        let tiles = lane * count / self.lanes..(lane + 1) * count / self.lanes;
        let (shares, mut scratch) = scratch.split_at_mut(self.share_bytes);
        let shares = Disjoint::new(shares);
        // SAFETY: the lane is this call's alone.
        let start = |each| unsafe { Scattered::start(each, &memory.totals, lane, &mut scratch) };
        let mut scattered: SmallVec<[_; 4]> = self.scattered.iter().map(start).collect();
        for tile in tiles.clone() {
            let rows = tile * self.tile_rows..self.rows.min((tile + 1) * self.tile_rows);
            let cut = |per_row: usize| rows.start * per_row..rows.end * per_row;
            let reads: Buffers<_> = (memory.inputs.iter().zip(&self.inputs))
                .map(|(&input, per_row)| per_row.map_or(input, |per_row| &input[cut(per_row)]))
                .collect();
            let mut writes = Buffers::new();
            for (number, output) in self.outputs.iter().enumerate() {
                // SAFETY: these rows and totals belong to this lane, and no two of them overlap.
                writes.push(unsafe {
                    match output {
                        Output::Rows(per_row) => memory.outputs[number].part(cut(*per_row)),
                        Output::Sum(sum) if tile == tiles.start => {
                            memory.totals.part(self.lane_total(sum, lane))
                        }
                        Output::Sum(sum) => shares.part(sum.start..sum.start + sum.bytes),
                        Output::Terms { per_row, start } => {
                            shares.part(*start..start + rows.len() * per_row)
                        }
                    }
                });
            }
            let body =
                self.last.as_ref().filter(|_| rows.len() < self.tile_rows).unwrap_or(&self.full);
            body.run(&reads, &mut writes, scratch, team)?;
            for (number, sum) in self.sums().filter(|_| tile > tiles.start) {
                // SAFETY: the total belongs to this lane, and this tile wrote elsewhere.
                let total = unsafe { memory.totals.part(self.lane_total(sum, lane)) };
                accumulate(self.level, sum.element, total, writes[number]);
            }
            let terms = writes[writes.len() - 2 * scattered.len()..].chunks(2);
            for (total, terms) in scattered.iter_mut().zip(terms) {
                total.add(terms[0], terms[1])?;
            }
        }
        scattered.into_iter().for_each(Lane::finish);
        Ok(())
    }
}

/// What all lanes share.
struct Memory<'a> {
    inputs: &'a [&'a [u8]],
    outputs: Buffers<Disjoint<'a, u8>>,
    totals: Disjoint<'a, u8>,
}

impl Kernel for Tiles {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let lanes = if self.lanes_in_parallel(threads) {
            threads * self.worker_bytes
        } else {
            self.lane_scratch_bytes(threads)
        };
        self.total_bytes
            + self.sums().map(|(_, sum)| sum.join.scratch_bytes(threads)).fold(lanes, usize::max)
    }

    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        team: Team<'_>,
    ) -> Result<(), Fault> {
        let (totals, scratch) = scratch.split_at_mut(self.total_bytes);
        let memory = Memory {
            inputs,
            outputs: outputs.iter_mut().map(|output| Disjoint::new(output)).collect(),
            totals: Disjoint::new(totals),
        };
        let (outer, inner, own_bytes) = if self.lanes_in_parallel(team.threads()) {
            (team, Team::serial(), self.worker_bytes)
        } else {
            (Team::serial(), team, scratch.len())
        };
        let first_fault = Mutex::new(None::<(usize, Fault)>);
        outer.run_with_scratch(self.lanes, scratch, own_bytes, |lane, scratch| {
            // SAFETY: the team runs each lane once.
            if let Err(fault) = unsafe { self.run_lane(lane, &memory, scratch, inner) } {
                let mut first = first_fault.lock().unwrap_or_else(PoisonError::into_inner);
                *first =
                    first.take().filter(|&(earlier, _)| earlier < lane).or(Some((lane, fault)));
            }
        });
        drop(memory);
        if let Some((_, fault)) = first_fault.into_inner().unwrap_or_else(PoisonError::into_inner) {
            return Err(fault);
        }
        for (number, sum) in self.sums() {
            let all_lanes = &totals[self.lanes * sum.start..][..self.lanes * sum.bytes];
            sum.join.run(&[all_lanes], &mut outputs[number..=number], scratch, team)?;
        }
        for (scattered, output) in self.scattered.iter().rev().zip(outputs.iter_mut().rev()) {
            scattered.join(totals, output, team);
        }
        Ok(())
    }
}
