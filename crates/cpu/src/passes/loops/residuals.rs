//! Has a loop store the products that its gradient's loop would compute again.
//!
//! Two loops of one length compute the same value in a step if they apply one operation to the same
//! values: shared operands, items of one sequence, or what the first stacks and the second reads.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia_ir::graph::{Binary, Graph, Node, Op, Value};

use super::allowance::Allowance;
use super::edit::{Input, Loop};
use super::projections::Projection;

/// A product of fewer terms is computed faster than it is stored and loaded.
const FEWEST_TERMS: i64 = 16;

pub(super) fn store(mut graph: Graph) -> Graph {
    for index in 0..graph.nodes.len() {
        let Some(mut later) = Loop::open(&graph.nodes[index]) else { continue };
        let mut sources = (0..later.body.nodes.len()).filter_map(|at| match later.input(at)? {
            Input::Item(sequence) => Some((sequence.node(), Loop::open(&graph[sequence])?)),
            _ => None,
        });
        let Some((source, mut earlier)) = sources.find(|(_, it)| it.length == later.length) else {
            continue;
        };
        let twins = twins(&earlier, source, &later);
        let mut allowance = Allowance::of(&earlier, &graph);
        for (at, twin) in worth_storing(&later, &twins, &graph) {
            if allowance.spend([earlier.body.type_of(twin)]) {
                later.supply_items(at, Value::new(source, earlier.stack(twin)));
            }
        }
        (graph.nodes[source], graph.nodes[index]) = (earlier.to_node(), later.to_node());
    }
    graph
}

/// For each node of `later`, the equal value of `earlier`, which is the node `source` of the graph.
fn twins(earlier: &Loop, source: usize, later: &Loop) -> Vec<Option<Value>> {
    let (mut inputs, mut computed) = (FxHashMap::default(), FxHashMap::default());
    for (index, node) in earlier.body.nodes.iter().enumerate() {
        match earlier.input(index) {
            Some(input) => inputs.insert(input, Value::new(index, 0)),
            None => computed.insert(key(node, node.operands.clone()), Value::new(index, 0)),
        };
    }
    for (number, &result) in earlier.body.outputs.iter().enumerate().skip(earlier.carried) {
        inputs.insert(Input::Item(Value::new(source, number)), result);
    }
    let mut twins = Vec::<Option<Value>>::with_capacity(later.body.nodes.len());
    for (index, node) in later.body.nodes.iter().enumerate() {
        twins.push(match later.input(index) {
            Some(Input::State(_)) => None,
            Some(input) => inputs.get(&input).copied(),
            None if node.types.len() > 1 || matches!(node.op, Op::AllReduce(_)) => None,
            None => {
                let operands = node.operands.iter().map(|it| twins[it.node()]);
                let operands = operands.collect::<Option<_>>();
                operands.and_then(|operands| computed.get(&key(node, operands)).copied())
            }
        });
    }
    twins
}

type Operands = SmallVec<[Value; 3]>;

fn key(node: &Node, mut operands: Operands) -> (&Op, Operands) {
    if matches!(node.op, Op::Binary(Binary::Add | Binary::Mul)) {
        operands.sort();
    }
    (&node.op, operands)
}

/// The nodes to store, with their twins: the last of those that follow from a product by slices
/// and additions, since all before them are then needless. A widening layer before the loop counts
/// as a product, so that its result need not be kept.
fn worth_storing(later: &Loop, twins: &[Option<Value>], graph: &Graph) -> Vec<(usize, Value)> {
    let body = &later.body;
    let mut is_costly = vec![false; body.nodes.len()];
    let mut is_read = is_costly.clone();
    for (index, node) in body.nodes.iter().enumerate() {
        let follows = node.operands.iter().any(|operand| is_costly[operand.node()]);
        let is_projected =
            |input| matches!(input, Input::Item(it) if Projection::behind(graph, it).is_some());
        is_costly[index] = twins[index].is_some()
            && match node.op {
                Op::MatMul => {
                    body.product_widths(node).is_none_or(|(terms, _)| terms >= FEWEST_TERMS)
                }
                Op::Conv(..) => true,
                Op::Binary(Binary::Add | Binary::Sub) | Op::Reshape(_) | Op::Slice(_) => follows,
                _ => later.input(index).is_some_and(is_projected),
            };
        if !is_costly[index] {
            node.operands.iter().for_each(|operand| is_read[operand.node()] = true);
        }
    }
    body.outputs.iter().for_each(|output| is_read[output.node()] = true);
    // A view would be copied to be stored. So its array is stored, if all that reads that is stored.
    let mut other_uses = body.use_counts();
    for (index, node) in body.nodes.iter().enumerate().rev() {
        if is_costly[index] && is_read[index] && node.op.is_view() {
            let array = node.operands[0].node();
            other_uses[array] -= 1;
            is_read[array] |= other_uses[array] == 0;
        }
    }
    let is_stored = |&index: &usize| {
        let node = &body.nodes[index];
        let is_at_hand = match node.op {
            Op::Input(..) => true,
            _ => node.op.is_view() && is_read[node.operands[0].node()],
        };
        is_costly[index] && is_read[index] && !is_at_hand
    };
    (0..body.nodes.len()).filter(is_stored).filter_map(|at| Some((at, twins[at]?))).collect()
}
