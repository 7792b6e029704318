//! Microkernels: the serial loops over tiles of registers that matrix products and convolutions
//! are both made of.
//!
//! They work on raw pointers, since tasks write interleaved parts of one output. Each kernel checks
//! the lengths of its buffers once, with [`operand`] and `elements_mut`, before it calls them.

mod copy;
mod dot;
mod fetching;
mod outer;
mod registers;
mod schedule;
mod shuffle;

pub use copy::{Loop, StridedCopy, copy_matrix, write_first};
pub use dot::Dots;
pub use fetching::Runs;
pub use outer::{Listed, Product, Strided, panels, widest_panel};
pub use registers::pin_in_register;
pub use schedule::{MANY_TASKS, Schedule, SplitK, TASK_WORK, even_piece, piece};
pub use shuffle::{interleave, lane_sums, transpose};

/// Elements in memory: `(i, j)` is at `start + i * row + j * column`.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    pub start: *mut T,
    pub row: isize,
    pub column: isize,
}

// SAFETY: this is only an address. Whoever reads or writes through it answers for races.
unsafe impl<T> Sync for Matrix<T> {}

impl<T: Copy> Matrix<T> {
    /// Contiguous rows that start `pitch` elements apart.
    pub fn rows(start: *mut T, pitch: usize) -> Self {
        Self { start, row: pitch as isize, column: 1 }
    }

    /// The part that starts at this element.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Self {
        self.shifted(row as isize * self.row + column as isize * self.column)
    }

    #[inline(always)]
    pub fn shifted(self, elements: isize) -> Self {
        Self { start: self.start.wrapping_offset(elements), ..self }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { start: self.start, row: self.column, column: self.row }
    }
}

/// Where the rows of an operand start, relative to its first element.
#[derive(Clone, Copy)]
pub enum RowStarts<'a> {
    Every(isize),
    Listed(&'a [isize]),
}

impl RowStarts<'_> {
    /// The `N` rows from `first`, of which `count` exist: an earlier one stands in for the others.
    #[inline(always)]
    fn pointers<T, const N: usize>(self, start: *mut T, first: usize, count: usize) -> [*mut T; N] {
        let mut pointers = [start; N];
        match self {
            Self::Every(stride) => {
                let mut next = start.wrapping_offset(first as isize * stride);
                for (index, pointer) in pointers.iter_mut().enumerate() {
                    *pointer = next;
                    next = next.wrapping_offset(if index + 1 < count { stride } else { 0 });
                }
            }
            Self::Listed(offsets) => {
                for (pointer, &offset) in pointers.iter_mut().zip(&offsets[first..][..count.min(N)])
                {
                    *pointer = start.wrapping_offset(offset);
                }
            }
        }
        pointers
    }
}

/// The start of an input that must hold `len` elements. It is only ever read through.
pub fn operand<T>(bytes: &[u8], len: usize) -> *mut T {
    assert!(bytes.len() / size_of::<T>() >= len, "an input is shorter than its shape");
    bytes.as_ptr().cast_mut().cast()
}

/// Rounds a count of elements up to whole cache lines.
pub fn whole_lines(elements: usize) -> usize {
    elements.next_multiple_of(16)
}

/// The same, to an odd number of lines: rows that far apart spread over all the sets of a cache.
pub fn odd_lines(elements: usize) -> usize {
    whole_lines(elements) | whole_lines(1)
}

/// Whether rows that are `pitch` elements apart fall in a few sets of each cache, and evict each other.
pub fn has_cache_conflicts<T>(pitch: isize) -> bool {
    (pitch.unsigned_abs() * size_of::<T>()).is_multiple_of(1024)
}
