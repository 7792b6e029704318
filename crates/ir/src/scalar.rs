//! Operations on single elements, written for clarity. Floats are computed in f64, then rounded.

pub use tritonia_ops::Scalar;

use crate::DType;
use crate::graph::{Binary, Comparison, Literal, Op, Reduction, Unary};

/// Any element as a float.
pub fn to_f64(value: Scalar) -> f64 {
    match value {
        Scalar::F32(value) => value.into(),
        Scalar::F64(value) => value,
        Scalar::I64(value) => value as f64,
        Scalar::Bool(value) => value.into(),
    }
}

/// Any element as an integer, by Rust's `as`.
pub fn to_i64(value: Scalar) -> i64 {
    match value {
        Scalar::I64(value) => value,
        other => to_f64(other) as i64,
    }
}

/// As Rust's `as`; anything but zero is true.
pub fn cast(value: Scalar, dtype: DType) -> Scalar {
    match (dtype, value) {
        (DType::F32, Scalar::I64(integer)) => Scalar::F32(integer as f32),
        (DType::F32, _) => Scalar::F32(to_f64(value) as f32),
        (DType::F64, _) => Scalar::F64(to_f64(value)),
        (DType::I64, _) => Scalar::I64(to_i64(value)),
        (DType::Bool, _) => Scalar::Bool(to_f64(value) != 0.0),
    }
}

/// Element number `position` of an array.
pub fn read(dtype: DType, bytes: &[u8], position: usize) -> Scalar {
    let bytes = &bytes[position * dtype.size()..][..dtype.size()];
    match dtype {
        DType::F32 => Scalar::F32(bytemuck::pod_read_unaligned(bytes)),
        DType::F64 => Scalar::F64(bytemuck::pod_read_unaligned(bytes)),
        DType::I64 => Scalar::I64(bytemuck::pod_read_unaligned(bytes)),
        DType::Bool => Scalar::Bool(bytes[0] != 0),
    }
}

/// Appends the element's bytes.
pub fn append(value: Scalar, bytes: &mut Vec<u8>) {
    match value {
        Scalar::F32(value) => bytes.extend(value.to_ne_bytes()),
        Scalar::F64(value) => bytes.extend(value.to_ne_bytes()),
        Scalar::I64(value) => bytes.extend(value.to_ne_bytes()),
        Scalar::Bool(value) => bytes.push(value.into()),
    }
}

fn like(model: Scalar, value: f64) -> Scalar {
    cast(Scalar::F64(value), Literal(model).dtype())
}

/// The result of an elementwise operation.
pub fn elementwise(op: &Op, operands: &[Scalar]) -> Scalar {
    match (op, operands) {
        (Op::Unary(op), &[x]) => unary(*op, x),
        (Op::Binary(op), &[a, b]) => binary(*op, a, b),
        (Op::Compare(op), &[a, b]) => Scalar::Bool(compare(*op, a, b)),
        (Op::Select, &[mask, a, b]) => {
            if mask == Scalar::Bool(true) {
                a
            } else {
                b
            }
        }
        (Op::Cast(dtype), &[x]) => cast(x, *dtype),
        _ => unreachable!("{op:?} is not elementwise"),
    }
}

fn unary(op: Unary, value: Scalar) -> Scalar {
    match (op, value) {
        (Unary::Neg, Scalar::I64(integer)) => return Scalar::I64(integer.wrapping_neg()),
        (Unary::Abs, Scalar::I64(integer)) => return Scalar::I64(integer.wrapping_abs()),
        _ => {}
    }
    let x = to_f64(value);
    let result = match op {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign if x == 0.0 => 0.0,
        Unary::Sign => x.signum(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Round => x.round_ties_even(),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Expm1 => x.exp_m1(),
        Unary::Log => x.ln(),
        Unary::Log1p => x.ln_1p(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Tan => x.tan(),
        Unary::Atan => x.atan(),
        Unary::Sinh => x.sinh(),
        Unary::Cosh => x.cosh(),
        Unary::Tanh => x.tanh(),
        Unary::SechSquared => x.cosh().recip().powi(2),
        Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Unary::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        Unary::Erf => libm::erf(x),
        Unary::Erfc => libm::erfc(x),
        Unary::Not => 1.0 - x,
    };
    like(value, result)
}

pub(crate) fn binary(op: Binary, first: Scalar, second: Scalar) -> Scalar {
    if let (Scalar::I64(a), Scalar::I64(b)) = (first, second) {
        return Scalar::I64(integer_binary(op, a, b));
    }
    let (a, b) = (to_f64(first), to_f64(second));
    let result = match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Pow => a.powf(b),
        Binary::Max | Binary::Min if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Atan2 => a.atan2(b),
        Binary::RandomBits => unreachable!("keys are integers"),
    };
    like(first, result)
}

fn integer_binary(op: Binary, a: i64, b: i64) -> i64 {
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div if b == 0 => 0,
        Binary::Div => a.wrapping_div(b),
        Binary::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
        Binary::Pow => (0..64).rev().fold(1i64, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })
        }),
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::RandomBits => Binary::random_bits(a, b),
        Binary::Atan2 => unreachable!("angles are floats"),
    }
}

pub(crate) fn compare(op: Comparison, a: Scalar, b: Scalar) -> bool {
    let order = match (a, b) {
        (Scalar::I64(a), Scalar::I64(b)) => a.partial_cmp(&b),
        _ => to_f64(a).partial_cmp(&to_f64(b)),
    };
    match op {
        Comparison::Equal => order.is_some_and(|order| order.is_eq()),
        Comparison::NotEqual => order.is_none_or(|order| order.is_ne()),
        Comparison::Less => order.is_some_and(|order| order.is_lt()),
        Comparison::LessOrEqual => order.is_some_and(|order| order.is_le()),
    }
}

/// Whether `candidate` replaces `best` in a search for the first maximum, where NaN is largest.
pub(crate) fn beats(candidate: Scalar, best: Scalar) -> bool {
    !to_f64(best).is_nan() && !compare(Comparison::LessOrEqual, candidate, best)
}

/// The result of reducing no elements, and the operation that adds one more.
pub(crate) fn reducer(reduction: Reduction, dtype: DType) -> (Scalar, Binary) {
    let (start, op) = match reduction {
        Reduction::Sum => (0.0, Binary::Add),
        Reduction::Max if dtype == DType::Bool => (0.0, Binary::Max),
        Reduction::Max => (f64::NEG_INFINITY, Binary::Max),
        Reduction::Min => (f64::INFINITY, Binary::Min),
    };
    (cast(Scalar::F64(start), dtype), op)
}
