//! Runs a stage over tiles of rows.
//!
//! Tiles are dealt in order to tasks, each of which keeps its own sums. The [cost model](super::cost)
//! chooses both counts from shapes and the cache size, so the bits do not depend on the threads.

use std::ops::Range;

use smallvec::SmallVec;
use tritonia_ir::dim::expr::Symbol;
use tritonia_ir::graph::{Tiled, Type};
use tritonia_kernels::{
    Disjoint, ElementType, InstructionSet, Kernel, Outcome, Reads, Reduction, Team, Writes,
    accumulate, level_2_cache_bytes, reduce, without_subnormals,
};

use super::Plan;
use super::arena::aligned;
use super::buffers::Buffers;
use super::cost::Stage;
use super::faults::try_tasks;
use super::scattered::{Scattered, TaskScatter};

/// Every tile of queries reads all the keys, however far beyond the cache they are.
const FEWEST_WITHIN_ROW: usize = 24;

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
    /// Where a tile's share lies in a worker's scratch. The tasks' totals start `tasks` times as far in.
    start: usize,
    join: Box<dyn Kernel>,
}

struct Tiles {
    rows: usize,
    tile_rows: usize,
    tasks: usize,
    full: Box<dyn Kernel>,
    /// For a shorter last tile.
    last: Option<Box<dyn Kernel>>,
    /// Whether a tile's kernels are long enough for threads to share.
    is_divisible: bool,
    /// Bytes per row of each operand that is cut.
    inputs: Vec<Option<usize>>,
    outputs: Vec<Output>,
    scattered: Vec<Scattered>,
    /// The totals of all tasks.
    total_bytes: usize,
    /// What a tile leaves in a worker's scratch.
    share_bytes: usize,
    isa: InstructionSet,
    /// The scratch of a worker that runs tiles alone.
    worker_bytes: usize,
}

pub(super) fn bind(stage: &Tiled, body: &Plan, sizes: &[usize]) -> Box<dyn Kernel> {
    let within_row =
        stage.within_row.as_ref().map(|(symbol, count)| (*symbol, count.at(sizes) as usize));
    let sizes =
        within_row.map_or_else(|| sizes.to_vec(), |(symbol, count)| with(sizes, symbol, count));
    let rows = (stage.rows, stage.count.at(&sizes) as usize);
    let kernel = cut(stage, body, &sizes, rows, within_row);
    if stage.flushes_subnormals { without_subnormals(kernel) } else { kernel }
}

/// `sizes`, with this value for one symbol.
fn with(sizes: &[usize], symbol: Symbol, value: usize) -> Vec<usize> {
    let mut sizes = sizes.to_vec();
    sizes.resize(sizes.len().max(symbol as usize + 1), 0);
    sizes[symbol as usize] = value;
    sizes
}

