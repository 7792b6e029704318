//! The types that each operation accepts and gives.
//!
//! Every node passes here, also those read from a file, so later stages check nothing again.

use smallvec::smallvec;

use super::{
    AllReduce, Binary, Fourier, Op, PerOutput, Reduction, Scalar, Span, Transform, Type, Unary,
};
use super::{linalg_rule, shapes_match, window_rule};
use crate::{DType, Dim, Error, ErrorKind, Result, bail, ensure};

/// Far beyond any memory, and far enough below 2^63 that byte counts cannot overflow.
const MOST_ELEMENTS: f64 = (1u64 << 48) as f64;

/// The types that `op` gives, or an error of the kind [`ErrorKind::Shape`].
pub fn infer(op: &Op, operands: &[&Type]) -> Result<PerOutput<Type>> {
    let types = output_types(op, operands).map_err(|error| Error::of(ErrorKind::Shape, error))?;
    for ty in types.iter().filter(|_| !op.is_elementwise()) {
        ensure!(ty.shape.iter().all(|dim| dim.current >= 0), Shape: "{ty} has a negative length");
        let count: f64 = ty.shape.iter().map(|dim| dim.current.max(1) as f64).product();
        ensure!(count <= MOST_ELEMENTS, Shape: "{ty} has more than 2^48 elements");
    }
    Ok(types)
}

