//! Cuts the elements of a fused loop into blocks that respect its rows.
//!
//! A block is part of one long row, so that what is the same along the row is one number, or else
//! whole short rows. Either way a row is reduced in an order that depends on its length alone.

use std::ops::Range;

/// From this length, a row pays for blocks of its own. It is reduced in pieces of this length too.
pub(super) const LONG_ROW: usize = 512;
/// So many rows fill whole vectors, whatever their length.
const ROW_MULTIPLE: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Blocks {
    /// The elements between the cuts that no block crosses.
    row: usize,
    /// The elements of a full block.
    pub len: usize,
    per_row: usize,
    pub count: usize,
    /// The elements that a reduction takes at once.
    pub piece: usize,
}

/// Where a block lies.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: usize,
    pub len: usize,
    /// Whether it is the first of its row, or of its task.
    pub starts_row: bool,
    /// The pieces before it.
    pub first_piece: usize,
}

impl Blocks {
    /// For `total` elements in rows of `row`, and blocks of about `wanted`.
    pub fn new(total: usize, row: usize, wanted: usize, reduces: bool) -> Self {
        let (row, len, piece) = if !reduces {
            (row, wanted, wanted)
        } else if row >= LONG_ROW {
            (row, (wanted / LONG_ROW).max(1) * LONG_ROW, LONG_ROW)
        } else {
            let rows = wanted.div_ceil(row);
            (total, row * if rows > ROW_MULTIPLE { rows - rows % ROW_MULTIPLE } else { rows }, row)
        };
        let per_row = row.div_ceil(len);
        Self { row, len: len.min(row), per_row, count: total / row * per_row, piece }
    }

    /// The pieces of all the rows.
    pub fn pieces(&self) -> usize {
        self.count / self.per_row * self.row.div_ceil(self.piece)
    }

    /// The blocks of these numbers.
    #[inline]
    pub fn each(self, numbers: Range<usize>) -> impl Iterator<Item = Block> {
        let [mut start, mut column, mut pieces] = [0; 3];
        if numbers.start > 0 {
            let row = numbers.start / self.per_row;
            column = numbers.start % self.per_row * self.len;
            start = row * self.row + column;
            pieces = row * self.row.div_ceil(self.piece) + column / self.piece;
        }
        let first = numbers.start;
        numbers.map(move |number| {
            let len = self.len.min(self.row - column);
            let starts_row = column == 0 || number == first;
            let block = Block { start, len, starts_row, first_piece: pieces };
            column = if column + len == self.row { 0 } else { column + len };
            start += len;
            pieces += if len <= self.piece { 1 } else { len.div_ceil(self.piece) };
            block
        })
    }
}

pub(super) fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
