//! Vectors of 512 bits: AVX-512.

use super::Vector;
use std::arch::x86_64::*;

register!(F32s(__m512):
    Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Vector for F32s {
    type Element = f32;
    type Mask = u16;
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    methods! {
        unsafe fn read_masked(mask: u16, from: *const f32) -> Self =
            Self(_mm512_maskz_loadu_ps(mask, from));
        unsafe fn write_masked(self, mask: u16, to: *mut f32) -> () =
            _mm512_mask_storeu_ps(to, mask, self.0);
        unsafe fn read_flags(from: *const u8) -> u16 =
            _mm_test_epi8_mask(_mm_loadu_si128(from.cast()), _mm_set1_epi8(-1));
        unsafe fn write_flags(mask: u16, to: *mut u8) -> () =
            _mm_storeu_si128(to.cast(), _mm_maskz_set1_epi8(mask, 1));
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::x86::V4::new_unchecked().vectorize(work);
        fn splat(value: f32) -> Self = Self(_mm512_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm512_fmadd_ps(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_ps(self.0));
        fn floor(self) -> Self = Self(_mm512_roundscale_ps::<_MM_FROUND_TO_NEG_INF>(self.0));
        fn ceil(self) -> Self = Self(_mm512_roundscale_ps::<_MM_FROUND_TO_POS_INF>(self.0));
        fn round(self) -> Self = Self(_mm512_roundscale_ps::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        fn greater_or(self, other: Self) -> Self = Self(_mm512_max_ps(self.0, other.0));
        fn less_or(self, other: Self) -> Self = Self(_mm512_min_ps(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm512_and_ps(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_ps(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm512_xor_ps(self.0, other.0));
        fn add_bits(self, other: Self) -> Self = Self(_mm512_castsi512_ps(
            _mm512_add_epi32(_mm512_castps_si512(self.0), _mm512_castps_si512(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(_mm512_castsi512_ps(_mm512_srli_epi32::<23>(_mm512_castps_si512(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self = Self(_mm512_permutexvar_ps(_mm512_xor_si512(
            _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
            _mm512_set1_epi32(distance as i32)), self.0));
        fn equal(self, other: Self) -> u16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn less(self, other: Self) -> u16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn less_or_equal(self, other: Self) -> u16 =
            _mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> u16 =
            _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(self.0, other.0);
        fn select(mask: u16, if_true: Self, if_false: Self) -> Self =
            Self(_mm512_mask_blend_ps(mask, if_false.0, if_true.0));
        fn mask_first(count: usize) -> u16 = ((1u32 << count.min(16)) - 1) as u16;
        fn mask_and(first: u16, second: u16) -> u16 = first & second;
        fn mask_or(first: u16, second: u16) -> u16 = first | second;
        fn mask_not(mask: u16) -> u16 = !mask;
        fn mask_bits(mask: u16) -> u32 = mask.into();
    }
}

register!(F64s(__m512d):
    Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

impl Vector for F64s {
    type Element = f64;
    type Mask = u8;
    const LANES: usize = 8;
    const REGISTERS: usize = 32;

    methods! {
        unsafe fn read_masked(mask: u8, from: *const f64) -> Self =
            Self(_mm512_maskz_loadu_pd(mask, from));
        unsafe fn write_masked(self, mask: u8, to: *mut f64) -> () =
            _mm512_mask_storeu_pd(to, mask, self.0);
        unsafe fn read_flags(from: *const u8) -> u8 =
            _mm_test_epi8_mask(_mm_loadu_si64(from), _mm_set1_epi8(-1)) as u8;
    }

    methods! {
        fn vectorize<R>(work: impl FnOnce() -> R) -> R =
            pulp::x86::V4::new_unchecked().vectorize(work);
        fn splat(value: f64) -> Self = Self(_mm512_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm512_fmadd_pd(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_pd(self.0));
        fn floor(self) -> Self = Self(_mm512_roundscale_pd::<_MM_FROUND_TO_NEG_INF>(self.0));
        fn ceil(self) -> Self = Self(_mm512_roundscale_pd::<_MM_FROUND_TO_POS_INF>(self.0));
        fn round(self) -> Self = Self(_mm512_roundscale_pd::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        fn greater_or(self, other: Self) -> Self = Self(_mm512_max_pd(self.0, other.0));
        fn less_or(self, other: Self) -> Self = Self(_mm512_min_pd(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm512_and_pd(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_pd(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm512_xor_pd(self.0, other.0));
        fn add_bits(self, other: Self) -> Self = Self(_mm512_castsi512_pd(
            _mm512_add_epi64(_mm512_castpd_si512(self.0), _mm512_castpd_si512(other.0))));
        fn shift_to_exponent(self) -> Self =
            Self(_mm512_castsi512_pd(_mm512_slli_epi64::<52>(_mm512_castpd_si512(self.0))));
        fn shift_from_exponent(self) -> Self =
            Self(_mm512_castsi512_pd(_mm512_srli_epi64::<52>(_mm512_castpd_si512(self.0))));
        fn shuffle_xor(self, distance: usize) -> Self =
            Self(_mm512_castps_pd(F32s(_mm512_castpd_ps(self.0)).shuffle_xor(2 * distance).0));
        fn equal(self, other: Self) -> u8 = _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn less(self, other: Self) -> u8 = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn less_or_equal(self, other: Self) -> u8 =
            _mm512_cmp_pd_mask::<_CMP_LE_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> u8 = _mm512_cmp_pd_mask::<_CMP_UNORD_Q>(self.0, other.0);
        fn select(mask: u8, if_true: Self, if_false: Self) -> Self =
            Self(_mm512_mask_blend_pd(mask, if_false.0, if_true.0));
        fn mask_first(count: usize) -> u8 = ((1u32 << count.min(8)) - 1) as u8;
        fn mask_and(first: u8, second: u8) -> u8 = first & second;
        fn mask_or(first: u8, second: u8) -> u8 = first | second;
        fn mask_not(mask: u8) -> u8 = !mask;
        fn mask_bits(mask: u8) -> u32 = mask.into();
    }
}