fn output_types(op: &Op, operands: &[&Type]) -> Result<PerOutput<Type>> {
    let ty = match (op, operands) {
        (Op::Input(_, ty) | Op::Placeholder(ty), []) => ty.clone(),
        (Op::Constant(literal), []) => Type::new(literal.dtype(), [0; 0]),
        (Op::Size(_), []) => Type::new(DType::I64, [0; 0]),
        (Op::Iota(length), []) => Type::new(DType::I64, [length]),
        (Op::Unary(op), [x]) => unary(*op, x)?,
        (Op::Binary(op), [a, b]) => binary(*op, alike(a, b)?)?,
        (Op::Compare(_), [a, b]) => alike(a, b)?.with_dtype(DType::Bool),
        (Op::Select, [mask, a, b]) => {
            ensure!(mask.dtype == DType::Bool, "the mask must be bool, not {}", mask.dtype);
            alike(&mask.with_dtype(a.dtype), a)?;
            alike(a, b)?.clone()
        }
        (Op::Cast(dtype), [x]) => x.with_dtype(*dtype),
        (Op::Broadcast(shape), [x]) => {
            let fits = |(from, to): (&Dim, &Dim)| from.is(1) || from.matches(to);
            let possible = x.rank() == shape.len() && x.shape.iter().zip(shape.iter()).all(fits);
            ensure!(possible, "cannot broadcast {:?} to {shape:?}", x.shape);
            Type { dtype: x.dtype, shape: shape.clone() }
        }
        (Op::Reshape(shape), [x]) => {
            let possible = x.count().matches(&Dim::product(shape.iter()));
            ensure!(possible, "cannot reshape {:?} to {shape:?}", x.shape);
            Type { dtype: x.dtype, shape: shape.clone() }
        }
        (Op::Transpose(order), [x]) => {
            let complete = order.len() == x.rank() && (0..x.rank()).all(|a| order.contains(&a));
            ensure!(complete, "{order:?} is not an order of the axes of {:?}", x.shape);
            Type::new(x.dtype, order.iter().map(|&axis| &x.shape[axis]))
        }
        (Op::Slice(span), [x]) => {
            check_span(span, length(x, span.axis)?)?;
            x.with_length(span.axis, span.len.clone())
        }
        (Op::Unslice(span, total), [x]) => {
            check_span(span, total)?;
            ensure!(length(x, span.axis)?.matches(&span.len), "{x} does not fill its span");
            x.with_length(span.axis, total.clone())
        }
        (Op::Concat(axis), [first, rest @ ..]) => concat(*axis, first, rest)?,
        (Op::Pad(margins), [x]) => window_rule::pad(margins, x, 1)?,
        (Op::Unpad(margins), [x]) => window_rule::pad(margins, float(x)?, -1)?,
        (Op::Reduce(reduction, axes), [x]) => {
            ensure!(axes.is_sorted_by(|a, b| a < b), "an axis is named twice in {axes:?}");
            if *reduction == Reduction::Sum {
                numeric(x)?;
            }
            axes.iter().try_for_each(|&axis| length(x, axis).map(drop))?;
            axes.iter().fold((*x).clone(), |ty, &axis| ty.with_length(axis, 1.into()))
        }
        (Op::ArgMax(axis), [x]) => {
            ensure!(length(x, *axis)?.current > 0, "axis {axis} of {:?} is empty", x.shape);
            numeric(x)?.with_length(*axis, 1.into()).with_dtype(DType::I64)
        }
        (Op::CumulativeSum { axis, .. }, [x]) => length(x, *axis).and(numeric(x))?.clone(),
        (Op::Fourier(kind, axis, points), [x]) => fourier(*kind, *axis, points, float(x)?)?,
        (Op::ArgSort, [x]) => length(x, 0).and(numeric(x))?.with_dtype(DType::I64),
        (Op::Linalg(kind), _) => return linalg_rule::infer(*kind, operands),
        (Op::Implicit(_), [given, ..]) => (*given).clone(),
        (Op::MatMul, [a, b]) => matmul(a, b)?,
        (Op::Gather(axis), [x, indices]) => {
            let along = if indices.rank() == 1 { 0 } else { *axis };
            length(x, *axis)?;
            let gathered = x.with_length(*axis, length(indices, along)?.clone());
            check_indices(indices, &gathered, *axis)?;
            gathered
        }
        (Op::Scatter(_, axis, total), [x, indices]) => {
            check_indices(indices, numeric(x)?, *axis)?;
            x.with_length(*axis, total.clone())
        }
        (Op::SparseProduct(spec), _) => spec.result(operands)?,
        (Op::Check(_), [mask, details @ ..]) => {
            ensure!(mask.dtype == DType::Bool && mask.rank() > 0, "cannot check {mask}");
            for detail in details {
                let leads = detail.rank() <= mask.rank()
                    && detail.shape.iter().zip(mask.shape.iter()).all(|(a, b)| a.matches(b));
                ensure!(detail.dtype == DType::I64 && leads, "{detail} cannot describe {mask}");
            }
            (*mask).clone()
        }
        (Op::AllReduce(kind), [x]) => {
            ensure!(*kind == AllReduce::Total || x.dtype == DType::I64, "{x} is not a count");
            numeric(x)?.clone()
        }
        (Op::Conv(part, spec), [a, b]) => {
            same_dtype(float(a)?, b)?;
            window_rule::conv(*part, spec, a, b)?
        }
        (Op::AveragePool(spec), [x]) => window_rule::pool(spec, float(x)?)?,
        (Op::AverageUnpool(spec), [x]) => window_rule::unpool(spec, float(x)?)?,
        (Op::MaxPool(spec), [x]) => {
            let maxima = window_rule::pool(spec, float(x)?)?;
            return Ok(smallvec![maxima.clone(), maxima.with_dtype(DType::I64)]);
        }
        (Op::StopGradient | Op::Mark, [x]) => (*x).clone(),
        (Op::Transform(transform), _) => return transformed(transform, operands),
        (Op::Call(body), _) => {
            all_alike(&body.inputs.iter().collect::<Vec<_>>(), operands, "an argument")?;
            return Ok(body.output_types().cloned().collect());
        }
        (Op::Custom(rule), _) => return Ok(owned(&operands[..rule.outputs.len()])),
        (Op::Scan(scan), _) => {
            let stacked = scan.body.output_types().skip(scan.carried);
            let state = owned(&operands[..scan.carried]).into_iter();
            return Ok(state.chain(stacked.map(|ty| ty.stacked(&scan.length))).collect());
        }
        _ => bail!("the operation does not take {} operands", operands.len()),
    };
    Ok(smallvec![ty])
}

fn owned(types: &[&Type]) -> PerOutput<Type> {
    types.iter().copied().cloned().collect()
}

fn length(x: &Type, axis: usize) -> Result<&Dim> {
    ensure!(axis < x.rank(), "{:?} has no axis {axis}", x.shape);
    Ok(&x.shape[axis])
}

fn float(x: &Type) -> Result<&Type> {
    ensure!(x.dtype.is_float(), "needs f32 or f64, not {}: use `cast`", x.dtype);
    Ok(x)
}

