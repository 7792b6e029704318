//! Arithmetic and rounding.

use tritonia_core::internal::check_all;
use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_formulas::{modulo, remainder};

use crate::argument::Argument;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("abs", One(|c| c.array(0).map(|x| if is_mask(&x) { x } else { x.abs() }))),
    ("add", One(|c| binary(c, Kind::Bool, add))),
    ("ceil", One(|c| rounded(c, Tensor::ceil))),
    ("clip", One(clip)),
    ("copysign", One(|c| binary(c, Kind::Float, copysign))),
    ("divide", One(|c| binary(c, Kind::Float, |a, b| a / b))),
    ("floor", One(|c| rounded(c, Tensor::floor))),
    ("floor_divide", One(|c| binary(c, Kind::Integer, floor_divide))),
    ("fmod", One(|c| binary(c, Kind::Integer, |a, b| zero_by_zero(remainder(a, b), b)))),
    ("maximum", One(|c| binary(c, Kind::Bool, |a, b| a.maximum(b)))),
    ("minimum", One(|c| binary(c, Kind::Bool, |a, b| a.minimum(b)))),
    ("multiply", One(|c| binary(c, Kind::Bool, multiply))),
    ("negative", One(|c| Ok(-signed(c.array(0)?)?))),
    ("positive", One(|c| signed(c.array(0)?))),
    ("pow", One(power)),
    ("reciprocal", One(|c| Ok(1.0 / c.operand(0, Kind::Float)?))),
    ("remainder", One(|c| binary(c, Kind::Integer, |a, b| zero_by_zero(modulo(a, b), b)))),
    ("round", One(round)),
    ("sign", One(|c| Ok(signed(c.array(0)?)?.sign()))),
    ("signbit", One(|c| Ok(sign_bit(&c.operand(0, Kind::Float)?)))),
    ("square", One(|c| Ok(c.operand(0, Kind::Integer)?.square()))),
    ("subtract", One(|c| c.operands([0, 1], Kind::Bool).and_then(|[a, b]| Ok(signed(a)? - b)))),
    ("trunc", One(|c| rounded(c, |x| x.less(0).select(x.ceil(), x.floor())))),
];

/// Up to this, [`Tensor::pow`] turns a whole power into products.
const LARGEST_UNROLLED_POWER: f64 = 16.0;

pub(super) fn binary(c: &Call, least: Kind, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    c.operands([0, 1], least).map(|[a, b]| f(&a, &b))
}

pub(super) fn is_mask(x: &Tensor) -> bool {
    x.dtype() == DType::Bool
}

fn signed(x: Tensor) -> Result<Tensor> {
    ensure!(!is_mask(&x), Argument: "a bool has no sign: use `~`, `^` or `astype`");
    Ok(x)
}

pub(super) fn add(a: &Tensor, b: &Tensor) -> Tensor {
    if is_mask(a) { a | b } else { a + b }
}

pub(super) fn multiply(a: &Tensor, b: &Tensor) -> Tensor {
    if is_mask(a) { a & b } else { a * b }
}

fn rounded(c: &Call, f: fn(&Tensor) -> Tensor) -> Result<Tensor> {
    c.array(0).map(|x| if x.dtype().is_float() { f(&x) } else { x })
}

/// `x, decimals`
fn round(c: &Call) -> Result<Tensor> {
    let (x, decimals) = (c.array(0)?, c.integer(1, 0)?);
    if decimals == 0 || decimals > 0 && !x.dtype().is_float() {
        return rounded(c, Tensor::round);
    }
    let wide = c.operand(0, Kind::Float)?;
    let scale = c.cast(&Argument::Float(10f64.powf((decimals as f64).abs())), wide.dtype())?;
    let rounded = match decimals > 0 {
        true => (wide * &scale).round() / scale,
        false => (wide / &scale).round() * scale,
    };
    Ok(rounded.cast(x.dtype()))
}

/// `x, low, high`, of which either bound may be left out.
fn clip(c: &Call) -> Result<Tensor> {
    let or_first = |at| if c.has(at) { at } else { 0 };
    let [mut x, low, high] = c.operands([0, or_first(1), or_first(2)], Kind::Bool)?;
    // As in `clamp`, the slope is 1 at a bound. A bound that is NaN gives NaN.
    if c.has(1) {
        x = (x.less(&low) | low.not_equal(&low)).select(low, x);
    }
    if c.has(2) {
        x = (x.greater(&high) | high.not_equal(&high)).select(high, x);
    }
    Ok(x)
}

fn sign_bit(x: &Tensor) -> Tensor {
    x.less(0) | (1.0 / x).less(0)
}

fn copysign(magnitude: &Tensor, sign: &Tensor) -> Tensor {
    sign_bit(sign).select(-magnitude.abs(), magnitude.abs())
}

/// NumPy's remainder of an integer divided by 0.
fn zero_by_zero(rest: Tensor, divisor: &Tensor) -> Tensor {
    if rest.dtype().is_float() { rest } else { divisor.equal(0).select(0, rest) }
}

pub(super) fn floor_divide(a: &Tensor, b: &Tensor) -> Tensor {
    let (a, b) = (&a.stop_gradient(), &b.stop_gradient());
    let rest = remainder(a, b);
    let rounded_up = (rest.sign() * b.sign()).less(0).cast(a.dtype());
    if !a.dtype().is_float() {
        return a / b - rounded_up;
    }
    // The rounded quotient of 1 and 0.1 is 10, but 0.1 goes into 1 only 9 times.
    let exact = ((a - &rest) / b).round() - rounded_up;
    let has_no_rest = b.equal(0) | a.is_finite() & rest.not_equal(&rest);
    has_no_rest.select(a / b, exact)
}

fn power(c: &Call) -> Result<Tensor> {
    let [base, exponent] = c.operands([0, 1], Kind::Integer)?;
    let number = match c.get(1) {
        Argument::Float(number) => Some(*number),
        Argument::Integer(number) => number.known().map(|number| number as f64),
        _ => None,
    };
    let is_float = base.dtype().is_float();
    let refusal = "an integer has no negative powers: make it a float first";
    ensure!(is_float || number.is_none_or(|number| number >= 0.0), "{refusal}");
    Ok(match number {
        Some(n) if n == 0.5 || n.fract() == 0.0 && n.abs() <= LARGEST_UNROLLED_POWER => base.pow(n),
        None if !is_float => {
            let is_valid = check_all(&exponent.greater_equal(0).flatten(0), refusal, &[])?;
            is_valid.select(base.pow(exponent), 0)
        }
        _ => base.pow(exponent),
    })
}
