//! What `f32` and `f64` have in common.

use super::{InstructionSet, VectorTask};
use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Float:
    bytemuck::Pod
    + Debug
    + PartialOrd
    + Send
    + Sync
    + AddAssign
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;
    /// Positive infinity.
    const INFINITY: Self;
    /// The width of the type.
    const BITS: u32;
    /// The width of the fraction, without the implicit bit.
    const FRACTION_BITS: u32;

    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    /// The same value.
    fn to_f64(self) -> f64;
    /// The value whose bit pattern is the low end of `bits`.
    fn from_low_bits(bits: u64) -> Self;
    /// What [`InstructionSet::dispatch`] does for this type.
    fn dispatch<Task: VectorTask<Self>>(isa: InstructionSet, task: Task) -> Task::Output;
}

macro_rules! float {
    ($element:ident, $bits:ident, $dispatch:ident) => {
        impl Float for $element {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = $element::INFINITY;
            const BITS: u32 = $bits::BITS;
            const FRACTION_BITS: u32 = $element::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn dispatch<Task: VectorTask<Self>>(isa: InstructionSet, task: Task) -> Task::Output {
                isa.$dispatch(task)
            }
        }
    };
}

float!(f32, u32, dispatch_f32);
float!(f64, u64, dispatch_f64);
