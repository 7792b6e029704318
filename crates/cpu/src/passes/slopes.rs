//! Computes an activation's slope together with the activation, where that stores no more.
//!
//! The two share an exponential, which a slope that waits for the reverse sweep would repeat.
//! Only nodes that follow from the activation's argument alone move, so their operands are ready.

use std::collections::BTreeMap;

use tritonia_ir::graph::{Graph, Node, Op, Unary, Value};

pub(super) fn is_elementary_function(node: &Node) -> bool {
    use Unary::{Abs, Ceil, Floor, Neg, Not, Round, Sign};
    matches!(node.op, Op::Unary(op) if !matches!(op, Neg | Abs | Sign | Floor | Ceil | Round | Not))
}

/// Brings forward in `rounds` the later functions of an argument, if they end in one array.
pub(super) fn advance_slopes(graph: &Graph, rounds: &mut [usize]) {
    let mut arguments = Vec::<Option<Value>>::with_capacity(graph.nodes.len());
    let mut families = BTreeMap::<Value, Vec<usize>>::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let arrays = node.operands.iter().filter(|&&operand| graph.literal(operand).is_none());
        let mut roots = arrays.map(|&operand| arguments[operand.node()].unwrap_or(operand));
        let argument =
            roots.next().filter(|&first| node.op.is_elementwise() && roots.all(|it| it == first));
        argument.into_iter().for_each(|argument| families.entry(argument).or_default().push(index));
        arguments.push(argument);
    }
    let mut uses = graph.use_counts();
    for family in families.values() {
        let is_function = |index: &&usize| is_elementary_function(&graph.nodes[**index]);
        let Some(first) = family.iter().filter(is_function).map(|&index| rounds[index]).min()
        else {
            continue;
        };
        let later: Vec<_> = family.iter().copied().filter(|&index| rounds[index] > first).collect();
        let operands = later.iter().flat_map(|&index| &graph.nodes[index].operands);
        for operand in operands.filter(|it| later.binary_search(&it.node()).is_ok()) {
            uses[operand.node()] -= 1;
        }
        let results = later.iter().filter(|&&index| uses[index] > 0).count();
        if results == 1 && later.iter().any(|index| is_function(&index)) {
            later.into_iter().for_each(|index| rounds[index] = first);
        }
    }
}
