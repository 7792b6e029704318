//! Elementary functions of vectors, within the bounds of `docs/accuracy.md`.
//!
//! A lane's result never depends on the other lanes.

mod arctan;
mod erf;
mod exp;
mod fits;
mod log;
mod power;
mod trig;

use crate::simd::{Float, Vector};
pub use arctan::atan2;
pub use erf::{erf, erfc_and_bell};
pub use exp::{cosh, exp, expm1, sigmoids, sinh, softplus, tanh_and_slope};
pub use log::{log, log1p};
pub use power::pow;
pub use trig::sin_and_cos;

/// -1 or 1, except that zeros and NaN stay as they are.
#[inline(always)]
pub fn sign<V: Vector>(x: V) -> V {
    V::select(V::zero().less(x.abs()), with_sign_of(x, V::constant(1.0)), x)
}

#[inline(always)]
fn with_sign_of<V: Vector>(x: V, magnitude: V) -> V {
    magnitude.abs().or(x.and(V::constant(-0.0)))
}

/// `single` for `f32`, and `double` for `f64`.
#[inline(always)]
fn either<V: Vector>(single: f64, double: f64) -> V {
    V::constant(if V::Element::BITS == 32 { single } else { double })
}

#[inline(always)]
fn from_bits<V: Vector>(bits: u64) -> V {
    V::splat(V::Element::from_low_bits(bits))
}

/// Adding this rounds a modest number to an integer, and leaves it in the sum's lowest bits.
#[inline(always)]
fn rounder<V: Vector>() -> V {
    V::constant((3u64 << (V::Element::FRACTION_BITS - 1)) as f64)
}

/// The exponent field of 1.
#[inline(always)]
fn exponent_bias<V: Vector>() -> V {
    either(127.0, 1023.0)
}

/// `ln 2` as a sum, whose first term is short enough that products with exponents are exact.
#[inline(always)]
fn ln_2<V: Vector>() -> [V; 2] {
    [
        either(2839.0 / 4096.0, 2977044472.0 / 4294967296.0),
        either(3.1946184945309415e-5, -4.2009150726810846e-11),
    ]
}

/// Horner's rule on the even and the odd powers apart, which halves the latency.
#[inline(always)]
fn polynomial<V: Vector, const SINGLE: usize, const DOUBLE: usize>(
    x: V,
    (single, double): &fits::Fit<SINGLE, DOUBLE>,
) -> V {
    macro_rules! horner {
        ($coefficients:ident, $count:ident) => {{
            let square = x * x;
            let mut leading = V::constant($coefficients[0].into());
            let mut trailing = V::constant($coefficients[1].into());
            for index in 2..$count {
                let coefficient = V::constant($coefficients[index].into());
                (leading, trailing) = (trailing, leading.mul_add(square, coefficient));
            }
            leading.mul_add(x, trailing)
        }};
    }
    if V::Element::BITS == 32 { horner!(single, SINGLE) } else { horner!(double, DOUBLE) }
}

/// A function of one lane of each of its arguments.
type Scalar<const N: usize> = fn([f64; N]) -> f64;

/// `result`, with `function` of the arguments `x` instead in the lanes of `rare`.
#[inline(always)]
fn patch<V: Vector, const N: usize>(result: V, rare: V::Mask, x: [V; N], function: Scalar<N>) -> V {
    #[cold]
    #[inline(never)]
    fn by_lane<T: Float, const N: usize>(x: &mut [[T; 32]; N], chosen: u32, function: Scalar<N>) {
        for at in (0..32).filter(|at| chosen >> at & 1 == 1) {
            x[0][at] = T::from_f64(function(x.each_ref().map(|lanes| lanes[at].to_f64())));
        }
    }
    if V::mask_bits(rare) == 0 {
        return result;
    }
    let mut lanes = [[V::Element::ZERO; 32]; N];
    for index in 0..N {
        V::select(rare, x[index], result).store(&mut lanes[index]);
    }
    by_lane(&mut lanes, V::mask_bits(rare), function);
    V::load(&lanes[0])
}

/// Hides `x` from the compiler, which would otherwise turn a rare branch into a select, or move
/// arithmetic ahead of a select that keeps it from raising an exception.
#[inline(always)]
fn opaque<V: Vector>(x: V) -> V {
    std::hint::black_box(x)
}

/// `function` of each lane, for methods that need a fused multiply-add where there is none.
#[inline(always)]
fn every_lane<V: Vector, const N: usize>(x: [V; N], function: Scalar<N>) -> V {
    patch(x[0], V::mask_first(V::LANES), x, function)
}
