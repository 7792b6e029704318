//! Takes the sums for the gradients of weights and biases out of a loop.
//!
//! A step adds a product of few terms to the whole of a weight's gradient. Over stacks of its two
//! factors, all steps make one long product. The loop must do nothing with such a sum but add to it.

use rustc_hash::FxHashMap;
use tritonia_ir::graph::{Binary, Graph, Node, Op, PerOutput, Reduction, Span, Value};
use tritonia_ir::{Dim, scalar};

use super::allowance::Allowance;
use super::edit::{Input, Loop};
use crate::passes::builder::Builder;

/// Adds the loop to `outer`, and gives the values that stand for its outputs.
pub(super) fn sink(mut this: Loop, outer: &mut Builder) -> PerOutput<Value> {
    let named = this.body.outputs.len();
    let mut allowance = Allowance::of(&this, &outer.graph);
    let (mut sums, mut sunk) = (Sum::all(&this), Vec::new());
    // A bias is worth no stack of its own, but can use that of its weight.
    sums.sort_by_key(|sum| !sum.has_product(&this.body));
    for sum in sums {
        let body = &this.body;
        let mut missing: Vec<_> = (sum.nodes.iter().flat_map(|&at| factors(body, &body.nodes[at])))
            .flatten()
            .filter(|&factor| Stack::find(&this, factor).is_none())
            .collect();
        missing.sort_unstable();
        missing.dedup();
        let types = missing.iter().map(|&factor| body.type_of(factor));
        if missing.is_empty() || sum.has_product(body) && allowance.spend(types) {
            this.body.outputs.extend(missing);
            sunk.push(sum);
        }
    }
    let mut outputs = outer.add(this.to_node());
    let mut after = AfterLoop { this: &this, node: outputs[0].node(), outer };
    for sum in sunk {
        outputs[sum.state] = after.total(&sum);
    }
    outputs.truncate(named);
    outputs
}

/// A state that each step only adds to.
struct Sum {
    state: usize,
    /// The nodes that make a step's term, in order: products and sums, then linear operations.
    nodes: Vec<usize>,
}

impl Sum {
    fn all(this: &Loop) -> Vec<Self> {
        let (body, uses) = (&this.body, this.body.use_counts());
        let sum = |state: usize| {
            let next = body.outputs[state];
            let (Op::Binary(Binary::Add), &[a, b]) = (&body[next].op, &body[next].operands[..])
            else {
                return None;
            };
            let is_own = |it: Value| this.input(it.node()) == Some(Input::State(state));
            let (last, term) = [(a, b), (b, a)].into_iter().find(|&(last, _)| is_own(last))?;
            let is_private = uses[last.node()] == 1 && uses[next.node()] == 1;
            let (mut nodes, mut pending) = (Vec::new(), vec![term]);
            while let Some(value) = pending.pop() {
                let node = &body[value];
                if factors(body, node).is_none() {
                    (is_linear(&node.op) && uses[value.node()] == 1).then_some(())?;
                    pending.extend(&node.operands);
                }
                nodes.push(value.node());
            }
            nodes.sort_unstable();
            (is_private && body.type_of(next).dtype.is_float()).then_some(Self { state, nodes })
        };
        (0..this.carried).filter_map(sum).collect()
    }

    fn has_product(&self, body: &Graph) -> bool {
        self.nodes.iter().any(|&index| body.nodes[index].op == Op::MatMul)
    }
}

fn is_linear(op: &Op) -> bool {
    matches!(
        op,
        Op::Binary(Binary::Add | Binary::Sub)
            | Op::Reshape(_)
            | Op::Transpose(_)
            | Op::Unslice(..)
            | Op::Concat(_)
    )
}

/// The values whose stacks give the total of `node` over all steps, if it is a product or a sum.
/// Those of a product hold its terms along their leading axes.
fn factors(body: &Graph, node: &Node) -> Option<Vec<Value>> {
    match (&node.op, &node.operands[..]) {
        (Op::Reduce(Reduction::Sum, _), &[terms]) => Some(vec![terms]),
        (Op::MatMul, &[a, b]) if node.types[0].rank() == 2 => {
            let a = match body[a].op {
                Op::Transpose(_) => body[a].operands[0],
                _ => body.type_of(b).shape[0].is(1).then_some(a)?,
            };
            Some(vec![body.unshaped(a), body.unshaped(b)])
        }
        _ => None,
    }
}

/// Where a value of the body can be found for all steps.
enum Stack {
    Sequence(Value),
    /// The loop's output of this number.
    Output(usize),
    /// A span of the columns of an output that stacks matrices.
    Columns(usize, Span),
}

