//! Constant folding of the small values that shapes, axes and pads are computed from.
//!
//! Whatever cannot be worked out here is traced like any other node, which also reports mistakes.

use tritonia_core::graph::{Node, Op, Type};
use tritonia_core::internal::{Function, current, interpreted, untraced, with_fixed_shape};
use tritonia_core::{DType, Dim, Tensor, ensure};

use super::call::Call;
use super::lengths::is_negative;

use super::value::Value;
use crate::limits::check_shape;
use crate::onnx::import::tensor::data_type;
use crate::onnx::proto::DataType;

/// The most elements of a value that is worked out on the host.
const MOST_ELEMENTS: usize = 256;
/// The same for the values on the way to it: bitwise operators spread each element over 64.
const MOST_WORKING_ELEMENTS: usize = 64 * MOST_ELEMENTS;

/// Whether a tensor is small enough to be a shape, a list of axes or a like setting of an operator.
pub(crate) fn is_setting(dtype: DType, shape: &[usize]) -> bool {
    let count = shape.iter().fold(1usize, |count, &length| count.saturating_mul(length));
    count <= MOST_ELEMENTS && (!dtype.is_float() || shape.len() <= 1)
}

/// The results of a node whose inputs are all settings. `may_fix` allows tying the trace to the
/// lengths of this call, where no formula gives the result.
pub(crate) fn on_host(call: &Call, may_fix: bool) -> Option<Vec<Value>> {
    let mut has_formulas = false;
    for value in call.values.iter().flatten() {
        match value {
            Value::Lengths(..) => has_formulas = true,
            _ => value.readable().filter(|x| is_setting(x.dtype(), &x.shape())).map(drop)?,
        }
    }
    if !has_formulas {
        return evaluated(call);
    }
    rearranged(call).or_else(|| Some(vec![calculated(call)?])).or_else(|| {
        let fixed = |value: &Option<Value>| value.as_ref().map(Value::fixed).transpose().ok();
        let values = may_fix.then(|| call.values.iter().map(fixed).collect::<Option<_>>())??;
        evaluated(&Call { values, ..*call })
    })
}

/// Runs the operator at once, in the engine's interpreter, so that tiny plans do not fill the
/// cache.
fn evaluated(call: &Call) -> Option<Vec<Value>> {
    let run = || {
        let (function, captured) = Function::trace(&[], |_| call.rule.trace(call))?;
        let graph = function.graph();
        let is_cheap = |node: &Node| {
            // A window's work follows from its attributes, however small its operand is.
            !matches!(node.op, Op::Conv(..) | Op::AveragePool(_) | Op::MaxPool(_))
                && node.types.iter().all(|ty| count(ty) <= MOST_WORKING_ELEMENTS)
        };
        let is_small = graph.output_types().all(|ty| count(ty) <= MOST_ELEMENTS);
        ensure!(is_small && graph.nodes.iter().all(is_cheap), "the result is no setting");
        function.call(&captured)
    };
    let results = untraced(|| interpreted(run)).ok()?;
    let constant = call.values.iter().flatten().all(|value| matches!(value, Value::Constant(_)));
    let value = |x| if constant { Value::constant(x) } else { Value::Tensor(with_fixed_shape(x)) };
    Some(results.into_iter().map(value).collect())
}

/// An empty axis counts as 1, so that it cannot hide the others.
fn count(ty: &Type) -> usize {
    ty.shape.iter().fold(1, |count, length| count.saturating_mul(current(length).max(1) as usize))
}

fn shape_of(value: &Value) -> Option<Vec<usize>> {
    match value {
        Value::Lengths(_, shape) => Some(shape.clone()),
        _ => value.readable().filter(|x| x.dtype() == DType::I64).map(Tensor::shape),
    }
}

