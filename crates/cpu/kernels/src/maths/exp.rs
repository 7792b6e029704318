//! The exponential and the functions made of it.

use std::f64::consts::LOG2_E;

use super::{
    either, exponent_bias, fits, ln_2, log, opaque, patch, polynomial, rounder, with_sign_of,
};
use crate::simd::Vector;

/// `[s, p]` such that `exp(x) 2^shift = s (1 + p)`, where `s` is a power of two and `|p| < 0.42`.
/// The caller sees to it that `s` is a normal number.
#[inline(always)]
pub(super) fn exp_parts<V: Vector>(x: V, shift: V) -> [V; 2] {
    let rounder = rounder::<V>() + exponent_bias() + shift;
    let rounded = x.mul_add(V::constant(LOG2_E), rounder);
    let exponent = rounded - rounder;
    let [high, low] = ln_2::<V>();
    let r = exponent.mul_add(low.neg(), exponent.mul_add(high.neg(), x));
    [rounded.shift_to_exponent(), (r * r).mul_add(polynomial(r, &fits::EXP), r)]
}

/// Keeps `s` normal where the result is subnormal.
const SHIFT_UP: f64 = 64.0;
const UNDO_SHIFT_UP: f64 = 1.0 / (1u128 << SHIFT_UP as u32) as f64;

/// `exp(x)`, computed at `2^shift` times its size and then multiplied by `undo`.
#[inline(always)]
fn shifted_exp<V: Vector>(x: V, shift: V, undo: V) -> V {
    let vanishing = either::<V>(-104.0, -746.0);
    let [s, p] = exp_parts(vanishing.greater_or(x), shift);
    // A product that underflows is slow, so a result that must be zero is made with a zero.
    s.mul_add(p, s) * V::select(x.less(vanishing), V::zero(), undo)
}

/// `x`, clamped to just past where the result overflows.
#[inline(always)]
fn up_to_overflow<V: Vector>(x: V) -> V {
    either::<V>(89.0, 710.0).less_or(x)
}

#[inline(always)]
pub(super) fn exp_of_negative<V: Vector>(x: V) -> V {
    shifted_exp(x, V::constant(SHIFT_UP), V::constant(UNDO_SHIFT_UP))
}

#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    let negative = x.less(V::zero());
    let shift = V::select(negative, V::constant(SHIFT_UP), V::constant(-1.0));
    let undo = V::select(negative, V::constant(UNDO_SHIFT_UP), V::constant(2.0));
    shifted_exp(up_to_overflow(x), shift, undo)
}

#[inline(always)]
pub fn expm1<V: Vector>(x: V) -> V {
    let [s, p] = exp_parts(V::constant(-40.0).greater_or(up_to_overflow(x)), V::constant(-1.0));
    let half = s.mul_add(p, s - V::constant(0.5));
    // Halving would lose a subnormal's last bit.
    V::select(x.abs().less(V::constant(1e-20)), x, half + half)
}

/// `tanh(x)` and its slope, from one exponential and one division.
#[inline(always)]
pub fn tanh_and_slope<V: Vector>(x: V) -> [V; 2] {
    let negative = x.abs().neg();
    let clamped = either::<V>(-43.0, -353.0).greater_or(negative);
    // A product by 2 could be moved ahead of the clamp by the compiler, and overflow there.
    let [s, p] = exp_parts(clamped + clamped, V::zero());
    let (decay, decay_minus_one) = (s.mul_add(p, s), s.mul_add(p, s - V::constant(1.0)));
    let quotient = V::constant(1.0) / (decay + V::constant(1.0));
    let mut slope = decay * V::constant(4.0) * (quotient * quotient);
    // Beyond the clamp, `tanh` is 1 but the slope has yet to fall through the subnormals.
    let far = negative.less(clamped);
    if V::mask_bits(far) != 0 {
        let sech = exp_of_negative(negative) * V::constant(2.0);
        slope = V::select(far, sech * sech, slope);
    }
    [with_sign_of(x, decay_minus_one * quotient), slope]
}

/// The sigmoid of `x` and of `-x`, from one exponential and one division.
#[inline(always)]
pub fn sigmoids<V: Vector>(x: V) -> [V; 2] {
    let (limit, one) = (either::<V>(86.0, 707.0), V::constant(1.0));
    let far = limit.less(x.abs());
    let any_far = V::mask_bits(far) != 0;
    let near = if any_far { opaque(V::select(far, V::zero(), x)) } else { x };
    let [s, p] = exp_parts(near.neg(), V::zero());
    let odds = s.mul_add(p, s);
    let own = one / (one + odds);
    if !any_far {
        return [own, odds * own];
    }
    // Beyond the clamp one sigmoid is 1, and the other an exponential that falls through the subnormals.
    let (decay, negative) = (exp_of_negative(x.abs().neg()), x.less(V::zero()));
    let tails = [V::select(negative, decay, one), V::select(negative, one, decay)];
    [V::select(far, tails[0], own), V::select(far, tails[1], odds * own)]
}

/// `exp(x) / 2 + sign exp(-x) / 2`, for an `x` that is neither negative nor near overflow.
#[inline(always)]
fn hyperbolic<V: Vector>(x: V, sign: f64) -> V {
    let [s, p] = exp_parts(x, V::constant(-1.0));
    s.mul_add(p, V::constant(0.25 * sign) / s.mul_add(p, s)) + s
}

/// `|x|`, with zeros in the lanes near overflow, and those lanes.
#[inline(always)]
fn modest_magnitude<V: Vector>(x: V) -> (V, V::Mask) {
    let far = either::<V>(80.0, 700.0).less(x.abs());
    (opaque(V::select(far, V::zero(), x.abs())), far)
}

#[inline(always)]
pub fn cosh<V: Vector>(x: V) -> V {
    let (magnitude, far) = modest_magnitude(x);
    patch(hyperbolic(magnitude, 1.0), far, [x], |[x]| libm::cosh(x))
}

#[inline(always)]
pub fn sinh<V: Vector>(x: V) -> V {
    let (magnitude, far) = modest_magnitude(x);
    let square = magnitude * magnitude;
    let near = (magnitude * square).mul_add(polynomial(square, &fits::SINH), magnitude);
    let result = V::select(magnitude.less(V::constant(1.0)), near, hyperbolic(magnitude, -1.0));
    patch(with_sign_of(x, result), far, [x], |[x]| libm::sinh(x))
}

#[inline(always)]
pub fn softplus<V: Vector>(x: V) -> V {
    x.greater_or(V::zero()) + log::ordinary_log1p(exp_of_negative(x.abs().neg()))
}
