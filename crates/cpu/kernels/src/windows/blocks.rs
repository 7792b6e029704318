//! Rows as blocks of a fixed length, which the compiler keeps in vector registers.
//!
//! Rows here are often only a few vectors long, where the set-up and the scalar tail of an
//! auto-vectorised loop, or a call to `memcpy`, would cost more than the work.

use std::array::from_fn;

use crate::cache::prefetch;

use bytemuck::Pod;

use crate::simd::Float;

/// An element that is only moved.
pub(super) trait Bits: Pod + Send + Sync {}

impl<T: Pod + Send + Sync> Bits for T {}

/// An element that is added and ordered.
pub(super) trait Number: Bits + PartialOrd {
    const LOWEST: Self;
    const HIGHEST: Self;

    /// The sum, which wraps for integers.
    fn plus(self, other: Self) -> Self;

    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn is_number(self) -> bool {
        self == self
    }

    /// Whether this replaces `best` as the maximum. Ties keep the earlier, and so do two NaNs.
    #[inline(always)]
    #[allow(clippy::neg_cmp_op_on_partial_ord)]
    fn beats(self, best: Self) -> bool {
        !(self <= best) & best.is_number()
    }
}

impl Number for i64 {
    const LOWEST: Self = Self::MIN;
    const HIGHEST: Self = Self::MAX;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

/// An element that is also averaged.
pub(super) trait Real: Number + Float {
    /// The low end of the bit pattern.
    fn low_bits(self) -> u32;

    /// `1 / count`, or 0 for a count of 0.
    fn share(count: usize) -> Self;
}

macro_rules! impl_real {
    ($($T:ty),+) => {$(
        impl Number for $T {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
        }

        impl Real for $T {
            #[inline(always)]
            fn low_bits(self) -> u32 {
                self.to_bits() as u32
            }

            fn share(count: usize) -> Self {
                count.min(1) as Self / count.max(1) as Self
            }
        }
    )+};
}
impl_real!(f32, f64);

/// Runs `$body` on blocks `$at..$at + $N` that cover `0..$len`, with `$N` a constant.
///
/// The last block overlaps the one before it, so running `$body` twice must do no harm.
macro_rules! for_blocks {
    ($len:expr, |$at:ident, $N:ident| $body:expr) => {
        $crate::windows::blocks::for_blocks!($len, [16, 8, 4, 1], |$at, $N| $body)
    };
    ($len:expr, [$($width:literal),+], |$at:ident, $N:ident| $body:expr) => {{
        let len: usize = $len;
        $(if len >= $width {
            const $N: usize = $width;
            let mut $at = 0;
            loop {
                $body;
                if $at == len - $N {
                    break;
                }
                $at = ($at + $N).min(len - $N);
            }
        })else+
    }};
}
pub(super) use for_blocks;

#[inline(always)]
pub(super) fn load<T: Copy, const N: usize>(row: &[T], at: usize) -> [T; N] {
    let block = &row[at..at + N];
    from_fn(
        #[inline(always)]
        |lane| block[lane],
    )
}

#[inline(always)]
pub(super) fn store<T: Copy, const N: usize>(row: &mut [T], at: usize, block: [T; N]) {
    row[at..at + N].copy_from_slice(&block);
}

/// The elements `at`, `at + stride` and so on.
#[inline(always)]
pub(super) fn load_strided<T: Copy, const N: usize>(row: &[T], at: usize, stride: usize) -> [T; N] {
    from_fn(
        #[inline(always)]
        |lane| row[at + lane * stride],
    )
}

/// The first and the second elements of the `N` pairs that start at `at`.
#[inline(always)]
pub(super) fn load_pairs<T: Copy, const N: usize>(row: &[T], at: usize) -> [[T; N]; 2] {
    let block = &row[at..at + 2 * N];
    [
        from_fn(
            #[inline(always)]
            |lane| block[2 * lane],
        ),
        from_fn(
            #[inline(always)]
            |lane| block[2 * lane + 1],
        ),
    ]
}

/// The inverse of [`load_pairs`].
#[inline(always)]
pub(super) fn store_pairs<T: Copy, const N: usize>(row: &mut [T], at: usize, pairs: [[T; N]; 2]) {
    let block = &mut row[at..at + 2 * N];
    for lane in 0..N {
        block[2 * lane] = pairs[0][lane];
        block[2 * lane + 1] = pairs[1][lane];
    }
}

#[inline(always)]
pub(super) fn add<T: Real, const N: usize>(a: [T; N], b: [T; N]) -> [T; N] {
    from_fn(
        #[inline(always)]
        |lane| a[lane] + b[lane],
    )
}

#[inline(always)]
pub(super) fn scale<T: Real, const N: usize>(block: [T; N], factor: T) -> [T; N] {
    from_fn(
        #[inline(always)]
        |lane| block[lane] * factor,
    )
}

#[inline(always)]
pub(super) fn copy_row<T: Copy>(to: &mut [T], from: &[T]) {
    /// From here on `memcpy` repays its call.
    const LONG_BYTES: usize = 1024;
    let from = &from[..to.len()];
    if size_of_val(to) >= LONG_BYTES {
        return to.copy_from_slice(from);
    }
    for_blocks!(to.len(), [16, 8, 4, 2, 1], |at, N| store::<T, N>(to, at, load(from, at)));
}

#[inline(always)]
pub(super) fn fill_row<T: Copy>(to: &mut [T], value: T) {
    for_blocks!(to.len(), [16, 8, 4, 2, 1], |at, N| store(to, at, [value; N]));
}

/// Replaces each element of `to` by its combination with the same element of `from`.
#[inline(always)]
pub(super) fn combine_row<T: Copy>(to: &mut [T], from: &[T], combine: impl Fn(T, T) -> T + Copy) {
    #[inline(always)]
    fn whole_blocks<'a, T: Copy, const N: usize>(
        (to, from): (&'a mut [T], &'a [T]),
        combine: impl Fn(T, T) -> T,
    ) -> (&'a mut [T], &'a [T]) {
        let (to_blocks, to_rest) = to.as_chunks_mut::<N>();
        let (from_blocks, from_rest) = from.as_chunks::<N>();
        for (to, &from) in to_blocks.iter_mut().zip(from_blocks) {
            let old = *to;
            *to = from_fn(
                #[inline(always)]
                |lane| combine(old[lane], from[lane]),
            );
            keep_loop_rolled();
        }
        (to_rest, from_rest)
    }
    let from = &from[..to.len()];
    let rest = whole_blocks::<T, 16>((to, from), combine);
    whole_blocks::<T, 1>(whole_blocks::<T, 4>(rest, combine), combine);
}

/// Asks for the memory that a stream will reach soon after `row`.
///
/// The processor's own prefetch stops at the end of each page, which halves the speed of a stream
/// that comes from beyond the L2 cache.
#[inline(always)]
pub(super) fn prefetch_after<T>(row: &[T]) {
    const AHEAD: usize = 2048;
    prefetch(row.as_ptr().wrapping_byte_add(AHEAD), size_of_val(row).min(AHEAD));
}

/// Stops the compiler from vectorising across blocks, with gathers, a loop whose body is a vector.
#[inline(always)]
fn keep_loop_rolled() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}
