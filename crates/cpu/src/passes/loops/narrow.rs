//! Turns narrow layers in a loop's body, so that vectors run along their many rows.
//!
//! A product with two columns leaves most of each vector empty. `[rows, width]` therefore becomes
//! `[width, rows]`, from such a product on through the operations that treat all rows alike. A row's
//! rounding then depends on its place in the batch, which only training allows.

use rustc_hash::FxHashMap;
use tritonia_ir::Dim;
use tritonia_ir::dim::expr::Symbol;
use tritonia_ir::graph::{Graph, Node, Op, Reduction, Span, Type, Value};

use crate::passes::builder::{Builder, rebuilt};

/// Up to this width, products gain from being turned, and an array is cheap to transpose.
const NARROW: i64 = 4;
/// Wider layers fill their vectors as they are.
const WIDEST: i64 = 32;
/// The rows that each sample must bring to fill a vector, since a tile may hold few samples.
const FEWEST_ROWS_PER_SAMPLE: i64 = 16;

/// The same function, where `batch` counts the samples.
pub(super) fn turn(body: &Graph, batch: Symbol) -> Graph {
    let mut turner = Turner { batch, turned: FxHashMap::default() };
    let turned = rebuilt(body, |_, node, builder| match turner.rewrite(&node, builder) {
        Some(value) => [value].into(),
        None => builder.add(node),
    });
    if transposes_wide_rows(&turned, batch) { body.clone() } else { turned }
}

/// Whether a wide array must be moved between the two layouts, which costs more than they gain.
fn transposes_wide_rows(graph: &Graph, batch: Symbol) -> bool {
    let is_wide = |ty: &Type| ty.shape.iter().any(|it| it.known().is_some_and(|it| it > NARROW));
    let sums_rows = |node: &Node| node.op == Op::MatMul && !node.types[0].mentions(batch);
    let reads = graph.nodes.iter().filter(|node| !sums_rows(node)).flat_map(|node| &node.operands);
    reads.chain(&graph.outputs).any(|&value| {
        let ty = graph.type_of(value);
        matches!(graph[value].op, Op::Transpose(_)) && ty.mentions(batch) && is_wide(ty)
    })
}

struct Turner {
    batch: Symbol,
    /// The values that are views of a `[width, rows]` array, with that array.
    turned: FxHashMap<Value, Value>,
}

/// `[width, rows]`, for a value whose last axis is the width.
fn turned_shape(ty: &Type) -> [Dim; 2] {
    let (rows, width) = ty.shape.split_at(ty.rank() - 1);
    [width[0].clone(), Dim::product(rows)]
}

impl Turner {
    /// The result of `node`, if it is computed from turned operands.
    fn rewrite(&mut self, node: &Node, builder: &mut Builder) -> Option<Value> {
        let (graph, x) = (&builder.graph, &node.operands[..]);
        let (ty, from) = (&node.types[0], graph.type_of(*x.first()?));
        let is_turned = |value: &Value| self.turned.contains_key(value);
        let turned = match &node.op {
            Op::MatMul if ty.rank() == 2 && !ty.mentions(self.batch) => {
                let Op::Transpose(_) = graph[x[0]].op else { return None };
                let factors = [graph[x[0]].operands[0], x[1]];
                factors.iter().any(is_turned).then_some(())?;
                let [a, b] = factors.map(|factor| self.of(factor, builder));
                let b = builder.transpose(b);
                return Some(builder.apply(Op::MatMul, &[a, b]));
            }
            Op::MatMul if ty.rank() == 2 => {
                let (terms, width) = graph.product_widths(node)?;
                let per_sample = ty.shape[0].exact_quotient(&Dim::symbol(self.batch, 1))?;
                let is_long = per_sample.known().is_none_or(|rows| rows >= FEWEST_ROWS_PER_SAMPLE);
                (is_long && width <= WIDEST && (terms <= NARROW || is_turned(&x[0])))
                    .then_some(())?;
                let operands = [builder.transpose(x[1]), self.of(x[0], builder)];
                builder.apply(Op::MatMul, &operands)
            }
            _ if !x.iter().any(is_turned) => return None,
            Op::Reduce(Reduction::Sum, axes) if axes.iter().copied().eq(0..ty.rank() - 1) => {
                let over_rows = Op::Reduce(Reduction::Sum, [1].into_iter().collect());
                let sums = builder.apply(over_rows, &[self.turned[&x[0]]]);
                return Some(builder.reshape(sums, &ty.shape));
            }
            Op::Reshape(shape) if shape.last() == from.shape.last() => self.turned[&x[0]],
            Op::Slice(span) if span.axis + 1 == ty.rank() => {
                let span = Span { axis: 0, ..Span::clone(span) };
                builder.apply(Op::Slice(span.into()), &[self.turned[&x[0]]])
            }
            op if op.is_elementwise() => {
                let operands: Vec<_> = x.iter().map(|&value| self.of(value, builder)).collect();
                builder.apply(op.clone(), &operands)
            }
            _ => return None,
        };
        // One column is the same either way, and can fuse with its neighbours as it was.
        if turned_shape(ty)[0].is(1) {
            return Some(builder.reshape(turned, &ty.shape));
        }
        let view = builder.transpose(turned);
        let view = builder.reshape(view, &ty.shape);
        self.turned.insert(view, turned);
        Some(view)
    }

    /// `value` as `[width, rows]`.
    fn of(&self, value: Value, builder: &mut Builder) -> Value {
        if let Some(&turned) = self.turned.get(&value) {
            return turned;
        }
        let graph = &builder.graph;
        let shape = turned_shape(graph.type_of(value));
        let source = graph.unshaped(value);
        let (node, from) = (graph[source].clone(), graph.type_of(source));
        let keeps_width = from.shape.last() == Some(&shape[0]);
        match node.op {
            Op::Concat(axis) if keeps_width && axis + 1 == from.rank() => {
                let parts = node.operands.iter().map(|&part| self.viewed(part, builder));
                let parts: Vec<_> = parts.collect();
                builder.apply(Op::Concat(0), &parts)
            }
            Op::Broadcast(_)
                if keeps_width && turned_shape(graph.type_of(node.operands[0]))[1].is(1) =>
            {
                let column = turned_shape(graph.type_of(node.operands[0]));
                let column = builder.reshape(node.operands[0], &column);
                builder.apply(Op::Broadcast(shape.into()), &[column])
            }
            _ => self.viewed(value, builder),
        }
    }

    /// The same, as a view.
    fn viewed(&self, value: Value, builder: &mut Builder) -> Value {
        match (self.turned.get(&value), turned_shape(builder.graph.type_of(value))) {
            (Some(&turned), _) => turned,
            (None, shape) if shape[0].is(1) => builder.reshape(value, &shape),
            (None, [width, rows]) => {
                let matrix = builder.reshape(value, &[rows, width]);
                builder.transpose(matrix)
            }
        }
    }
}
