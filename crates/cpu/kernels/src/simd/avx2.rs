//! Vectors of 256 bits: AVX2 with FMA.

use super::Vector;
use std::arch::x86_64::*;

/// The index of each 32-bit part of a register.
#[inline(always)]
unsafe fn parts() -> __m256i {
    // SAFETY: the caller has AVX2.
    unsafe { _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7) }
}

register!(F32s(__m256):
    Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Vector for F32s {
    type Element = f32;
    type Mask = __m256;
    const LANES: usize = 8;
    const REGISTERS: usize = 16;

    methods! {
        unsafe fn read_masked(mask: __m256, from: *const f32) -> Self =
            Self(_mm256_maskload_ps(from, _mm256_castps_si256(mask)));
        unsafe fn write_masked(self, mask: __m256, to: *mut f32) -> () =
            _mm256_maskstore_ps(to, _mm256_castps_si256(mask), self.0);
        unsafe fn read_flags(from: *const u8) -> __m256 = _mm256_castsi256_ps(
            _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)), _mm256_setzero_si256()));
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::x86::V3::new_unchecked().vectorize(work);
        fn splat(value: f32) -> Self = Self(_mm256_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        fn floor(self) -> Self = Self(_mm256_round_ps::<_MM_FROUND_TO_NEG_INF>(self.0));
        fn ceil(self) -> Self = Self(_mm256_round_ps::<_MM_FROUND_TO_POS_INF>(self.0));
        fn round(self) -> Self = Self(_mm256_round_ps::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        fn greater_or(self, other: Self) -> Self = Self(_mm256_max_ps(self.0, other.0));
        fn less_or(self, other: Self) -> Self = Self(_mm256_min_ps(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm256_and_ps(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm256_or_ps(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm256_xor_ps(self.0, other.0));
        fn add_bits(self, other: Self) -> Self = Self(_mm256_castsi256_ps(
            _mm256_add_epi32(_mm256_castps_si256(self.0), _mm256_castps_si256(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(_mm256_castsi256_ps(_mm256_srli_epi32::<23>(_mm256_castps_si256(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self = Self(_mm256_permutevar8x32_ps(
            self.0, _mm256_xor_si256(parts(), _mm256_set1_epi32(distance as i32))));
        fn equal(self, other: Self) -> __m256 = _mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0);
        fn less(self, other: Self) -> __m256 = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0);
        fn less_or_equal(self, other: Self) -> __m256 =
            _mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> __m256 = _mm256_cmp_ps::<_CMP_UNORD_Q>(self.0, other.0);
        fn select(mask: __m256, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_ps(if_false.0, if_true.0, mask));
        fn mask_first(count: usize) -> __m256 = _mm256_castsi256_ps(
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count.min(8) as i32), parts()));
        fn mask_and(first: __m256, second: __m256) -> __m256 = _mm256_and_ps(first, second);
        fn mask_or(first: __m256, second: __m256) -> __m256 = _mm256_or_ps(first, second);
        fn mask_not(mask: __m256) -> __m256 =
            _mm256_xor_ps(mask, _mm256_castsi256_ps(_mm256_set1_epi32(-1)));
        fn mask_bits(mask: __m256) -> u32 = _mm256_movemask_ps(mask) as u32;
    }
}

register!(F64s(__m256d):
    Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

impl Vector for F64s {
    type Element = f64;
    type Mask = __m256d;
    const LANES: usize = 4;
    const REGISTERS: usize = 16;

    methods! {
        unsafe fn read_masked(mask: __m256d, from: *const f64) -> Self =
            Self(_mm256_maskload_pd(from, _mm256_castpd_si256(mask)));
        unsafe fn write_masked(self, mask: __m256d, to: *mut f64) -> () =
            _mm256_maskstore_pd(to, _mm256_castpd_si256(mask), self.0);
        unsafe fn read_flags(from: *const u8) -> __m256d = _mm256_castsi256_pd(
            _mm256_cmpgt_epi64(_mm256_cvtepu8_epi64(_mm_loadu_si32(from)), _mm256_setzero_si256()));
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::x86::V3::new_unchecked().vectorize(work);
        fn splat(value: f64) -> Self = Self(_mm256_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm256_fmadd_pd(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_pd(self.0));
        fn floor(self) -> Self = Self(_mm256_round_pd::<_MM_FROUND_TO_NEG_INF>(self.0));
        fn ceil(self) -> Self = Self(_mm256_round_pd::<_MM_FROUND_TO_POS_INF>(self.0));
        fn round(self) -> Self = Self(_mm256_round_pd::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        fn greater_or(self, other: Self) -> Self = Self(_mm256_max_pd(self.0, other.0));
        fn less_or(self, other: Self) -> Self = Self(_mm256_min_pd(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm256_and_pd(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm256_or_pd(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm256_xor_pd(self.0, other.0));
        fn add_bits(self, other: Self) -> Self = Self(_mm256_castsi256_pd(
            _mm256_add_epi64(_mm256_castpd_si256(self.0), _mm256_castpd_si256(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(_mm256_castsi256_pd(_mm256_slli_epi64::<52>(_mm256_castpd_si256(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(_mm256_castsi256_pd(_mm256_srli_epi64::<52>(_mm256_castpd_si256(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self =
            Self(_mm256_castps_pd(F32s(_mm256_castpd_ps(self.0)).shuffle_xor(2 * distance).0));
        fn equal(self, other: Self) -> __m256d = _mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0);
        fn less(self, other: Self) -> __m256d = _mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0);
        fn less_or_equal(self, other: Self) -> __m256d =
            _mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> __m256d = _mm256_cmp_pd::<_CMP_UNORD_Q>(self.0, other.0);
        fn select(mask: __m256d, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_pd(if_false.0, if_true.0, mask));
        fn mask_first(count: usize) -> __m256d =
            _mm256_castps_pd(F32s::mask_first(2 * count.min(4)));
        fn mask_and(first: __m256d, second: __m256d) -> __m256d = _mm256_and_pd(first, second);
        fn mask_or(first: __m256d, second: __m256d) -> __m256d = _mm256_or_pd(first, second);
        fn mask_not(mask: __m256d) -> __m256d =
            _mm256_xor_pd(mask, _mm256_castsi256_pd(_mm256_set1_epi32(-1)));
        fn mask_bits(mask: __m256d) -> u32 = _mm256_movemask_pd(mask) as u32;
    }
}
