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
/// The most rows and columns of a block, whose share of `a` and of the output stays in cache.
const LARGEST_BLOCK: [usize; 2] = [264, 512];
/// The fewest rows of a block that packs `b` for itself.
const PACKED_ROWS: usize = 96;
/// Such blocks are halved only until there are this many, since each repeats the packing.
const PACKED_TASKS: usize = 6;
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
    block: Extent,
    blocks: Extent,
    sum: SplitK,
    /// Such a product skips the schedule, whose overhead would rival the arithmetic.
    is_one_block: bool,
    element: PhantomData<T>,
}

impl<T: Float> FloatProduct<T> {
    pub fn new(isa: InstructionSet, operands: Operands) -> Self {
        let Operands { m, n, k, b, .. } = operands;
        let (main, main_columns, edge) = Strategy::choose::<T>(isa, &operands);
        let block = block_extent(&operands, main, main_columns);
        let blocks = count_blocks([m, main_columns, k], block);
        let len = operands.count() * m * n;
        let items = if len == 0 { 0 } else { operands.count() * blocks.iter().product::<usize>() };
        let scratch = usize::max(
            main.scratch(block[0], block[1], b.row),
            edge.scratch(block[0], n - main_columns, b.row),
        );
        let schedule = Schedule::new(items, work(block), scratch);
        Self {
            sum: SplitK { isa, schedule, parts: blocks[2], len },
            is_one_block: items == 1,
            element: PhantomData,
            operands,
            main,
            main_columns,
            edge,
            block,
            blocks,
        }
    }

    /// Computes the block at `position` of one product.
    #[inline(always)]
    unsafe fn run_block(&self, factors: Factors<T>, out: Matrix<T>, position: Extent, own: *mut T) {
        let Operands { m, n, k, .. } = self.operands;
        let rows = piece(position[0], self.block[0], m);
        let columns = piece(position[1], self.block[1], self.main_columns);
        let terms = piece(position[2], self.block[2], k);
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
        self.sum.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let Operands { m, n, .. } = self.operands;
        let first = self.operands.locate::<T>(inputs);
        if self.is_one_block {
            let out = Matrix::rows(elements_mut::<T>(outputs[0], m * n).as_mut_ptr(), n);
            let own = elements_mut::<T>(scratch, self.sum.schedule.scratch(1)).as_mut_ptr();
            // SAFETY: every buffer's length is checked.
            unsafe { self.run_block(first, out, [0; 3], own) };
            return Ok(());
        }
        self.sum.run(outputs[0], scratch, team, |mut item, parts, own| {
            let mut position = [0; 3];
            for axis in [1, 0, 2].into_iter().filter(|&axis| self.blocks[axis] > 1) {
                (item, position[axis]) = (item / self.blocks[axis], item % self.blocks[axis]);
            }
            let out = Matrix::rows(parts.start(position[2]), n).at(item * m, 0);
            // SAFETY: every buffer's length is checked, and items write different blocks.
            unsafe { self.run_block(self.operands.select(first, item), out, position, own) };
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

/// Starts from the largest block that suits the cache, and halves it while tasks are few and long.
fn block_extent(operands: &Operands, strategy: Strategy, n: usize) -> Extent {
    let &Operands { m, k, a, .. } = operands;
    let units = [ROW_UNIT, strategy.panel(), 1];
    let cut = |length: usize, limit: usize, axis: usize| {
        even_piece(length, limit).next_multiple_of(units[axis]).min(length.max(1))
    };
    let parts = if a.column == 1 && k >= SPLIT_K_TERMS {
        (4 * k / SPLIT_K_TERMS).min(MANY_TASKS)
    } else {
        1
    };
    let mut block =
        [cut(m, LARGEST_BLOCK[0], 0), cut(n, LARGEST_BLOCK[1], 1), k.div_ceil(parts).max(1)];
    // Blocks that pack their operands repeat that work, so they are kept fewer and taller.
    let (tasks, fewest_rows) = match strategy.method {
        Method::PackedRows => (PACKED_TASKS, PACKED_ROWS),
        _ => (MANY_TASKS, ROW_UNIT),
    };
    while work(block) >= 2 * TASK_WORK
        && operands.count() * count_blocks([m, n, k], block).iter().product::<usize>() < tasks
    {
        let [rows, columns, terms] = block;
        let deep = terms >= 2 * DEPTH && terms >= 4 * rows.max(columns);
        let axis = if deep && a.column != 1 {
            2
        } else if columns >= 2 * units[1] && (columns >= rows || rows < 2 * fewest_rows) {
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
