//! The part of the current graph that lies between some arguments and some results.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Tensor;
use crate::graph::{Graph, Node, Op, PerOutput, Value};
use crate::trace::{self, tensor_of, value_of, with_graph};

/// The nodes that depend on an argument and that a result depends on.
pub(super) struct Region {
    pub(super) arguments: Vec<Value>,
    pub(super) results: Vec<Value>,
    /// In order. An argument's own node is among them only if it depends on another argument.
    nodes: Vec<usize>,
}

/// A copy of a node, with tensors for its operands and outputs, for a rule to work on.
pub(super) struct Visit {
    pub(super) index: usize,
    pub(super) node: Node,
    pub(super) operands: Vec<Tensor>,
    pub(super) outputs: PerOutput<Tensor>,
}

impl Visit {
    pub(super) fn output_values(&self) -> impl Iterator<Item = Value> + use<> {
        let index = self.index;
        (0..self.outputs.len()).map(move |output| Value::new(index, output))
    }
}

impl Region {
    pub(super) fn new(arguments: &[Tensor], results: &[Tensor]) -> Self {
        let [arguments, results] =
            [arguments, results].map(|tensors| tensors.iter().map(value_of).collect::<Vec<_>>());
        let mut dependent: FxHashSet<_> = arguments.iter().map(|value| value.node()).collect();
        let nodes = with_graph(|graph| {
            let first = dependent.iter().copied().min().unwrap_or(graph.nodes.len());
            let mut nodes = graph.ancestors(&results, first);
            nodes.retain(|&index| {
                let mut operands = graph.nodes[index].operands.iter();
                let depends = operands.any(|operand| dependent.contains(&operand.node()));
                dependent.extend(depends.then_some(index));
                depends
            });
            nodes
        });
        Self { arguments, results, nodes }
    }

    /// The values that depend on an argument, the arguments included.
    pub(super) fn dependents(&self) -> impl Fn(Value) -> bool + use<> {
        let arguments = self.arguments.iter().map(|value| value.node());
        let nodes: FxHashSet<_> = arguments.chain(self.nodes.iter().copied()).collect();
        move |value| nodes.contains(&value.node())
    }

    pub(super) fn visits(&self) -> impl DoubleEndedIterator<Item = Visit> {
        self.nodes.iter().map(|&index| {
            let node = with_graph(|graph| graph.nodes[index].clone());
            let operands = node.operands.iter().copied().map(tensor_of).collect();
            let outputs = (0..node.types.len()).map(|i| tensor_of(Value::new(index, i))).collect();
            Visit { index, node, operands, outputs }
        })
    }

    /// Copies the region into a graph of its own. Its inputs are the arguments, then the outer
    /// values that it uses, which are returned beside it.
    pub(super) fn extract(&self) -> (Graph, Vec<Tensor>) {
        let (body, captured) = with_graph(|outer| {
            let mut copy = Extraction::new(outer);
            for &argument in &self.arguments {
                let input = copy.body.push_input(outer.type_of(argument).clone());
                copy.copies.insert(argument, input);
            }
            self.nodes.iter().for_each(|&index| copy.copy_node(index));
            copy.body.outputs = self.results.iter().map(|&result| copy.inner(result)).collect();
            (copy.body, copy.captured)
        });
        (body, captured.into_iter().map(trace::tensor_of).collect())
    }
}

struct Extraction<'a> {
    outer: &'a Graph,
    body: Graph,
    copies: FxHashMap<Value, Value>,
    captured: Vec<Value>,
}

impl<'a> Extraction<'a> {
    fn new(outer: &'a Graph) -> Self {
        Self { outer, body: Graph::default(), copies: FxHashMap::default(), captured: Vec::new() }
    }

    fn copy_node(&mut self, index: usize) {
        let mut node = self.outer.nodes[index].clone();
        node.operands.iter_mut().for_each(|operand| *operand = self.inner(*operand));
        let outputs = node.types.len();
        let copy = self.body.push(node).node();
        self.copies.extend((0..outputs).map(|i| (Value::new(index, i), Value::new(copy, i))));
    }

    fn inner(&mut self, value: Value) -> Value {
        if !self.copies.contains_key(&value) {
            // Passing a broadcast in would write it out in full, and hide a constant from folding.
            if matches!(self.outer[value].op, Op::Broadcast(_)) || self.outer.literal(value).is_some() {
                self.copy_node(value.node());
            } else {
                self.captured.push(value);
                self.copies.insert(value, self.body.push_input(self.outer.type_of(value).clone()));
            }
        }
        self.copies[&value]
    }
}
