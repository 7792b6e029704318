//! Joins elementwise operations on as many elements into loops that keep their steps in cache.
//!
//! Nodes are joined only within one round, so no loop waits for a value that needs its own results.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tritonia_ir::graph::{Binary, Copier, Fused, Graph, Node, Op, Step, Unary, Value, prune};

use super::schedule::{rounds, sources};
use super::slopes::advance_slopes;

/// Larger loops would not keep a block in the first-level cache.
const MOST_STEPS: usize = 280;
const MOST_INPUTS: usize = 42;
const MOST_OUTPUTS: usize = 24;
/// The additions and multiplications that are worth one load.
const MOST_REMATERIALISED: usize = 6;
/// The rounds of kernels for which an operation may wait for its user while it holds two arrays.
const MOST_ROUNDS_DEFERRED: usize = 8;

/// The same function, with every elementwise node inside an [`Op::Fused`].
pub(super) fn fuse(graph: Graph, contracts: bool) -> Graph {
    let graph = &read_through_reshapes(graph);
    let op = |index: usize| &graph.nodes[index].op;
    let on_demand = |index: usize| op(index).is_view() || matches!(op(index), Op::Constant(_));
    let elementwise = |index: usize| op(index).is_elementwise();
    let sources = sources(graph, |index| op(index).is_view());
    let mut rounds =
        rounds(graph, on_demand, (elementwise, MOST_ROUNDS_DEFERRED), |operand, user| {
            (
                sources[operand.node()],
                usize::from(!(elementwise(user) && elementwise(operand.node()))),
            )
        });
    advance_slopes(graph, &mut rounds);
    let leaders = connect(graph, &rounds);
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for index in (0..graph.nodes.len()).filter(|&index| !on_demand(index)) {
        groups.entry((rounds[index], leaders[index])).or_default().push(index);
    }
    let mut uses = graph.use_counts();
    let rematerialised: Vec<_> =
        groups.values().map(|group| rematerialise(graph, group, &mut uses)).collect();
    let mut fused = Copier::whole(graph, |value: Value| on_demand(value.node()));
    for (group, rematerialised) in groups.values().zip(&rematerialised) {
        if !elementwise(group[0]) {
            fused.copy(group[0]);
            continue;
        }
        let mut pending = Loop::default();
        for &index in group {
            if pending.is_full() {
                std::mem::take(&mut pending).emit(graph, contracts, &mut fused);
            }
            pending.add(graph, rematerialised, index, uses[index]);
        }
        pending.emit(graph, contracts, &mut fused);
    }
    fused.finish(&graph.outputs).0
}

/// Lets elementwise nodes read what a reshape is of, since a loop needs only the order of the
/// elements. Until they are fused, their operands then differ in shape.
fn read_through_reshapes(mut graph: Graph) -> Graph {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        if node.op.is_elementwise() {
            graph.nodes[index].operands =
                node.operands.iter().map(|&it| graph.unshaped(it)).collect();
        }
    }
    prune(&graph)
}

