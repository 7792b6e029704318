//! Vectors of 128 bits: NEON.

use super::Vector;
use std::arch::aarch64::*;

/// NEON has no masked loads, so this reads lane by lane.
#[inline(always)]
unsafe fn read_lanes<V: Vector>(mask: V::Mask, from: *const V::Element) -> V {
    let mut lanes: [V::Element; 4] = bytemuck::Zeroable::zeroed();
    for lane in (0..V::LANES).filter(|lane| V::mask_bits(mask) >> lane & 1 == 1) {
        // SAFETY: the caller vouches for the elements under the mask.
        lanes[lane] = unsafe { *from.wrapping_add(lane) };
    }
    V::load(&lanes)
}

#[inline(always)]
unsafe fn write_lanes<V: Vector>(vector: V, mask: V::Mask, to: *mut V::Element) {
    let mut lanes: [V::Element; 4] = bytemuck::Zeroable::zeroed();
    vector.store(&mut lanes);
    for lane in (0..V::LANES).filter(|lane| V::mask_bits(mask) >> lane & 1 == 1) {
        // SAFETY: the caller vouches for the elements under the mask.
        unsafe { *to.wrapping_add(lane) = lanes[lane] };
    }
}

register!(F32s(float32x4_t):
    Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Vector for F32s {
    type Element = f32;
    type Mask = uint32x4_t;
    const LANES: usize = 4;
    const REGISTERS: usize = 32;

    methods! {
        unsafe fn read_masked(mask: uint32x4_t, from: *const f32) -> Self = read_lanes(mask, from);
        unsafe fn write_masked(self, mask: uint32x4_t, to: *mut f32) -> () =
            write_lanes(self, mask, to);
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::aarch64::Neon::new_unchecked().vectorize(work);
        fn splat(value: f32) -> Self = Self(vdupq_n_f32(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(vfmaq_f32(addend.0, self.0, factor.0));
        fn sqrt(self) -> Self = Self(vsqrtq_f32(self.0));
        fn floor(self) -> Self = Self(vrndmq_f32(self.0));
        fn ceil(self) -> Self = Self(vrndpq_f32(self.0));
        fn round(self) -> Self = Self(vrndnq_f32(self.0));
        fn and(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(
            vandq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0))));
        fn or(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(
            vorrq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0))));
        fn xor(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(
            veorq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0))));
        fn add_bits(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(
            vaddq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(vreinterpretq_f32_u32(vshrq_n_u32::<23>(vreinterpretq_u32_f32(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self =
            Self(if distance == 1 { vrev64q_f32(self.0) } else { vextq_f32::<2>(self.0, self.0) });
        fn equal(self, other: Self) -> uint32x4_t = vceqq_f32(self.0, other.0);
        fn less(self, other: Self) -> uint32x4_t = vcltq_f32(self.0, other.0);
        fn less_or_equal(self, other: Self) -> uint32x4_t = vcleq_f32(self.0, other.0);
        fn unordered(self, other: Self) -> uint32x4_t =
            Self::mask_not(Self::mask_and(self.equal(self), other.equal(other)));
        fn select(mask: uint32x4_t, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f32(mask, if_true.0, if_false.0));
        fn mask_first(count: usize) -> uint32x4_t =
            vcltq_u32(vld1q_u32([0, 1, 2, 3].as_ptr()), vdupq_n_u32(count.min(4) as u32));
        fn mask_and(first: uint32x4_t, second: uint32x4_t) -> uint32x4_t = vandq_u32(first, second);
        fn mask_or(first: uint32x4_t, second: uint32x4_t) -> uint32x4_t = vorrq_u32(first, second);
        fn mask_not(mask: uint32x4_t) -> uint32x4_t = veorq_u32(mask, vdupq_n_u32(u32::MAX));
        fn mask_bits(mask: uint32x4_t) -> u32 =
            vaddvq_u32(vandq_u32(mask, vld1q_u32([1, 2, 4, 8].as_ptr())));
    }
}

register!(F64s(float64x2_t):
    Add add vaddq_f64, Sub sub vsubq_f64, Mul mul vmulq_f64, Div div vdivq_f64);

impl Vector for F64s {
    type Element = f64;
    type Mask = uint64x2_t;
    const LANES: usize = 2;
    const REGISTERS: usize = 32;

    methods! {
        unsafe fn read_masked(mask: uint64x2_t, from: *const f64) -> Self = read_lanes(mask, from);
        unsafe fn write_masked(self, mask: uint64x2_t, to: *mut f64) -> () =
            write_lanes(self, mask, to);
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::aarch64::Neon::new_unchecked().vectorize(work);
        fn splat(value: f64) -> Self = Self(vdupq_n_f64(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(vfmaq_f64(addend.0, self.0, factor.0));
        fn sqrt(self) -> Self = Self(vsqrtq_f64(self.0));
        fn floor(self) -> Self = Self(vrndmq_f64(self.0));
        fn ceil(self) -> Self = Self(vrndpq_f64(self.0));
        fn round(self) -> Self = Self(vrndnq_f64(self.0));
        fn and(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(
            vandq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0))));
        fn or(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(
            vorrq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0))));
        fn xor(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(
            veorq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0))));
        fn add_bits(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(
            vaddq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(vreinterpretq_f64_u64(vshlq_n_u64::<52>(vreinterpretq_u64_f64(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(vreinterpretq_f64_u64(vshrq_n_u64::<52>(vreinterpretq_u64_f64(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self =
            if distance == 1 { Self(vextq_f64::<1>(self.0, self.0)) } else { self };
        fn equal(self, other: Self) -> uint64x2_t = vceqq_f64(self.0, other.0);
        fn less(self, other: Self) -> uint64x2_t = vcltq_f64(self.0, other.0);
        fn less_or_equal(self, other: Self) -> uint64x2_t = vcleq_f64(self.0, other.0);
        fn unordered(self, other: Self) -> uint64x2_t =
            Self::mask_not(Self::mask_and(self.equal(self), other.equal(other)));
        fn select(mask: uint64x2_t, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f64(mask, if_true.0, if_false.0));
        fn mask_first(count: usize) -> uint64x2_t =
            vcltq_u64(vld1q_u64([0, 1].as_ptr()), vdupq_n_u64(count.min(2) as u64));
        fn mask_and(first: uint64x2_t, second: uint64x2_t) -> uint64x2_t = vandq_u64(first, second);
        fn mask_or(first: uint64x2_t, second: uint64x2_t) -> uint64x2_t = vorrq_u64(first, second);
        fn mask_not(mask: uint64x2_t) -> uint64x2_t = veorq_u64(mask, vdupq_n_u64(u64::MAX));
        fn mask_bits(mask: uint64x2_t) -> u32 =
            vaddvq_u64(vandq_u64(mask, vld1q_u64([1, 2].as_ptr()))) as u32;
    }
}