/// Cuts along one symbol, and along the second too if a single row would spill from the cache.
fn cut(
    stage: &Tiled,
    body: &Plan,
    sizes: &[usize],
    (symbol, rows): (Symbol, usize),
    within_row: Option<(Symbol, usize)>,
) -> Box<dyn Kernel> {
    let with_rows = |count: usize| with(sizes, symbol, count);
    let sizes = &with_rows(rows);
    let one_row = with_rows(1);
    let per_row = |ty: &Type| ty.mentions(symbol).then(|| ty.bytes_at(&one_row));
    let whole_bytes = |types: &[Type]| -> usize {
        types.iter().filter(|ty| !ty.mentions(symbol)).map(|ty| aligned(ty.bytes_at(sizes))).sum()
    };
    let sum_bytes = whole_bytes(&body.outputs);
    let passing: usize = body.inputs.iter().chain(&body.outputs).filter_map(per_row).sum();
    let placement = body.place(sizes);
    let costs = Stage {
        rows,
        row_bytes: (passing + placement.arena_bytes / rows.max(1)).max(1),
        written_row_bytes: body.slots.iter().filter_map(|slot| per_row(&slot.ty)).sum(),
        kernels: body.instructions.len(),
        shared_bytes: whole_bytes(&body.inputs),
        sum_bytes,
        scatter_bytes: whole_bytes(&stage.scattered),
        cache_bytes: level_2_cache_bytes(),
    };
    let fewest_rows = if symbol == stage.rows { 1 } else { FEWEST_WITHIN_ROW };
    let within_row = within_row.filter(|_| costs.spills() && rows > 0);
    let tile_rows = if within_row.is_some() { 1 } else { costs.tile_rows().max(fewest_rows) };
    let tile = |count: usize| match within_row {
        Some(within_row) => cut(stage, body, &with_rows(count), within_row, None),
        None if count == rows => Box::new(body.bind_placed(sizes, &placement)),
        None => Box::new(body.bind(&with_rows(count))),
    };
    if tile_rows >= rows && stage.scattered.is_empty() {
        return tile(rows);
    }
    let tasks = costs.tasks(tile_rows);
    let mut next_sum = 0;
    let output = |ty: &Type| {
        per_row(ty).map(Output::Rows).unwrap_or_else(|| {
            let (element, bytes, start) = (ty.dtype.element_type(), ty.bytes_at(sizes), next_sum);
            next_sum += aligned(bytes);
            let join =
                reduce(body.isa, element, Reduction::Sum, &[tasks, bytes / element.size()], &[0]);
            Output::Sum(Sum { element, bytes, start, join })
        })
    };
    let (results, terms) = body.outputs.split_at(body.outputs.len() - 2 * stage.scattered.len());
    let mut outputs: Vec<_> = results.iter().map(output).collect();
    let (mut share_bytes, mut total_bytes) = (sum_bytes, tasks * sum_bytes);
    for ty in terms {
        let per_row = ty.bytes_at(&one_row);
        outputs.push(Output::Terms { per_row, start: share_bytes });
        share_bytes += aligned(tile_rows * per_row);
    }
    let scattered = stage.scattered.iter().map(|ty| {
        let scattered = Scattered::new(body.isa, ty, sizes, tasks, total_bytes);
        total_bytes = scattered.end();
        scattered
    });
    let mut tiles = Tiles {
        scattered: scattered.collect(),
        rows,
        tile_rows,
        tasks,
        full: tile(tile_rows),
        last: (!rows.is_multiple_of(tile_rows)).then(|| tile(rows % tile_rows)),
        is_divisible: costs.is_divisible(tile_rows),
        inputs: body.inputs.iter().map(per_row).collect(),
        outputs,
        total_bytes,
        share_bytes,
        isa: body.isa,
        worker_bytes: 0,
    };
    tiles.worker_bytes = tiles.task_scratch_bytes(1);
    Box::new(tiles)
}

impl Tiles {
    fn sums(&self) -> impl Iterator<Item = (usize, &Sum)> {
        self.outputs.iter().enumerate().filter_map(|(number, output)| match output {
            Output::Sum(sum) => Some((number, sum)),
            _ => None,
        })
    }

    /// How many tasks each run on a thread of their own. Where the others would leave half of the
    /// threads idle, those do better to share each kernel.
    fn tasks_in_parallel(&self, threads: usize) -> usize {
        let rest = self.tasks % threads;
        let shares = 2 * rest <= threads && (self.is_divisible || rest == self.tasks);
        self.tasks - if shares { rest } else { 0 }
    }

    fn task_scratch_bytes(&self, threads: usize) -> usize {
        let bodies = self.last.iter().chain([&self.full]);
        self.share_bytes
            + self.scattered.iter().map(Scattered::carry_bytes).sum::<usize>()
            + aligned(bodies.map(|body| body.scratch_bytes(threads)).max().unwrap_or(0))
    }

    fn task_total(&self, sum: &Sum, task: usize) -> Range<usize> {
        let start = self.tasks * sum.start + task * sum.bytes;
        start..start + sum.bytes
    }