impl Stack {
    fn find(this: &Loop, value: Value) -> Option<Self> {
        let body = &this.body;
        if let Some(Input::Item(sequence)) = this.input(value.node()) {
            return Some(Self::Sequence(sequence));
        }
        let width = |part: &Value| body.type_of(*part).shape[1].clone();
        let within = |(number, &result): (usize, &Value)| {
            if result == value {
                return Some(Self::Output(number));
            }
            let parts = &body[result].operands;
            (body[result].op == Op::Concat(1) && body.type_of(result).rank() == 2).then_some(())?;
            let before = &parts[..parts.iter().position(|&part| part == value)?];
            let start = before.iter().fold(Dim::from(0), |start, part| start + width(part));
            Some(Self::Columns(number, Span { axis: 1, start, len: width(&value), step: 1 }))
        };
        body.outputs.iter().enumerate().skip(this.carried).find_map(within)
    }
}

/// Writes what follows the loop, which is this node of `outer`.
struct AfterLoop<'a> {
    this: &'a Loop,
    node: usize,
    outer: &'a mut Builder,
}

impl AfterLoop<'_> {
    fn total(&mut self, sum: &Sum) -> Value {
        let (body, mut totals) = (&self.this.body, FxHashMap::default());
        for &index in &sum.nodes {
            let node = &body.nodes[index];
            let total = match (&node.op, factors(body, node).as_deref()) {
                (Op::Reduce(_, axes), Some(&[terms])) => self.reduction(node, terms, axes),
                (_, Some(&[a, b])) => self.product(node, [a, b]),
                _ => {
                    let operands = node.operands.iter().map(|it| totals[&it.node()]).collect();
                    self.outer.add(Node { operands, ..node.clone() })[0]
                }
            };
            totals.insert(index, total);
        }
        let (first, total) =
            (self.this.operands[sum.state], totals[&sum.nodes[sum.nodes.len() - 1]]);
        match self.outer.graph.literal(first) {
            Some(number) if scalar::to_f64(number.0) == 0.0 => total,
            _ => self.outer.apply(Op::Binary(Binary::Add), &[first, total]),
        }
    }

    /// The stack that holds `value`. If that is only some of its columns, it gives those too, and
    /// the stack as one matrix.
    fn stack(&mut self, value: Value) -> (Value, Option<Span>) {
        match Stack::find(self.this, value).expect("the factors have been stacked") {
            Stack::Sequence(sequence) => (sequence, None),
            Stack::Output(number) => (Value::new(self.node, number), None),
            Stack::Columns(number, span) => {
                (one_matrix(Value::new(self.node, number), self.outer), Some(span))
            }
        }
    }

    fn columns(&mut self, value: Value, span: Option<Span>) -> Value {
        span.map_or(value, |span| self.outer.apply(Op::Slice(span.into()), &[value]))
    }

    fn product(&mut self, node: &Node, factors: [Value; 2]) -> Value {
        let terms = &self.this.length * &self.this.body.type_of(node.operands[1]).shape[0];
        let [a, b] = [0, 1].map(|side| {
            let (stack, span) = self.stack(factors[side]);
            let stack = self.columns(stack, span);
            self.outer.reshape(stack, &[terms.clone(), node.types[0].shape[side].clone()])
        });
        let a = self.outer.transpose(a);
        self.outer.apply(Op::MatMul, &[a, b])
    }

    fn reduction(&mut self, node: &Node, terms: Value, axes: &[usize]) -> Value {
        let (stack, span) = self.stack(terms);
        let ty = self.this.body.type_of(terms);
        let total = if ty.rank() == 2 && axes == [0] {
            // All columns are summed: they need no copy, and another bias may have the same sum.
            let total = column_sums(stack, self.outer);
            self.columns(total, span)
        } else {
            let stack = self.columns(stack, span);
            let stack = self.outer.reshape(stack, &ty.stacked(&self.this.length).shape);
            let axes = [0].into_iter().chain(axes.iter().map(|axis| axis + 1)).collect();
            self.outer.apply(Op::Reduce(Reduction::Sum, axes), &[stack])
        };
        self.outer.reshape(total, &node.types[0].shape)
    }
}

/// The result of `node`, if it sums the rows of a loop's stacked matrices. In the form that this
/// pass gives such a sum, the two are one, and share a stage with the products over that stack.
pub(super) fn of_stacked_rows(node: &Node, outer: &mut Builder) -> Option<Value> {
    let Op::Reduce(Reduction::Sum, axes) = &node.op else { return None };
    let (stack, ty) = (node.operands[0], &node.types[0]);
    (axes[..] == [0, 1] && ty.rank() == 3 && matches!(outer.graph[stack].op, Op::Scan(_))).then(
        || {
            let total = column_sums(stack, outer);
            outer.reshape(total, &ty.shape)
        },
    )
}

fn one_matrix(stack: Value, outer: &mut Builder) -> Value {
    let shape = outer.graph.type_of(stack).shape.clone();
    let (rows, columns) = shape.split_at(shape.len() - 1);
    outer.reshape(stack, &[Dim::product(rows), columns[0].clone()])
}

fn column_sums(stack: Value, outer: &mut Builder) -> Value {
    let matrix = one_matrix(stack, outer);
    outer.apply(Op::Reduce(Reduction::Sum, [0].into_iter().collect()), &[matrix])
}
