//! A graph under construction, for passes that add nodes of their own.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Node, Op, PerOutput, Value, infer, prune};

/// A graph that shares equal nodes as it grows.
#[derive(Default)]
pub(super) struct Builder {
    pub(super) graph: Graph,
    existing: FxHashMap<(Op, SmallVec<[Value; 3]>), usize>,
}

impl Builder {
    /// Adds `node`, and gives its outputs.
    pub(super) fn add(&mut self, node: Node) -> PerOutput<Value> {
        let fresh = self.graph.nodes.len();
        let index = match node.op {
            // Two all-reduces may be equal in this process and not in another.
            Op::AllReduce(_) => fresh,
            _ => *self.existing.entry((node.op.clone(), node.operands.clone())).or_insert(fresh),
        };
        let outputs = node.outputs(index).collect();
        if index == fresh {
            self.graph.push(node);
        }
        outputs
    }

    /// Adds an operation of one result.
    pub(super) fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        let types: Vec<_> = operands.iter().map(|&operand| self.graph.type_of(operand)).collect();
        let types = infer(&op, &types).expect("a rewrite keeps to the shape rules");
        self.add(Node { op, operands: operands.into(), types })[0]
    }

    pub(super) fn reshape(&mut self, mut value: Value, shape: &[Dim]) -> Value {
        while *self.graph.type_of(value).shape != *shape {
            match self.graph[value].op {
                Op::Reshape(_) => value = self.graph[value].operands[0],
                _ => return self.apply(Op::Reshape(shape.into()), &[value]),
            }
        }
        value
    }

    pub(super) fn transpose(&mut self, matrix: Value) -> Value {
        let swap = Op::Transpose([1, 0].into_iter().collect());
        match &self.graph[matrix] {
            node if node.op == swap => node.operands[0],
            _ => self.apply(swap, &[matrix]),
        }
    }
}

/// A new version of `graph`. `copy(index, node, builder)` gets each node with its new operands,
/// and gives the values that stand for its outputs.
pub(super) fn rebuilt(
    graph: &Graph,
    mut copy: impl FnMut(usize, Node, &mut Builder) -> PerOutput<Value>,
) -> Graph {
    let mut builder = Builder::default();
    let mut copies = Vec::<PerOutput<Value>>::with_capacity(graph.nodes.len());
    for (index, mut node) in graph.nodes.iter().cloned().enumerate() {
        node.operands.iter_mut().for_each(|it| *it = copies[it.node()][it.output()]);
        copies.push(copy(index, node, &mut builder));
    }
    let outputs = graph.outputs.iter().map(|it| copies[it.node()][it.output()]).collect();
    prune(&Graph { inputs: graph.inputs.clone(), nodes: builder.graph.nodes, outputs })
}
