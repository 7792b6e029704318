//! Reverse mode: linearise with the forward rules, then transpose the linear operations.

use rustc_hash::FxHashMap;

use super::region::{Region, Visit};
use super::{add, forward, implicit, linalg, loops};
use crate::graph::{AxisList, Binary, ConvPart, Linalg, Method, Op, Reduction, Unary, Value};
use crate::tensor::sparse;
use crate::trace::{apply, fail, placeholder, with_graph};
use crate::{Dim, Error, Tensor};

/// The gradient of `sum(dy * y)` at each of `x`. `None` is zero.
pub(super) fn cotangents(x: &[Tensor], y: &[Tensor], dy: &[Tensor]) -> Vec<Option<Tensor>> {
    let dx: Vec<_> = x.iter().map(|x| placeholder(x.ty.clone())).collect();
    let tangents = forward::tangents(x, &dx, y).into_iter().zip(dy);
    transpose(&dx, tangents.filter_map(|(tangent, dy)| Some((tangent?, dy.clone()))))
}

/// Sends cotangents back to `arguments`, from values that are linear in them.
pub(super) fn transpose(
    arguments: &[Tensor],
    seeds: impl Iterator<Item = (Tensor, Tensor)>,
) -> Vec<Option<Tensor>> {
    let (results, cotangents): (Vec<_>, Vec<_>) = seeds.unzip();
    let region = Region::new(arguments, &results);
    let is_linear = region.dependents();
    let mut known = FxHashMap::<Value, Tensor>::default();
    for (&result, cotangent) in region.results.iter().zip(cotangents) {
        accumulate(&mut known, result, Some(cotangent));
    }
    for visit in region.visits().rev() {
        let dy: Vec<_> = visit.output_values().map(|output| known.remove(&output)).collect();
        if dy.iter().any(Option::is_some) {
            let linear: Vec<_> =
                visit.node.operands.iter().map(|&value| is_linear(value)).collect();
            let dx = node_cotangents(&visit, &linear, dy);
            for ((&operand, cotangent), linear) in visit.node.operands.iter().zip(dx).zip(linear) {
                accumulate(&mut known, operand, cotangent.filter(|_| linear));
            }
        }
    }
    region.arguments.iter().map(|argument| known.remove(argument)).collect()
}

/// Adds `term` to what is known of a value's derivative.
fn accumulate(known: &mut FxHashMap<Value, Tensor>, value: Value, term: Option<Tensor>) {
    let sum = add(known.remove(&value), term);
    known.extend(sum.map(|sum| (value, sum)));
}

/// The order of axes that undoes a transpose.
pub(super) fn inverse_order(order: &AxisList) -> AxisList {
    let mut inverse = order.clone();
    order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    inverse
}

fn is_transpose(value: Value) -> bool {
    with_graph(|graph| matches!(graph[value].op, Op::Transpose(_)))
}

fn not_linear() -> ! {
    fail(Error::new("custom_jvp: reverse mode needs a rule that is linear in the tangent"))
}

