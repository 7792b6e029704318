//! Products whose vectors lie along the output's rows: each step adds an outer product of
//! broadcast elements of `a` and vectors of `b` to a tile of registers.
//!
//! An element's terms are added in order, so its bits do not depend on the tile that it falls in.

use std::ops::Range;

use super::registers::pin_in_register;
use super::{Matrix, RowStarts};
use crate::InstructionSet;
use crate::cache::prefetch;
use crate::simd::{Float, Vector, VectorTask};

/// The steps of a sum: for each, an offset within a row of `a` and the start of a row of `b`.
pub trait Steps: Copy {
    fn offsets(self) -> impl Iterator<Item = (isize, isize)>;
}

/// Evenly spaced steps.
#[derive(Clone, Copy)]
pub struct Strided {
    pub count: usize,
    pub a: isize,
    pub b: isize,
}

impl Steps for Strided {
    #[inline(always)]
    fn offsets(self) -> impl Iterator<Item = (isize, isize)> {
        (0..self.count as isize).map(move |step| (step * self.a, step * self.b))
    }
}

/// Steps from two tables, such as a convolution's taps.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub a: &'a [isize],
    pub b: &'a [isize],
}

impl Steps for Listed<'_> {
    #[inline(always)]
    fn offsets(self) -> impl Iterator<Item = (isize, isize)> {
        self.a.iter().copied().zip(self.b.iter().copied())
    }
}

/// `out = a b + addend`, where the rows of `b`, `addend` and `out` are contiguous.
#[derive(Clone, Copy)]
pub struct Product<'a, T, S> {
    pub a: *mut T,
    pub a_rows: RowStarts<'a>,
    pub b: *mut T,
    pub steps: S,
    /// May be `out` itself.
    pub addend: Option<Matrix<T>>,
    pub out: Matrix<T>,
    pub rows: usize,
    pub columns: usize,
}

/// The most vectors across a tile of several rows.
pub const fn widest_panel(registers: usize) -> usize {
    if registers >= 32 { 4 } else { 3 }
}

/// The vectors across a tile of one row, which needs as many to keep the multipliers busy.
const LONE_ROW_PANEL: usize = 8;

/// Cuts `columns` into panels of at most `widest` vectors. The last two are evened out, so
/// that a ragged end can be a whole vector that overlaps the one before.
#[inline(always)]
pub fn panels(columns: usize, lanes: usize, widest: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut start, mut left) = (0, columns.div_ceil(lanes));
    std::iter::from_fn(move || {
        let vectors = match left {
            _ if left <= widest => left,
            _ if left < 2 * widest => left / 2,
            _ => widest,
        };
        let panel = start..columns.min(start + vectors * lanes);
        (start, left) = (panel.end, left - vectors);
        (vectors > 0).then_some(panel)
    })
}

