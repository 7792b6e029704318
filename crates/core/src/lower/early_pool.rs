//! Takes a max pool before the ReLU and the bias that lead to it. Neither changes which cell wins, and
//! both then work on a fraction of the cells, as do their gradients.

use crate::Tensor;
use crate::graph::{Binary, Comparison, Graph, Op, PoolSpec, Value, Windows};
use crate::scalar::to_f64;
use crate::trace::{Copies, apply};

/// The maxima that `pool` gives, if a ReLU or a bias can be moved behind it.
pub(super) fn pool_early(graph: &Graph, pool: Value, copies: &Copies) -> Option<Tensor> {
    let (op @ Op::MaxPool(spec), &[input]) = (&graph[pool].op, &graph[pool].operands[..]) else {
        return None;
    };
    let rectified = relu_argument(graph, input);
    let biased = split_bias(graph, rectified.unwrap_or(input), spec.axes.len());
    let x = biased.map(|(x, _)| x).or(rectified).filter(|_| has_no_empty_window(spec))?;
    let mut y = apply(op.clone(), &[copies.of(x)]);
    if let Some((_, bias)) = biased {
        y = &y + copies.of(bias).expanded(&y.ty.shape);
    }
    Some(if rectified.is_some() { y.relu() } else { y })
}

/// A window of padding alone gives minus infinity, which a ReLU behind it would change.
fn has_no_empty_window(spec: &PoolSpec) -> bool {
    spec.axes.iter().all(|axis| match axis.windows {
        Windows::Sliding { taps, dilation, before, after, .. } => {
            before + after == 0 || dilation == 1 && before + after < taps
        }
        Windows::Adaptive => false,
    })
}

fn relu_argument(graph: &Graph, value: Value) -> Option<Value> {
    let is_zero = |value| graph.literal(value).is_some_and(|literal| to_f64(literal.0) == 0.0);
    let (Op::Select, &[mask, floor, x]) = (&graph[value].op, &graph[value].operands[..]) else {
        return None;
    };
    let test = &graph[mask];
    let is_relu = test.op == Op::Compare(Comparison::LessOrEqual)
        && test.operands[0] == x
        && is_zero(test.operands[1])
        && is_zero(floor);
    is_relu.then_some(x)
}

/// The two terms of a sum, where the second is the same along the last `axes`, before its broadcast.
fn split_bias(graph: &Graph, value: Value, axes: usize) -> Option<(Value, Value)> {
    let (Op::Binary(Binary::Add), &[a, b]) = (&graph[value].op, &graph[value].operands[..]) else {
        return None;
    };
    [(a, b), (b, a)].into_iter().find_map(|(x, spread)| {
        let (Op::Broadcast(_), &[bias]) = (&graph[spread].op, &graph[spread].operands[..]) else {
            return None;
        };
        let mut pooled = graph.type_of(bias).shape.iter().rev().take(axes);
        pooled.all(|length| length.is(1)).then_some((x, bias))
    })
}
