//! Local rewrites, tried on each node as it is added.
//!
//! They may change rounding and the sign of a zero, but NaN and infinity survive: `0 * x` stays.

use super::{apply, apply_all, softmax, tensor_of, with_graph};
use crate::Tensor;
use crate::graph::{Binary, Literal, Margin, Node, Op, Shape, Span, Type, Unary, Value};
use crate::scalar;

/// A simpler value equal to `node`, if there is one. It may also reorder the operands.
pub(super) fn rewrite(node: &mut Node) -> Option<Tensor> {
    if matches!(node.op, Op::Binary(Binary::Add | Binary::Mul)) {
        node.operands.sort();
    }
    if node.op.is_elementwise() {
        let rules = [fold, algebra, before_broadcast, before_transpose];
        return rules.iter().find_map(|rule| rule(node));
    }
    if node.op == Op::MatMul {
        return one_row_product(node).or_else(|| softmax::divide_after_product(node));
    }
    if let Op::Size(length) = &node.op {
        return length.known().map(|value| constant(scalar::Scalar::I64(value), &node.types[0]));
    }
    let &[operand] = node.operands.as_slice() else { return None };
    if changes_nothing(node, &with_graph(|graph| graph.type_of(operand).clone())) {
        return Some(tensor_of(operand));
    }
    // The adjoint of a flip is a flip, which moves no data.
    if let Op::Unslice(span, length) = &node.op
        && span.len == *length
    {
        return Some(apply(Op::Slice(span.clone()), &[&tensor_of(operand)]));
    }
    merge_views(node, operand)
}

fn literal(value: Value) -> Option<Literal> {
    with_graph(|graph| graph.literal(value))
}

fn is(value: Value, number: f64) -> bool {
    literal(value).is_some_and(|literal| scalar::to_f64(literal.0) == number)
}

fn constant(value: scalar::Scalar, ty: &Type) -> Tensor {
    apply(Op::Constant(Literal(value)), &[]).expanded(&ty.shape)
}

/// The operation that made `value`, and its first operand.
fn source(value: Value) -> Option<(Op, Tensor)> {
    let (op, operand) =
        with_graph(|graph| Some((graph[value].op.clone(), *graph[value].operands.first()?)))?;
    Some((op, tensor_of(operand)))
}

fn negated(value: Value) -> Option<Tensor> {
    source(value).filter(|(op, _)| *op == Op::Unary(Unary::Neg)).map(|(_, inner)| inner)
}

fn fold(node: &Node) -> Option<Tensor> {
    let operands = node.operands.iter().map(|&operand| Some(literal(operand)?.0));
    let value = scalar::elementwise(&node.op, &operands.collect::<Option<Vec<_>>>()?);
    Some(constant(value, &node.types[0]))
}

fn algebra(node: &Node) -> Option<Tensor> {
    let same = |value| Some(tensor_of(value));
    match (&node.op, node.operands.as_slice()) {
        (Op::Unary(Unary::Neg), &[x]) => negated(x),
        (Op::Cast(dtype), &[x]) => same(x).filter(|x| x.dtype() == *dtype),
        (Op::Binary(Binary::Add | Binary::Sub), &[a, b]) if is(b, 0.0) => same(a),
        (Op::Binary(Binary::Add), &[a, b]) if is(a, 0.0) => same(b),
        (Op::Binary(Binary::Mul | Binary::Div), &[a, b]) if is(b, 1.0) => same(a),
        (Op::Binary(Binary::Div), &[a, b]) if a == b && softmax::are_sums(a) => {
            Some(tensor_of(a).ones_like())
        }
        (Op::Binary(Binary::Mul), &[a, b]) if is(a, 1.0) => same(b),
        (Op::Binary(Binary::Mul), &[a, b]) if is(a, -1.0) => Some(-tensor_of(b)),
        (Op::Binary(Binary::Mul), &[a, b]) if is(b, -1.0) => Some(-tensor_of(a)),
        (Op::Binary(Binary::Add), &[a, b]) => {
            (negated(b).map(|b| tensor_of(a) - b)).or_else(|| negated(a).map(|a| tensor_of(b) - a))
        }
        (Op::Binary(Binary::Sub), &[a, b]) => negated(b).map(|b| tensor_of(a) + b),
        (Op::Select, &[mask, a, b]) if a == b || is(mask, 1.0) => same(a),
        (Op::Select, &[mask, _, b]) if is(mask, 0.0) => same(b),
        _ => None,
    }
}