/// A cotangent for each operand, in order. Those of operands that are not `linear` are ignored.
fn node_cotangents(visit: &Visit, linear: &[bool], dy: Vec<Option<Tensor>>) -> Vec<Option<Tensor>> {
    let x = visit.operands.as_slice();
    if let Op::Scan(scan) = &visit.node.op {
        return loops::cotangents(scan, x, linear, &dy);
    }
    let [Some(dy)] = dy.as_slice() else { not_linear() };
    let first = |cotangent: Tensor| vec![Some(cotangent)];
    let second = |cotangent: Tensor| vec![None, Some(cotangent)];
    let through = |op: Op| first(apply(op, &[dy]));
    match (&visit.node.op, linear) {
        (Op::Unary(Unary::Neg), _) => first(-dy),
        (Op::Binary(Binary::Add), _) => vec![Some(dy.clone()); 2],
        (Op::Binary(Binary::Sub), _) => vec![Some(dy.clone()), Some(-dy)],
        (Op::Binary(Binary::Mul), [true, false]) => first(dy * &x[1]),
        (Op::Binary(Binary::Mul), [false, true]) => second(dy * &x[0]),
        (Op::Binary(Binary::Div), [true, false]) => first(dy / &x[1]),
        (Op::Select, [false, ..]) => vec![None, Some(x[0].select(dy, 0)), Some(x[0].select(0, dy))],
        (Op::Cast(_), _) if x[0].dtype().is_float() => first(dy.cast(x[0].dtype())),
        (Op::Mark | Op::StopGradient, _) => first(dy.clone()),
        (Op::Broadcast(shape), _) => {
            let repeated = |&axis: &usize| x[0].ty.shape[axis].is(1) && !shape[axis].is(1);
            first(dy.reduced(Reduction::Sum, &(0..shape.len()).filter(repeated).collect()))
        }
        (Op::Reduce(Reduction::Sum, _), _) => through(Op::Broadcast(x[0].ty.shape.clone())),
        (Op::Reshape(_), _) => through(Op::Reshape(x[0].ty.shape.clone())),
        (Op::Transpose(order), _) => through(Op::Transpose(inverse_order(order))),
        (Op::Slice(span), _) => {
            through(Op::Unslice(span.clone(), x[0].ty.shape[span.axis].clone()))
        }
        (Op::Unslice(span, _), _) => through(Op::Slice(span.clone())),
        (Op::Concat(axis), _) => {
            let mut end = Dim::from(0);
            let piece = |part: &Tensor| {
                let (start, len) = (end.clone(), part.ty.shape[*axis].clone());
                end = &start + &len;
                Some(dy.spanned(*axis, start, len, 1))
            };
            x.iter().map(piece).collect()
        }
        (Op::Pad(margins), _) => through(Op::Unpad(margins.clone())),
        (Op::Unpad(margins), _) => through(Op::Pad(margins.clone())),
        (&Op::CumulativeSum { axis, reverse }, _) => {
            through(Op::CumulativeSum { axis, reverse: !reverse })
        }
        (Op::Fourier(kind, axis, points), _) => first(dy.fourier_adjoint(*kind, *axis, points)),
        (&Op::AllReduce(kind), _) => through(Op::AllReduce(kind)),
        (Op::AveragePool(spec), _) => through(Op::AverageUnpool(spec.clone())),
        (Op::AverageUnpool(spec), _) => through(Op::AveragePool(spec.clone())),
        (Op::MatMul, [true, false]) => first(apply(Op::MatMul, &[dy, &x[1].transpose()])),
        // Weights are often used transposed. The two transposes then cancel, and nothing is moved.
        (Op::MatMul, [false, true]) if is_transpose(visit.node.operands[1]) => {
            second(apply(Op::MatMul, &[&dy.transpose(), &x[0]]).transpose())
        }
        (Op::MatMul, [false, true]) => second(apply(Op::MatMul, &[&x[0].transpose(), dy])),
        (&Op::Linalg(kind @ Linalg::Solve), [false, true]) => {
            second(linalg::cotangent(kind, x, dy))
        }
        (&Op::Linalg(kind), [false, false, false, true]) => {
            vec![None, None, None, Some(linalg::cotangent(kind, x, dy))]
        }
        (Op::Implicit(solve), [true, captured @ ..])
            if solve.solver.method != Method::FixedPoint && !captured.contains(&true) =>
        {
            first(implicit::cotangent(solve, x, dy))
        }
        (Op::Gather(axis), [true, false]) => {
            let length = x[0].ty.shape[*axis].clone();
            first(apply(Op::Scatter(Reduction::Sum, *axis, length), &[dy, &x[1]]))
        }
        (Op::Scatter(Reduction::Sum, axis, _), [true, false]) => {
            first(apply(Op::Gather(*axis), &[dy, &x[1]]))
        }
        (Op::SparseProduct(spec), _) if linear.iter().filter(|&&own| own).count() == 1 => {
            let cotangent = |(factor, &is_linear): (usize, &bool)| {
                is_linear.then(|| sparse::cotangent(spec, x, factor, dy))
            };
            linear.iter().enumerate().map(cotangent).collect()
        }
        (Op::Conv(part, spec), &[by_first, by_second]) if by_first != by_second => {
            let conv = |part, a, b| apply(Op::Conv(part, spec.clone()), &[a, b]);
            match (part, by_first) {
                (ConvPart::Output, true) => first(conv(ConvPart::Input, dy, &x[1])),
                (ConvPart::Output, false) => second(conv(ConvPart::Weight, &x[0], dy)),
                (ConvPart::Input, true) => first(conv(ConvPart::Output, dy, &x[1])),
                (ConvPart::Input, false) => second(conv(ConvPart::Weight, dy, &x[0])),
                (ConvPart::Weight, true) => first(conv(ConvPart::Input, &x[1], dy)),
                (ConvPart::Weight, false) => second(conv(ConvPart::Output, &x[0], dy)),
            }
        }
        _ => not_linear(),
    }
}
