//! Lets a matrix product add a bias, or another product, as it writes its result.
//!
//! Nothing else may read the product.

use tritonia_ir::graph::{Binary, Graph, Op, Value, prune};

pub(super) fn absorb_additions(mut graph: Graph) -> Graph {
    let uses = graph.use_counts();
    let mut can_fuse = vec![false; graph.nodes.len()];
    for node in graph.nodes.iter().filter(|node| node.op.is_elementwise()) {
        node.operands.iter().for_each(|operand| can_fuse[operand.node()] = true);
    }
    for (index, can_fuse) in can_fuse.into_iter().enumerate() {
        let node = &graph.nodes[index];
        let (Op::Binary(Binary::Add), &[a, b]) = (&node.op, node.operands.as_slice()) else {
            continue;
        };
        // Any other addend is better left to fuse with the operations around it.
        let absorbs = |&(product, addend): &(Value, Value)| {
            let plain = graph[product].op == Op::MatMul && graph[product].operands.len() == 2;
            let is_alone = matches!(graph[addend].op, Op::Input(..)) && !can_fuse;
            plain
                && uses[product.node()] == 1
                && (is_alone || matches!(graph[addend].op, Op::Broadcast(_) | Op::MatMul))
        };
        if let Some((product, addend)) = [(b, a), (a, b)].into_iter().find(absorbs) {
            let mut joined = graph[product].clone();
            joined.operands.push(addend);
            graph.nodes[index] = joined;
        }
    }
    prune(&graph)
}
