//! Products of floats, cut into blocks for the cache and for the team.

use std::marker::PhantomData;
use std::ops::Range;

use super::block::{DEPTH, Extent, Method, Strategy};
use super::operands::{Factors, Operands};
use crate::kernel::elements_mut;
use crate::microkernels::{MANY_TASKS, Matrix, Schedule, SplitK, TASK_WORK, even_piece, piece};
use crate::simd::Float;
use crate::{InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// Blocks have a multiple of this many rows, which every height of tile divides.
const ROW_UNIT: usize = 24;
/// The most rows of a block whose operands are read in place, and stay in cache.
const MOST_ROWS: usize = 264;
/// And its most columns.
const MOST_COLUMNS: usize = 512;
/// The fewest rows of a block that packs `b` for itself.
const PACKED_ROWS: usize = 96;
/// Enough for a thread that ends early to find more. Each block repeats some packing.
const TASKS_PER_THREAD: usize = 3;
/// A sum this long is always split, by its length alone, so that a row has the same bits in any batch.
const SPLIT_K_TERMS: usize = 1 << 14;
/// What reading or writing an element costs, in multiply-adds.
const ELEMENT_COST: usize = 8;

pub struct FloatProduct<T> {
    operands: Operands,
    main: Strategy,
    main_columns: usize,
    /// For the columns from `main_columns` on, which go with the last block of each row of blocks.
    edge: Strategy,
    alone: Division,
    element: PhantomData<T>,
}

/// The blocks of a product. Only their terms affect its bits, so the rest may suit the team.
#[derive(Clone, Copy)]
struct Division {
    block: Extent,
    blocks: Extent,
    sum: SplitK,
    items: usize,
}

impl<T: Float> FloatProduct<T> {
    pub fn new(isa: InstructionSet, operands: Operands) -> Self {
        let (main, main_columns, edge) = Strategy::choose::<T>(isa, &operands);
        let alone = Division::new(&operands, (main, main_columns, edge), 1);
        Self { operands, main, main_columns, edge, alone, element: PhantomData }
    }

    #[inline]
    fn division(&self, threads: usize) -> Division {
        let is_small = self.alone.items <= 1 && work(self.alone.block) < 2 * TASK_WORK;
        if threads == 1 || is_small {
            return self.alone;
        }
        Division::new(&self.operands, (self.main, self.main_columns, self.edge), threads)
    }

    /// Computes the block at `position` of one product.
    #[inline(always)]
    unsafe fn run_block(
        &self,
        factors: Factors<T>,
        out: Matrix<T>,
        [block, position]: [Extent; 2],
        own: *mut T,
    ) {
        let Operands { m, n, k, .. } = self.operands;
        let rows = piece(position[0], block[0], m);
        let columns = piece(position[1], block[1], self.main_columns);
        let terms = piece(position[2], block[2], k);
        let factors = factors.at(rows.start, 0, terms.start);
        let run = |strategy: &Strategy, columns: Range<usize>| {
            let (out, extent) =
                (out.at(rows.start, columns.start), [rows.len(), columns.len(), terms.len()]);
            // SAFETY: the block is within the product, and the caller vouches for the rest.
            unsafe { strategy.run(&factors.at(0, columns.start, 0), out, extent, own) };
        };
        if !columns.is_empty() {
            run(&self.main, columns.clone());
        }
        if columns.end == self.main_columns && columns.end < n {
            run(&self.edge, columns.end..n);
        }
    }
}

impl<T: Float> Kernel for FloatProduct<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.division(threads).sum.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let Operands { m, n, .. } = self.operands;
        let first = self.operands.locate::<T>(inputs);
        let Division { block, blocks, sum, items } = self.division(team.threads());
        // The schedule's overhead would rival the arithmetic of a small product.
        if items == 1 {
            let out = Matrix::rows(elements_mut::<T>(outputs[0], m * n).as_mut_ptr(), n);
            let own = elements_mut::<T>(scratch, sum.schedule.scratch(1)).as_mut_ptr();
            // SAFETY: every buffer's length is checked.
            unsafe { self.run_block(first, out, [block, [0; 3]], own) };
            return Ok(());
        }
        sum.run(outputs[0], scratch, team, |mut item, parts, own| {
            let mut position = [0; 3];
            for axis in [1, 0, 2].into_iter().filter(|&axis| blocks[axis] > 1) {
                (item, position[axis]) = (item / blocks[axis], item % blocks[axis]);
            }
            let out = Matrix::rows(parts.start(position[2]), n).at(item * m, 0);
            // SAFETY: every buffer's length is checked, and items write different blocks.
            unsafe {
                self.run_block(self.operands.select(first, item), out, [block, position], own)
            };
        });
        Ok(())
    }
}

