//! Splits each dense solve into a factorisation and a substitution.
//!
//! All solves with one matrix or its transpose, as in its derivatives, then share the first. That
//! cannot fail, since the substitution reports a singular matrix, so it may also leave a loop.

use rustc_hash::FxHashMap;
use tritonia_ir::graph::{Graph, Linalg, Node, Op, Scan, Value, infer, prune};

fn solves(node: &Node) -> bool {
    match &node.op {
        Op::Scan(scan) => scan.body.nodes.iter().any(solves),
        op => *op == Op::Linalg(Linalg::Solve),
    }
}

pub(super) fn share(graph: Graph) -> Graph {
    if !graph.nodes.iter().any(solves) {
        return graph;
    }
    let mut known = FxHashMap::default();
    prune(&graph.rewritten(|_, node, rewrite| match &node.op {
        Op::Scan(scan) => {
            let body = share(Graph::clone(&scan.body)).into();
            node.op = Op::Scan(Scan { body, ..Scan::clone(scan) }.into());
        }
        Op::Linalg(Linalg::Solve) => {
            let target = &mut rewrite.target;
            let original = transpose_of(target, node.operands[0]);
            let matrix = original.unwrap_or(node.operands[0]);
            node.operands[0] = *known.entry(matrix).or_insert_with(|| {
                let op = Op::Linalg(Linalg::Factor);
                let types = infer(&op, &[target.type_of(matrix)]).expect("it is square");
                target.push(Node { op, operands: [matrix][..].into(), types })
            });
            node.op = Op::Linalg(Linalg::Substitute { transposed: original.is_some() });
        }
        _ => {}
    }))
}

/// The matrices whose transposes `value` holds.
fn transpose_of(graph: &Graph, value: Value) -> Option<Value> {
    let Op::Transpose(order) = &graph[value].op else { return None };
    let batch = order.len() - 2;
    order.iter().copied().eq((0..batch).chain([batch + 1, batch])).then(|| graph[value].operands[0])
}
