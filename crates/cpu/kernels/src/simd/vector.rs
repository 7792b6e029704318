//! The operations that every instruction set provides.

use super::Float;
use std::ops::{Add, Div, Mul, Sub};

/// The bits of each byte, a byte each.
static FLAGS: [[u8; 8]; 256] = {
    let (mut flags, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        flags[at / 8][at % 8] = ((at / 8) >> (at % 8)) as u8 & 1;
        at += 1;
    }
    flags
};

/// The most lanes that one register has.
pub(crate) const MAX_LANES: usize = 16;

/// A register of floats.
pub trait Vector:
    Copy + 'static + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The type of a lane.
    type Element: Float;
    /// One truth value for each lane.
    type Mask: Copy;

    /// The number of lanes: a power of two, at most 16 in one register.
    const LANES: usize;
    /// How many vectors the processor holds at once.
    const REGISTERS: usize;
    /// Whether [`Vector::mul_add`] rounds once.
    const FUSED: bool = true;

    /// Runs an `#[inline(always)]` closure with this instruction set. A generic function whose
    /// body is this call can stay out of line, or be kept as a function pointer.
    fn vectorize<R>(work: impl FnOnce() -> R) -> R;

    /// `value` in every lane.
    fn splat(value: Self::Element) -> Self;

    /// Reads every lane.
    ///
    /// # Safety
    /// `from` is readable for `LANES` elements.
    #[inline(always)]
    unsafe fn read(from: *const Self::Element) -> Self {
        // SAFETY: a vector is `LANES` elements, which the caller vouches for.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// Writes every lane.
    ///
    /// # Safety
    /// `to` is writable for `LANES` elements.
    #[inline(always)]
    unsafe fn write(self, to: *mut Self::Element) {
        // SAFETY: a vector is `LANES` elements, which the caller vouches for.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// Reads the lanes of `mask`; the others are zero.
    ///
    /// # Safety
    /// The elements under `mask` are readable. The others are not touched.
    unsafe fn read_masked(mask: Self::Mask, from: *const Self::Element) -> Self;

    /// Writes the lanes of `mask`.
    ///
    /// # Safety
    /// The elements under `mask` are writable. The others are not touched.
    unsafe fn write_masked(self, mask: Self::Mask, to: *mut Self::Element);

    /// `self * factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// The next integer down.
    fn floor(self) -> Self;
    /// The next integer up.
    fn ceil(self) -> Self;
    /// The nearest integer, ties to even.
    fn round(self) -> Self;
    /// `self` where it is greater, else `other`, which thus wins if either is NaN.
    #[inline(always)]
    fn greater_or(self, other: Self) -> Self {
        Self::select(other.less(self), self, other)
    }
    /// `self` where it is less, else `other`, which thus wins if either is NaN.
    #[inline(always)]
    fn less_or(self, other: Self) -> Self {
        Self::select(self.less(other), self, other)
    }

    /// The bits set in both.
    fn and(self, other: Self) -> Self;
    /// The bits set in either.
    fn or(self, other: Self) -> Self;
    /// The bits set in just one.
    fn xor(self, other: Self) -> Self;
    /// The wrapping sum of the bit patterns as integers.
    fn add_bits(self, other: Self) -> Self;
    /// The bits moved up by the width of the fraction, so that the lowest land in the exponent.
    fn shift_to_exponent(self) -> Self;
    /// The bits moved down by the width of the fraction, with zeros coming in.
    fn shift_from_exponent(self) -> Self;
    /// Lane `i` of the result is lane `i ^ distance`, for a power of two below `LANES`.
    fn shuffle_xor(self, distance: usize) -> Self;

    /// Where `self == other`.
    fn equal(self, other: Self) -> Self::Mask;
    /// Where `self < other`.
    fn less(self, other: Self) -> Self::Mask;
    /// Where `self <= other`.
    fn less_or_equal(self, other: Self) -> Self::Mask;
    /// Where either is NaN.
    fn unordered(self, other: Self) -> Self::Mask;
    /// `if_true` in the lanes of `mask`, else `if_false`.
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;

    /// The lanes below `count`, which may exceed `LANES`.
    fn mask_first(count: usize) -> Self::Mask;
    /// The lanes in both masks.
    fn mask_and(first: Self::Mask, second: Self::Mask) -> Self::Mask;
    /// The lanes in either mask.
    fn mask_or(first: Self::Mask, second: Self::Mask) -> Self::Mask;
    /// The lanes outside `mask`.
    fn mask_not(mask: Self::Mask) -> Self::Mask;
    /// Lane `i` of `mask` as bit `i`.
    fn mask_bits(mask: Self::Mask) -> u32;

    /// The lanes whose byte is not zero.
    ///
    /// # Safety
    /// `from` is readable for `LANES` bytes.
    #[inline(always)]
    unsafe fn read_flags(from: *const u8) -> Self::Mask {
        let mut lanes = [Self::Element::ZERO; 32];
        for (at, lane) in lanes[..Self::LANES].iter_mut().enumerate() {
            // SAFETY: the caller vouches for the bytes.
            *lane = Self::Element::from_f64(unsafe { *from.add(at) }.into());
        }
        Self::zero().less(Self::load(&lanes))
    }

    /// Writes a byte for each lane: 1 in those of `mask`, else 0.
    ///
    /// # Safety
    /// `to` is writable for `LANES` bytes.
    #[inline(always)]
    unsafe fn write_flags(mask: Self::Mask, to: *mut u8) {
        let bits = Self::mask_bits(mask);
        for first in (0..Self::LANES.div_ceil(8)).map(|group| 8 * group) {
            let flags = FLAGS[usize::from((bits >> first) as u8)].as_ptr();
            // SAFETY: the caller vouches for the bytes.
            unsafe { flags.copy_to_nonoverlapping(to.add(first), Self::LANES.min(8)) };
        }
    }

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(Self::Element::ZERO)
    }

    /// `value`, rounded to the element type, in every lane.
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Self::Element::from_f64(value))
    }

    /// The first `LANES` elements of `from`, which must have as many.
    #[inline(always)]
    fn load(from: &[Self::Element]) -> Self {
        // SAFETY: the slicing checks the length.
        unsafe { Self::read(from[..Self::LANES].as_ptr()) }
    }

    /// Overwrites the first `LANES` elements of `to`, which must have as many.
    #[inline(always)]
    fn store(self, to: &mut [Self::Element]) {
        // SAFETY: the slicing checks the length.
        unsafe { self.write(to[..Self::LANES].as_mut_ptr()) }
    }

    /// As many lanes as `from` holds, then zeros.
    #[inline(always)]
    fn load_partial(from: &[Self::Element]) -> Self {
        // SAFETY: the mask ends with the slice.
        unsafe { Self::read_masked(Self::mask_first(from.len()), from.as_ptr()) }
    }

    /// Stores as many lanes as `to` holds.
    #[inline(always)]
    fn store_partial(self, to: &mut [Self::Element]) {
        // SAFETY: the mask ends with the slice.
        unsafe { self.write_masked(Self::mask_first(to.len()), to.as_mut_ptr()) }
    }

    /// The sign flipped.
    #[inline(always)]
    fn neg(self) -> Self {
        self.xor(Self::constant(-0.0))
    }

    /// The sign cleared.
    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(Self::Element::from_low_bits(u64::MAX >> (65 - Self::Element::BITS))))
    }

    /// The greater; NaN if either is.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(self.unordered(self), self, self.greater_or(other))
    }

    /// The lesser; NaN if either is.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.unordered(self), self, self.less_or(other))
    }

    /// Joins the lanes in a fixed tree: each with the one half a vector on, and so on.
    #[inline(always)]
    fn fold(mut self, join: impl Fn(Self, Self) -> Self) -> Self::Element {
        for distance in [8, 4, 2, 1] {
            if distance < Self::LANES {
                self = join(self, self.shuffle_xor(distance));
            }
        }
        // SAFETY: a vector starts with its first lane.
        unsafe { std::mem::transmute_copy(&self) }
    }

    /// The sum of the lanes, in the order of [`Vector::fold`].
    #[inline(always)]
    fn sum(self) -> Self::Element {
        self.fold(Self::add)
    }
}
