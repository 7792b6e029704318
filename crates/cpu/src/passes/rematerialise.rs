//! Recomputes cheap values in the later stages that need them, instead of storing them.
//!
//! What passes between stages leaves the cache. An activation and its derivatives all follow from
//! one array, gathered rows from their indices, and a wide layer from its few inputs, so it is
//! cheaper to pass only those. A copy has the operation and the operands of its original.

use rustc_hash::{FxHashMap, FxHashSet};
use tritonia_ir::graph::{Graph, Node, Op, Rewrite, Value, prune};

use super::slopes::is_elementary_function;

/// Beyond this many operations, loading a value is cheaper than computing it.
const MOST_OPERATIONS: usize = 64;
/// A matrix product that sums more terms than this is stored, not recomputed.
const MOST_TERMS: i64 = 32;

/// How a value follows from narrow arrays of rows, and at most one as wide as itself.
#[derive(Clone, Copy)]
struct Derivation {
    /// The wide array, which must be stored in any case.
    root: Option<Value>,
    /// Whether rows are gathered or multiplied out on the way. A mere broadcast seldom saves enough.
    widened: bool,
    /// Whether an exponential or the like is among the operations. It costs as much as one array.
    is_slow: bool,
    operations: usize,
}

/// `graph` with copies of such values for their later users. `stages` gives the stage of each node
/// that is in one or views a value of one, and `has_rows` says whether a value differs from row to row.
pub(super) fn rematerialise(
    graph: &Graph,
    stages: &[Option<usize>],
    has_rows: impl Fn(Value) -> bool,
) -> Graph {
    let derivations = derive(graph, stages, has_rows);
    let is_late = |value: Value, user: usize| {
        stages[value.node()].is_some() && stages[user] > stages[value.node()]
    };
    let reads = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(user, node)| node.operands.iter().map(move |&value| (value, user)));
    let stored: FxHashSet<_> =
        reads.filter(|&(value, user)| is_late(value, user)).map(|(value, _)| value).collect();
    let size = |value: Value| graph.type_of(value).dtype.size();
    let mut stored_bytes = FxHashMap::<Value, usize>::default();
    for &value in &stored {
        if let Some(root) = derivations[value.node()].map_or(Some(value), |from| from.root) {
            *stored_bytes.entry(root).or_default() += size(value);
        }
    }
    let pays = |value: Value| {
        derivations[value.node()].is_some_and(|from| {
            from.root.map_or(from.widened, |root| {
                stored_bytes[&root] > (1 + usize::from(from.is_slow)) * size(root)
            })
        })
    };
    let mut copies = Copies { graph, derivations: &derivations, made: FxHashMap::default() };
    prune(&graph.rewritten(|user, node, rewrite| {
        let Some(stage) = stages[user] else { return };
        for (operand, &value) in node.operands.iter_mut().zip(&graph.nodes[user].operands) {
            if is_late(value, user) && pays(value) {
                *operand = copies.of(value, stage, rewrite);
            }
        }
    }))
}

/// Whether `node` makes rows that are much larger than those it reads.
fn widens(graph: &Graph, node: &Node) -> bool {
    match node.op {
        Op::Gather(0) => graph.type_of(node.operands[1]).rank() == 1,
        Op::Broadcast(_) => true,
        Op::MatMul if graph.type_of(node.operands[1]).rank() == 2 => {
            let widths = graph.product_widths(node);
            widths.is_some_and(|(terms, outputs)| terms <= MOST_TERMS && 2 * terms <= outputs)
        }
        _ => false,
    }
}

fn derive(
    graph: &Graph,
    stages: &[Option<usize>],
    has_rows: impl Fn(Value) -> bool,
) -> Vec<Option<Derivation>> {
    const NARROW: Derivation =
        Derivation { root: None, widened: false, is_slow: false, operations: 0 };
    let mut derivations = Vec::<Option<Derivation>>::with_capacity(graph.nodes.len());
    for (index, (node, stage)) in graph.nodes.iter().zip(stages).enumerate() {
        let rearranges = matches!(node.op, Op::Transpose(_) | Op::Reshape(_))
            && derivations[node.operands[0].node()].is_some();
        let join = |a: Derivation, &operand: &Value| {
            let own = Derivation { root: Some(operand), ..NARROW };
            let b = derivations[operand.node()].unwrap_or(own);
            let (root, operations) = (a.root.or(b.root), a.operations + b.operations);
            let (widened, is_slow) = (a.widened || b.widened, a.is_slow || b.is_slow);
            let joined = Derivation { root, widened, is_slow, operations };
            b.root.is_none_or(|_| b.root == root).then_some(joined)
        };
        let derivation = if stage.is_none() || !has_rows(Value::new(index, 0)) {
            None
        } else if widens(graph, node) {
            Some(Derivation { widened: !node.op.is_view(), ..NARROW })
        } else if rearranges || node.op.is_elementwise() {
            node.operands.iter().filter(|&&value| has_rows(value)).try_fold(NARROW, join)
        } else {
            None
        };
        let counted = derivation.map(|from| Derivation {
            operations: from.operations + 1,
            is_slow: from.is_slow || is_elementary_function(node),
            ..from
        });
        derivations.push(counted.filter(|from| from.operations <= MOST_OPERATIONS));
    }
    derivations
}

struct Copies<'a> {
    graph: &'a Graph,
    derivations: &'a [Option<Derivation>],
    made: FxHashMap<(Value, usize), Value>,
}

impl Copies<'_> {
    /// A copy of `value` for one stage. The recursion is no deeper than [`MOST_OPERATIONS`].
    fn of(&mut self, value: Value, stage: usize, rewrite: &mut Rewrite) -> Value {
        if self.derivations[value.node()].is_none() {
            return rewrite.moved(value);
        }
        if let Some(&copy) = self.made.get(&(value, stage)) {
            return copy;
        }
        let mut node = self.graph[value].clone();
        let widens = widens(self.graph, &node);
        for operand in &mut node.operands {
            *operand =
                if widens { rewrite.moved(*operand) } else { self.of(*operand, stage, rewrite) };
        }
        let copy = rewrite.target.push(node);
        self.made.insert((value, stage), copy);
        copy
    }
}