    /// # Safety
    /// No other call for the same `task` may run on these outputs and totals.
    unsafe fn run_task(
        &self,
        task: usize,
        memory: &Memory<'_>,
        scratch: &mut [u8],
        team: Team<'_>,
    ) -> Outcome {
        let count = self.rows.div_ceil(self.tile_rows);
        let tiles = task * count / self.tasks..(task + 1) * count / self.tasks;
        let (shares, mut scratch) = scratch.split_at_mut(self.share_bytes);
        let shares = Disjoint::new(shares);
        // SAFETY: the task is this call's alone.
        let start = |each| unsafe { Scattered::start(each, &memory.totals, task, &mut scratch) };
        let mut scattered: SmallVec<[_; 4]> = self.scattered.iter().map(start).collect();
        for tile in tiles.clone() {
            let rows = tile * self.tile_rows..self.rows.min((tile + 1) * self.tile_rows);
            let cut = |per_row: usize| rows.start * per_row..rows.end * per_row;
            let reads: Buffers<_> = (memory.inputs.iter().zip(&self.inputs))
                .map(|(&input, per_row)| per_row.map_or(input, |per_row| &input[cut(per_row)]))
                .collect();
            let mut writes = Buffers::new();
            for (number, output) in self.outputs.iter().enumerate() {
                // SAFETY: these rows and totals belong to this task, and no two of them overlap.
                writes.push(unsafe {
                    match output {
                        Output::Rows(per_row) => memory.outputs[number].part(cut(*per_row)),
                        Output::Sum(sum) if tile == tiles.start => {
                            memory.totals.part(self.task_total(sum, task))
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
                // SAFETY: the total belongs to this task, and this tile wrote elsewhere.
                let total = unsafe { memory.totals.part(self.task_total(sum, task)) };
                accumulate(self.isa, sum.element, total, writes[number]);
            }
            let terms = writes[writes.len() - 2 * scattered.len()..].chunks(2);
            for (total, terms) in scattered.iter_mut().zip(terms) {
                total.add(terms[0], terms[1])?;
            }
        }
        scattered.into_iter().for_each(TaskScatter::finish);
        Ok(())
    }
}

/// What all tasks share.
struct Memory<'a> {
    inputs: &'a [&'a [u8]],
    outputs: Buffers<Disjoint<'a, u8>>,
    totals: Disjoint<'a, u8>,
}

impl Kernel for Tiles {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let parallel = self.tasks_in_parallel(threads);
        let apart = if parallel > 0 { threads * self.worker_bytes } else { 0 };
        let shared = if parallel < self.tasks { self.task_scratch_bytes(threads) } else { 0 };
        let tasks = apart.max(shared);
        self.total_bytes
            + self.sums().map(|(_, sum)| sum.join.scratch_bytes(threads)).fold(tasks, usize::max)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (totals, scratch) = scratch.split_at_mut(self.total_bytes);
        let memory = Memory {
            inputs,
            outputs: outputs.iter_mut().map(|output| Disjoint::new(output)).collect(),
            totals: Disjoint::new(totals),
        };
        let parallel = self.tasks_in_parallel(team.threads());
        try_tasks(team, parallel, (scratch, self.worker_bytes), |task, scratch| {
            // SAFETY: the team runs each task once.
            unsafe { self.run_task(task, &memory, scratch, Team::serial()) }
        })?;
        for task in parallel..self.tasks {
            // SAFETY: no other task is running.
            unsafe { self.run_task(task, &memory, scratch, team) }?;
        }
        drop(memory);
        for (number, sum) in self.sums() {
            let all_tasks = &totals[self.tasks * sum.start..][..self.tasks * sum.bytes];
            sum.join.run(&[all_tasks], &mut outputs[number..=number], scratch, team)?;
        }
        for (scattered, output) in self.scattered.iter().rev().zip(outputs.iter_mut().rev()) {
            scattered.join(totals, output, team);
        }
        Ok(())
    }
}
