//! The error function and its complement.

use super::exp::exp_of_negative;
use super::{either, every_lane, fits, polynomial, with_sign_of};
use crate::simd::Vector;

/// `erfc(x)` for `x` from 0 to just past where the result underflows.
#[inline(always)]
fn tail<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    let v = x / (x + V::constant(4.0));
    let scaled = v.mul_add(polynomial(v - V::constant(0.5), &fits::ERFC), one);
    let ratio = scaled / x.mul_add(V::constant(2.0), one);
    // The exponential would magnify what rounding takes from the square.
    let square = x * x;
    let lost = x.mul_add(x, square.neg());
    exp_of_negative(square.neg()) * ratio.neg().mul_add(lost, ratio)
}

#[inline(always)]
pub fn erf<V: Vector>(x: V) -> V {
    if !V::FUSED {
        return every_lane([x], |[x]| libm::erf(x));
    }
    let (magnitude, one) = (V::constant(6.0).less_or(x.abs()), V::constant(1.0));
    let near = magnitude.mul_add(polynomial(magnitude * magnitude, &fits::ERF), magnitude);
    with_sign_of(x, V::select(magnitude.less(one), near, one - tail(magnitude)))
}

#[inline(always)]
pub fn erfc<V: Vector>(x: V) -> V {
    if !V::FUSED {
        return every_lane([x], |[x]| libm::erfc(x));
    }
    let tail = tail(either::<V>(10.25, 27.5).less_or(x.abs()));
    V::select(x.less(V::zero()), V::constant(2.0) - tail, tail)
}