/// Folds an operator that only moves elements: it runs on their indices, which then pick the
/// formulas.
fn rearranged(call: &Call) -> Option<Vec<Value>> {
    let moved = match call.operator {
        "Concat" => 0..call.values.len(),
        "Where" => 1..3,
        "Expand" | "Flatten" | "Gather" | "Reshape" | "Slice" | "Split" | "Squeeze" | "Tile"
        | "Transpose" | "Unsqueeze" => 0..1,
        _ => return None,
    };
    let (mut table, mut values) = (Vec::new(), call.values.clone());
    for value in values.get_mut(moved)?.iter_mut().flatten() {
        let (shape, first) = (shape_of(value)?, table.len() as i64);
        table.extend(value.lengths().ok()?);
        let numbers: Vec<i64> = (first..table.len() as i64).collect();
        *value = Value::constant(Tensor::new(&numbers, shape).ok()?);
    }
    if values.iter().flatten().any(|value| matches!(value, Value::Lengths(..))) {
        return None;
    }
    let look_up = |numbers: &Value| {
        let lengths = numbers.read::<i64>().ok()?.into_iter().map(|i| table[i as usize].clone());
        Value::from_lengths(lengths.collect(), shape_of(numbers)?).ok()
    };
    evaluated(&Call { values, ..*call })?.iter().map(look_up).collect()
}

/// Integer arithmetic on formulas, and the comparisons that come out the same at every size.
fn calculated(call: &Call) -> Option<Value> {
    let first = call.given(0)?;
    let (a, shape) = (first.lengths().ok()?, shape_of(first)?);
    let (lengths, shape) = match (call.operator, call.values.len()) {
        ("Cast", 1) => {
            let to = data_type(*call.int("to").ok()??).ok()?;
            return matches!(to, DataType::Int32 | DataType::Int64).then(|| first.clone());
        }
        ("CastLike", 2) => return shape_of(call.given(1)?).map(|_| first.clone()),
        ("Neg", 1) => (a.iter().map(|a| a * -1).collect(), shape),
        ("Abs", 1) => (a.iter().map(|a| a.max(a * -1)).collect(), shape),
        ("ReduceProd", 1) if shape.len() == 1 && !call.flag("noop_with_empty_axes").ok()? => {
            check_shape(&a).ok()?;
            let rank = usize::from(call.int_or("keepdims", 1).ok()? != 0);
            (vec![Dim::product(&a)], vec![1; rank])
        }
        (_, 2) => return paired(call, (a, shape)),
        _ => return None,
    };
    Value::from_lengths(lengths, shape).ok()
}

fn paired(call: &Call, (a, a_shape): (Vec<Dim>, Vec<usize>)) -> Option<Value> {
    let second = call.given(1)?;
    let (b, b_shape) = (second.lengths().ok()?, shape_of(second)?);
    let shape = match (a.len(), b.len()) {
        (_, 1) if a_shape.len() >= b_shape.len() => a_shape,
        (1, _) if a_shape.len() <= b_shape.len() => b_shape,
        _ if a_shape == b_shape => a_shape,
        _ => return None,
    };
    let pairs = || a.iter().cycle().zip(b.iter().cycle()).take(shape.iter().product());
    let operator = call.operator;
    if let Some(lengths) = pairs().map(|(a, b)| arithmetic(operator, a, b)).collect() {
        return Value::from_lengths(lengths, shape).ok();
    }
    let mask: Vec<bool> = pairs().map(|(a, b)| compared(operator, a, b)).collect::<Option<_>>()?;
    Some(Value::constant(Tensor::new(&mask, shape).ok()?))
}

fn arithmetic(operator: &str, a: &Dim, b: &Dim) -> Option<Dim> {
    // Formulas round down, and ONNX towards zero.
    let plain = || is_negative(a) == Some(false) && is_negative(b) == Some(false);
    Some(match operator {
        "Add" => a + b,
        "Sub" => a - b,
        "Mul" => a * b,
        "Div" if plain() => a / b,
        "Div" if b.known()? > 0 => a.max(0) / b - (a * -1).max(0) / b,
        "Mod" if plain() => a - a / b * b,
        "Max" => a.max(b),
        "Min" => a.min(b),
        _ => return None,
    })
}

fn compared(operator: &str, a: &Dim, b: &Dim) -> Option<bool> {
    let (less, greater) = (is_negative(&(a - b)), is_negative(&(b - a)));
    match operator {
        "Less" => less,
        "Greater" => greater,
        "LessOrEqual" => Some(!greater?),
        "GreaterOrEqual" => Some(!less?),
        "Equal" if less == Some(true) || greater == Some(true) => Some(false),
        "Equal" => (a == b).then_some(true),
        _ => None,
    }
}