/// Computes an operation whose operands are all broadcast on the smaller shape.
fn before_broadcast(node: &Node) -> Option<Tensor> {
    let small = node.operands.iter().map(|&operand| match source(operand)? {
        (Op::Broadcast(_), small) => Some(small),
        _ => None,
    });
    let small = small.collect::<Option<Vec<_>>>()?;
    let full = &node.types[0].shape;
    let joint: Shape = (full.iter().enumerate())
        .map(|(axis, length)| {
            let repeated = small.iter().all(|operand| operand.ty.shape[axis].is(1));
            if repeated { 1.into() } else { length.clone() }
        })
        .collect();
    (joint != *full).then(|| {
        let operands: Vec<_> = small.iter().map(|operand| operand.expanded(&joint)).collect();
        apply_all(node.op.clone(), &operands)[0].expanded(full)
    })
}

/// Multiplies equal rows once, as the tangent of a network's input has them.
fn one_row_product(node: &Node) -> Option<Tensor> {
    let &[a, b] = node.operands.as_slice() else { return None };
    let (Op::Broadcast(shape), row) = source(a)? else { return None };
    let [rows, terms] = &shape[..] else { return None };
    (row.ty.shape[0].is(1) && !rows.is(1)).then(|| {
        let row = row.expanded(&[1.into(), terms.clone()]);
        apply(Op::MatMul, &[&row, &tensor_of(b)]).expanded(&node.types[0].shape)
    })
}

/// Adds two values that are transposed alike before transposing them, and likewise scales one.
fn before_transpose(node: &Node) -> Option<Tensor> {
    let &[a, b] = node.operands.as_slice() else { return None };
    let transposed = |value| source(value).filter(|(view, _)| matches!(view, Op::Transpose(_)));
    let (view, a, b) = match (&node.op, transposed(a), transposed(b)) {
        (Op::Binary(Binary::Add), Some((view, a)), Some((other, b))) if view == other => {
            (view, a, b)
        }
        (Op::Binary(Binary::Mul | Binary::Div), Some((view, a)), None) => {
            let b = constant(literal(b)?.0, &a.ty);
            (view, a, b)
        }
        (Op::Binary(Binary::Mul), None, Some((view, b))) => {
            (view, constant(literal(a)?.0, &b.ty), b)
        }
        _ => return None,
    };
    Some(apply(view, &[&apply(node.op.clone(), &[&a, &b])]))
}

fn changes_nothing(node: &Node, operand: &Type) -> bool {
    let same_type = || node.types[0] == *operand;
    match &node.op {
        Op::Broadcast(_) | Op::Reshape(_) | Op::Reduce(..) | Op::Concat(_) => same_type(),
        Op::Slice(span) | Op::Unslice(span, _) => span.step == 1 && same_type(),
        Op::Transpose(order) => order.is_sorted(),
        Op::Pad(margins) | Op::Unpad(margins) => margins.iter().all(Margin::is_none),
        _ => false,
    }
}

fn merge_views(node: &Node, operand: Value) -> Option<Tensor> {
    let shape = &node.types[0].shape;
    if let Op::Transpose(order) = &node.op {
        let long_axes = order.iter().zip(shape.iter()).filter(|(_, length)| !length.is(1));
        if long_axes.map(|(axis, _)| axis).is_sorted() {
            return Some(tensor_of(operand).reshaped(shape.clone()));
        }
    }
    let (inner_op, inner) = source(operand)?;
    match (&node.op, &inner_op) {
        (Op::Reshape(_), Op::Reshape(_)) | (Op::Broadcast(_), Op::Broadcast(_)) => {
            Some(apply(node.op.clone(), &[&inner]))
        }
        (Op::Transpose(outer), Op::Transpose(first)) => {
            Some(inner.permuted(outer.iter().map(|&axis| first[axis])))
        }
        // The slice's gradient is then written in the original order, with the batch first.
        (Op::Slice(span), Op::Transpose(order)) => {
            let span = Span { axis: order[span.axis], ..Span::clone(span) };
            Some(apply(inner_op.clone(), &[&apply(Op::Slice(span.into()), &[&inner])]))
        }
        (op, Op::Broadcast(_)) if op.is_view() && inner.ty.count().is(1) => {
            Some(inner.reshaped([].into()).expanded(shape))
        }
        _ => None,
    }
}
