//! Products whose vectors lie along the sum: a tile of dot products, for outputs too narrow to
//! fill vectors.

use super::settle::settle;
use super::shuffle::lane_sums;
use super::{Matrix, RowStarts, Strided};
use crate::Level;
use crate::simd::{Float, Vector, VectorTask};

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
    pub unsafe fn run(&self, level: Level) {
        level.dispatch(self);
    }

    /// All the rows of `WIDE` columns.
    #[inline(never)]
    fn tiles<V: Vector<Element = T>, const TALL: usize, const WIDE: usize>(&self, column: usize) {
        V::vectorize(
            #[inline(always)]
            move || {
                let b = self.b_rows.pointers::<T, WIDE>(self.b, column, WIDE);
                for row in (0..self.rows).step_by(TALL) {
                    let a = RowStarts::Every(self.a_row).pointers(self.a, row, self.rows - row);
                    // SAFETY: the rows are the product's, which the caller of `run` vouched for.
                    unsafe {
                        let sums = self.multiply::<V, TALL, WIDE>(a, b);
                        for (j, sums) in sums.into_iter().enumerate() {
                            let sums = lane_sums(sums);
                            self.write(&sums[..TALL.min(self.rows - row)], row, column + j);
                        }
                    }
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
                        sums[j][i] = settle(vector.mul_add(vectors[j], sums[j][i]), TALL * WIDE);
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

    /// Finishes the elements of `column` from `row` down.
    #[inline(always)]
    unsafe fn write(&self, sums: &[T], row: usize, column: usize) {
        let (addend, out) = (self.addend, self.out);
        for (i, &sum) in sums.iter().enumerate() {
            // SAFETY: the caller vouches for these elements.
            unsafe {
                *out.at(row + i, column).start =
                    addend.map_or(sum, |addend| sum + *addend.at(row + i, column).start);
            }
        }
    }
}

impl<T: Float> VectorTask<T> for &Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let tall = V::REGISTERS >= 32 && self.rows > 4;
        for column in (0..self.columns).step_by(3) {
            match (self.columns - column, self.rows) {
                (1, 1) => self.tiles::<V, 1, 1>(column),
                (1, _) => self.tiles::<V, 8, 1>(column),
                (2, _) if tall => self.tiles::<V, 8, 2>(column),
                (2, _) => self.tiles::<V, 4, 2>(column),
                (_, 1) => self.tiles::<V, 1, 3>(column),
                _ if tall => self.tiles::<V, 8, 3>(column),
                _ => self.tiles::<V, 4, 3>(column),
            }
        }
    }
}
