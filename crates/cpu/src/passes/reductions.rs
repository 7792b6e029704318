//! Lets a fused loop reduce the last axes of its results, which then need not be stored.
//!
//! The loop may compute a reduction earlier than it stood, since it needs nothing but that result.

use rustc_hash::FxHashMap;
use tritonia_ir::Dim;
use tritonia_ir::graph::{Fused, Graph, Node, Op, Type, Value, prune};

/// Shorter rows are better reduced with vectors across them.
const SHORTEST_ROW: i64 = 8;

/// The first of the last axes that `node` reduces, if they make rows worth reducing in a loop.
fn first_axis_of_rows(graph: &Graph, node: &Node) -> Option<usize> {
    let Op::Reduce(_, axes) = &node.op else { return None };
    let Type { dtype, shape } = graph.type_of(node.operands[0]);
    let stays = |axis: &usize| !axes.contains(axis) && !shape[*axis].is(1);
    let first = (0..shape.len()).rfind(stays).map_or(0, |axis| axis + 1);
    let is_long = Dim::product(&shape[first..]).known().is_none_or(|len| len >= SHORTEST_ROW);
    (dtype.is_float() && is_long).then_some(first)
}

/// The result of a fused loop that `node` reduces, maybe in another shape.
fn reduced_result(graph: &Graph, node: &Node) -> Option<Value> {
    let source = graph.unshaped(*node.operands.first()?);
    matches!(graph[source].op, Op::Fused(_)).then_some(source)
}

/// For a graph whose elementwise nodes are fused.
pub(super) fn absorb_reductions(mut graph: Graph) -> Graph {
    let mut moved = FxHashMap::<usize, Value>::default();
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let Some((first, source)) =
            first_axis_of_rows(&graph, node).zip(reduced_result(&graph, node))
        else {
            continue;
        };
        let (Op::Reduce(reduction, axes), Op::Fused(fused)) = (&node.op, &graph[source].op) else {
            unreachable!("both were just matched")
        };
        // A reduction's own result has no step.
        let Some(&step) = fused.outputs.get(source.output()) else { continue };
        let (mut fused, whole) = (Fused::clone(fused), graph.type_of(node.operands[0]));
        let rows =
            (first..whole.rank()).fold(whole.clone(), |ty, axis| ty.with_length(axis, 1.into()));
        let earlier_axes: Vec<_> = axes.iter().copied().filter(|&axis| axis < first).collect();
        let (reduction, is_done) = (*reduction, rows == node.types[0]);
        fused.reductions.push((step, reduction));
        let host = &mut graph.nodes[source.node()];
        let result = Value::new(source.node(), host.types.len());
        host.types.push(rows);
        host.op = Op::Fused(fused.into());
        graph.nodes[index].op = Op::Reduce(reduction, earlier_axes.into());
        graph.nodes[index].operands[0] = result;
        moved.extend(is_done.then_some((index, result)));
    }
    replace_reads(&mut graph, |value| moved.get(&value.node()).copied());
    without_unread_results(prune(&graph))
}

fn replace_reads(graph: &mut Graph, replacement: impl Fn(Value) -> Option<Value>) {
    let operands = graph.nodes.iter_mut().flat_map(|node| &mut node.operands);
    for value in operands.chain(&mut graph.outputs) {
        *value = replacement(*value).unwrap_or(*value);
    }
}

fn without_unread_results(mut graph: Graph) -> Graph {
    let mut read: FxHashMap<_, _> = graph.reads().map(|value| (value, value)).collect();
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        let Op::Fused(fused) = &node.op else { continue };
        let kept: Vec<_> = node.outputs(index).filter(|value| read.contains_key(value)).collect();
        if kept.len() < node.types.len() {
            let outputs = kept.iter().filter_map(|it| fused.outputs.get(it.output()).copied());
            node.op = Op::Fused(Fused { outputs: outputs.collect(), ..Fused::clone(fused) }.into());
            node.types = kept.iter().map(|value| node.types[value.output()].clone()).collect();
            read.extend(kept.into_iter().zip(node.outputs(index)));
        }
    }
    replace_reads(&mut graph, |value| read.get(&value).copied());
    graph
}
