//! A block of a product whose operands come from beyond the first-level cache.
//!
//! A slab of `b` is packed into panels, which stay in the second-level cache. The rows of `a` and of
//! the output then pass it, a band at a time, while the next band and the next slab are fetched.

use std::ops::Range;

use super::block::{Extent, Strategy};
use super::operands::Factors;
use crate::microkernels::{Loop, Matrix, Runs, StridedCopy, copy_matrix, panels, piece};
use crate::simd::Float;

/// The rows of a band: whole tiles, and whole cache lines of a transposed `a`.
pub const BAND: usize = 48;

impl Strategy {
    /// # Safety
    /// As for [`Strategy::run`]. The rows of an addend are contiguous.
    pub(super) unsafe fn in_bands<T: Float>(
        self,
        factors: Factors<T>,
        out: Matrix<T>,
        [rows, columns, terms]: Extent,
        scratch: *mut T,
    ) {
        let depths = terms.div_ceil(self.depth).max(1);
        let slab = |columns: &Range<usize>, depth: usize| {
            let terms = piece(depth, self.depth, terms);
            let mut factors = factors.at(0, columns.start, terms.start);
            factors.addend = factors.addend.or((depth > 0).then(|| out.at(0, columns.start)));
            (factors, columns.start, [rows, columns.len(), terms.len()])
        };
        let slabs = panels(columns, self.lanes, self.slab / self.lanes);
        let mut slabs =
            slabs.flat_map(|it| (0..depths).map(move |depth| slab(&it, depth))).peekable();
        while let Some((factors, column, extent)) = slabs.next() {
            let next = slabs.peek().map(|&(factors, _, extent)| (factors, extent));
            // SAFETY: the slab is a part of the caller's block.
            unsafe { self.run_slab(factors, out.at(0, column), extent, next, scratch) };
        }
    }

    unsafe fn run_slab<T: Float>(
        self,
        factors: Factors<T>,
        out: Matrix<T>,
        [rows, columns, terms]: Extent,
        next: Option<(Factors<T>, Extent)>,
        scratch: *mut T,
    ) {
        let (band_copy, packed) = (scratch, scratch.wrapping_add(self.band_scratch()));
        let panel_of_b = |panel: &Range<usize>| match self.packs_b {
            true => {
                let pitch = panel.len().next_multiple_of(self.lanes);
                Matrix::rows(packed.wrapping_add(panel.start * terms), pitch)
            }
            false => factors.b.at(0, panel.start),
        };
        if self.packs_b {
            // SAFETY: scratch holds every panel of a slab.
            unsafe { self.pack(factors.b, [terms, columns], panel_of_b) };
        }
        let mut ahead = [Runs::NONE; 2];
        if let Some((next, [_, columns, terms])) = next.filter(|_| self.fetches_b) {
            ahead[1] = Runs::of(next.b, [terms, columns]);
        }
        for band in (0..rows.div_ceil(BAND)).map(|index| piece(index, BAND, rows)) {
            ahead[0] = match next {
                _ if !self.fetches_a => Runs::NONE,
                Some((next, [.., terms])) if band.end == rows => {
                    Runs::of(next.a, [BAND.min(rows), terms])
                }
                _ => Runs::of(factors.a.at(band.end, 0), [BAND.min(rows - band.end), terms]),
            };
            let mut own = factors.at(band.start, 0, 0);
            if self.packs_a {
                let copy = Matrix::rows(band_copy, BAND);
                // SAFETY: scratch holds a band.
                unsafe { copy_matrix(self.isa, own.a.transposed(), copy, [terms, band.len()]) };
                own.a = copy.transposed();
            }
            for panel in panels(columns, self.lanes, self.widest) {
                let part = Factors { b: panel_of_b(&panel), ..own.at(0, panel.start, 0) };
                let out = out.at(band.start, panel.start);
                let product = |done: usize| {
                    part.at(done, 0, 0)
                        .product(out.at(done, 0), [band.len() - done, panel.len(), terms])
                };
                // SAFETY: these are parts of the caller's slab.
                unsafe {
                    let done = product(0).run_fetching(self.isa, &mut ahead);
                    if done < band.len() {
                        product(done).run(self.isa);
                    }
                }
            }
        }
    }

    /// Copies each panel of `b` to its place.
    unsafe fn pack<T: Float>(
        self,
        b: Matrix<T>,
        [terms, columns]: [usize; 2],
        place: impl Fn(&Range<usize>) -> Matrix<T>,
    ) {
        let (panels, width) = (|| panels(columns, self.lanes, self.widest), self.panel());
        // Rows are read from end to end where they can be, which the processor sees coming.
        let full = panels().take_while(|panel| b.column == 1 && panel.len() == width).count();
        let loops = [
            Loop { count: terms, from: b.row, to: width as isize },
            Loop { count: full, from: width as isize, to: (width * terms) as isize },
            Loop { count: width, from: 1, to: 1 },
        ];
        // SAFETY: the caller vouches for `b` and for the places, of which the full ones adjoin.
        unsafe {
            if full > 0 {
                StridedCopy { from: b.start, to: place(&(0..width)).start, loops, add: false }
                    .run(self.isa);
            }
            for panel in panels().skip(full) {
                copy_matrix(self.isa, b.at(0, panel.start), place(&panel), [terms, panel.len()]);
            }
        }
    }
}
