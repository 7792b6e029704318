//! Runs a loop over tiles of rows, each of which takes all the steps on one thread.
//!
//! Threads then meet once for the loop, not once for each kernel of each step. Tiles are cut by
//! shapes alone, and their sums are joined in order, so the bits do not depend on the threads.

use std::sync::Arc;

use tritonia_ir::graph::{Scan, Split, Type};
use tritonia_kernels::{
    Disjoint, InstructionSet, Kernel, Outcome, Reads, Reduction, Team, Writes, level_2_cache_bytes,
    reduce, without_subnormals,
};

use super::Plan;
use super::arena::aligned;
use super::buffers::Buffers;
use super::faults::try_tasks;
use super::loops::{self, Loop, Part};

/// What a step must write for each kernel, so that calling them takes a small part of its time.
const BYTES_PER_KERNEL: usize = 8 << 10;
/// A product of fewer rows waits for its weights to come from the second-level cache.
const ROWS_PER_CACHED_WEIGHT: usize = 8;
/// The same for weights beyond [`MOST_CACHED_BYTES`], which come from further away.
const ROWS_PER_STREAMED_WEIGHT: usize = 32;
/// Where the cache is smaller, the little that spills costs less than threads meeting at each kernel.
const MOST_CACHED_BYTES: usize = 1 << 20;
/// A loop that writes less in all is over before a second thread has helped.
const LEAST_SHARED_BYTES: usize = 128 << 10;
/// Enough to balance the threads. Only tiles that would leave the cache are cut further.
const ENOUGH_TILES: usize = 8;
/// What all tiles together may hold of the outputs that have no rows.
const MOST_PRIVATE_BYTES: usize = 16 << 20;

/// A loop that keeps rows apart, with the plans of both its bodies.
pub(super) struct SplitLoop {
    scan: Arc<Scan>,
    split: Split,
    /// For rows too large for the cache, which stages within the step cut further.
    staged: Plan,
    body: Plan,
}

impl SplitLoop {
    pub(super) fn new(scan: &Arc<Scan>, split: &Split, isa: InstructionSet) -> Self {
        let (staged, body) = (Plan::new(&scan.body, isa), Plan::of_tile(&split.body, isa));
        Self { scan: scan.clone(), split: split.clone(), staged, body }
    }

    fn rows(&self, sizes: &[usize]) -> usize {
        sizes[self.split.rows as usize]
    }

    fn with_rows(&self, sizes: &[usize], rows: usize) -> Vec<usize> {
        let mut sizes = sizes.to_vec();
        sizes[self.split.rows as usize] = rows;
        sizes
    }

    /// The bytes that a tile has of an output without rows.
    fn private_bytes(&self, number: usize, sizes: &[usize]) -> usize {
        let ty = &self.body.outputs[number];
        let steps =
            if number < self.scan.carried { 1 } else { self.scan.length.at(sizes) as usize };
        if ty.mentions(self.split.rows) { 0 } else { steps * ty.bytes_at(sizes) }
    }

    /// The number of tiles, or `None` if the loop is not split. That does not depend on the batch,
    /// as the two bodies may round differently.
    fn tiles(&self, sizes: &[usize]) -> Option<usize> {
        let (body, rows, cache) = (&self.body, self.rows(sizes), level_2_cache_bytes());
        let [no_row, one_row] = [0, 1].map(|rows| self.with_rows(sizes, rows));
        let bytes = |types: &mut dyn Iterator<Item = &Type>| -> [usize; 2] {
            types.fold([0; 2], |[shared, per_row], ty| {
                let fixed = ty.bytes_at(&no_row);
                [shared + fixed, per_row + ty.bytes_at(&one_row) - fixed]
            })
        };
        let [shared_bytes, passing] = bytes(&mut body.inputs.iter().chain(&body.outputs));
        let [_, written] = bytes(&mut body.slots.iter().map(|slot| &slot.ty));
        let arena_bytes = |sizes| body.place(sizes).arena_bytes;
        let row_bytes = passing + arena_bytes(&one_row).saturating_sub(arena_bytes(&no_row));
        if row_bytes > cache / 2 {
            return None;
        }
        let streams = shared_bytes > cache.max(MOST_CACHED_BYTES);
        let for_weights = match streams {
            true => ROWS_PER_STREAMED_WEIGHT,
            false => shared_bytes.div_ceil(row_bytes.max(1)).clamp(1, ROWS_PER_CACHED_WEIGHT),
        };
        let for_calls = (BYTES_PER_KERNEL * body.instructions.len()).div_ceil(written.max(1));
        let efficient = (rows / for_weights.max(for_calls)).clamp(1, ENOUGH_TILES);
        let cached = (rows * row_bytes).div_ceil(cache / 4).min(rows / for_weights);
        // A second thread gains more than short tiles lose, unless each streams the weights.
        let steps = self.scan.length.at(sizes) as usize;
        let is_long = steps.saturating_mul(rows * written) >= LEAST_SHARED_BYTES;
        let least = if is_long && !streams { 2 } else { 1 };
        let private: usize = (0..body.outputs.len()).map(|it| self.private_bytes(it, sizes)).sum();
        let affordable = (MOST_PRIVATE_BYTES / private.max(1)).max(1);
        // Powers of two divide evenly among the usual numbers of threads.
        let wanted = (1 << efficient.ilog2()).max(cached.next_power_of_two()).max(least);
        Some(wanted.min(1 << affordable.ilog2()).min(rows.max(1)))
    }

    /// What a profile says of the loop.
    pub(super) fn label(&self, sizes: &[usize]) -> String {
        match self.tiles(sizes) {
            None => "loop, not split: a row exceeds the cache".into(),
            Some(1) => "loop".into(),
            Some(tiles) => format!("loop, split into {tiles} runs of rows"),
        }
    }

