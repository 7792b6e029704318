//! Two vectors that work as one.
//!
//! A long chain of dependent operations, such as an exponential, leaves the processor waiting for
//! each result. Two chains, interleaved, fill those gaps.

use std::ops::{Add, Div, Mul, Sub};

use super::Vector;

/// The lanes of the first vector, then those of the second.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Interleaved<V>(V, V);

/// Defines methods that apply themselves to each half of their operands.
macro_rules! by_halves {
    ($(fn $name:ident(self $(, $operand:ident)*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $operand: Self)*) -> $result {
            (self.0.$name($($operand.0),*), self.1.$name($($operand.1),*)).into()
        }
    )*};
}

impl<V> From<(V, V)> for Interleaved<V> {
    #[inline(always)]
    fn from((first, second): (V, V)) -> Self {
        Self(first, second)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<V: Vector> $operator for Interleaved<V> {
            type Output = Self;
            by_halves! { fn $method(self, other) -> Self; }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<V: Vector> Vector for Interleaved<V> {
    type Element = V::Element;
    type Mask = (V::Mask, V::Mask);
    const LANES: usize = 2 * V::LANES;
    const REGISTERS: usize = V::REGISTERS / 2;
    const FUSED: bool = V::FUSED;

    by_halves! {
        fn mul_add(self, factor, addend) -> Self;
        fn sqrt(self) -> Self;
        fn floor(self) -> Self;
        fn ceil(self) -> Self;
        fn round(self) -> Self;
        fn greater_or(self, other) -> Self;
        fn less_or(self, other) -> Self;
        fn and(self, other) -> Self;
        fn or(self, other) -> Self;
        fn xor(self, other) -> Self;
        fn add_bits(self, other) -> Self;
        fn shift_to_exponent(self) -> Self;
        fn shift_from_exponent(self) -> Self;
        fn equal(self, other) -> Self::Mask;
        fn less(self, other) -> Self::Mask;
        fn less_or_equal(self, other) -> Self::Mask;
        fn unordered(self, other) -> Self::Mask;
    }

    plain! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R = V::vectorize(work);
        fn splat(value: V::Element) -> Self = Self(V::splat(value), V::splat(value));
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self = Self(
            V::select(mask.0, if_true.0, if_false.0), V::select(mask.1, if_true.1, if_false.1));
        fn mask_first(count: usize) -> Self::Mask =
            (V::mask_first(count), V::mask_first(count.saturating_sub(V::LANES)));
        fn mask_and(first: Self::Mask, second: Self::Mask) -> Self::Mask =
            (V::mask_and(first.0, second.0), V::mask_and(first.1, second.1));
        fn mask_or(first: Self::Mask, second: Self::Mask) -> Self::Mask =
            (V::mask_or(first.0, second.0), V::mask_or(first.1, second.1));
        fn mask_not(mask: Self::Mask) -> Self::Mask = (V::mask_not(mask.0), V::mask_not(mask.1));
        fn mask_bits(mask: Self::Mask) -> u32 =
            V::mask_bits(mask.0) | V::mask_bits(mask.1) << V::LANES;
    }

    #[inline(always)]
    unsafe fn read_masked(mask: Self::Mask, from: *const V::Element) -> Self {
        let second = from.wrapping_add(V::LANES);
        // SAFETY: passed on from the caller.
        unsafe { Self(V::read_masked(mask.0, from), V::read_masked(mask.1, second)) }
    }

    #[inline(always)]
    unsafe fn write_masked(self, mask: Self::Mask, to: *mut V::Element) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.0.write_masked(mask.0, to);
            self.1.write_masked(mask.1, to.wrapping_add(V::LANES));
        }
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        if distance == V::LANES {
            return Self(self.1, self.0);
        }
        Self(self.0.shuffle_xor(distance), self.1.shuffle_xor(distance))
    }
}
