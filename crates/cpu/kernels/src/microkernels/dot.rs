//! Products whose vectors lie along the sum: a tile of dot products, for outputs too narrow to
//! fill vectors.

use std::ops::Range;

use super::registers::pin_in_register;
use super::shuffle::lane_sums;
use super::{Matrix, RowStarts, Strided};
use crate::InstructionSet;
use crate::simd::{Float, MAX_LANES, Vector, VectorTask};

/// `out[i, j] = a[i] · b[j] + addend[i, j]`, where each row is made of contiguous runs.
#[derive(Clone, Copy)]
pub struct Dots<'a, T> {
    pub a: *mut T,
    pub a_row: isize,
    pub b: *mut T,
    pub b_rows: RowStarts<'a>,
    /// Where the runs start within a row of each operand.
    pub runs: Strided,
    pub run_len: usize,
    /// May be `out` itself.
    pub addend: Option<Matrix<T>>,
    pub out: Matrix<T>,
    /// The rows of `a`. Tiles are long this way, so it should be the larger count.
    pub rows: usize,
    /// The rows of `b`.
    pub columns: usize,
}

impl<T: Float> Dots<'_, T> {
    /// # Safety
    /// Every element described is valid, and nothing else uses those of `out`.
    #[inline]
    pub unsafe fn run(&self, isa: InstructionSet) {
        isa.dispatch(self);
    }

    /// Some rows of `WIDE` columns.
    #[inline(never)]
    fn tiles<V: Vector<Element = T>, const TALL: usize, const WIDE: usize>(
        &self,
        rows: Range<usize>,
        column: usize,
    ) {
        V::vectorize(
            #[inline(always)]
            move || {
                // A copy, which the compiler knows that no output overwrites.
                let dots = *self;
                let b = dots.b_rows.pointers::<T, WIDE>(dots.b, column, WIDE);
                let mut row = rows.start;
                while row < rows.end {
                    let a = RowStarts::Every(dots.a_row).pointers(dots.a, row, dots.rows - row);
                    // SAFETY: the rows are the product's, which the caller of `run` vouched for.
                    unsafe {
                        let sums = dots.multiply::<V, TALL, WIDE>(a, b);
                        // Spelled out, so that the sums stay in registers.
                        let mut totals = [lane_sums(sums[0]); WIDE];
                        if WIDE > 1 {
                            totals[1] = lane_sums(sums[1]);
                        }
                        if WIDE > 2 {
                            totals[2] = lane_sums(sums[2]);
                        }
                        dots.write::<V, TALL, WIDE>(&totals, row, column);
                    }
                    row += TALL;
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn multiply<V: Vector<Element = T>, const TALL: usize, const WIDE: usize>(
        &self,
        mut a: [*mut T; TALL],
        mut b: [*mut T; WIDE],
    ) -> [[V; TALL]; WIDE] {
        let mut sums = [[V::zero(); TALL]; WIDE];
        macro_rules! step {
            (|$row:ident| $read:expr) => {{
                let mut vectors = [V::zero(); WIDE];
                for j in 0..WIDE {
                    let $row = b[j];
                    vectors[j] = $read;
                }
                for i in 0..TALL {
                    let $row = a[i];
                    let vector = $read;
                    for j in 0..WIDE {
                        sums[j][i] =
                            pin_in_register(vector.mul_add(vectors[j], sums[j][i]), TALL * WIDE);
                    }
                }
            }};
        }
        let (whole, rest) = (self.run_len / V::LANES * V::LANES, self.run_len % V::LANES);
        for _ in 0..self.runs.count {
            let mut at = 0;
            while at < whole {
                // SAFETY: the vector is within the run.
                step!(|row| unsafe { V::read(row.add(at)) });
                at += V::LANES;
            }
            if rest > 0 {
                let mask = V::mask_first(rest);
                // SAFETY: the mask ends with the run.
                step!(|row| unsafe { V::read_masked(mask, row.add(whole)) });
            }
            a.iter_mut().for_each(|row| *row = row.wrapping_offset(self.runs.a));
            b.iter_mut().for_each(|row| *row = row.wrapping_offset(self.runs.b));
        }
        sums
    }

    /// Finishes `WIDE` columns, in up to `TALL` rows from `row` down.
    #[inline(always)]
    unsafe fn write<V: Vector<Element = T>, const TALL: usize, const WIDE: usize>(
        &self,
        sums: &[[T; MAX_LANES]; WIDE],
        row: usize,
        column: usize,
    ) {
        let mut addend = self.addend.map(|addend| addend.at(row, column));
        let (mut out, rows) = (self.out.at(row, column), TALL.min(self.rows - row));
        // SAFETY: the caller vouches for these elements.
        unsafe {
            if out.row == 1 && addend.is_none_or(|addend| addend.row == 1) {
                for first in (0..TALL.div_ceil(V::LANES)).map(|vector| vector * V::LANES) {
                    let mask = V::mask_first(rows.saturating_sub(first));
                    for (j, sums) in sums.iter().enumerate() {
                        let mut sum = V::load(&sums[first..]);
                        if let Some(addend) = addend {
                            sum = sum
                                + V::read_masked(mask, addend.at(0, j).start.wrapping_add(first));
                        }
                        sum.write_masked(mask, out.at(0, j).start.wrapping_add(first));
                    }
                }
                return;
            }
            for i in 0..rows {
                for (j, sums) in sums.iter().enumerate() {
                    *out.at(0, j).start =
                        addend.map_or(sums[i], |addend| sums[i] + *addend.at(0, j).start);
                }
                (out, addend) = (out.at(1, 0), addend.map(|addend| addend.at(1, 0)));
            }
        }
    }
}

impl<T: Float> VectorTask<T> for &Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let tall = V::REGISTERS >= 32 && self.rows > 4;
        // Among many columns, one tile's rows stay in cache while they all pass.
        let band = match self.columns {
            0..=3 => self.rows.max(1),
            _ if tall => 8,
            _ => 4,
        };
        for row in (0..self.rows).step_by(band) {
            for column in (0..self.columns).step_by(3) {
                let rows = row..self.rows.min(row + band);
                match (self.columns - column, rows.len()) {
                    (1, 1..=4) => self.tiles::<V, 4, 1>(rows, column),
                    (1, _) => self.tiles::<V, 8, 1>(rows, column),
                    (2, _) if tall => self.tiles::<V, 8, 2>(rows, column),
                    (2, _) => self.tiles::<V, 4, 2>(rows, column),
                    (_, 1) => self.tiles::<V, 1, 3>(rows, column),
                    _ if tall => self.tiles::<V, 8, 3>(rows, column),
                    _ => self.tiles::<V, 4, 3>(rows, column),
                }
            }
        }
    }
}
