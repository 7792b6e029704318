//! Joins elementwise operations on one shape into loops that keep their steps in cache.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tritonia_kernels::Step;

use super::schedule::{rounds, sources};
use crate::graph::{Copier, Fused, Graph, Op, Value};

/// The limits of the fused kernel.
const MOST_STEPS: usize = 250;
const MOST_INPUTS: usize = 24;
const MOST_OUTPUTS: usize = 24;

/// The same function, with every elementwise node inside an [`Op::Fused`].
pub(super) fn fuse(graph: &Graph) -> Graph {
    let op = |index: usize| &graph.nodes[index].op;
    let on_demand = |index: usize| op(index).is_view() || matches!(op(index), Op::Constant(_));
    let elementwise = |index: usize| op(index).is_elementwise();
    let sources = sources(graph, |index| op(index).is_view());
    let rounds = rounds(graph, on_demand, elementwise, |operand, user| {
        (sources[operand.node()], usize::from(!(elementwise(user) && elementwise(operand.node()))))
    });
    let leaders = connect(graph, &rounds);
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for index in (0..graph.nodes.len()).filter(|&index| !on_demand(index)) {
        groups.entry((rounds[index], leaders[index])).or_default().push(index);
    }
    let uses = graph.use_counts();
    let mut fused = Copier::whole(graph, |value: Value| on_demand(value.node()));
    for group in groups.values() {
        if !elementwise(group[0]) {
            fused.copy(group[0]);
            continue;
        }
        let mut pending = Loop::default();
        for &index in group {
            if pending.is_full() {
                std::mem::take(&mut pending).emit(&mut fused);
            }
            pending.add(graph, index, uses[index]);
        }
        pending.emit(&mut fused);
    }
    fused.finish(&graph.outputs).0
}

/// For each node, the first of the elementwise nodes of its round that it shares values with.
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
    /// Whether one more node, with three new operands, might not fit.
    fn is_full(&self) -> bool {
        self.steps.len() + 4 > MOST_STEPS
            || self.inputs.len() + 3 > MOST_INPUTS
            || self.outputs.len() == MOST_OUTPUTS
    }

    fn push(&mut self, value: Value, step: Step) -> usize {
        self.steps.push(step);
        self.step_of.insert(value, self.steps.len() - 1);
        self.steps.len() - 1
    }

    fn read(&mut self, graph: &Graph, value: Value) -> usize {
        if let Some(remaining) = self.outputs.get_mut(&value) {
            *remaining -= 1;
            if *remaining == 0 {
                self.outputs.remove(&value);
            }
        }
        if let Some(&step) = self.step_of.get(&value) {
            return step;
        }
        let step =
            graph.literal(value).map(|literal| Step::Constant(literal.0)).unwrap_or_else(|| {
                self.inputs.push(value);
                Step::Input(self.inputs.len() - 1)
            });
        self.push(value, step)
    }

    fn add(&mut self, graph: &Graph, index: usize, uses: usize) {
        let node = &graph.nodes[index];
        let x: Vec<_> = node.operands.iter().map(|&operand| self.read(graph, operand)).collect();
        let step = match node.op {
            Op::Unary(op) => Step::Unary(op, x[0]),
            Op::Binary(op) => Step::Binary(op, x[0], x[1]),
            Op::Compare(op) => Step::Compare(op, x[0], x[1]),
            Op::Select => Step::Select(x[0], x[1], x[2]),
            Op::Cast(dtype) => Step::Cast(dtype.element_type(), x[0]),
            _ => unreachable!("only elementwise nodes are fused"),
        };
        self.push(Value::new(index, 0), step);
        self.outputs.insert(Value::new(index, 0), uses);
    }

    fn emit(self, into: &mut Copier<'_, impl Fn(Value) -> bool>) {
        let results: Vec<_> = self.outputs.into_keys().collect();
        let fused = Fused {
            steps: self.steps,
            outputs: results.iter().map(|result| self.step_of[result]).collect(),
        };
        into.replace(Op::Fused(fused.into()), &self.inputs, &results);
    }
}
