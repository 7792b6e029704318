//! The ways to compute one block of a product on one thread, and the choice among them.

use super::bands::BAND;
use super::operands::{Factors, Operands};
use crate::microkernels::{
    Dots, Matrix, RowStarts, Strided, copy_matrix, even_piece, has_cache_conflicts, whole_lines,
    widest_panel,
};
use crate::simd::Float;
use crate::{InstructionSet, level_2_cache_bytes};

/// The most terms that are summed in registers at once (`kc` in BLIS), so that a panel of `b` stays
/// in cache.
pub const DEPTH: usize = 256;
/// The same for dot products, which spread their terms over lanes.
const DOT_DEPTH: usize = 2048;
/// Up to this many rows, dot products with a transposed `b` cost less than packing it.
const FEW_ROWS: usize = 4;
/// From this many rows, packing a large `b` pays even if its rows are contiguous.
const MANY_ROWS: usize = 48;
/// A `b` of up to this size fits the first-level cache, so packing it gains nothing.
const SMALL_BYTES: usize = 32 << 10;
/// Operands of up to this size are taken to be in the second-level cache already.
const CACHED_BYTES: usize = 256 << 10;
/// What it costs to transpose a vector that is in no near cache, in vector multiply-adds.
const TRANSPOSE_COST: usize = 16;
/// What it costs to add up and store the lanes of a dot product, in vector multiply-adds.
const HORIZONTAL_SUM_COST: usize = 7;

/// How some columns of a product are computed.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// Vectors along the rows of `b`, in place.
    Rows,
    /// The same, a [band](super::bands) of rows at a time, and maybe from packed copies.
    Bands,
    /// Vectors along the sum, for contiguous rows of `a`.
    Dots,
    /// Vectors along the columns of `a`, packed unless they are contiguous: the transposed product.
    Columns,
}

/// The sizes of a block: `[rows, columns, terms]`.
pub type Extent = [usize; 3];

/// A method, with the sizes that it works in.
#[derive(Clone, Copy)]
pub struct Strategy {
    pub method: Method,
    pub(super) isa: InstructionSet,
    pub(super) lanes: usize,
    pub(super) widest: usize,
    pub(super) depth: usize,
    /// Whether to copy the operand whose elements are broadcast, and the one that fills vectors.
    pub(super) packs_a: bool,
    pub(super) packs_b: bool,
    /// Whether each is too large to be in the cache already.
    pub(super) fetches_a: bool,
    pub(super) fetches_b: bool,
    /// The most columns that are packed at once.
    pub(super) slab: usize,
}

impl Strategy {
    /// The strategy for most columns, how many those are, and the strategy for the rest: the few that
    /// would leave most of a last vector empty are better done another way.
    pub fn choose<T: Float>(isa: InstructionSet, operands: &Operands) -> (Self, usize, Self) {
        let &Operands { m, n, k, a, b, .. } = operands;
        // Rows that cannot fill a vector are faster in whole narrower ones, if they fill those.
        let lanes = isa.lanes_and_registers::<T>().0;
        let isa = isa.narrower().filter(|_| (lanes / 2..lanes).contains(&n)).unwrap_or(isa);
        let (lanes, registers) = isa.lanes_and_registers::<T>();
        let widest = widest_panel(registers);
        let bytes = |elements: usize| elements * size_of::<T>();
        let large = m >= MANY_ROWS && n > widest * lanes && bytes(k * n) > SMALL_BYTES;
        let packs_b = large || b.column != 1;
        // A tile uses a part of each line of a transposed `a`, and the rest must wait in the cache.
        let packs_a = a.row == 1
            && a.column != 1
            && m >= MANY_ROWS
            && (has_cache_conflicts::<T>(a.column) && k >= MANY_ROWS
                || bytes(m * k) > CACHED_BYTES);
        let strategy = |method| {
            let depth = even_piece(k, if method == Method::Dots { DOT_DEPTH } else { DEPTH });
            let (packs_a, packs_b) = match method {
                Method::Bands => (packs_a, packs_b),
                _ => (false, method == Method::Columns && a.row != 1),
            };
            let [rows, columns] = if method == Method::Columns { [n, m] } else { [m, n] };
            let [fetches_a, fetches_b] = [rows, columns].map(|it| bytes(it * k) > CACHED_BYTES);
            // Each slab reads all of `a`. The first is not fetched ahead, so it is best kept small.
            let (room, panel) = (level_2_cache_bytes() / 4 / bytes(depth), widest * lanes);
            let is_narrow = fetches_b && !fetches_a && !packs_a && depth > DEPTH / 4;
            let slab = if is_narrow { panel } else { room.next_multiple_of(panel).max(panel) };
            Self { method, isa, lanes, widest, depth, packs_a, packs_b, fetches_a, fetches_b, slab }
        };
        let is_by_weights = b.column != 1 && b.row == 1 && a.column == 1;
        // For each vector of weights, transposing them against transposing the rows in and out.
        let spares_weights = m.next_multiple_of(lanes)
            + TRANSPOSE_COST * m * (k + 2 * n) / (k * n).max(1)
            < m + TRANSPOSE_COST / 2;
        let streams = m >= 2 * BAND && bytes(m * (k + n)) > CACHED_BYTES;
        let main = strategy(match is_by_weights {
            true if m <= FEW_ROWS && k >= lanes => Method::Dots,
            true if spares_weights && bytes(k * n) > SMALL_BYTES => Method::Columns,
            _ if packs_a || packs_b || streams => Method::Bands,
            _ => Method::Rows,
        });
        let rest = if n <= lanes { n } else { n % lanes };
        // The costs of those columns, in vector multiply-adds. A last vector takes `k` for each row;
        // if it is the only one, it is bound by its loads and takes twice as long.
        let last_vector = if n <= lanes { 2 * k } else { k };
        // For each row: dot products load two vectors for each multiply-add.
        let by_dots = rest * (2 * k.div_ceil(lanes) + HORIZONTAL_SUM_COST);
        // For all rows: narrow tiles take half as long again, and the result is transposed back.
        let transposing = if n > 1 { 2 * m } else { 0 };
        let by_columns = rest * (3 * m.div_ceil(lanes) * k / 2 + transposing);
        let edge = if main.method == Method::Dots {
            None
        } else if a.column == 1 && by_dots < k {
            Some(Method::Dots)
        } else if a.row == 1 && (a.column != 1 || k == 1) && by_columns < m * last_vector {
            Some(Method::Columns)
        } else {
            None
        };
        edge.map_or((main, n, main), |edge| (main, n - rest, strategy(edge)))
    }

