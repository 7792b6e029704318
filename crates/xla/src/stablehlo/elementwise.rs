//! Functions of single elements, as `tritonia_ir::scalar` defines them.

use tritonia_ir::graph::{Binary, Comparison, Op, Scalar, Unary};
use tritonia_ir::scalar;

use crate::mlir::{Array, Builder, Combiner, Element};

pub fn literal(builder: &Builder, value: Scalar) -> Array<'_> {
    match value {
        Scalar::I64(value) => builder.integer(value),
        Scalar::Bool(_) => builder.number(scalar::to_f64(value), Element::Bool),
        Scalar::F32(value) => builder.number(value.into(), Element::F32),
        Scalar::F64(value) => builder.number(value, Element::F64),
    }
}

pub fn apply<'b>(op: &Op, operands: &[Array<'b>]) -> Array<'b> {
    match (op, operands) {
        (&Op::Unary(op), &[x]) => unary(op, x),
        (&Op::Binary(op), &[a, b]) => binary(op, a, b),
        (Op::Compare(Comparison::Equal), &[a, b]) => a.is("EQ", b),
        (Op::Compare(Comparison::NotEqual), &[a, b]) => a.is("NE", b),
        (Op::Compare(Comparison::Less), &[a, b]) => a.is("LT", b),
        (Op::Compare(Comparison::LessOrEqual), &[a, b]) => a.is("LE", b),
        (Op::Select, &[mask, a, b]) => mask.select(a, b),
        (&Op::Cast(dtype), &[x]) => x.cast(dtype.into()),
        _ => unreachable!("{op:?} is not elementwise"),
    }
}

fn unary(op: Unary, x: Array<'_>) -> Array<'_> {
    let one = || x.filled(1.0);
    // From the square root of the exponential, which would overflow first.
    let half_exponential = || {
        let root = (x.abs() * 0.5).exp();
        root * 0.5 * root
    };
    match op {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign => x.is("NE", 0).select(x.map("sign"), 0),
        Unary::Floor => x.map("floor"),
        Unary::Ceil => x.map("ceil"),
        Unary::Round => x.map("round_nearest_even"),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Expm1 => x.map("exponential_minus_one"),
        Unary::Log => x.map("log"),
        Unary::Log1p => x.map("log_plus_one"),
        Unary::Sin => x.map("sine"),
        Unary::Cos => x.map("cosine"),
        Unary::Tan => x.map("tan"),
        Unary::Atan => x.zip("atan2", 1),
        Unary::Sinh => {
            let rise = x.abs().map("exponential_minus_one");
            x.abs()
                .is("LT", 20)
                .select((rise + rise / (rise + 1)) * 0.5, half_exponential())
                .signed_as(x)
        }
        Unary::Cosh => {
            x.abs().is("LT", 20).select((x.exp() + (-x).exp()) * 0.5, half_exponential())
        }
        Unary::Tanh => x.map("tanh"),
        Unary::SechSquared => {
            // This keeps its digits in the tails, and the `tanh` is usually there already.
            let rise = x.map("tanh").abs() + 1;
            (x.abs() * -2).exp() * rise * rise
        }
        Unary::Sigmoid => one() / ((-x).exp() + 1),
        Unary::Softplus => x.zip("maximum", 0) + (-x.abs()).exp().map("log_plus_one"),
        Unary::Erf => x.map("chlo.erf"),
        Unary::Erfc => x.map("chlo.erfc"),
        Unary::Not => !x,
    }
}

fn binary<'b>(op: Binary, a: Array<'b>, b: Array<'b>) -> Array<'b> {
    let is_float = a.element().is_float();
    match op {
        Binary::Add => Combiner::Sum.apply(a, b),
        Binary::Sub => a - b,
        Binary::Mul => Combiner::Product.apply(a, b),
        Binary::Max => Combiner::Max.apply(a, b),
        Binary::Min => Combiner::Min.apply(a, b),
        Binary::Div if is_float => a / b,
        Binary::Div => b.is("NE", 0).select(a / b, 0),
        Binary::Pow if is_float => a.zip("power", b),
        Binary::Pow => integer_power(a, b),
        Binary::Atan2 => a.zip("atan2", b),
        Binary::RandomBits => random_bits(a, b),
    }
}

/// XLA's own reads only six bits of the exponent.
fn integer_power<'b>(base: Array<'b>, exponent: Array<'b>) -> Array<'b> {
    let [power, _] = base.builder.steps(64, [base.filled(1.0), base], |bit, [power, square]| {
        let is_set = (exponent.zip("shift_right_logical", bit) & 1).is("NE", 0);
        [is_set.select(power * square, power), square * square]
    });
    (exponent.is("GE", 0) | base.abs().is("EQ", 1)).select(power, 0)
}

/// As [`Binary::random_bits`].
pub fn random_bits<'b>(key: Array<'b>, counter: Array<'b>) -> Array<'b> {
    let factor = |bits: u64| key.builder.integer(bits as i64);
    let mixed = |x: Array<'b>, shift: i32| x.zip("xor", x.zip("shift_right_logical", shift));
    let state = key + (counter + 1) * factor(0x9e37_79b9_7f4a_7c15);
    let state = mixed(state, 30) * factor(0xbf58_476d_1ce4_e5b9);
    mixed(mixed(state, 27) * factor(0x94d0_49bb_1331_11eb), 31)
}
