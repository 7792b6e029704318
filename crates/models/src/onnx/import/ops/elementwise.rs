//! Arithmetic, comparisons, activations and casts.

use tritonia_core::{DType, Result, Tensor};
use tritonia_formulas::{acos, acosh, asin, asinh, atanh, modulo, remainder};
use tritonia_learn::nn::Activation;

use crate::onnx::import::interpreter::Rule::{Map, One};
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};
use crate::onnx::import::tensor::{data_type, dtype};
use crate::onnx::proto::DataType;

pub(super) const OPERATORS: OperatorTable = &[
    ("Abs", Map(Tensor::abs)),
    ("Acos", Map(acos)),
    ("Acosh", Map(acosh)),
    ("Add", One(|n| binary(n, |a, b| a + b))),
    ("And", One(|n| binary(n, |a, b| a & b))),
    ("Asin", Map(asin)),
    ("Asinh", Map(asinh)),
    ("Atan", Map(Tensor::atan)),
    ("Atanh", Map(atanh)),
    ("Cast", One(cast)),
    ("CastLike", One(|n| binary(n, |x, like| x.cast(like.dtype())))),
    ("Ceil", Map(Tensor::ceil)),
    ("Celu", One(|n| with_alpha(n, celu))),
    ("Clip", One(clip)),
    ("Cos", Map(Tensor::cos)),
    ("Cosh", Map(Tensor::cosh)),
    ("Div", One(|n| binary(n, |a, b| a / b))),
    ("Elu", One(|n| activation(n, 1.0, Activation::Elu))),
    ("Equal", One(|n| binary(n, |a, b| a.equal(b)))),
    ("Erf", Map(Tensor::erf)),
    ("Exp", Map(Tensor::exp)),
    ("Expm1", Map(Tensor::expm1)),
    ("Floor", Map(Tensor::floor)),
    ("Gelu", One(gelu)),
    ("Greater", One(|n| binary(n, |a, b| a.greater(b)))),
    ("GreaterOrEqual", One(|n| binary(n, |a, b| a.greater_equal(b)))),
    ("HardSigmoid", One(hard_sigmoid)),
    ("HardSwish", Map(|x| x * (x / 6 + 0.5).clamp(0, 1))),
    ("IsInf", One(is_infinite)),
    ("IsNaN", Map(|x| x.not_equal(x))),
    ("LeakyRelu", One(|n| activation(n, 0.01, Activation::LeakyRelu))),
    ("Less", One(|n| binary(n, |a, b| a.less(b)))),
    ("LessOrEqual", One(|n| binary(n, |a, b| a.less_equal(b)))),
    ("Log", Map(Tensor::log)),
    ("Log1p", Map(Tensor::log1p)),
    ("Max", One(|n| joined(n, |a, b| a.maximum(b)))),
    ("Mean", One(|n| Ok(joined(n, |a, b| a + b)? / n.values.len() as f64))),
    ("Min", One(|n| joined(n, |a, b| a.minimum(b)))),
    ("Mish", Map(|x| Activation::Mish.apply(x))),
    ("Mod", One(|n| binary(n, if n.flag("fmod")? { remainder } else { modulo }))),
    ("Mul", One(|n| binary(n, |a, b| a * b))),
    ("Neg", Map(|x| -x)),
    ("Not", Map(|x| !x)),
    ("Or", One(|n| binary(n, |a, b| a | b))),
    ("PRelu", One(|n| binary(n, |x, slope| x.greater(0).select(x, x * slope)))),
    ("Pow", One(pow)),
    ("Reciprocal", Map(|x| 1.0 / x)),
    ("Relu", Map(Tensor::relu)),
    ("Round", Map(Tensor::round)),
    ("Selu", One(selu)),
    ("Sigmoid", Map(Tensor::sigmoid)),
    ("Sign", Map(Tensor::sign)),
    ("Sin", Map(Tensor::sin)),
    ("Sinh", Map(Tensor::sinh)),
    ("Softplus", Map(Tensor::softplus)),
    ("Softsign", Map(|x| Activation::Softsign.apply(x))),
    ("Sqrt", Map(Tensor::sqrt)),
    ("Sub", One(|n| binary(n, |a, b| a - b))),
    ("Sum", One(|n| joined(n, |a, b| a + b))),
    ("Swish", One(|n| activation(n, 1.0, Activation::Swish))),
    ("Tan", Map(Tensor::tan)),
    ("Tanh", Map(Tensor::tanh)),
    ("ThresholdedRelu", One(|n| with_alpha(n, |x, alpha| x.greater(alpha).select(x, 0)))),
    ("Where", One(|n| Ok(n.input(0)?.select(n.input(1)?, n.input(2)?)))),
    ("Xor", One(|n| binary(n, |a, b| a.not_equal(b)))),
];

fn binary(n: &Call, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    if n.attribute("axis").is_some() || (n.opset < 7 && n.operator == "PRelu") {
        return n.refuse("the broadcasting of opsets before 7");
    }
    Ok(f(&n.input(0)?, &n.input(1)?))
}

