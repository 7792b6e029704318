//! The bits of integers, in arithmetic. Our own exports use them for random draws.

use tritonia_core::{DType, Result, Tensor};

use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::{Call, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[
    ("BitShift", One(shift)),
    ("BitwiseAnd", One(|n| bitwise(n, |a, b| a & b))),
    ("BitwiseOr", One(|n| bitwise(n, |a, b| a | b))),
    ("BitwiseXor", One(|n| bitwise(n, |a, b| a.not_equal(b)))),
];

/// The 63rd power wraps, to the value of the sign bit.
fn power_of_two(exponent: &Tensor) -> Tensor {
    Tensor::from_dim(2, DType::I64).pow(exponent)
}

/// Brings in zeros, as if `x` had no sign.
fn shifted_right(x: &Tensor, places: &Tensor) -> Tensor {
    let low = x.less(0).select(x - i64::MIN, x);
    let high = x.less(0).select(power_of_two(&(-places + 63)), 0);
    low / power_of_two(places) + high
}

fn shift(n: &Call) -> Result<Tensor> {
    // Both would need the width and the sign of the file's type, which i64 does not keep.
    if n.text("direction")? != Some("RIGHT") || n.opset >= 28 {
        return n.refuse("any shift but that of unsigned integers to the right");
    }
    Ok(shifted_right(&n.input(0)?, &n.input(1)?))
}

fn bitwise(n: &Call, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    let places = Tensor::arange(64, DType::I64);
    let bits = |x: Tensor| {
        let shifted = shifted_right(&x.unsqueeze(-1), &places);
        (&shifted / 2 * 2).not_equal(shifted)
    };
    Ok(f(&bits(n.input(0)?), &bits(n.input(1)?)).select(power_of_two(&places), 0).sum_over(-1))
}
