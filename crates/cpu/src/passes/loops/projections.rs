//! Moves a widening layer that feeds a loop into the loop.
//!
//! Its result for all steps is far larger than its input, and would go to memory and back. A step
//! computes its own item in cache, from weights that stay there. Only that loop may read the result.

use rustc_hash::FxHashSet;
use tritonia_ir::graph::{Binary, Graph, Node, Op, Type, Value, prune};

use super::edit::{Input, Loop};

/// The least ratio of the layer's outputs to its inputs.
const LEAST_WIDENING: i64 = 3;
/// Larger weights would push the loop's own out of the cache.
const MOST_WEIGHT_BYTES: i64 = 256 << 10;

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
        let sum = graph.unshaped(sequence);
        let (product, bias) = match (&graph[sum].op, &graph[sum].operands[..]) {
            (Op::Binary(Binary::Add), &[a, b]) if bias_in(b).is_some() => (a, bias_in(b)),
            (Op::Binary(Binary::Add), &[a, b]) => (b, Some(bias_in(a)?)),
            _ => (sum, None),
        };
        let product = &graph[graph.unshaped(product)];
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
    let sequences = |node: &Node| -> Vec<Value> {
        let operands = node.operands.iter().copied().filter(|it| uses[it.node()] == 1);
        operands.filter(|_| matches!(node.op, Op::Scan(_))).collect()
    };
    let layers =
        graph.nodes.iter().flat_map(sequences).filter_map(|it| Projection::behind(graph, it));
    let inputs: FxHashSet<_> = layers.map(|layer| layer.inputs.node()).collect();
    prune(&graph.rewritten(|index, node, rewrite| {
        // The loop needs them written out. As an array of their own, they hold their rows as its
        // stacks do, and so the gradient of the weights can join the stage that reads those.
        if inputs.contains(&index) && node.op.is_view() {
            let view = rewrite.target.push(node.clone());
            (node.op, node.operands) = (Op::Concat(0), [view].into_iter().collect());
        }
        let Some(mut this) = Loop::open(node) else { return };
        for sequence in sequences(&graph.nodes[index]) {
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
