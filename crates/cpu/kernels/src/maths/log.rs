//! Logarithms.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{either, exponent_bias, fits, from_bits, ln_2, patch, polynomial, rounder};
use crate::simd::{Float, Vector};

/// `[exponent, f]` such that a positive normal `x` is `2^exponent (1 + f)`, with `1 + f` from 1/√2
/// to √2. Any other bits give finite numbers too.
#[inline(always)]
pub(super) fn split<V: Vector>(x: V) -> [V; 2] {
    // Adding the distance from 1/√2 to 1 carries into the exponent just where the fraction reaches √2.
    let fraction_bits = V::Element::FRACTION_BITS;
    let fraction = (1 << fraction_bits) - 1;
    let lowest = FRAC_1_SQRT_2.to_bits() >> (f64::FRACTION_BITS - fraction_bits) & fraction;
    let carried = x.add_bits(from_bits(fraction + 1 - lowest));
    let exponent = carried.shift_from_exponent().or(rounder()) - (rounder::<V>() + exponent_bias());
    let lowest = V::constant(0.5).or(from_bits(lowest));
    [exponent, carried.and(from_bits(fraction)).add_bits(lowest) - V::constant(1.0)]
}

/// `log(x) + correction`, for a positive normal `x` and a small `correction`.
#[inline(always)]
fn ordinary_log<V: Vector>(x: V, correction: V) -> V {
    let [exponent, f] = split(x);
    // log(1 + f) = 2 atanh(s), arranged so that the exact `f` is added last.
    let s = f / (f + V::constant(2.0));
    let half_square = V::constant(0.5) * f * f;
    let series = (s * s).mul_add(polynomial(s * s, &fits::LOG), half_square);
    let [high, low] = ln_2::<V>();
    let small = s.mul_add(series, exponent.mul_add(low, correction)) - half_square;
    exponent.mul_add(high, small + f)
}

/// `log(1 + x)` for a finite `x` above -1.
#[inline(always)]
pub(super) fn ordinary_log1p<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    let sum = one + x;
    ordinary_log(sum, (x - (sum - one)) / sum)
}

/// Where `x` is finite and above `floor`.
#[inline(always)]
fn finite_above<V: Vector>(x: V, floor: V) -> V::Mask {
    V::mask_and(floor.less(x), x.less(V::constant(f64::INFINITY)))
}

#[inline(always)]
pub(super) fn is_positive_normal<V: Vector>(x: V) -> V::Mask {
    finite_above(x, either(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE))
}

#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    patch(ordinary_log(x, V::zero()), V::mask_not(is_positive_normal(x)), [x], |[x]| libm::log(x))
}

#[inline(always)]
pub fn log1p<V: Vector>(x: V) -> V {
    let ordinary = finite_above(x, V::constant(-1.0));
    let result = ordinary_log1p(V::select(ordinary, x, V::zero()));
    patch(V::select(x.equal(V::zero()), x, result), V::mask_not(ordinary), [x], |[x]| {
        libm::log1p(x)
    })
}
