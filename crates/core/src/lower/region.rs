//! The part of the current graph that lies between some arguments and some results.

use rustc_hash::FxHashSet;

use crate::Tensor;
use crate::graph::{Copier, Graph, Node, PerOutput, Value};
use crate::trace::{tensor_of, value_of, with_graph};

/// The nodes that depend on an argument and that a result depends on.
pub(super) struct Region {
    pub(super) arguments: Vec<Value>,
    pub(super) results: Vec<Value>,
    /// In order. An argument's own node is among them only if it depends on another argument.
    nodes: Vec<usize>,
}

/// A copy of a node, with tensors for its operands and outputs, for a rule to work on.
pub(super) struct Visit {
    index: usize,
    pub(super) node: Node,
    pub(super) operands: Vec<Tensor>,
    pub(super) outputs: PerOutput<Tensor>,
}

impl Visit {
    pub(super) fn output_values(&self) -> impl Iterator<Item = Value> + use<> {
        self.node.outputs(self.index)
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
            let outputs = node.outputs(index).map(tensor_of).collect();
            Visit { index, node, operands, outputs }
        })
    }

    /// Copies the region into a graph of its own. Its inputs are the arguments, then the outer
    /// values that it uses, which are returned beside it.
    pub(super) fn extract(&self) -> (Graph, Vec<Tensor>) {
        let (body, mut captured) = with_graph(|outer| {
            let mut body = Copier::part(outer, |value| outer.is_repetitive(value));
            self.arguments.iter().for_each(|&argument| body.capture(argument));
            self.nodes.iter().for_each(|&index| body.copy(index));
            body.finish(&self.results)
        });
        (body, captured.drain(self.arguments.len()..).map(tensor_of).collect())
    }
}
