//! Keeping a tile's sums in registers.
//!
//! A tile leaves few registers spare. Left alone, the compiler starts the loads of several rows
//! early and spills sums to make room for them, which was measured to cost up to four fifths of
//! the speed.

use crate::simd::Vector;

/// `sum` itself, finished in a register before any later load starts, if it is one of enough `sums`
/// to crowd the registers. Emits no instruction.
#[inline(always)]
pub fn pin_in_register<V: Vector>(sum: V, sums: usize) -> V {
    // The compiler may also pair two scalar sums in a register whose other lanes multiply zeros,
    // and so raise exceptions of their own.
    #[cfg(target_arch = "x86_64")]
    if size_of::<V>() == size_of::<f32>() {
        // SAFETY: a vector of this size is one `f32`, and the assembly is empty.
        unsafe {
            let mut scalar: f32 = std::mem::transmute_copy(&sum);
            std::arch::asm!("/* {} */", inout(xmm_reg) scalar, options(nostack, preserves_flags));
            return std::mem::transmute_copy(&scalar);
        }
    }
    if sums <= 8 {
        return sum;
    }
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m256, __m512};
        use std::mem::transmute_copy;

        #[inline]
        #[target_feature(enable = "avx")]
        fn narrow(mut register: __m256) -> __m256 {
            // SAFETY: the assembly is empty.
            unsafe {
                std::arch::asm!("/* {} */", inout(ymm_reg) register, options(nostack, preserves_flags))
            };
            register
        }

        #[inline]
        #[target_feature(enable = "avx512f")]
        fn wide(mut register: __m512) -> __m512 {
            // SAFETY: the assembly is empty.
            unsafe {
                std::arch::asm!("/* {} */", inout(zmm_reg) register, options(nostack, preserves_flags))
            };
            register
        }

        // SAFETY: a vector of either size is such a register, and proves that the processor has it.
        unsafe {
            match size_of::<V>() {
                32 => return transmute_copy(&narrow(transmute_copy(&sum))),
                64 => return transmute_copy(&wide(transmute_copy(&sum))),
                _ => {}
            }
        }
    }
    sum
}
