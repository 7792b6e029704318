//! Vectors of one lane, for any processor.

use super::{Float, Vector};
use std::ops::{Add, Div, Mul, Sub};

macro_rules! scalar {
    ($name:ident($element:ident): $($operator:ident $method:ident),*) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name($element);

        $(impl $operator for $name {
            type Output = Self;
            plain! { fn $method(self, other: Self) -> Self = Self(self.0.$method(other.0)); }
        })*

        impl Vector for $name {
            type Element = $element;
            type Mask = bool;
            const LANES: usize = 1;
            const REGISTERS: usize = 16;
            // Without the instruction, rounding once would take a slow library call.
            const FUSED: bool = false;

            #[inline(always)]
            unsafe fn read_masked(mask: bool, from: *const $element) -> Self {
                // SAFETY: the caller vouches for the element under the mask.
                if mask { Self(unsafe { *from }) } else { Self(0.0) }
            }

            #[inline(always)]
            unsafe fn write_masked(self, mask: bool, to: *mut $element) {
                if mask {
                    // SAFETY: the caller vouches for the element under the mask.
                    unsafe { *to = self.0 }
                }
            }

            plain! {
                fn vectorize<R>(work: impl FnOnce() -> R) -> R = work();
                fn splat(value: $element) -> Self = Self(value);
                fn mul_add(self, factor: Self, addend: Self) -> Self = self * factor + addend;
                fn sqrt(self) -> Self = Self(self.0.sqrt());
                fn floor(self) -> Self = Self(self.0.floor());
                fn ceil(self) -> Self = Self(self.0.ceil());
                fn round(self) -> Self = Self(self.0.round_ties_even());
                fn and(self, other: Self) -> Self =
                    Self($element::from_bits(self.0.to_bits() & other.0.to_bits()));
                fn or(self, other: Self) -> Self =
                    Self($element::from_bits(self.0.to_bits() | other.0.to_bits()));
                fn xor(self, other: Self) -> Self =
                    Self($element::from_bits(self.0.to_bits() ^ other.0.to_bits()));
                fn add_bits(self, other: Self) -> Self =
                    Self($element::from_bits(self.0.to_bits().wrapping_add(other.0.to_bits())));
                fn shift_to_exponent(self) -> Self =
                    Self($element::from_bits(self.0.to_bits() << $element::FRACTION_BITS));
                fn shift_from_exponent(self) -> Self =
                    Self($element::from_bits(self.0.to_bits() >> $element::FRACTION_BITS));
                fn shuffle_xor(self, _distance: usize) -> Self = self;
                fn equal(self, other: Self) -> bool = self.0 == other.0;
                fn less(self, other: Self) -> bool = self.0 < other.0;
                fn less_or_equal(self, other: Self) -> bool = self.0 <= other.0;
                fn unordered(self, other: Self) -> bool = self.0.is_nan() || other.0.is_nan();
                fn select(mask: bool, if_true: Self, if_false: Self) -> Self =
                    if mask { if_true } else { if_false };
                fn mask_first(count: usize) -> bool = count > 0;
                fn mask_and(first: bool, second: bool) -> bool = first & second;
                fn mask_or(first: bool, second: bool) -> bool = first | second;
                fn mask_not(mask: bool) -> bool = !mask;
                fn mask_bits(mask: bool) -> u32 = mask.into();
            }
        }
    };
}

scalar!(F32s(f32): Add add, Sub sub, Mul mul, Div div);
scalar!(F64s(f64): Add add, Sub sub, Mul mul, Div div);
