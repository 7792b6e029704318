//! Remainders, which are exact: `a - trunc(a / b) * b` would give 0 for 1 and 0.1.

use tritonia_core::{DType, Tensor};

/// Rounds of long division. Each removes 52 bits of the quotient, and that of two f32 has at most
/// 277.
const DIVISIONS: usize = 6;

/// With the sign of `a`. It is NaN where `a / b` is beyond what the divisions cover, about 1e94.
pub fn remainder(a: &Tensor, b: &Tensor) -> Tensor {
    if !a.dtype().is_float() {
        return a - a / b * b;
    }
    let is_small = a.abs().less(b.abs());
    let sign = a.less(0).select(-1, a.ones_like());
    let (dividend, divisor) = (a * &sign, is_small.select(1, b.abs()));
    // Large numbers are scaled down, so that splitting them cannot overflow.
    let divisor = divisor.cast(DType::F64);
    let scale = divisor.greater(1e9).select(0.5f64.powi(30), divisor.ones_like());
    let (mut rest, divisor) =
        (is_small.select(0, dividend).cast(DType::F64) * &scale, divisor * &scale);
    let (high, low) = halves(&divisor);
    for _ in 0..DIVISIONS {
        let (many, few) = halves(&(&rest / &divisor).round());
        rest = rest - &many * &high - &many * &low - &few * &high - &few * &low;
    }
    let rest = rest.less(0).select(&rest + &divisor, &rest);
    let is_done = rest.greater_equal(0) & rest.less(&divisor);
    is_small.select(a, is_done.select(rest / scale, f64::NAN).cast(a.dtype()) * sign)
}

/// Two parts of 26 bits, whose products with others like them are exact (Dekker, 1971).
fn halves(x: &Tensor) -> (Tensor, Tensor) {
    let fixed = x.stop_gradient();
    let large = &fixed * f64::from(1 << 27) + &fixed;
    let high = &large - (&large - fixed);
    let low = x - &high;
    (high, low)
}

/// With the sign of `b`.
pub fn modulo(a: &Tensor, b: &Tensor) -> Tensor {
    let rest = remainder(a, b);
    (rest.sign() * b.sign()).less(0).select(&rest + b, &rest)
}
