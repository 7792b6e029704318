//! Gathers that are fused into a loop: inputs whose rows are picked from a table by indices.

use super::staging::SLACK_BYTES;
use crate::kernel::{check_indices, elements};
use crate::{InstructionSet, Outcome};

/// An input of a fused loop that is a dense table. Row `i` of the loop is its row `indices[i]`.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    /// The number of the input.
    pub input: usize,
    /// The rows of the table.
    pub length: usize,
    /// Where the table starts in its buffer, in elements.
    pub table_offset: usize,
    /// The same for the indices.
    pub index_offset: usize,
}

/// A [`Lookup`] for one shape.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub isa: InstructionSet,
    pub lookup: Lookup,
    /// The number of the buffer with the indices.
    pub indices: usize,
    pub count: usize,
    pub row_bytes: usize,
    pub element_bytes: usize,
}

impl Table {
    fn indices<'a>(&self, buffers: &[&'a [u8]]) -> &'a [i64] {
        let offset = self.lookup.index_offset;
        &elements(buffers[self.indices], offset + self.count)[offset..]
    }

    /// The bytes that the table's buffer must have.
    pub fn extent(&self) -> usize {
        self.lookup.table_offset * self.element_bytes + self.lookup.length * self.row_bytes
    }

    pub fn check(&self, buffers: &[&[u8]]) -> Outcome {
        check_indices(self.indices(buffers), self.lookup.length)
    }

    /// Copies `len` elements of the picked rows, from `start` on.
    ///
    /// # Safety
    /// The indices have passed [`Table::check`], the table's buffer has its extent, and `to` has room
    /// for the elements and [`SLACK_BYTES`].
    pub unsafe fn copy(&self, buffers: &[&[u8]], start: usize, len: usize, mut to: *mut u8) {
        type Line = [u8; SLACK_BYTES];
        let Self { row_bytes, element_bytes, lookup, .. } = *self;
        let table = &buffers[lookup.input][lookup.table_offset * element_bytes..];
        let (start, mut left) = (start * element_bytes, len * element_bytes);
        let (indices, mut skipped) =
            (&self.indices(buffers)[start / row_bytes..], start % row_bytes);
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for &index in indices {
                    let (at, bytes) =
                        (index as usize * row_bytes + skipped, left.min(row_bytes - skipped));
                    // SAFETY: the row is in the table, and whole lines are read only where they are too.
                    unsafe {
                        let from = table.as_ptr().add(at);
                        if at + bytes + SLACK_BYTES <= table.len() {
                            let mut done = 0;
                            while done < bytes {
                                to.add(done)
                                    .cast::<Line>()
                                    .write(from.add(done).cast::<Line>().read());
                                // Else this becomes a call to `memcpy`, which is slow for short rows.
                                std::sync::atomic::compiler_fence(
                                    std::sync::atomic::Ordering::SeqCst,
                                );
                                done += SLACK_BYTES;
                            }
                        } else {
                            from.copy_to_nonoverlapping(to, bytes);
                        }
                        to = to.add(bytes);
                    }
                    (left, skipped) = (left - bytes, 0);
                    if left == 0 {
                        break;
                    }
                }
            },
        );
    }
}
