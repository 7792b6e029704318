//! The error function and its complement.

use super::exp::exp_of_negative;
use super::{either, every_lane, fits, polynomial, with_sign_of};
use crate::simd::Vector;

/// `erfc(x)` and `exp(-x²)`, for `x` from 0 to just past where they underflow.
#[inline(always)]
fn tail<V: Vector>(x: V) -> [V; 2] {
    let one = V::constant(1.0);
    let v = x / (x + V::constant(4.0));
    let scaled = v.mul_add(polynomial(v - V::constant(0.5), &fits::ERFC), one);
    let ratio = scaled / x.mul_add(V::constant(2.0), one);
    // The exponential would magnify what rounding takes from the square.
    let square = x * x;
    let lost = x.mul_add(x, square.neg());
    let bell = exp_of_negative(square.neg());
    [bell * ratio.neg().mul_add(lost, ratio), bell]
}

#[inline(always)]
pub fn erf<V: Vector>(x: V) -> V {
    if !V::FUSED {
        return every_lane([x], |[x]| libm::erf(x));
    }
    let (magnitude, one) = (V::constant(6.0).less_or(x.abs()), V::constant(1.0));
    let near = magnitude.mul_add(polynomial(magnitude * magnitude, &fits::ERF), magnitude);
    with_sign_of(x, V::select(magnitude.less(one), near, one - tail(magnitude)[0]))
}

/// `erfc(x)`, and `exp(-x²)`, of which its slope is a multiple.
#[inline(always)]
pub fn erfc_and_bell<V: Vector>(x: V) -> [V; 2] {
    let magnitude = either::<V>(10.25, 27.5).less_or(x.abs());
    if !V::FUSED {
        return [
            every_lane([x], |[x]| libm::erfc(x)),
            exp_of_negative((magnitude * magnitude).neg()),
        ];
    }
    let [tail, bell] = tail(magnitude);
    [V::select(x.less(V::zero()), V::constant(2.0) - tail, tail), bell]
}
