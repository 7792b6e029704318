//! Comparisons, masks, choices and bits.

use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_formulas::reversed;

use super::arithmetic::{binary, floor_divide, is_mask};
use crate::argument::Argument;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("bitwise_and", One(|c| bitwise(c, |a, b| a & b))),
    ("bitwise_invert", One(|c| Ok(reversed(&whole(c.array(0)?)?)))),
    ("bitwise_left_shift", One(|c| shifted(c, |x, n| x * power_of_two(&n.minimum(64))))),
    ("bitwise_or", One(|c| bitwise(c, |a, b| a | b))),
    ("bitwise_right_shift", One(|c| shifted(c, shift_right))),
    ("bitwise_xor", One(|c| bitwise(c, |a, b| a.not_equal(b)))),
    ("equal", One(|c| binary(c, Kind::Bool, |a, b| a.equal(b)))),
    ("greater", One(|c| binary(c, Kind::Bool, |a, b| a.greater(b)))),
    ("greater_equal", One(|c| binary(c, Kind::Bool, |a, b| a.greater_equal(b)))),
    ("isclose", One(is_close)),
    ("isfinite", One(|c| Ok(c.array(0)?.is_finite()))),
    (
        "isin",
        One(|c| binary(c, Kind::Bool, |x, set| x.unsqueeze(-1).equal(set.flatten(0)).max_over(-1))),
    ),
    ("isinf", One(|c| Ok(c.operand(0, Kind::Float)?.abs().equal(f64::INFINITY)))),
    ("isnan", One(|c| c.array(0).map(|x| x.not_equal(&x)))),
    ("less", One(|c| binary(c, Kind::Bool, |a, b| a.less(b)))),
    ("less_equal", One(|c| binary(c, Kind::Bool, |a, b| a.less_equal(b)))),
    ("logical_and", One(|c| Ok(c.mask(0)? & c.mask(1)?))),
    ("logical_not", One(|c| Ok(!c.mask(0)?))),
    ("logical_or", One(|c| Ok(c.mask(0)? | c.mask(1)?))),
    ("logical_xor", One(|c| Ok(c.mask(0)?.not_equal(c.mask(1)?)))),
    ("nan_to_num", One(nan_to_num)),
    ("not_equal", One(|c| binary(c, Kind::Bool, |a, b| a.not_equal(b)))),
    (
        "where",
        One(|c| c.operands([1, 2], Kind::Bool).and_then(|[a, b]| Ok(c.mask(0)?.select(a, b)))),
    ),
];

/// `a, b, relative tolerance, absolute tolerance, whether NaN equals NaN`
fn is_close(c: &Call) -> Result<Tensor> {
    let [a, b, relative, absolute] = c.operands([0, 1, 2, 3], Kind::Float)?;
    let is_near = (&a - &b).abs().less_equal(absolute + relative * b.abs()) & b.is_finite();
    let is_close = is_near | a.equal(&b);
    Ok(if c.flag(4)? { is_close | a.not_equal(&a) & b.not_equal(&b) } else { is_close })
}

/// `x`, and what replaces NaN, infinity and minus infinity.
fn nan_to_num(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    if !x.dtype().is_float() {
        return Ok(x);
    }
    let largest = if x.dtype() == DType::F32 { f32::MAX.into() } else { f64::MAX };
    let value = |at, default| {
        let default = Argument::Float(default);
        c.cast(if c.has(at) { c.get(at) } else { &default }, x.dtype())
    };
    let finite = x.equal(f64::INFINITY).select(value(2, largest)?, &x);
    let finite = x.equal(f64::NEG_INFINITY).select(value(3, -largest)?, finite);
    Ok(x.not_equal(&x).select(value(1, 0.0)?, finite))
}

fn whole(x: Tensor) -> Result<Tensor> {
    ensure!(!x.dtype().is_float(), Argument: "needs bools or integers, not {}", x.dtype());
    Ok(x)
}

fn power_of_two(exponent: &Tensor) -> Tensor {
    Tensor::full([0usize; 0], 2.0, DType::I64).pow(exponent)
}

/// There is no primitive for bits, so integers are taken apart into masks.
fn bitwise(c: &Call, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    let [a, b] = c.operands([0, 1], Kind::Bool)?;
    if is_mask(&whole(a.clone())?) {
        return Ok(f(&a, &b));
    }
    // A product with 2^(63 - k) wraps bit k around into the sign.
    let places = Tensor::arange(64, DType::I64);
    let bits = |x: Tensor| (x.unsqueeze(-1) * power_of_two(&(63.0 - &places))).less(0);
    Ok(f(&bits(a), &bits(b)).select(power_of_two(&places), 0).sum_over(-1))
}

/// As in NumPy, a negative count shifts all the bits out.
fn shifted(c: &Call, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    let [x, count] = c.operands([0, 1], Kind::Integer)?;
    Ok(f(&whole(x)?, &count.less(0).select(64, &count)))
}

fn shift_right(x: &Tensor, count: &Tensor) -> Tensor {
    let sign = -x.less(0).cast(DType::I64);
    count.greater(62).select(sign, floor_divide(x, &power_of_two(&count.minimum(62))))
}
