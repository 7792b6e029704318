//! A block of a product whose operands come from beyond the first-level cache.
//!
//! The block's `b` is packed into panels, which stay in the second-level cache. The rows of `a` and
//! of the output then pass through once, a band at a time, while the next band is fetched.

use super::block::{Extent, Strategy};
use super::operands::Factors;
use crate::cache::prefetch;
use crate::microkernels::{Loop, Matrix, StridedCopy, copy_matrix, panels, piece};
use crate::simd::Float;

/// The rows of a band: whole tiles, and whole cache lines of a transposed `a`.
pub const BAND: usize = 48;
/// The multiply-adds for each vector of a panel between two bursts of prefetches.
const BURST_WORK: usize = 1500;
/// Every height of tile divides this.
const TILE_ROWS: usize = 12;

/// Contiguous runs of memory that are asked for a few at a time.
struct Ahead<T> {
    next: Matrix<T>,
    left: usize,
    bytes: usize,
    at_once: usize,
}

impl<T: Float> Ahead<T> {
    /// For a matrix of this size, in so many `bursts`.
    fn new(matrix: Matrix<T>, [rows, columns]: [usize; 2], bursts: usize) -> Self {
        let (next, left, len) = match (matrix.row, matrix.column) {
            (_, 1) => (matrix, rows, columns),
            (1, _) if rows > 0 => (matrix.transposed(), columns, rows),
            _ => (matrix, 0, 0),
        };
        Self { next, left, bytes: len * size_of::<T>(), at_once: left.div_ceil(bursts) }
    }

    #[inline]
    fn burst(&mut self) {
        for _ in 0..self.at_once.min(self.left) {
            prefetch(self.next.start, self.bytes);
            (self.next, self.left) = (self.next.at(1, 0), self.left - 1);
        }
    }
}

impl Strategy {
    /// # Safety
    /// As for [`Strategy::run`], with no more terms than the depth.
    pub(super) unsafe fn in_bands<T: Float>(
        self,
        factors: Factors<T>,
        out: Matrix<T>,
        [rows, columns, terms]: Extent,
        scratch: *mut T,
    ) {
        let (band_copy, packed) = (scratch, scratch.wrapping_add(self.band_scratch()));
        let panels = || panels(columns, self.lanes, self.widest);
        let panel_of_b = |start: usize, width: usize| match self.packs_b {
            true => {
                Matrix::rows(packed.wrapping_add(start * terms), width.next_multiple_of(self.lanes))
            }
            false => factors.b.at(0, start),
        };
        if self.packs_b {
            // Rows of `b` are read from end to end, which the processor sees coming.
            let is_full = |panel: &std::ops::Range<usize>| panel.len() == self.panel();
            let full = if factors.b.column == 1 { panels().take_while(is_full).count() } else { 0 };
            let width = self.panel() as isize;
            let loops = [
                Loop { count: terms, from: factors.b.row, to: width },
                Loop { count: full, from: width, to: width * terms as isize },
                Loop { count: self.panel(), from: 1, to: 1 },
            ];
            // SAFETY: scratch holds every panel of the block.
            unsafe {
                StridedCopy { from: factors.b.start, to: packed, loops, add: false }.run(self.isa);
                for panel in panels().skip(full) {
                    let to = panel_of_b(panel.start, panel.len());
                    copy_matrix(self.isa, factors.b.at(0, panel.start), to, [terms, panel.len()]);
                }
            }
        }
        let height = BURST_WORK.div_ceil(terms.max(1)).next_multiple_of(TILE_ROWS).min(BAND);
        let bursts = BAND.div_ceil(height) * columns.div_ceil(self.panel());
        for band in (0..rows.div_ceil(BAND)).map(|index| piece(index, BAND, rows)) {
            let later = [BAND.min(rows - band.end), terms];
            let mut ahead = Ahead::new(factors.a.at(band.end, 0), later, bursts);
            let mut own = factors.at(band.start, 0, 0);
            if self.packs_a {
                let copy = Matrix::rows(band_copy, BAND);
                // SAFETY: scratch holds a band.
                unsafe { copy_matrix(self.isa, own.a.transposed(), copy, [terms, band.len()]) };
                own.a = copy.transposed();
            }
            for row in (0..band.len()).step_by(height) {
                for panel in panels() {
                    ahead.burst();
                    let b = panel_of_b(panel.start, panel.len());
                    let part = Factors { b, ..own.at(row, panel.start, 0) };
                    let extent = [height.min(band.len() - row), panel.len(), terms];
                    // SAFETY: this is a part of the caller's block.
                    unsafe { self.rows(part, out.at(band.start + row, panel.start), extent) };
                }
            }
        }
    }
}
