//! A scatter that gets its rows a few at a time, as the tiles of a stage give them.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::blocks::{Real, combine_row};
use super::carry::{self, Carries};
use super::gather::slot;
use crate::{ElementType, InstructionSet};

/// Rows of floats that are being added to.
pub struct RowSums<'a> {
    /// The instruction set.
    pub isa: InstructionSet,
    /// `F32` or `F64`.
    pub element: ElementType,
    /// The size of a row.
    pub row_bytes: usize,
    /// All rows. One holds its sum once it has been cleared, added to and finished.
    pub sums: &'a mut [u8],
    /// Scratch of [`carry_bytes`](crate::carry_bytes).
    pub carries: &'a mut [u8],
}

impl RowSums<'_> {
    /// Sets these rows to zero.
    pub fn clear(&mut self, rows: Range<usize>) {
        self.sums[rows.start * self.row_bytes..rows.end * self.row_bytes].fill(0);
        carry::clear(self.carries, rows);
    }

    /// Adds each row of `values` to the row that its index names.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn add(&mut self, values: &[u8], indices: &[i64]) {
        match self.element {
            _ if values.is_empty() => {}
            ElementType::F32 => self.add_as::<f32>(cast_slice(values), indices),
            _ => self.add_as::<f64>(cast_slice(values), indices),
        }
    }

    /// Completes the sums of these rows.
    pub fn finish(&mut self, rows: Range<usize>) {
        match self.element {
            _ if self.sums.is_empty() => {}
            ElementType::F32 => self.finish_as::<f32>(rows),
            _ => self.finish_as::<f64>(rows),
        }
    }

    fn parts<T: Real>(&mut self) -> (&mut [T], Carries<'_, T>, usize) {
        let (rows, width) = (self.sums.len() / self.row_bytes, self.row_bytes / size_of::<T>());
        (cast_slice_mut(self.sums), Carries::within(self.carries, rows, width), width)
    }

    fn add_as<T: Real>(&mut self, values: &[T], indices: &[i64]) {
        let isa = self.isa;
        let (sums, mut carries, width) = self.parts::<T>();
        isa.vectorize(
            #[inline(always)]
            move || {
                for (values, &index) in values.chunks_exact(width).zip(indices) {
                    let sums = &mut sums[slot(index) * width..][..width];
                    combine_row(sums, values, T::plus);
                    carries.count(slot(index), sums);
                }
            },
        );
    }

    fn finish_as<T: Real>(&mut self, rows: Range<usize>) {
        let (sums, carries, width) = self.parts::<T>();
        rows.for_each(|row| carries.finish(row, &mut sums[row * width..][..width]));
    }
}