/// The cost of a block in multiply-adds: its arithmetic, and moving its three matrices.
fn work([m, n, k]: Extent) -> usize {
    m * n * k + ELEMENT_COST * (m * k + k * n + m * n)
}

fn count_blocks(whole: Extent, block: Extent) -> Extent {
    [0, 1, 2].map(|axis| whole[axis].div_ceil(block[axis]).max(1))
}

impl Division {
    fn new(operands: &Operands, strategies: (Strategy, usize, Strategy), threads: usize) -> Self {
        let (&Operands { m, n, k, b, .. }, (main, main_columns, edge)) = (operands, strategies);
        let block = block_extent(operands, main, main_columns, threads);
        let (blocks, len) = (count_blocks([m, main_columns, k], block), operands.count() * m * n);
        let items = if len == 0 { 0 } else { operands.count() * blocks.iter().product::<usize>() };
        let scratch = usize::max(
            main.scratch(block[0], block[1], b.row),
            edge.scratch(block[0], n - main_columns, b.row),
        );
        let schedule = Schedule::new(items, work(block), scratch);
        Self {
            block,
            blocks,
            items,
            sum: SplitK { isa: main.isa, schedule, parts: blocks[2], len },
        }
    }
}

/// The terms of a block. A sum is split where the result alone is too small to share out.
fn block_terms(operands: &Operands) -> usize {
    let &Operands { m, n, k, a, .. } = operands;
    if a.column == 1 {
        let parts = if k < SPLIT_K_TERMS { 1 } else { (4 * k / SPLIT_K_TERMS).min(MANY_TASKS) };
        return k.div_ceil(parts).max(1);
    }
    let mut parts = 1;
    while operands.count() * parts < MANY_TASKS
        && k / parts >= (2 * DEPTH).max(4 * m.max(n))
        && work([m, n, k / parts]) >= 2 * TASK_WORK
    {
        parts *= 2;
    }
    k.div_ceil(parts).max(1)
}

/// Starts from the largest block that suits the cache, and halves it while tasks are few and long.
fn block_extent(operands: &Operands, strategy: Strategy, n: usize, threads: usize) -> Extent {
    let &Operands { m, k, .. } = operands;
    let units = [ROW_UNIT, strategy.panel()];
    let cut = |length: usize, limit: usize, axis: usize| {
        even_piece(length, limit).next_multiple_of(units[axis]).min(length.max(1))
    };
    let (most_rows, fewest_rows) = match strategy.method {
        Method::Bands => (m, if strategy.packs_b { PACKED_ROWS } else { ROW_UNIT }),
        Method::Columns if strategy.packs_b => (MOST_ROWS, MOST_ROWS),
        _ => (MOST_ROWS, ROW_UNIT),
    };
    let mut block = [
        cut(m, most_rows, 0),
        cut(n, if strategy.method == Method::Bands { n } else { MOST_COLUMNS }, 1),
        block_terms(operands),
    ];
    let tasks = |block| operands.count() * count_blocks([m, n, k], block).iter().product::<usize>();
    while threads > 1 && work(block) >= 2 * TASK_WORK && tasks(block) < TASKS_PER_THREAD * threads {
        let [rows, columns, _] = block;
        // Halving the rows repeats the packing of `b`, which costs more than reading `a` again.
        let weight = if strategy.packs_b && !strategy.packs_a { 4 } else { 1 };
        let is_wide = weight * columns >= rows || rows < 2 * fewest_rows;
        let axis = if columns >= 2 * units[1] && is_wide {
            1
        } else if rows >= 2 * fewest_rows {
            0
        } else {
            break;
        };
        block[axis] = block[axis].div_ceil(2).next_multiple_of(units[axis]);
    }
    block
}
