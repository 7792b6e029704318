//! Powers, as `exp(y log x)` with the product in twice the precision.

use super::exp::exp_parts;
use super::log::{is_positive_normal, split};
use super::{either, every_lane, fits, ln_2, opaque, patch, polynomial};
use crate::simd::Vector;

/// The largest `|y f|`, for `x = 2^exponent (1 + f)`, that magnifies the rounding of the series for
/// `log(1 + f)` to no more than half a unit.
const LARGEST_GAIN: f64 = 4.0;

#[inline(always)]
pub fn pow<V: Vector>(x: V, y: V) -> V {
    if !V::FUSED {
        return every_lane([x, y], |[x, y]| libm::pow(x, y));
    }
    let (zero, one) = (V::zero(), V::constant(1.0));
    // Whole exponents are left to `libm`, which keeps the powers of integers exact.
    let fractional = y.floor().less(y);
    let tame = opaque(V::select(fractional, y, zero));
    let [exponent, f] = split(x);
    let [log, log_rest] = wide_log(exponent, f);
    let product = tame * log;
    let product_rest = tame.mul_add(log_rest, tame.mul_add(log, product.neg()));
    let (sum, limit) = (product + product_rest, either(86.0, 707.0));
    let rest = (product - sum) + product_rest;
    let modest =
        V::mask_and(sum.abs().less(limit), (tame * f).abs().less(V::constant(LARGEST_GAIN)));
    let ordinary = V::mask_and(V::mask_and(fractional, modest), is_positive_normal(x));

    let [s, p] = exp_parts(opaque(V::select(ordinary, sum, zero)), zero);
    let power = s.mul_add(rest.mul_add(one + p, p), s);
    // Zeros are too common, after a ReLU, to be left to `libm`.
    let vanishes = V::mask_and(x.equal(zero), zero.less(tame));
    let rare = V::mask_not(V::mask_or(ordinary, vanishes));
    patch(V::select(vanishes, zero, power), rare, [x, y], |[x, y]| libm::pow(x, y))
}

/// `log(2^exponent (1 + f))` as a sum of two, from `log(1 + f) = 2 atanh(f / (2 + f))`.
#[inline(always)]
fn wide_log<V: Vector>(exponent: V, f: V) -> [V; 2] {
    let two = V::constant(2.0);
    let divisor = two + f;
    let (divisor_rest, inverse) = (f - (divisor - two), V::constant(1.0) / divisor);
    let s = f * inverse;
    let s_rest = s.neg().mul_add(divisor_rest, s.neg().mul_add(divisor, f)) * inverse;
    let [high, low] = ln_2::<V>();
    let (whole, square) = (exponent * high, s * s);
    let leading = s.mul_add(two, whole);
    let lost = exponent.mul_add(low, s.mul_add(two, whole - leading));
    let lost = s_rest.mul_add(square.mul_add(two, two), lost);
    [leading, (s * square).mul_add(polynomial(square, &fits::LOG), lost)]
}