fn numeric(x: &Type) -> Result<&Type> {
    ensure!(x.dtype != DType::Bool, "needs numbers, not bool: use `cast`");
    Ok(x)
}

fn same_dtype(a: &Type, b: &Type) -> Result<()> {
    ensure!(a.dtype == b.dtype, "the types of {a} and {b} differ: use `cast`");
    Ok(())
}

fn alike<'a>(a: &'a Type, b: &Type) -> Result<&'a Type> {
    same_dtype(a, b)?;
    ensure!(shapes_match(&a.shape, &b.shape), "shapes {:?} and {:?} differ", a.shape, b.shape);
    Ok(a)
}

fn all_alike(a: &[&Type], b: &[&Type], what: &str) -> Result<()> {
    ensure!(a.len() == b.len(), "{what}: expected {} tensors, found {}", a.len(), b.len());
    for (expected, found) in a.iter().zip(b) {
        ensure!(expected.matches(found), "{what}: expected {expected}, found {found}");
    }
    Ok(())
}

fn unary(op: Unary, x: &Type) -> Result<Type> {
    match op {
        Unary::Not => {
            ensure!(x.dtype == DType::Bool, "needs bool, not {}", x.dtype);
            Ok(x)
        }
        Unary::Neg | Unary::Abs | Unary::Sign => numeric(x),
        _ => float(x),
    }
    .cloned()
}

fn binary(op: Binary, x: &Type) -> Result<Type> {
    match op {
        Binary::Max | Binary::Min => Ok(x),
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Pow => numeric(x),
        Binary::Atan2 => float(x),
        Binary::RandomBits => {
            ensure!(x.dtype == DType::I64, "a random key is i64, not {}", x.dtype);
            Ok(x)
        }
    }
    .cloned()
}

fn check_span(span: &Span, total: &Dim) -> Result<()> {
    ensure!(span.step != 0, "the step must not be 0");
    let (first, count) = (i128::from(span.start.current), i128::from(span.len.current));
    let last = first + (count - 1) * span.step as i128;
    let inside = |position| (0..i128::from(total.current)).contains(&position);
    ensure!(
        count == 0 || (count > 0 && inside(first) && inside(last)),
        "positions {first} to {last} do not lie on axis {}, of length {total}",
        span.axis
    );
    Ok(())
}

fn concat(axis: usize, first: &Type, rest: &[&Type]) -> Result<Type> {
    let own = length(first, axis)?;
    let mut total = own.clone();
    for part in rest {
        same_dtype(first, part)?;
        let fits =
            part.rank() == first.rank() && first.matches(&part.with_length(axis, own.clone()));
        ensure!(fits, "cannot join {:?} and {:?} along axis {axis}", first.shape, part.shape);
        total = total + &part.shape[axis];
    }
    Ok(first.with_length(axis, total))
}

fn fourier(kind: Fourier, axis: usize, points: &Dim, x: &Type) -> Result<Type> {
    let ([from, to], modes) = (kind.parts(), points / 2 + 1);
    let mut shape = x.shape.to_vec();
    let parts_fit = from == 1 || shape.pop().is_some_and(|parts| parts.matches(&2.into()));
    ensure!(parts_fit && axis < shape.len(), "cannot transform axis {axis} of {:?}", x.shape);
    ensure!(points.current > 0, "a Fourier transform needs at least 1 point, not {points}");
    let needed = if to == 1 { &modes } else { points };
    ensure!(
        shape[axis].matches(needed),
        "{points} points need a length of {needed} on axis {axis}, not the shape {:?}",
        x.shape
    );
    shape[axis] = if from == 1 { modes } else { points.clone() };
    shape.extend((to == 2).then(|| 2.into()));
    Ok(Type::new(x.dtype, shape))
}

fn matmul(a: &Type, b: &Type) -> Result<Type> {
    same_dtype(numeric(a)?, b)?;
    match (&*a.shape, &*b.shape) {
        ([batch @ .., _, k], [other_batch @ .., other_k, n])
            if k.matches(other_k) && shapes_match(batch, other_batch) =>
        {
            Ok(a.with_length(a.rank() - 1, n.clone()))
        }
        _ => bail!("cannot multiply {:?} by {:?}", a.shape, b.shape),
    }
}

