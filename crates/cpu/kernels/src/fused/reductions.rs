//! Reductions that are fused into a loop: each block is reduced while it is in the first-level cache.

use super::blocks::{Block, Blocks};
use super::shape::RowReduction;
use crate::reduce::{RowLoop, row_loop};
use crate::{ElementType, InstructionSet, Kernel, reduce};

/// A [`RowReduction`] for one shape.
pub(super) struct Reducer {
    pub output: usize,
    pub element_bytes: usize,
    /// The size of the result.
    pub bytes: usize,
    pieces: RowLoop,
    /// Where rows have several pieces: the kernel that joins their results, and the bytes of those.
    pub join: Option<(Box<dyn Kernel>, usize)>,
}

impl Reducer {
    pub fn new(
        isa: InstructionSet,
        element: ElementType,
        &RowReduction { output, reduction, rows }: &RowReduction,
        pieces: usize,
    ) -> Self {
        let join = (pieces != rows).then(|| {
            let kernel = reduce(isa, element, reduction, &[rows, pieces / rows.max(1)], &[1]);
            (kernel, (pieces * element.size()).next_multiple_of(64))
        });
        let (element_bytes, pieces) = (element.size(), row_loop(isa, element, reduction));
        Self { output, element_bytes, bytes: rows * element_bytes, pieces, join }
    }

    /// # Safety
    /// `values` holds the block, and `results` has room for the result of every piece of the loop.
    #[inline]
    pub unsafe fn run(&self, blocks: &Blocks, block: Block, values: *const u8, results: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            let to = results.add(block.first_piece * self.element_bytes);
            (self.pieces)(values, block.len, blocks.piece, to);
        }
    }
}
