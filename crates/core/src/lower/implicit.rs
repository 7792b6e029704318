//! The derivative and batching rules of an implicit solve.
//!
//! Its tangent is a linear solve, and the transpose of that is another. So the rules are closed
//! under themselves, and only the last step of lowering writes out any iteration.

use std::slice::from_ref;

use super::iterations;
use super::{add, batch, forward, or_zeros, reverse};
use crate::graph::{Graph, Implicit, Method, Op, Solver, Type};
use crate::trace::{self, apply_all, build, inline};
use crate::{Dim, Tensor};

/// `operands` are the right side or the guess, and what the body captures.
fn emit(implicit: Implicit, operands: &[Tensor]) -> Tensor {
    apply_all(Op::Implicit(implicit.into()), operands).remove(0)
}

/// The tangent of `body` at its inputs, where those of the numbers `moving` have the further inputs.
/// A graph of its own keeps apart a solution and what that depends on.
fn linearised(body: &Graph, moving: &[usize]) -> Graph {
    let directions = moving.iter().map(|&number| body.inputs[number].clone());
    let types: Vec<Type> = body.inputs.iter().cloned().chain(directions).collect();
    build(&types, |inputs| {
        let (at, directions) = inputs.split_at(body.inputs.len());
        let moved: Vec<_> = moving.iter().map(|&number| at[number].clone()).collect();
        let results = inline(body, at);
        or_zeros(forward::tangents(&moved, directions, &results), &results)
    })
}

pub(super) fn tangent(
    implicit: &Implicit,
    x: &[Tensor],
    y: &Tensor,
    dx: &[Option<Tensor>],
) -> Option<Tensor> {
    let at = [from_ref(y), &x[1..]].concat();
    let moving: Vec<_> = (1..x.len()).filter(|&number| dx[number].is_some()).collect();
    let change = (!moving.is_empty()).then(|| {
        let inputs: Vec<_> = at.iter().chain(dx[1..].iter().flatten()).cloned().collect();
        inline(&linearised(&implicit.body, &moving), &inputs).remove(0)
    });
    if implicit.solver.method != Method::FixedPoint {
        let side = add(dx[0].clone(), change.map(|change| -change))?;
        return Some(emit(implicit.clone(), &[&[side], &x[1..]].concat()));
    }
    let operands = [&[change?], &at[..]].concat();
    let slope = linearised(&implicit.body, &[0]);
    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
    let body = build(&types, |inputs| {
        vec![&inputs[0] - inline(&slope, &[&inputs[1..], &inputs[..1]].concat()).remove(0)]
    });
    let solver = Solver { method: Method::BiCgStab, ..implicit.solver };
    Some(emit(Implicit { body: body.into(), solver, ..implicit.clone() }, &operands))
}

/// The cotangent of a linear solve's right side.
pub(super) fn cotangent(implicit: &Implicit, x: &[Tensor], dy: &Tensor) -> Tensor {
    let mut implicit = implicit.clone();
    if implicit.solver.method != Method::ConjugateGradients {
        // The body is linear, so any point serves for its gradient.
        let transposed = build(&implicit.body.inputs, |inputs| {
            let (own, results) = (&inputs[..1], inline(&implicit.body, inputs));
            or_zeros(reverse::cotangents(own, &results, own), own)
        });
        implicit.body = transposed.into();
    }
    emit(implicit, &[from_ref(dy), &x[1..]].concat())
}

pub(super) fn batched(implicit: &Implicit, x: &[Tensor], mapped: &[bool], size: &Dim) -> Tensor {
    let (mut operands, mut mapped) = (x.to_vec(), mapped.to_vec());
    if !std::mem::replace(&mut mapped[0], true) {
        operands[0] = batch::repeated(&x[0], size);
    }
    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
    let body = build(&types, |inputs| batch::inline_batched(&implicit.body, inputs, &mapped, size));
    let batch_axes = implicit.batch_axes + 1;
    emit(Implicit { body: body.into(), batch_axes, solver: implicit.solver }, &operands)
}

/// `graph` with the loops of its own implicit solves recorded, if it has any.
pub(super) fn written_out(graph: &Graph) -> Option<Graph> {
    let any = graph.nodes.iter().any(|node| matches!(node.op, Op::Implicit(_)));
    let emit = |op: &Op, operands: &[Tensor], inputs: &[Tensor]| {
        let Op::Implicit(implicit) = op else { return trace::emit(op.clone(), operands, inputs) };
        let body = |x: &Tensor| inline(&implicit.body, &[from_ref(x), &operands[1..]].concat());
        let solution = iterations::run(implicit, &operands[0], &|x| body(x).remove(0));
        [solution.unwrap_or_else(|error| trace::fail(error))].into()
    };
    any.then(|| {
        build(&graph.inputs, |inputs| {
            trace::replay(graph, |index, operands| emit(&graph.nodes[index].op, operands, inputs))
        })
    })
}
