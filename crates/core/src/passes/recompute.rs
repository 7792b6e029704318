//! Recomputes cheap values in the later stages that need them, instead of storing them.
//!
//! What passes between stages leaves the cache. An activation and its derivatives all follow from
//! one array, and gathered rows from their indices, so it is cheaper to pass only that.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Node, Op, Value};

/// Beyond this many operations, loading a value is cheaper than computing it.
const MOST_OPERATIONS: usize = 64;

/// How a value follows from a single array of rows.
#[derive(Clone, Copy)]
struct Derivation {
    root: Value,
    operations: usize,
    gathers: bool,
}

/// `graph` with copies of such values for their later users. `stages` gives the stage of each node
/// that is in one or views a value of one, and `has_rows` says whether a value differs from row to row.
pub(super) fn recompute(
    graph: &Graph,
    stages: &[Option<usize>],
    has_rows: impl Fn(Value) -> bool,
) -> Graph {
    let derivations = derive(graph, stages, has_rows);
    let is_late = |value: Value, user: usize| {
        derivations[value.node()].is_some() && stages[user] > stages[value.node()]
    };
    let reads = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(user, node)| node.operands.iter().map(move |&value| (value, user)));
    let stored: FxHashSet<_> =
        reads.filter(|&(value, user)| is_late(value, user)).map(|(value, _)| value).collect();
    let mut stored_bytes = FxHashMap::<Value, usize>::default();
    for (value, derivation) in
        stored.iter().filter_map(|&value| Some((value, derivations[value.node()]?)))
    {
        *stored_bytes.entry(derivation.root).or_default() += graph.type_of(value).dtype.size();
    }
    let pays = |value: Value| {
        derivations[value.node()].is_some_and(|from| {
            from.gathers || stored_bytes[&from.root] > graph.type_of(from.root).dtype.size()
        })
    };
    let target = Graph { inputs: graph.inputs.clone(), ..Graph::default() };
    let mut rewriter = Rewriter {
        graph,
        derivations: &derivations,
        target,
        positions: Vec::new(),
        copies: FxHashMap::default(),
    };
    for (user, node) in graph.nodes.iter().enumerate() {
        let operands = node.operands.iter().map(|&value| match stages[user] {
            Some(stage) if is_late(value, user) && pays(value) => rewriter.again(value, stage),
            _ => rewriter.moved(value),
        });
        let node = Node { operands: operands.collect(), ..node.clone() };
        let position = rewriter.target.push(node).node();
        rewriter.positions.push(position);
    }
    let outputs = graph.outputs.iter().map(|&output| rewriter.moved(output)).collect();
    super::prune(&Graph { outputs, ..rewriter.target })
}

fn derive(
    graph: &Graph,
    stages: &[Option<usize>],
    has_rows: impl Fn(Value) -> bool,
) -> Vec<Option<Derivation>> {
    let mut derivations = Vec::<Option<Derivation>>::with_capacity(graph.nodes.len());
    for (node, stage) in graph.nodes.iter().zip(stages) {
        let gathers = matches!(node.op, Op::Gather(_)) && !has_rows(node.operands[0]);
        let rearranges = matches!(node.op, Op::Transpose(_) | Op::Reshape(_))
            && derivations[node.operands[0].node()].is_some();
        let operands = node.operands.iter().filter(|&&value| has_rows(value));
        let mut parts = operands.map(|&root| {
            derivations[root.node()].unwrap_or(Derivation { root, operations: 0, gathers })
        });
        let join = |a: Derivation, b: Derivation| {
            (a.root == b.root).then_some(Derivation {
                operations: a.operations + b.operations,
                gathers: a.gathers || b.gathers,
                ..a
            })
        };
        let derivation = (parts.next().and_then(|first| parts.try_fold(first, join)))
            .map(|from| Derivation { operations: from.operations + 1, ..from })
            .filter(|from| {
                stage.is_some()
                    && (gathers || rearranges || node.op.is_elementwise())
                    && from.operations <= MOST_OPERATIONS
            });
        derivations.push(derivation);
    }
    derivations
}

struct Rewriter<'a> {
    graph: &'a Graph,
    derivations: &'a [Option<Derivation>],
    target: Graph,
    /// Where each node went.
    positions: Vec<usize>,
    copies: FxHashMap<(Value, usize), Value>,
}

impl Rewriter<'_> {
    fn moved(&self, value: Value) -> Value {
        Value::new(self.positions[value.node()], value.output())
    }

    /// A copy of `value` for one stage. The recursion is no deeper than [`MOST_OPERATIONS`].
    fn again(&mut self, value: Value, stage: usize) -> Value {
        if self.derivations[value.node()].is_none() {
            return self.moved(value);
        }
        if let Some(&copy) = self.copies.get(&(value, stage)) {
            return copy;
        }
        let mut node = self.graph[value].clone();
        node.operands.iter_mut().for_each(|operand| *operand = self.again(*operand, stage));
        let copy = self.target.push(node);
        self.copies.insert((value, stage), copy);
        copy
    }
}
