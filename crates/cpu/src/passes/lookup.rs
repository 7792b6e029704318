//! Lets a fused loop look its rows up in a table, so that the gathered copy is never written.
//!
//! Only fused loops may read the gathered rows.

use tritonia_ir::graph::{Fused, Graph, Op, Value, prune};

/// Shorter rows cost more to find than to copy.
const SHORTEST_ROW: i64 = 8;
/// Each reader looks the rows up again.
const MOST_READERS: usize = 2;

pub(super) fn absorb_gathers(mut graph: Graph) -> Graph {
    let (uses, mut by_loops) = (graph.use_counts(), vec![0; graph.nodes.len()]);
    for node in graph.nodes.iter().filter(|node| matches!(node.op, Op::Fused(_))) {
        node.operands.iter().for_each(|operand| by_loops[operand.node()] += 1);
    }
    for index in 0..graph.nodes.len() {
        let Op::Fused(fused) = &graph.nodes[index].op else { continue };
        let is_absorbed = |value: Value| {
            let (node, readers) = (&graph[value], uses[value.node()]);
            node.op == Op::Gather(0)
                && graph.type_of(node.operands[1]).rank() == 1
                && node.types[0].item().count().known() >= Some(SHORTEST_ROW)
                && readers == by_loops[value.node()]
                && readers <= MOST_READERS
        };
        let (mut fused, mut operands) = (Fused::clone(fused), graph.nodes[index].operands.clone());
        for input in 0..operands.len() {
            if is_absorbed(operands[input]) {
                let gather = &graph[operands[input]].operands;
                operands[input] = gather[0];
                operands.push(gather[1]);
                fused.tables.push(input);
            }
        }
        (graph.nodes[index].op, graph.nodes[index].operands) = (Op::Fused(fused.into()), operands);
    }
    prune(&graph)
}
