//! What every kernel has in common.

use crate::Team;

/// The type of the elements in a buffer. A `Bool` is one byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ElementType {
    F32,
    F64,
    I64,
    Bool,
}

impl ElementType {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::I64 => 8,
            Self::Bool => 1,
        }
    }
}

/// Data that a kernel cannot work on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An index lies outside `0..length`.
    IndexOutOfRange {
        /// The offending value.
        index: i64,
        /// Its flat position among the indices; the first, if several offend.
        position: usize,
        /// The length of the indexed axis.
        length: usize,
    },
    /// A check of the data has failed, with this message.
    Refused(String),
}

/// One operation on arrays of fixed shapes.
pub trait Kernel: Send + Sync {
    /// The scratch that [`Kernel::run`] needs with a team of `threads`.
    fn scratch_bytes(&self, _threads: usize) -> usize {
        0
    }

    /// Overwrites every element of `outputs`, which are dense and row-major.
    ///
    /// Operands are aligned to their elements, and `scratch` to 64 bytes. Neither outputs nor
    /// scratch need hold anything on entry. The result has the same bits for any `team`.
    ///
    /// # Panics
    /// If a buffer is shorter than the kernel's shapes need.
    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        team: Team<'_>,
    ) -> Result<(), Fault>;
}

/// The first `len` elements of an input.
pub(crate) fn elements<T: bytemuck::Pod>(bytes: &[u8], len: usize) -> &[T] {
    if len == 0 { &[] } else { bytemuck::cast_slice(&bytes[..len * size_of::<T>()]) }
}

/// The first `len` elements of an output or of scratch.
pub(crate) fn elements_mut<T: bytemuck::Pod>(bytes: &mut [u8], len: usize) -> &mut [T] {
    if len == 0 { &mut [] } else { bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()]) }
}
