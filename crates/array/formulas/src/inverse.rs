//! Inverse trigonometric and hyperbolic functions, accurate over their whole domains.

use std::f64::consts::LN_2;

use tritonia_core::Tensor;

/// The inverse sine.
pub fn asin(x: &Tensor) -> Tensor {
    x.atan2(other_leg(x))
}

/// The inverse cosine.
pub fn acos(x: &Tensor) -> Tensor {
    other_leg(x).atan2(x)
}

/// `sqrt(1 - x²)`, accurate near ±1.
fn other_leg(x: &Tensor) -> Tensor {
    (1.0 - x).sqrt() * (x + 1).sqrt()
}

/// The inverse hyperbolic sine.
pub fn asinh(x: &Tensor) -> Tensor {
    // Unlike `abs`, this has slope 1 at 0.
    let sign = x.less(0).select(-1, x.ones_like());
    let near = |x: &Tensor| (x + x.square() / ((x.square() + 1).sqrt() + 1)).log1p();
    inverse_hyperbolic(&(x * &sign), near) * sign
}

/// The inverse hyperbolic cosine.
pub fn acosh(x: &Tensor) -> Tensor {
    inverse_hyperbolic(x, |x| (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p())
}

/// For large `x`, `asinh` and `acosh` are `log(2x)` to the last bit, and their formulas would
/// overflow.
fn inverse_hyperbolic(x: &Tensor, near: fn(&Tensor) -> Tensor) -> Tensor {
    let far = x.greater(1e9);
    far.select(far.select(x, 2).log() + LN_2, near(&far.select(2, x)))
}

/// The inverse hyperbolic tangent.
pub fn atanh(x: &Tensor) -> Tensor {
    (x.log1p() - (-x).log1p()) * 0.5
}
