//! Reorders a function before its last gradients are taken, so that they gain from it too.

use rustc_hash::FxHashSet;

use super::collapse::{Coefficients, Collapser, is_product};
use super::differentiated_values;
use super::early_pool::pool_early;
use super::taylor::{Collector, Nesting};
use crate::Tensor;
use crate::graph::{Binary, Copier, Graph, Node, Op, Transform, Value};
use crate::trace::{self, Copies};

/// Whether [`reorder`] might find something in the expansion of `recording`.
pub(super) fn may_gain(recording: &Graph) -> bool {
    let gains = |op: &Op| matches!(op, Op::MaxPool(_) | Op::Transform(Transform::Jvp { .. }));
    recording.nodes.iter().any(|node| gains(&node.op))
}

/// For each node, whether it is a gradient that no other transform works on.
pub(super) fn last_gradients(recording: &Graph) -> Vec<bool> {
    let transforms = recording.nodes.iter().filter(|node| matches!(node.op, Op::Transform(_)));
    let operands: Vec<_> = transforms.flat_map(|node| &node.operands).copied().collect();
    let is_gradient = |node: &Node| matches!(node.op, Op::Transform(Transform::Vjp { .. }));
    let mut is_last: Vec<_> = recording.nodes.iter().map(is_gradient).collect();
    recording.ancestors(&operands, 0).into_iter().for_each(|index| is_last[index] = false);
    is_last
}

/// For each node, whether it is a sum that depends on a forward derivative, and is read by more
/// than other sums. A PDE's residual is one.
pub(super) fn sums_of_derivatives(recording: &Graph) -> Vec<bool> {
    let is_sum = |node: &Node| matches!(node.op, Op::Binary(Binary::Add | Binary::Sub));
    let (mut follows, mut outside) = (Vec::new(), recording.use_counts());
    for node in &recording.nodes {
        let is_tangent = matches!(node.op, Op::Transform(Transform::Jvp { .. }));
        follows.push(is_tangent || node.operands.iter().any(|operand| follows[operand.node()]));
        if is_sum(node) {
            node.operands.iter().for_each(|operand| outside[operand.node()] -= 1);
        }
    }
    let is_whole = |index: usize| {
        let node = &recording.nodes[index];
        follows[index] && outside[index] > 0 && is_sum(node) && node.types[0].dtype.is_float()
    };
    (0..recording.nodes.len()).map(is_whole).collect()
}

/// The same function, with like terms collected, these `sums` collapsed and pools taken early.
pub(super) fn reorder(graph: &Graph, sums: &[Value], nesting: Nesting) -> Graph {
    // Derivatives that were taken by separate calls share their function's nodes once the marks are gone.
    let arguments = differentiated_values(graph);
    let (graph, sums) = rewritten(graph, sums, |value, copies| {
        let is_spent = graph[value].op == Op::Mark && !arguments.contains(&value);
        is_spent.then(|| copies.of(graph[value].operands[0]).clone())
    });
    // A slope whose terms were collected would no longer share its derivative with the next order.
    let collector = (nesting == Nesting::Taylor).then(|| Collector::new(&graph));
    let (uses, read) = (graph.use_counts(), FxHashSet::from_iter(graph.reads()));
    let (graph, sums) = rewritten(&graph, &sums, |value, copies| {
        let (node, positions) = (&graph[value], Value::new(value.node(), 1));
        match node.op {
            Op::MaxPool(_) if !read.contains(&positions) && uses[node.operands[0].node()] == 1 => {
                pool_early(&graph, value, copies)
            }
            _ => collector.as_ref()?.collect(value, copies),
        }
    });
    if sums.is_empty() { graph } else { with_fewest_products(graph, &sums.into_iter().collect()) }
}

/// Collapsing can add tangents: where other results need the separate derivatives, or where each
/// equation of a system has coefficients of its own. So each way is tried, the plainest first.
fn with_fewest_products(graph: Graph, sums: &FxHashSet<Value>) -> Graph {
    let ways = [Coefficients::Signs, Coefficients::Numbers, Coefficients::Fields].map(|taken| {
        let mut collapser = Collapser::new(&graph, taken);
        let collapse = |value, copies: &Copies| {
            sums.contains(&value).then(|| collapser.collapse(value, copies))?
        };
        rewritten(&graph, &[], collapse).0
    });
    let fewer = |best: Graph, way: Graph| if products(&way) < products(&best) { way } else { best };
    ways.into_iter().fold(graph, fewer)
}

pub(super) fn products(graph: &Graph) -> usize {
    graph.nodes.iter().filter(|node| is_product(&node.op)).count()
}

/// The nodes of `graph` that its outputs need, and where those of `values` are among them. Loops stay
/// whole, since their derivatives will read results that nothing reads yet.
fn trimmed(graph: &Graph, values: &[Value]) -> (Graph, Vec<Value>) {
    let (needed, mut copier) =
        (graph.ancestors(&graph.outputs, 0), Copier::whole(graph, |_| false));
    needed.iter().for_each(|&index| copier.copy(index));
    let kept = values.iter().filter(|value| needed.binary_search(&value.node()).is_ok());
    let (mut trimmed, _) =
        copier.finish(&graph.outputs.iter().chain(kept).copied().collect::<Vec<_>>());
    let values = trimmed.outputs.drain(graph.outputs.len()..).collect();
    (trimmed, values)
}

/// `graph`, with what `better` offers in place of its nodes, and what has become of `values`.
fn rewritten(
    graph: &Graph,
    values: &[Value],
    mut better: impl FnMut(Value, &Copies) -> Option<Tensor>,
) -> (Graph, Vec<Value>) {
    let (values, mut moved) = (FxHashSet::from_iter(values), Vec::new());
    let rewritten = trace::build(&graph.inputs, |inputs| {
        trace::replay_with(graph, |index, copies| {
            let (node, value) = (&graph.nodes[index], Value::new(index, 0));
            let outputs = match better(value, copies) {
                Some(better) => [better].into(),
                None => trace::emit(node.op.clone(), &copies.all(&node.operands), inputs),
            };
            moved.extend(values.contains(&value).then(|| trace::value_of(&outputs[0])));
            outputs
        })
    });
    trimmed(&rewritten, &moved)
}
