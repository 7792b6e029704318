//! Moves a small widening layer that feeds a loop into the loop.
//!
//! Its result for all steps is far larger than its input, and would go to memory and back. A step
//! computes its own item in cache, from weights that stay there. Only that loop may read the result.

use tritonia_ir::graph::{Binary, Graph, Node, Op, Type, Value, prune};

use super::edit::{Input, Loop};

/// The least ratio of the layer's outputs to its inputs.
const LEAST_WIDENING: i64 = 4;
/// Larger weights would push the loop's own out of the cache.
const MOST_WEIGHT_BYTES: i64 = 128 << 10;

/// A sequence `[steps, batch, outputs]` that is `inputs` times `weights`, plus `bias`.
pub(super) struct Projection {
    /// `[steps * batch, terms]`.
    inputs: Value,
    weights: Value,
    bias: Option<Value>,
}

impl Projection {
    pub(super) fn behind(graph: &Graph, sequence: Value) -> Option<Self> {
        let [_, batch, outputs] = &graph.type_of(sequence).shape[..] else { return None };
        let bias_in = |addend: Value| {
            let bias = *graph[addend].operands.first()?;
            let ty = graph.type_of(bias);
            let is_row = ty.shape.last() == Some(outputs) && ty.count() == *outputs;
            (matches!(graph[addend].op, Op::Broadcast(_)) && is_row).then_some(bias)
        };
        let (product, bias) = match (&graph[sequence].op, &graph[sequence].operands[..]) {
            (Op::Binary(Binary::Add), &[a, b]) if bias_in(b).is_some() => (a, bias_in(b)),
            (Op::Binary(Binary::Add), &[a, b]) => (b, Some(bias_in(a)?)),
            _ => (sequence, None),
        };
        let Op::Reshape(_) = graph[product].op else { return None };
        let product = &graph[graph[product].operands[0]];
        (product.op == Op::MatMul && product.types[0].rank() == 2).then_some(())?;
        let (terms, width) = graph.product_widths(product)?;
        let bytes = terms * width * product.types[0].dtype.size() as i64;
        // With one row, a step would only wait for the weights.
        let pays = LEAST_WIDENING * terms <= width && bytes <= MOST_WEIGHT_BYTES && !batch.is(1);
        let (inputs, weights) = (product.operands[0], product.operands[1]);
        (pays && outputs.is(width)).then_some(Self { inputs, weights, bias })
    }
}

pub(super) fn absorb(graph: &Graph) -> Graph {
    let uses = graph.use_counts();
    prune(&graph.rewritten(|index, node, rewrite| {
        let Some(mut this) = Loop::open(node) else { return };
        for &sequence in graph.nodes[index].operands.iter().filter(|it| uses[it.node()] == 1) {
            let sequence = rewrite.moved(sequence);
            let mut nodes = 0..this.body.nodes.len();
            if let Some(projection) = Projection::behind(&rewrite.target, sequence)
                && let Some(item) = nodes.find(|&at| this.input(at) == Some(Input::Item(sequence)))
            {
                compute_item(&mut this, item, &projection, &mut rewrite.target);
            }
        }
        *node = this.to_node();
    }))
}

fn node(op: Op, operands: &[Value], ty: &Type) -> Node {
    Node { op, operands: operands.into(), types: [ty.clone()].into() }
}

/// Replaces the body's input `item` by the layer.
fn compute_item(this: &mut Loop, item: usize, layer: &Projection, outer: &mut Graph) {
    let wide = this.body.nodes[item].types[0].clone();
    let weights = outer.type_of(layer.weights).clone();
    let (narrow, row) =
        (wide.with_length(1, weights.shape[0].clone()), wide.with_length(0, 1.into()));
    let mut reshape =
        |value, ty: &Type| outer.push(node(Op::Reshape(ty.shape.clone()), &[value], ty));
    let sequence = reshape(layer.inputs, &narrow.stacked(&this.length));
    let bias = layer.bias.map(|bias| reshape(bias, &row));
    // The new inputs take the item's place: its three nodes from that number on.
    this.body = this.body.rewritten(|index, replaced, rewrite| {
        if index == item {
            let body = &mut rewrite.target;
            let [x, w, b] = [&narrow, &weights, &row]
                .map(|ty| body.push(node(Op::Placeholder(ty.clone()), &[], ty)));
            *replaced = node(Op::MatMul, &[x, w], &wide);
            if bias.is_some() {
                let product = body.push(replaced.clone());
                let rows = body.push(node(Op::Broadcast(wide.shape.clone()), &[b], &wide));
                *replaced = node(Op::Binary(Binary::Add), &[product, rows], &wide);
            }
        }
    });
    this.supply_items(item, sequence);
    this.supply_shared(item + 1, layer.weights);
    if let Some(bias) = bias {
        this.supply_shared(item + 2, bias);
    }
}
