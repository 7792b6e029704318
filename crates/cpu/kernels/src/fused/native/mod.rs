//! Chains as machine code, for AVX2 and AVX-512.
//!
//! The accumulator machine takes its arrays in bursts, and passes values through the cache. Its
//! translation is one loop that keeps them in registers. It does the same operations, so the bits are
//! the same, and where the system allows no new code the machine simply goes on.

mod encode;
mod translate;

use encode::Encoder;
use memmap2::{Mmap, MmapMut};

use super::chain::Instruction;
use crate::{ElementType, InstructionSet};

/// Functions start on a cache line.
const ALIGNMENT: usize = 64;
/// `int3`, which is never reached.
const PADDING: u8 = 0xCC;

/// The memory that holds the [`Native`] functions of one program.
pub(super) type MachineCode = Mmap;

/// Takes the table of addresses, and a number of elements that is a positive multiple of the lanes.
type Function = unsafe extern "sysv64" fn(*const *mut u8, usize);

/// The translation of one chain.
#[derive(Clone, Copy, Debug)]
pub(super) struct Native {
    function: Function,
    lanes: usize,
}

impl Native {
    /// Computes the whole vectors of a block, and gives the number of their elements.
    ///
    /// # Safety
    /// As for a [`Chain`](super::chain::Chain), while the [`MachineCode`] lives.
    #[inline]
    pub unsafe fn run(self, table: *const *mut u8, len: usize) -> usize {
        let whole = len & !(self.lanes - 1);
        if whole > 0 {
            // SAFETY: passed on from the caller. The processor has the program's instruction set.
            unsafe { (self.function)(table, whole) };
        }
        whole
    }
}

/// The translation of each chain, which is valid while the code lives.
pub(super) fn compile<'a>(
    isa: InstructionSet,
    chains: impl Iterator<Item = (ElementType, &'a [Instruction])>,
) -> Option<(MachineCode, Vec<Native>)> {
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for (element, instructions) in chains {
        let encoder = Encoder::new(isa, element)?;
        starts.push((bytes.len(), encoder.lanes()));
        bytes.extend(translate::function(encoder, instructions));
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), PADDING);
    }
    if bytes.is_empty() {
        return None;
    }
    // The pages are never writable and executable at once.
    let mut pages = MmapMut::map_anon(bytes.len()).ok()?;
    pages.copy_from_slice(&bytes);
    let pages = pages.make_exec().ok()?;
    let native = |(start, lanes): (usize, usize)| {
        // SAFETY: a function of this signature starts there.
        let function =
            unsafe { std::mem::transmute::<*const u8, Function>(pages[start..].as_ptr()) };
        Native { function, lanes }
    };
    let natives = starts.into_iter().map(native).collect();
    Some((pages, natives))
}
