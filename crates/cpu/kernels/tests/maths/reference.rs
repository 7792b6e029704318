//! The meaning of each operation on one element. Floats go through `f64` and the standard library.

use tritonia_kernels::{Binary, Comparison, ElementType, Scalar, Step, Unary};

use crate::scalars::{from_f64, to_f64};

pub fn function(unary: Unary, x: f64) -> f64 {
    let decay = || (-x.abs()).exp();
    match unary {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign if x == 0.0 => x,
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
        Unary::SechSquared if x.abs() > 300.0 => (2.0 * decay()).powi(2),
        Unary::SechSquared => 2.0 / (1.0 + (2.0 * x).cosh()),
        Unary::Sigmoid => (if x < 0.0 { decay() } else { 1.0 }) / (1.0 + decay()),
        Unary::Softplus => x.max(0.0) + decay().ln_1p(),
        Unary::Erf => libm::erf(x),
        Unary::Erfc => libm::erfc(x),
        Unary::Not => (x == 0.0).into(),
    }
}

pub fn binary(binary: Binary, a: Scalar, b: Scalar) -> Scalar {
    if let (Scalar::I64(a), Scalar::I64(b)) = (a, b) {
        return Scalar::I64(match binary {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => i128::from(a).checked_div(b.into()).unwrap_or(0) as i64,
            Binary::Pow if b < 0 && a != 0 => (a as f64).powi(b as i32) as i64,
            Binary::Pow => a.wrapping_pow(b.unsigned_abs() as u32),
            Binary::Max => a.max(b),
            Binary::Min => a.min(b),
            _ => Binary::random_bits(a, b),
        });
    }
    let (element, a, b) = (a.element_type(), to_f64(a), to_f64(b));
    let result = match binary {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Pow => a.powf(b),
        Binary::Max if a > b || a.is_nan() => a,
        Binary::Min if a < b || a.is_nan() => a,
        Binary::Max | Binary::Min => b,
        _ => a.atan2(b),
    };
    from_f64(element, result)
}

/// The value of `step`, given those of the steps before it.
pub fn step(step: Step, inputs: &[Scalar], values: &[Scalar]) -> Scalar {
    match step {
        Step::Input(input) => inputs[input],
        Step::Constant(value) => value,
        Step::Unary(unary, x) => match (unary, values[x]) {
            (Unary::Neg, Scalar::I64(x)) => Scalar::I64(x.wrapping_neg()),
            (Unary::Abs, Scalar::I64(x)) => Scalar::I64(x.wrapping_abs()),
            (_, x) => from_f64(x.element_type(), function(unary, to_f64(x))),
        },
        Step::Binary(operation, a, b) => binary(operation, values[a], values[b]),
        Step::Compare(comparison, a, b) => {
            let order = match (values[a], values[b]) {
                (Scalar::I64(a), Scalar::I64(b)) => a.partial_cmp(&b),
                (a, b) => to_f64(a).partial_cmp(&to_f64(b)),
            };
            Scalar::Bool(order.map_or(
                comparison == Comparison::NotEqual,
                |order| match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::NotEqual => order.is_ne(),
                    Comparison::Less => order.is_lt(),
                    Comparison::LessOrEqual => order.is_le(),
                },
            ))
        }
        Step::Select(mask, a, b) => values[if values[mask] == Scalar::Bool(true) { a } else { b }],
        Step::Cast(element, x) => match (element, values[x]) {
            (ElementType::I64, Scalar::I64(x)) => Scalar::I64(x),
            (ElementType::F32, Scalar::I64(x)) => Scalar::F32(x as f32),
            (_, x) => from_f64(element, to_f64(x)),
        },
    }
}
