//! Divides by a softmax's sums after its weights have met their values, which are far fewer.

use super::{apply, tensor_of, with_graph};
use crate::Tensor;
use crate::graph::{Binary, Graph, Node, Op, Reduction, Unary, Value};

fn operands<const N: usize>(graph: &Graph, value: Value, op: &Op) -> Option<[Value; N]> {
    graph[value].operands[..].try_into().ok().filter(|_| graph[value].op == *op)
}

fn repeated(graph: &Graph, value: Value) -> Option<Value> {
    matches!(graph[value].op, Op::Broadcast(_)).then(|| graph[value].operands[0])
}

/// The weights that `sums` adds up along the last axis, if they are shifted exponentials. Those are
/// at most 1, so a product with them cannot overflow where the quotients' did not.
fn summed_weights(graph: &Graph, sums: Value) -> Option<Value> {
    let last = graph.type_of(sums).rank().checked_sub(1)?;
    let [weights] = operands(graph, sums, &Op::Reduce(Reduction::Sum, [last][..].into()))?;
    let [exponents] = operands(graph, weights, &Op::Unary(Unary::Exp))?;
    let [_, shift] = operands(graph, exponents, &Op::Binary(Binary::Sub))?;
    repeated(graph, shift).map(|_| weights)
}

/// Whether `value` is the sums of a softmax. Where one is zero, the division by it still gives NaN.
pub(super) fn are_sums(value: Value) -> bool {
    with_graph(|graph| summed_weights(graph, value).is_some())
}

/// For a product of a softmax and its values, or the transpose of that.
pub(super) fn divide_after_product(node: &Node) -> Option<Tensor> {
    let &[a, b] = node.operands.as_slice() else { return None };
    let rank = node.types[0].rank();
    let transpose = Op::Transpose((0..rank - 2).chain([rank - 1, rank - 2]).collect());
    mixed(a, || tensor_of(b)).or_else(|| {
        let [softmax] = with_graph(|graph| operands(graph, b, &transpose))?;
        Some(mixed(softmax, || tensor_of(a).transpose())?.transpose())
    })
}

fn mixed(softmax: Value, values: impl FnOnce() -> Tensor) -> Option<Tensor> {
    let [weights, sums] = with_graph(|graph| {
        let [weights, sums] = operands(graph, softmax, &Op::Binary(Binary::Div))?;
        let sums = repeated(graph, sums)?;
        (summed_weights(graph, sums)? == weights).then_some([weights, sums])
    })?
    .map(tensor_of);
    // The ratio is 1, and vanishes once the derivatives are taken. Through it, the gradient of the
    // sums is made from that of the weights, and so cancels it exactly where a softmax saturates.
    let still = apply(Op::StopGradient, &[&sums]);
    Some(apply(Op::MatMul, &[&(weights * (&still / sums)), &values()]) / still)
}