fn joined(n: &Call, f: fn(&Tensor, &Tensor) -> Tensor) -> Result<Tensor> {
    (1..n.values.len()).try_fold(n.input(0)?, |joint, next| Ok(f(&joint, &n.input(next)?)))
}

/// A function of one tensor and of the attribute `alpha`.
fn with_alpha(n: &Call, f: fn(&Tensor, f64) -> Tensor) -> Result<Tensor> {
    Ok(f(&n.input(0)?, n.float_or("alpha", 1.0)?))
}

fn celu(x: &Tensor, alpha: f64) -> Tensor {
    let positive = x.greater(0);
    positive.select(x, (positive.select(0, x) / alpha).expm1() * alpha)
}

/// An activation whose one number is the attribute `alpha`.
fn activation(n: &Call, default: f32, kind: fn(f64) -> Activation) -> Result<Tensor> {
    Ok(kind(n.float_or("alpha", default)?).apply(&n.input(0)?))
}

fn selu(n: &Call) -> Result<Tensor> {
    if n.attributes.is_empty() {
        return Ok(Activation::Selu.apply(&n.input(0)?));
    }
    Ok(activation(n, 1.673_263_2, Activation::Elu)? * n.float_or("gamma", 1.050_701)?)
}

fn gelu(n: &Call) -> Result<Tensor> {
    match n.text_or("approximate", "none")? {
        "none" => Ok(Activation::Gelu.apply(&n.input(0)?)),
        "tanh" => Ok(Activation::GeluTanh.apply(&n.input(0)?)),
        other => n.refuse(format!("the approximation `{other}`")),
    }
}

fn hard_sigmoid(n: &Call) -> Result<Tensor> {
    Ok((n.input(0)? * n.float_or("alpha", 0.2)? + n.float_or("beta", 0.5)?).clamp(0, 1))
}

fn is_infinite(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let at = |name, infinity: f64| -> Result<Tensor> {
        Ok(x.equal(infinity) & i32::from(n.int_or(name, 1)? != 0))
    };
    Ok(at("detect_positive", f64::INFINITY)? | at("detect_negative", f64::NEG_INFINITY)?)
}

fn clip(n: &Call) -> Result<Tensor> {
    let mut x = n.input(0)?;
    for (name, input) in [("min", 1), ("max", 2)] {
        let attribute = n.float(name)?.map(|&at| Tensor::full([0usize; 0], at.into(), x.dtype()));
        if let Some(bound) = attribute.or_else(|| n.optional(input)) {
            let beyond = if name == "min" { x.less(&bound) } else { x.greater(&bound) };
            x = beyond.select(bound, x);
        } else if x.dtype().is_float() {
            // A bound that is left out is the largest finite number.
            let largest = if x.dtype() == DType::F32 { f32::MAX.into() } else { f64::MAX };
            let bound = if name == "min" { -largest } else { largest };
            x = x.equal(bound * f64::INFINITY).select(bound, &x);
        }
    }
    Ok(x)
}

fn pow(n: &Call) -> Result<Tensor> {
    let (base, exponent) = (n.input(0)?, n.input(1)?);
    let working = match (base.dtype(), exponent.dtype()) {
        (own, other) if own == other => own,
        // A large integer exponent, cast to a float, would lose its parity and so the sign of the
        // result.
        (own, DType::I64) if n.constant(1).is_some_and(|power| power.abs() < 1e7) => own,
        _ => DType::F64,
    };
    let power = match n.constant(1).filter(|_| working.is_float() && exponent.rank() <= base.rank())
    {
        // The root of minus infinity is NaN, but this power of it is infinity.
        Some(0.5) => {
            let base = base.cast(working);
            base.equal(f64::NEG_INFINITY).select(f64::INFINITY, base.sqrt())
        }
        Some(number) => base.cast(working).pow(number),
        None => base.cast(working).pow(exponent.cast(working)),
    };
    Ok(power.cast(base.dtype()))
}

fn cast(n: &Call) -> Result<Tensor> {
    let (from, to) = (n.input(0)?.dtype(), *n.required("to", OnnxNode::int)?);
    let cast = n.input(0)?.cast(dtype(to).inspect_err(|_| n.unsupported.set(true))?);
    let (lowest, bits): (i64, u32) = match data_type(to)? {
        DataType::Int8 => (i8::MIN.into(), 8),
        DataType::Int16 => (i16::MIN.into(), 16),
        DataType::Uint8 => (0, 8),
        DataType::Uint16 => (0, 16),
        // ONNX leaves NaN undefined. As in ONNX Runtime, it must not pass for category 0.
        wide @ (DataType::Int32 | DataType::Int64) if from.is_float() => {
            let lowest = if wide == DataType::Int32 { i32::MIN.into() } else { i64::MIN };
            let x = n.input(0)?;
            return Ok(x.equal(&x).select(cast, Tensor::from_dim(lowest, DType::I64)));
        }
        // A float out of range is undefined, so it needs no wrapping.
        DataType::Int32 if from == DType::I64 => (i32::MIN.into(), 32),
        DataType::Uint32 if from == DType::I64 => (0, 32),
        _ => return Ok(cast),
    };
    Ok(modulo(&(cast - lowest), &Tensor::from_dim(1i64 << bits, DType::I64)) + lowest)
}
