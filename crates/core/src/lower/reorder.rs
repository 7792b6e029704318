//! Reorders a function before its last gradients are taken, so that they gain from it too.

use rustc_hash::FxHashSet;

use super::collapse::{Collapser, is_product};
use super::early_pool::pool_early;
use crate::graph::{Binary, Copier, Graph, Node, Op, Transform, Value};
use crate::trace;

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

/// The same function, with these `sums` collapsed and with pools taken early.
pub(super) fn reorder(graph: &Graph, sums: &[Value]) -> Graph {
    let (graph, sums) = trimmed(graph, sums);
    let collapsed = rewrite(&graph, &sums);
    let products = |graph: &Graph| graph.nodes.iter().filter(|node| is_product(&node.op)).count();
    // Where other results need the separate derivatives, their sum would be one tangent more.
    if sums.is_empty() || products(&collapsed) < products(&graph) {
        collapsed
    } else {
        rewrite(&graph, &FxHashSet::default())
    }
}

/// The nodes of `graph` that its outputs need, and where those of `values` are among them. Loops stay
/// whole, since their derivatives will read results that nothing reads yet.
fn trimmed(graph: &Graph, values: &[Value]) -> (Graph, FxHashSet<Value>) {
    let (needed, mut copier) =
        (graph.ancestors(&graph.outputs, 0), Copier::whole(graph, |_| false));
    needed.iter().for_each(|&index| copier.copy(index));
    let kept = values.iter().filter(|value| needed.binary_search(&value.node()).is_ok());
    let (mut trimmed, _) =
        copier.finish(&graph.outputs.iter().chain(kept).copied().collect::<Vec<_>>());
    let values = trimmed.outputs.drain(graph.outputs.len()..).collect();
    (trimmed, values)
}

fn rewrite(graph: &Graph, sums: &FxHashSet<Value>) -> Graph {
    let (collapser, uses) = (Collapser::new(graph), graph.use_counts());
    let read: FxHashSet<_> = graph.reads().collect();
    let rewritten = trace::build(&graph.inputs, |inputs| {
        trace::replay_with(graph, |index, copies| {
            let node = &graph.nodes[index];
            let [value, positions] = [0, 1].map(|output| Value::new(index, output));
            let better = match node.op {
                Op::MaxPool(_)
                    if !read.contains(&positions) && uses[node.operands[0].node()] == 1 =>
                {
                    pool_early(graph, value, copies)
                }
                _ if sums.contains(&value) => collapser.collapse(value, copies),
                _ => None,
            };
            match better {
                Some(better) => [better].into(),
                None => trace::emit(node.op.clone(), &copies.all(&node.operands), inputs),
            }
        })
    });
    trimmed(&rewritten, &[]).0
}
