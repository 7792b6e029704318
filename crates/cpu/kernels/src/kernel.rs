//! What every kernel has in common.

use crate::Team;

/// Data that a kernel cannot work on.
#[derive(Debug)]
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
    /// The error of a kernel that the caller has made, such as a check of the data.
    Refused(Box<dyn std::error::Error + Send + Sync>),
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
    // An empty buffer need not be aligned.
    if len == 0 { &mut [] } else { bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()]) }
}