    /// The columns of a full panel.
    pub fn panel(self) -> usize {
        self.widest * self.lanes
    }

    /// The elements of scratch that a block needs, for a `b` with this step between rows.
    pub fn scratch(self, rows: usize, columns: usize, b_row: isize) -> usize {
        match self.method {
            Method::Rows => 0,
            Method::Bands => self.band_scratch() + self.panel_scratch(columns),
            Method::Dots if b_row == 1 => 0,
            Method::Dots => columns * whole_lines(self.depth),
            Method::Columns => columns * whole_lines(rows) + self.panel_scratch(rows),
        }
    }

    pub(super) fn band_scratch(self) -> usize {
        if self.packs_a { self.depth * BAND } else { 0 }
    }

    fn panel_scratch(self, columns: usize) -> usize {
        if self.packs_b { self.depth * whole_lines(columns.min(self.slab)) } else { 0 }
    }

    /// # Safety
    /// The matrices are valid for `extent` and `scratch` for [`Strategy::scratch`] elements, and
    /// nothing else uses `out` or `scratch`.
    #[inline(always)]
    pub unsafe fn run<T: Float>(
        &self,
        factors: &Factors<T>,
        out: Matrix<T>,
        extent: Extent,
        scratch: *mut T,
    ) {
        let is_plain = self.method == Method::Rows
            && extent[2] <= self.depth
            && factors.addend.is_none_or(|addend| addend.column == 1);
        // SAFETY: passed on from the caller.
        unsafe {
            if is_plain {
                factors.product(out, extent).run(self.isa)
            } else {
                self.run_in_steps(*factors, out, extent, scratch)
            }
        }
    }

    #[inline(never)]
    unsafe fn run_in_steps<T: Float>(
        self,
        mut factors: Factors<T>,
        out: Matrix<T>,
        extent: Extent,
        scratch: *mut T,
    ) {
        let [rows, columns, terms] = extent;
        if self.method == Method::Columns {
            let Factors { a, b, addend } = factors;
            let addend = addend.map(Matrix::transposed);
            let factors = Factors { a: b.transposed(), b: a.transposed(), addend };
            let method = if self.packs_b { Method::Bands } else { Method::Rows };
            let (by_rows, turned) = (Self { method, ..self }, [columns, rows, terms]);
            if out.row == 1 && columns == 1 {
                // SAFETY: the operands are the same, and a lone column is a contiguous row.
                return unsafe { by_rows.run(&factors, out, turned, scratch) };
            }
            let transposed = Matrix::rows(scratch, whole_lines(rows));
            // SAFETY: the operands are the same, and scratch holds the transposed result.
            return unsafe {
                by_rows.run(&factors, transposed, turned, transposed.at(columns, 0).start);
                copy_matrix(self.isa, transposed.transposed(), out, [rows, columns]);
            };
        }
        if let Some(addend) = factors.addend.filter(|addend| addend.column != 1) {
            // SAFETY: both are valid for the block.
            unsafe { copy_matrix(self.isa, addend, out, [rows, columns]) };
            factors.addend = Some(out);
        }
        if self.method == Method::Bands {
            // SAFETY: passed on from the caller.
            return unsafe { self.in_bands(factors, out, extent, scratch) };
        }
        let mut left = terms;
        loop {
            let extent = [rows, columns, left.min(self.depth)];
            // SAFETY: these terms are among the block's.
            unsafe {
                match self.method {
                    Method::Dots => self.dots(factors, out, extent, scratch),
                    _ => factors.product(out, extent).run(self.isa),
                }
            }
            if left <= self.depth {
                return;
            }
            left -= self.depth;
            factors = Factors { addend: Some(out), ..factors.at(0, 0, self.depth) };
        }
    }

    unsafe fn dots<T: Float>(
        self,
        Factors { mut a, b, mut addend }: Factors<T>,
        mut out: Matrix<T>,
        [mut rows, mut columns, run_len]: Extent,
        scratch: *mut T,
    ) {
        let mut b = b.transposed();
        if b.column != 1 {
            let packed = Matrix::rows(scratch, whole_lines(run_len));
            // SAFETY: as for `run`; scratch holds these columns.
            unsafe { copy_matrix(self.isa, b, packed, [columns, run_len]) };
            b = packed;
        }
        if rows < columns {
            (a, b, rows, columns) = (b, a, columns, rows);
            (addend, out) = (addend.map(Matrix::transposed), out.transposed());
        }
        let dots = Dots {
            a: a.start,
            a_row: a.row,
            b: b.start,
            b_rows: RowStarts::Every(b.row),
            runs: Strided { count: 1, a: 0, b: 0 },
            run_len,
            addend,
            out,
            rows,
            columns,
        };
        // SAFETY: as for `run`.
        unsafe { dots.run(self.isa) }
    }
}
