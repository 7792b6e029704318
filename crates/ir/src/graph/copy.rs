//! Copying nodes from one graph into another.

use rustc_hash::FxHashMap;

use super::{Graph, Node, Op, Type, Value};

/// A new version of a graph, as far as [`Graph::rewritten`] has come.
pub struct Rewrite {
    /// The nodes so far, to which others may be added.
    pub target: Graph,
    /// Where each node went.
    positions: Vec<usize>,
}

impl Rewrite {
    /// The new version of a value.
    pub fn moved(&self, value: Value) -> Value {
        Value::new(self.positions[value.node()], value.output())
    }
}

impl Graph {
    /// Copies each node. `edit(index, copy, rewrite)` may change it, and add nodes before it.
    pub fn rewritten(&self, mut edit: impl FnMut(usize, &mut Node, &mut Rewrite)) -> Graph {
        let target = Graph { inputs: self.inputs.clone(), ..Graph::default() };
        let mut rewrite = Rewrite { target, positions: Vec::with_capacity(self.nodes.len()) };
        for (index, mut node) in self.nodes.iter().cloned().enumerate() {
            node.operands.iter_mut().for_each(|operand| *operand = rewrite.moved(*operand));
            edit(index, &mut node, &mut rewrite);
            rewrite.positions.push(rewrite.target.push(node).node());
        }
        let outputs = self.outputs.iter().map(|&output| rewrite.moved(output)).collect();
        Graph { outputs, ..rewrite.target }
    }
}

/// Builds a graph from chosen nodes of `source`.
///
/// An operand that has not been copied is copied on demand if it is `cheap`, and otherwise becomes
/// an input of the new graph.
pub struct Copier<'a, F> {
    source: &'a Graph,
    cheap: F,
    target: Graph,
    copies: FxHashMap<Value, Value>,
    captured: Vec<Value>,
}

impl<'a, F: Fn(Value) -> bool> Copier<'a, F> {
    /// For a sub-graph, whose inputs are what it turns out to need.
    pub fn part(source: &'a Graph, cheap: F) -> Self {
        Self {
            source,
            cheap,
            target: Graph::default(),
            copies: FxHashMap::default(),
            captured: Vec::new(),
        }
    }

    /// For a new version of the whole of `source`, with the same inputs.
    pub fn whole(source: &'a Graph, cheap: F) -> Self {
        let mut copier = Self::part(source, cheap);
        copier.target.inputs.clone_from(&source.inputs);
        copier
    }

    /// Adds an input that a copied input node will read.
    pub fn declare_input(&mut self, ty: Type) {
        self.target.inputs.push(ty);
    }

    /// Makes `value` the next input.
    pub fn capture(&mut self, value: Value) {
        self.captured.push(value);
        self.copies.insert(value, self.target.push_input(self.source.type_of(value).clone()));
    }

    /// Copies the node of this number.
    pub fn copy(&mut self, index: usize) {
        let node = &self.source.nodes[index];
        self.replace(node.op.clone(), &node.operands, &node.outputs(index).collect::<Vec<_>>());
    }

    /// Adds one node that computes the source's values `results` from its values `operands`.
    pub fn replace(&mut self, op: Op, operands: &[Value], results: &[Value]) {
        let operands = operands.iter().map(|&operand| self.copy_of(operand)).collect();
        let types = results.iter().map(|&result| self.source.type_of(result).clone()).collect();
        let node = self.target.push(Node { op, operands, types }).node();
        self.copies
            .extend(results.iter().enumerate().map(|(i, &result)| (result, Value::new(node, i))));
    }

    fn copy_of(&mut self, value: Value) -> Value {
        // Cheap nodes have at most one operand, so they form a chain, which may be long.
        let mut chain = Vec::new();
        let mut next = Some(value);
        while let Some(link) = next.filter(|link| !self.copies.contains_key(link)) {
            if !(self.cheap)(link) {
                self.capture(link);
                break;
            }
            chain.push(link.node());
            next = self.source[link].operands.first().copied();
        }
        chain.into_iter().rev().for_each(|index| self.copy(index));
        self.copies[&value]
    }

    /// The new graph, and the source's values behind the inputs that it captured.
    pub fn finish(mut self, outputs: &[Value]) -> (Graph, Vec<Value>) {
        self.target.outputs = outputs.iter().map(|&output| self.copy_of(output)).collect();
        (self.target, self.captured)
    }
}
