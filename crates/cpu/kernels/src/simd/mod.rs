//! Vectors of floats, and the choice of instruction set at run time.
//!
//! An inner loop is written once, as a [`VectorTask`], and [`InstructionSet::dispatch`] compiles it
//! for each instruction set. The types that implement [`Vector`] cannot be named outside this
//! module, so holding one as a type parameter proves that the processor runs it.
//!
//! Everything between the dispatch and the vector operations must be `#[inline(always)]`, closures
//! too: a function that is not inlined is compiled without the instruction set.

/// Defines a vector type around a register, with the arithmetic operators.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! register {
    ($name:ident($register:ty): $($operator:ident $method:ident $intrinsic:ident),*) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name($register);
        $(impl std::ops::$operator for $name {
            type Output = Self;
            methods! { fn $method(self, other: Self) -> Self = Self($intrinsic(self.0, other.0)); }
        })*
    };
}

/// Defines inlined methods of one expression each.
macro_rules! plain {
    ($(fn $name:ident $(<$generic:ident>)? ($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $(<$generic>)? ($($parameters)*) -> $result {
            $body
        }
    )*};
}

/// The same for expressions of intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! methods {
    ($(fn $name:ident $(<$generic:ident>)? ($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $name $(<$generic>)? ($($parameters)*) -> $result {
            // SAFETY: the type is only handed out on a processor that has its instructions.
            unsafe { $body }
        }
    )*};
    ($(unsafe fn $name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name($($parameters)*) -> $result {
            // SAFETY: as above, and the caller vouches for the memory.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod float;
mod instruction_set;
mod interleaved;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

pub use float::Float;
pub use instruction_set::{InstructionSet, VectorTask};
pub(crate) use interleaved::Interleaved;
pub(crate) use vector::MAX_LANES;
pub use vector::Vector;
