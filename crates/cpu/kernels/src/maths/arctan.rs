//! The angle of a point.

use super::{either, fits, opaque, patch, polynomial, with_sign_of};
use crate::simd::Vector;

#[inline(always)]
pub fn atan2<V: Vector>(y: V, x: V) -> V {
    let (zero, one, minus) = (V::zero(), V::constant(1.0), V::constant(-0.0));
    let steep = x.abs().less(y.abs());
    let (short, long) = (V::select(steep, x, y).abs(), V::select(steep, y, x).abs());
    let ordinary = V::mask_and(zero.less(long), long.less(either(1e38, 1e307)));
    let short = opaque(V::select(ordinary, short, zero));
    let long = opaque(V::select(ordinary, long, one));

    // The angle is `eighths π/4 + atan(t)`. Past a slope of 1/2, `short - long` is exact.
    let diagonal = long.less(short + short);
    let mut t = V::select(diagonal, short - long, short) / V::select(diagonal, short + long, long);
    let mut eighths = V::select(diagonal, one, zero);
    for (mirrored, twice_the_mirror) in [(steep, 2.0), (x.less(zero), 4.0)] {
        eighths = V::select(mirrored, V::constant(twice_the_mirror) - eighths, eighths);
        t = t.xor(V::select(mirrored, minus, zero));
    }

    // π/4 as a sum, whose first term is short enough that its multiples are exact.
    let high = either::<V>(823549.0 / 1048576.0, 221069929750888.0 / 281474976710656.0);
    let low = either::<V>(6.337953975283657e-7, 2.6951514290790595e-15);
    let small = (t * t * t).mul_add(polynomial(t * t, &fits::ATAN), eighths * low);
    let angle = with_sign_of(y, eighths.mul_add(high, t) + small);
    patch(angle, V::mask_not(ordinary), [y, x], |[y, x]| libm::atan2(y, x))
}
