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
    /// A matrix that this solver or decomposition cannot take.
    Matrix(crate::Linalg),
    /// The error of a kernel that the caller has made, such as a check of the data.
    Refused(Box<dyn std::error::Error + Send + Sync>),
}

/// The bytes of each input of a kernel.
pub type Reads<'a, 'b> = &'a [&'b [u8]];
/// The bytes of each output.
pub type Writes<'a, 'b> = &'a mut [&'b mut [u8]];
/// How a run ended.
pub type Outcome = Result<(), Fault>;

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
    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome;
}

/// The kernel that calls `work`, which needs no scratch.
pub fn from_fn(
    work: impl Fn(Reads, Writes, Team) -> Outcome + Send + Sync + 'static,
) -> Box<dyn Kernel> {
    struct FromFn<F>(F);
    impl<F: Fn(Reads, Writes, Team) -> Outcome + Send + Sync> Kernel for FromFn<F> {
        fn run(&self, inputs: Reads, outputs: Writes, _: &mut [u8], team: Team) -> Outcome {
            self.0(inputs, outputs, team)
        }
    }
    Box::new(FromFn(work))
}

/// Reports the first of `indices` that lies outside `0..length`.
pub(crate) fn check_indices(indices: &[i64], length: usize) -> Outcome {
    match indices.iter().position(|&index| index as u64 >= length as u64) {
        Some(position) => {
            Err(Fault::IndexOutOfRange { index: indices[position], position, length })
        }
        None => Ok(()),
    }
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
