//! Adds a bias to a product before the product is reshaped, where the product's kernel can do it.
//!
//! The reshape must keep the last axis, and the bias must vary along that axis alone.

use smallvec::smallvec;
use tritonia_ir::graph::{Binary, Graph, Node, Op, Type, Value, prune};

pub(super) fn add_before_reshaping(graph: &Graph) -> Graph {
    let uses = graph.use_counts();
    let behind = |value: Value| *graph[value].operands.first().unwrap_or(&value);
    prune(&graph.rewritten(|index, node, rewrite| {
        let original = &graph.nodes[index];
        let (Op::Binary(Binary::Add), &[a, b]) = (&node.op, original.operands.as_slice()) else {
            return;
        };
        let fits = |&(view, bias): &(Value, Value)| {
            let [product, small] = [view, bias].map(|value| &graph.type_of(behind(value)).shape);
            matches!((&graph[view].op, &graph[bias].op), (Op::Reshape(_), Op::Broadcast(_)))
                && graph[behind(view)].op == Op::MatMul
                && [view, behind(view)].iter().all(|value| uses[value.node()] == 1)
                && product.len() == 2
                && original.types[0].shape.last() == product.last()
                && small.split_last().is_some_and(|(_, others)| others.iter().all(|it| it.is(1)))
        };
        let Some((view, bias)) = [(a, b), (b, a)].into_iter().find(fits) else { return };
        let [product, small] = [view, bias].map(|value| rewrite.moved(behind(value)));
        let ty = graph.type_of(behind(view));
        let columns = graph.type_of(behind(bias)).count();
        let mut push = |op: Op, operands: &[Value], ty: &Type| {
            rewrite.target.push(Node {
                op,
                operands: operands.into(),
                types: smallvec![ty.clone()],
            })
        };
        let row = Type::new(ty.dtype, [1.into(), columns]);
        let row = push(Op::Reshape(row.shape.clone()), &[small], &row);
        let bias = push(Op::Broadcast(ty.shape.clone()), &[row], ty);
        node.operands = smallvec![push(Op::Binary(Binary::Add), &[product, bias], ty)];
        node.op = graph[view].op.clone();
    }))
}