impl<T: Float, S: Steps> Product<'_, T, S> {
    /// # Safety
    /// Every element described is valid, and nothing else uses those of `out`.
    #[inline]
    pub unsafe fn run(&self, isa: InstructionSet) {
        isa.dispatch(self);
    }

    /// Covers a panel with tiles of `TALLEST` rows, and what they leave with shorter ones.
    #[inline(always)]
    fn panel<
        V: Vector<Element = T>,
        const TALLEST: usize,
        const WIDE: usize,
        const MASKED: bool,
    >(
        &self,
        columns: Range<usize>,
    ) {
        let mut done = self.rows / TALLEST * TALLEST;
        // Two tiles of four rows are faster than one of six and one of two.
        if TALLEST == 6 && done > 0 && self.rows - done == 2 {
            done -= TALLEST;
        }
        if done > 0 {
            self.tiles::<V, TALLEST, WIDE, MASKED>(0..done, columns.clone());
        }
        if TALLEST > 4 && self.rows - done >= 4 {
            let end = self.rows - (self.rows - done) % 4;
            self.tiles::<V, 4, WIDE, MASKED>(done..end, columns.clone());
            done = end;
        }
        if self.rows - done >= 2 {
            self.tiles::<V, 2, WIDE, MASKED>(done..done + 2, columns.clone());
            done += 2;
        }
        if done < self.rows {
            self.tiles::<V, 1, WIDE, MASKED>(done..self.rows, columns);
        }
    }

    /// Each shape of tile is a function of its own, so that it has all the registers to itself.
    #[inline(never)]
    pub(super) fn tiles<
        V: Vector<Element = T>,
        const TALL: usize,
        const WIDE: usize,
        const MASKED: bool,
    >(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        V::vectorize(
            #[inline(always)]
            move || {
                let span = Span::<V, WIDE, MASKED>::new(columns.len());
                let mut row = rows.start;
                while row < rows.end {
                    // SAFETY: the tile is within the product, which the caller of `run` vouched for.
                    unsafe { self.tile::<V, TALL, WIDE, MASKED>(row, columns.start, span) };
                    row += TALL;
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn tile<
        V: Vector<Element = T>,
        const TALL: usize,
        const WIDE: usize,
        const MASKED: bool,
    >(
        &self,
        row: usize,
        column: usize,
        span: Span<V, WIDE, MASKED>,
    ) {
        let a = self.a_rows.pointers::<T, TALL>(self.a, row, TALL);
        let b = self.b.wrapping_add(column);
        let mut sums = [[V::zero(); WIDE]; TALL];
        if TALL > 2 {
            // The output's lines arrive while the sums are made.
            let mut out = self.out.at(row, 0).shifted(column as isize);
            for _ in 0..TALL {
                prefetch(out.start, WIDE * size_of::<V>());
                out = out.at(1, 0);
            }
        }
        // SAFETY: the caller vouches for the tile's rows and for the span's columns.
        unsafe {
            for (a_offset, b_offset) in self.steps.offsets() {
                let vectors = span.read(b.offset(b_offset));
                for i in 0..TALL {
                    let factor = V::splat(*a[i].offset(a_offset));
                    for j in 0..WIDE {
                        sums[i][j] =
                            pin_in_register(factor.mul_add(vectors[j], sums[i][j]), TALL * WIDE);
                    }
                }
            }
            if let Some(addend) = self.addend {
                let mut addend = addend.at(row, 0).shifted(column as isize);
                for sums in &mut sums {
                    for (sum, term) in sums.iter_mut().zip(span.read(addend.start)) {
                        *sum = *sum + term;
                    }
                    addend = addend.at(1, 0);
                }
            }
            let mut out = self.out.at(row, 0).shifted(column as isize);
            for sums in sums {
                span.write(sums, out.start);
                out = out.at(1, 0);
            }
        }
    }
}

impl<T: Float, S: Steps> VectorTask<T> for &Product<'_, T, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        if V::LANES > 1 && (1..V::LANES).contains(&self.columns) {
            return self.panel::<V, 8, 1, true>(0..self.columns);
        }
        let (mut start, lone) = (0, LONE_ROW_PANEL * V::LANES);
        while self.rows == 1 && start + lone <= self.columns {
            if (1..=V::LANES).contains(&(self.columns - start - lone)) {
                break;
            }
            self.tiles::<V, 1, LONE_ROW_PANEL, false>(0..1, start..start + lone);
            start += lone;
        }
        // Tiles of eight rows and three vectors load less of `b`, where they leave no rows over.
        let is_tall = self.rows.is_multiple_of(8) && self.columns > 4 * V::LANES;
        let widest = widest_panel(V::REGISTERS).min(if is_tall { 3 } else { 4 });
        for panel in panels(self.columns - start, V::LANES, widest) {
            let panel = start + panel.start..start + panel.end;
            let vectors = panel.len().div_ceil(V::LANES);
            if vectors == 1 {
                self.panel::<V, 8, 1, false>(panel);
            } else if const { V::REGISTERS >= 32 } {
                match vectors {
                    2 => self.panel::<V, 8, 2, false>(panel),
                    3 => self.panel::<V, 8, 3, false>(panel),
                    _ => self.panel::<V, 6, 4, false>(panel),
                }
            } else if vectors == 2 {
                self.panel::<V, 6, 2, false>(panel);
            } else {
                self.panel::<V, 4, 3, false>(panel);
            }
        }
    }
}

/// How the columns of a panel fill `WIDE` vectors. Every lane holds a real column, so none raises
/// a floating-point exception of its own.
#[derive(Clone, Copy)]
struct Span<V: Vector, const WIDE: usize, const MASKED: bool> {
    /// Where the last vector starts.
    last: usize,
    /// If `MASKED`, the lanes of the only vector that exist. The others repeat the first.
    mask: V::Mask,
}

impl<V: Vector, const WIDE: usize, const MASKED: bool> Span<V, WIDE, MASKED> {
    #[inline(always)]
    fn new(columns: usize) -> Self {
        Self { last: if WIDE == 1 { 0 } else { columns - V::LANES }, mask: V::mask_first(columns) }
    }

    #[inline(always)]
    fn offset(self, vector: usize) -> usize {
        if vector + 1 == WIDE { self.last } else { vector * V::LANES }
    }

    #[inline(always)]
    unsafe fn read(self, row: *const V::Element) -> [V; WIDE] {
        let mut vectors = [V::zero(); WIDE];
        for (index, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the panel's columns of this row.
            *vector = unsafe {
                if MASKED {
                    V::select(self.mask, V::read_masked(self.mask, row), V::splat(*row))
                } else {
                    V::read(row.add(self.offset(index)))
                }
            };
        }
        vectors
    }

    #[inline(always)]
    unsafe fn write(self, vectors: [V; WIDE], row: *mut V::Element) {
        for (index, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the caller vouches for the panel's columns of this row.
            unsafe {
                if MASKED {
                    vector.write_masked(self.mask, row);
                } else {
                    vector.write(row.add(self.offset(index)));
                }
            }
        }
    }
}