fn check_indices(indices: &Type, values: &Type, axis: usize) -> Result<()> {
    ensure!(indices.dtype == DType::I64, "indices must be i64, not {}", indices.dtype);
    let along = length(values, axis)?;
    let fits = match &*indices.shape {
        [count] => count.matches(along),
        shape => shapes_match(shape, &values.shape),
    };
    ensure!(fits, "indices {:?} do not fit {:?} along axis {axis}", indices.shape, values.shape);
    Ok(())
}

/// Splits `operands` into runs of these lengths, and the rest.
fn runs<'a, 'b, const N: usize>(
    mut operands: &'a [&'b Type],
    lengths: [usize; N],
) -> Result<([&'a [&'b Type]; N], &'a [&'b Type])> {
    let mut runs = [&operands[..0]; N];
    for (run, length) in runs.iter_mut().zip(lengths) {
        ensure!(length <= operands.len(), "the transform lacks operands");
        (*run, operands) = operands.split_at(length);
    }
    Ok((runs, operands))
}

fn check_stacks(items: &[&Type], stacks: &[&Type], length: &Dim) -> Result<()> {
    for (item, stack) in items.iter().zip(stacks) {
        let fits = item.stacked(length).matches(stack);
        ensure!(fits, "the first axis of {stack} must have length {length}");
    }
    Ok(())
}

fn differentiable(arguments: &[&Type]) -> Result<()> {
    for argument in arguments {
        ensure!(argument.dtype.is_float(), "cannot differentiate by {argument}: use `cast`");
    }
    Ok(())
}

fn transformed(transform: &Transform, operands: &[&Type]) -> Result<PerOutput<Type>> {
    match *transform {
        Transform::Jvp { arguments } => {
            let ([arguments, tangents], results) = runs(operands, [arguments; 2])?;
            differentiable(arguments)?;
            all_alike(arguments, tangents, "the direction")?;
            Ok(owned(results))
        }
        Transform::Vjp { arguments } => {
            let count = operands.len().saturating_sub(arguments) / 2;
            let ([arguments, results], cotangents) = runs(operands, [arguments, count])?;
            differentiable(arguments)?;
            all_alike(results, cotangents, "the upstream gradient")?;
            Ok(owned(arguments))
        }
        Transform::Vmap { arguments } => {
            let ([items, batches], results) = runs(operands, [arguments; 2])?;
            ensure!(arguments > 0, "there is nothing to map over");
            let size = length(batches[0], 0)?;
            check_stacks(items, batches, size)?;
            Ok(results.iter().map(|result| result.stacked(size)).collect())
        }
        Transform::RowWise => {
            let ([argument, result], _) = runs(operands, [1, 1])?;
            let rows = length(argument[0], 0)?;
            let kept = result[0].shape.first().is_some_and(|first| first.matches(rows));
            ensure!(kept, "the result {} must have one row for each of {rows} points", result[0]);
            Ok(owned(result))
        }
        Transform::CustomJvp { arguments: k, results: m } => {
            let ([x, y, rule_x, rule_y, dx], dy) = runs(operands, [k, m, k, m, k])?;
            for (values, in_rule) in [(x, rule_x), (x, dx), (y, rule_y), (y, dy)] {
                all_alike(values, in_rule, "the custom rule's tangent")?;
            }
            Ok(owned(y))
        }
        Transform::Implicit(solver) => {
            let ([x, given], result) = runs(operands, [1, 1])?;
            float(given[0])?;
            all_alike(given, x, "the solution")?;
            all_alike(given, result, "the function's result")?;
            let (Scalar::F64(tolerance), steps) = (solver.tolerance.0, solver.steps) else {
                bail!("a tolerance is an f64")
            };
            ensure!(
                tolerance > 0.0 && tolerance < 1.0,
                "the tolerance {tolerance} is not between 0 and 1"
            );
            ensure!(steps <= i32::MAX as usize, "{steps} steps are too many");
            Ok(owned(given))
        }
        Transform::Loop { carried: c, sliced: s, ref length } => {
            let ([state, items, first, stacks, next], results) = runs(operands, [c, s, c, s, c])?;
            ensure!(length.current >= 0, "a loop cannot take {length} steps");
            all_alike(state, first, "the first state")?;
            all_alike(state, next, "the next state")?;
            check_stacks(items, stacks, length)?;
            let stacked = results.iter().map(|result| result.stacked(length));
            Ok(owned(first).into_iter().chain(stacked).collect())
        }
    }
}
