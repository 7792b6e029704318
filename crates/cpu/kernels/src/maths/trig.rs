//! Sine and cosine.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::{either, every_lane, fits, from_bits, patch, polynomial, rounder};
use crate::simd::Vector;

#[inline(always)]
pub fn sin_and_cos<V: Vector>(x: V) -> [V; 2] {
    if !V::FUSED {
        return [every_lane([x], |[x]| libm::sin(x)), every_lane([x], |[x]| libm::cos(x))];
    }
    let ordinary = x.abs().less(either(3e4, 1e9));
    let mut r = V::select(ordinary, x, V::zero());
    let rounded = r.mul_add(V::constant(FRAC_2_PI), rounder());
    let quarter_turns = rounded - rounder();
    // π/2 to three times the precision keeps `r` accurate even next to a multiple of it.
    let quarter_turn: [V; 3] = [
        V::constant(FRAC_PI_2),
        either(-4.371139e-8, 6.123233995736766e-17),
        either(-1.7151245e-15, -1.4973849048591698e-33),
    ];
    for part in quarter_turn {
        r = quarter_turns.mul_add(part.neg(), r);
    }

    let square = r * r;
    let sin = (r * square).mul_add(polynomial(square, &fits::SIN), r);
    let cos = square.mul_add(polynomial(square, &fits::COS), V::constant(1.0));
    let even = bit_is_clear(rounded, 0);
    let (sin, cos) = (V::select(even, sin, cos), V::select(even, cos, sin.neg()));
    let half_turn = V::select(bit_is_clear(rounded, 1), V::zero(), V::constant(-0.0));
    let sin = V::select(x.equal(V::zero()), x, sin.xor(half_turn));
    let rare = V::mask_not(ordinary);
    [
        patch(sin, rare, [x], |[x]| libm::sin(x)),
        patch(cos.xor(half_turn), rare, [x], |[x]| libm::cos(x)),
    ]
}

#[inline(always)]
fn bit_is_clear<V: Vector>(x: V, bit: u32) -> V::Mask {
    x.and(from_bits(1 << bit)).shift_to_exponent().equal(V::zero())
}
