//! An ONNX graph under construction: unique names, shared nodes, and lengths as tensors.

use std::collections::{HashMap, HashSet};

use prost::Message;
use tritonia_core::internal::Scalar;
use tritonia_core::{Dim, Result, Tensor};
use tritonia_learn::nn::Param;

use super::tensors::{integers_proto, scalar_proto, tensor_proto};
use crate::onnx::nodes::{Attribute, constant, node};
use crate::onnx::proto::{GraphProto, NodeProto, TensorProto};
use crate::program::formula::{Step, unfold};

/// The nodes of the main graph, or of one loop's body.
#[derive(Default)]
struct Scope {
    nodes: Vec<NodeProto>,
    /// Common subexpressions: the position of each node, by its encoding without its outputs.
    by_content: HashMap<Vec<u8>, usize>,
    by_output: HashMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Builder {
    scope: Scope,
    enclosing: Vec<Scope>,
    taken: HashSet<String>,
    /// For each free length, an input that has it, and on which axis.
    pub free_axes: Vec<(String, usize)>,
}

impl Builder {
    /// A name that nothing else has: `wanted`, if that is possible.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    pub(super) fn fresh(&mut self, stem: &str) -> String {
        self.claim(&format!("{}_{}", stem.to_lowercase(), self.taken.len()))
    }

    /// Adds a node whose outputs are named already.
    pub(super) fn push(&mut self, node: NodeProto) {
        let position = self.scope.nodes.len();
        self.scope.by_output.extend(node.output.iter().map(|name| (name.clone(), position)));
        self.scope.nodes.push(node);
    }

    /// Adds a node with this many outputs, or reuses an equal one of this or an enclosing scope.
    pub(super) fn add_all(&mut self, mut node: NodeProto, outputs: usize) -> Vec<String> {
        let content = node.encode_to_vec();
        let equal = (self.enclosing.iter().chain([&self.scope]))
            .find_map(|scope| Some(&scope.nodes[*scope.by_content.get(&content)?]));
        if let Some(equal) = equal {
            return equal.output.clone();
        }
        let names: Vec<_> = (0..outputs).map(|_| self.fresh(&node.op_type)).collect();
        node.output = names.clone();
        self.scope.by_content.insert(content, self.scope.nodes.len());
        self.push(node);
        names
    }

    pub(super) fn add(&mut self, node: NodeProto) -> String {
        self.add_all(node, 1).remove(0)
    }

    /// Adds a node without attributes.
    pub(super) fn plain(
        &mut self,
        op_type: &str,
        inputs: impl IntoIterator<Item: AsRef<str>>,
    ) -> String {
        self.add(node(op_type, inputs, []))
    }

    /// The node that gives `name`, if it is of this type and in the current scope.
    pub(super) fn producer(&self, name: &str, op_type: &str) -> Option<&NodeProto> {
        Some(&self.scope.nodes[*self.scope.by_output.get(name)?])
            .filter(|node| node.op_type == op_type)
    }

    pub(super) fn named_constant(&mut self, value: TensorProto) {
        self.push(NodeProto { output: vec![value.name.clone()], ..constant(value) });
    }

    pub(super) fn scalar(&mut self, value: Scalar) -> String {
        self.add(constant(scalar_proto(value)))
    }

    /// A vector of i64 or f64.
    pub(super) fn table(&mut self, values: &Tensor) -> Result<String> {
        Ok(self.add(constant(tensor_proto("", &Param::constant(values.clone()))?)))
    }

    pub(super) fn integers(&mut self, values: &[i64]) -> String {
        self.add(constant(integers_proto(values)))
    }

    /// A length as an i64 vector of one element.
    fn length(&mut self, dim: &Dim) -> String {
        unfold(&dim.expr, &mut |step| match step {
            Step::Number(number) => self.integers(&[number]),
            Step::Free(symbol) => {
                let (input, axis) = self.free_axes[symbol].clone();
                let range = [("start", axis), ("end", axis + 1)];
                self.add(node(
                    "Shape",
                    [input],
                    range.map(|(end, at)| (end, Attribute::Int(at as i64))),
                ))
            }
            Step::Add(a, b) => self.plain("Add", [a, b]),
            Step::Multiply(a, b) => self.plain("Mul", [a, b]),
            Step::Max(a, b) => self.plain("Max", [a, b]),
            Step::FloorDivide(a, b) => {
                // `Div` rounds towards zero, but `Mod` takes the sign of the divisor.
                let remainder = self.plain("Mod", [&a, &b]);
                let multiple = self.plain("Sub", [a, remainder]);
                self.plain("Div", [multiple, b])
            }
        })
    }

    /// Lengths as an i64 vector.
    pub(super) fn lengths(&mut self, dims: &[Dim]) -> String {
        if let Some(numbers) = dims.iter().map(Dim::known).collect::<Option<Vec<_>>>() {
            return self.integers(&numbers);
        }
        let mut parts: Vec<_> = dims.iter().map(|dim| self.length(dim)).collect();
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            self.add(node("Concat", parts, [Attribute::axis(0)]))
        }
    }

    /// A length as an i64 of rank 0.
    pub(super) fn size(&mut self, dim: &Dim) -> String {
        match dim.known() {
            Some(number) => self.scalar(Scalar::I64(number)),
            None => {
                let (vector, axes) = (self.length(dim), self.integers(&[0]));
                self.plain("Squeeze", [vector, axes])
            }
        }
    }

    pub(super) fn reshape(&mut self, x: &str, shape: &[Dim]) -> String {
        let open = |dim: &&Dim| dim.known().is_none_or(|length| length == 0);
        if shape.iter().filter(open).count() <= 1 && shape.iter().all(|dim| !dim.is(0)) {
            let numbers: Vec<_> = shape.iter().map(|dim| dim.known().unwrap_or(-1)).collect();
            let shape = self.integers(&numbers);
            return self.plain("Reshape", [x, &shape]);
        }
        let shape = self.lengths(shape);
        self.add(node("Reshape", [x, &shape], [("allowzero", Attribute::Int(1))]))
    }

    /// Nodes now go into the body of a loop.
    pub(super) fn enter_body(&mut self) {
        self.enclosing.push(std::mem::take(&mut self.scope));
    }

    pub(super) fn leave_body(&mut self) -> Vec<NodeProto> {
        std::mem::replace(&mut self.scope, self.enclosing.pop().unwrap_or_default()).nodes
    }

    /// `graph` with the nodes, and without anything that its outputs do not need.
    pub(super) fn finish(self, graph: GraphProto) -> GraphProto {
        let mut graph = GraphProto { node: self.scope.nodes, ..graph };
        let mut needed = HashSet::new();
        prune(&mut graph, &mut needed);
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        graph
    }
}

fn prune(graph: &mut GraphProto, needed: &mut HashSet<String>) {
    needed.extend(graph.output.iter().map(|output| output.name.clone()));
    graph.node.reverse();
    graph.node.retain_mut(|node| {
        if !node.output.iter().any(|name| needed.contains(name)) {
            return false;
        }
        if node.op_type == "MaxPool" && !needed.contains(&node.output[1]) {
            node.output.pop();
        }
        for body in node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()) {
            prune(body, needed);
        }
        needed.extend(node.input.iter().cloned());
        true
    });
    graph.node.reverse();
}