/// Groups the elementwise nodes of a round that share values, by union-find. Gives each node the
/// first node of its group.
fn connect(graph: &Graph, rounds: &[usize]) -> Vec<usize> {
    fn leader(parents: &mut [usize], mut index: usize) -> usize {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    }
    let mut parents: Vec<_> = (0..graph.nodes.len()).collect();
    let mut first_to_touch = FxHashMap::default();
    for (index, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.op.is_elementwise())
    {
        // Sharing a broadcast saves no memory traffic, so it is no reason to join.
        let whole = |value: &Value| !matches!(graph[*value].op, Op::Broadcast(_) | Op::Constant(_));
        for value in node.operands.iter().copied().filter(whole).chain(node.outputs(index)) {
            let other = *first_to_touch.entry((rounds[index], value)).or_insert(index);
            let (a, b) = (leader(&mut parents, index), leader(&mut parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..graph.nodes.len()).map(|index| leader(&mut parents, index)).collect()
}

/// The inputs of a group that are cheaper to recompute from its other inputs than to store and
/// load, with the steps that lead to them. The group's reads of them are taken off `uses`.
fn rematerialise(graph: &Graph, group: &[usize], uses: &mut [usize]) -> FxHashSet<Value> {
    let mut reads = BTreeMap::<Value, usize>::new();
    let members = group.iter().map(|&index| &graph.nodes[index]);
    for &value in members.filter(|node| node.op.is_elementwise()).flat_map(|node| &node.operands) {
        if group.binary_search(&value.node()).is_err() {
            *reads.entry(value).or_default() += 1;
        }
    }
    let (mut rematerialised, mut loaded) = (FxHashSet::default(), FxHashSet::default());
    for (value, count) in reads {
        let (mut steps, mut done) = (vec![value], 0);
        let is_cheap = |step: Value| {
            use Binary::{Add, Mul, Sub};
            matches!(graph[step].op, Op::Unary(Unary::Neg) | Op::Binary(Add | Sub | Mul))
        };
        while steps.len() <= MOST_REMATERIALISED
            && steps.get(done).is_some_and(|&step| is_cheap(step))
        {
            let missing =
                |from: &&Value| !loaded.contains(*from) && graph.literal(**from).is_none();
            steps.extend(graph[steps[done]].operands.iter().filter(missing));
            done += 1;
        }
        if done == steps.len() {
            uses[value.node()] -= count;
            rematerialised.extend(steps);
        } else {
            loaded.insert(value);
        }
    }
    rematerialised
}

/// A fused loop being filled.
#[derive(Default)]
struct Loop {
    steps: Vec<Step>,
    step_of: FxHashMap<Value, usize>,
    inputs: Vec<Value>,
    /// The values computed here that have uses elsewhere, and how many.
    outputs: BTreeMap<Value, usize>,
}

impl Loop {
    /// Whether one more node, with three operands that are rematerialised, might not fit.
    fn is_full(&self) -> bool {
        self.steps.len() + 6 * MOST_REMATERIALISED + 4 > MOST_STEPS
            || self.inputs.len() + 3 * (MOST_REMATERIALISED + 1) > MOST_INPUTS
            || self.outputs.len() == MOST_OUTPUTS
    }

    fn push(&mut self, value: Value, step: Step) -> usize {
        self.steps.push(step);
        self.step_of.insert(value, self.steps.len() - 1);
        self.steps.len() - 1
    }

    fn read(&mut self, graph: &Graph, rematerialised: &FxHashSet<Value>, value: Value) -> usize {
        if let Some(remaining) = self.outputs.get_mut(&value) {
            *remaining -= 1;
            if *remaining == 0 {
                self.outputs.remove(&value);
            }
        }
        if let Some(&step) = self.step_of.get(&value) {
            return step;
        }
        let step = match graph.literal(value) {
            Some(literal) => Step::Constant(literal.0),
            None if rematerialised.contains(&value) => {
                self.compute(graph, rematerialised, &graph[value])
            }
            None => {
                self.inputs.push(value);
                Step::Input(self.inputs.len() - 1)
            }
        };
        self.push(value, step)
    }

    fn compute(&mut self, graph: &Graph, rematerialised: &FxHashSet<Value>, node: &Node) -> Step {
        let x: Vec<_> =
            node.operands.iter().map(|&value| self.read(graph, rematerialised, value)).collect();
        match node.op {
            Op::Unary(op) => Step::Unary(op, x[0]),
            Op::Binary(op) => Step::Binary(op, x[0], x[1]),
            Op::Compare(op) => Step::Compare(op, x[0], x[1]),
            Op::Select => Step::Select(x[0], x[1], x[2]),
            Op::Cast(dtype) => Step::Cast(dtype.element_type(), x[0]),
            _ => unreachable!("only elementwise nodes are fused"),
        }
    }

    fn add(&mut self, graph: &Graph, rematerialised: &FxHashSet<Value>, index: usize, uses: usize) {
        let step = self.compute(graph, rematerialised, &graph.nodes[index]);
        self.push(Value::new(index, 0), step);
        self.outputs.insert(Value::new(index, 0), uses);
    }

    fn emit(self, graph: &Graph, contracts: bool, into: &mut Copier<'_, impl Fn(Value) -> bool>) {
        let results: Vec<_> = self.outputs.into_keys().collect();
        let fused = Fused {
            count: graph.type_of(results[0]).count(),
            steps: self.steps,
            reductions: Vec::new(),
            tables: Vec::new(),
            contracts,
            outputs: results.iter().map(|result| self.step_of[result]).collect(),
        };
        into.replace(Op::Fused(fused.into()), &self.inputs, &results);
    }
}