    pub(super) fn bind(&self, sizes: &[usize]) -> Box<dyn Kernel> {
        let kernel = match self.tiles(sizes) {
            None => return loops::bind(&self.scan, &self.staged, sizes),
            Some(1) => loops::bind(&self.scan, &self.body, sizes),
            Some(tiles) => Box::new(self.cut(tiles, sizes)),
        };
        if self.split.flushes_subnormals { without_subnormals(kernel) } else { kernel }
    }

    fn cut(&self, tiles: usize, sizes: &[usize]) -> Tiles {
        let (body, rows, one_row) = (&self.body, self.rows(sizes), self.with_rows(sizes, 1));
        let extent = |ty: &Type| Extent {
            per_row: ty.mentions(self.split.rows).then(|| ty.bytes_at(&one_row)),
            item: ty.bytes_at(sizes),
        };
        let mut private_bytes = 0;
        let private = |(number, ty): (usize, &Type)| {
            let (start, bytes) = (private_bytes, self.private_bytes(number, sizes));
            private_bytes += aligned(tiles * bytes);
            let (element, shape) = (ty.dtype.element_type(), [tiles, bytes / ty.dtype.size()]);
            let sum = || reduce(body.isa, element, Reduction::Sum, &shape, &[0]);
            Private { start, bytes, sum: self.split.summed[number].then(sum) }
        };
        let private = body.outputs.iter().enumerate().map(private).collect();
        let length = self.scan.length.at(sizes) as usize;
        let over = |rows| Loop::new(&self.scan, length, body, &self.with_rows(sizes, rows));
        let step_bytes = body.place(&self.with_rows(sizes, rows / tiles)).arena_bytes;
        Tiles {
            rows,
            tiles,
            short: over(rows / tiles),
            long: (!rows.is_multiple_of(tiles)).then(|| over(rows / tiles + 1)),
            carried: self.scan.carried,
            inputs: body.inputs.iter().map(extent).collect(),
            outputs: body.outputs.iter().map(extent).collect(),
            private,
            private_bytes,
            has_large_steps: step_bytes > level_2_cache_bytes() / 4,
        }
    }
}

/// The bytes of a value of the body.
struct Extent {
    /// For one row, if it has rows.
    per_row: Option<usize>,
    /// For the whole batch.
    item: usize,
}

impl Extent {
    fn part(&self, first_row: usize) -> Part {
        Part { start: first_row * self.per_row.unwrap_or(0), pitch: self.item }
    }
}

/// The copies of an output without rows, one for each tile, which lie together in scratch.
struct Private {
    start: usize,
    bytes: usize,
    /// Adds them up. Without it they are all equal.
    sum: Option<Box<dyn Kernel>>,
}

struct Tiles {
    rows: usize,
    tiles: usize,
    short: Loop,
    /// For the tiles that take one more row.
    long: Option<Loop>,
    carried: usize,
    inputs: Vec<Extent>,
    outputs: Vec<Extent>,
    private: Vec<Private>,
    private_bytes: usize,
    /// Whether a step's kernels are large enough for threads to share.
    has_large_steps: bool,
}

impl Tiles {
    /// With few large tiles, threads do better to share each kernel.
    fn in_parallel(&self, threads: usize) -> bool {
        2 * self.tiles > threads || !self.has_large_steps
    }

    fn tile_bytes(&self, threads: usize) -> usize {
        let long = self.long.as_ref().map_or(0, |long| long.scratch_bytes(threads));
        aligned(self.short.scratch_bytes(threads).max(long))
    }
}

impl Kernel for Tiles {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let tiles = match self.in_parallel(threads) {
            true => threads * self.tile_bytes(1),
            false => self.tile_bytes(threads),
        };
        let sums = self.private.iter().flat_map(|private| &private.sum);
        self.private_bytes + sums.map(|sum| sum.scratch_bytes(threads)).fold(tiles, usize::max)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (copies, scratch) = scratch.split_at_mut(self.private_bytes);
        let own = Disjoint::new(copies);
        let shared: Buffers<_> = outputs.iter_mut().map(|output| Disjoint::new(output)).collect();
        let (outer, inner) = match self.in_parallel(team.threads()) {
            true => (team, Team::serial()),
            false => (Team::serial(), team),
        };
        let each = self.tile_bytes(inner.threads());
        try_tasks(outer, self.tiles, (scratch, each), |tile, scratch| {
            let [first, end] = [tile, tile + 1].map(|tile| tile * self.rows / self.tiles);
            let input = |number: usize| {
                // Only the first tile starts from what a sum held before the loop.
                let is_zero =
                    tile > 0 && number < self.carried && self.private[number].sum.is_some();
                ((!is_zero).then_some(inputs[number]), self.inputs[number].part(first))
            };
            let output = |number: usize| match (&self.outputs[number], &self.private[number]) {
                (Extent { per_row: None, item }, private) => {
                    (&own, Part { start: private.start + tile * private.bytes, pitch: *item })
                }
                (extent, _) => (&shared[number], extent.part(first)),
            };
            let long = self.long.as_ref().filter(|_| end - first > self.rows / self.tiles);
            // SAFETY: the team runs each tile once, and a tile writes its own rows and copies.
            unsafe { long.unwrap_or(&self.short).run_on(input, output, scratch, inner) }
        })?;
        drop(shared);
        for (number, private) in self.private.iter().enumerate().filter(|(_, it)| it.bytes > 0) {
            let copies = &copies[private.start..][..self.tiles * private.bytes];
            match &private.sum {
                Some(sum) => sum.run(&[copies], &mut outputs[number..=number], scratch, team)?,
                None => outputs[number].copy_from_slice(&copies[..private.bytes]),
            }
        }
        Ok(())
    }
}
