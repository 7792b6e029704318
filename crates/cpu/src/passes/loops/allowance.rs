//! The memory that a rewrite may spend on further stacks of a loop.
//!
//! A long rollout must store its states and no more. A loop that reads or writes sequences, as a
//! recurrent layer does, holds arrays of their size in any case, and may add a few like them.

use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Op, Type, Value};

use super::edit::{Input, Loop};

/// The new stacks, over the state or the sequences, whichever is less. A gated cell has four gates.
const MOST_GROWTH: i64 = 4;

/// Bytes for each step, in proportion to the free lengths of the state.
pub(super) struct Allowance {
    /// The product of those lengths: usually the batch.
    unit: Dim,
    bytes_per_unit: i64,
}

impl Allowance {
    /// For a loop of `graph`.
    pub(super) fn of(this: &Loop, graph: &Graph) -> Self {
        let body = &this.body;
        let state = || body.inputs[..this.carried].iter().filter(|ty| ty.dtype.is_float());
        let mut free = state().map(|ty| free_part(&ty.count())).filter(|unit| !unit.is(1));
        let empty = Self { unit: free.next().unwrap_or(1.into()), bytes_per_unit: 0 };
        let items = (0..body.nodes.len()).filter_map(|index| match this.input(index)? {
            Input::Item(sequence) if !stacks_state(graph, sequence) => Some(Value::new(index, 0)),
            _ => None,
        });
        let results =
            this.results().iter().filter(|&&result| !is_state(body, this.carried, result));
        let sequences = items.chain(results.copied()).map(|value| body.type_of(value));
        let sequences: i64 =
            sequences.filter(|ty| ty.dtype.is_float()).filter_map(|ty| empty.cost(ty)).sum();
        let state: i64 = state().filter_map(|ty| empty.cost(ty)).sum();
        Self { bytes_per_unit: MOST_GROWTH * state.min(sequences), ..empty }
    }

    /// `None` if the size is not in proportion.
    fn cost(&self, ty: &Type) -> Option<i64> {
        (ty.count() * ty.dtype.size()).exact_quotient(&self.unit)?.known()
    }

    /// Takes off the cost of stacking values of all these types, unless that would leave a debt.
    pub(super) fn spend<'a>(&mut self, types: impl IntoIterator<Item = &'a Type>) -> bool {
        let cost = types.into_iter().map(|ty| self.cost(ty)).sum::<Option<i64>>();
        let cost = cost.filter(|&cost| cost <= self.bytes_per_unit);
        self.bytes_per_unit -= cost.unwrap_or(0);
        cost.is_some()
    }
}

/// `count` without its constant factor.
fn free_part(count: &Dim) -> Dim {
    let factor: i64 = count.expr.evaluate(&|_| 1);
    count.exact_quotient(&factor.max(1).into()).filter(|it| !it.is(0)).unwrap_or(1.into())
}

fn is_state(body: &Graph, carried: usize, value: Value) -> bool {
    matches!(body[value].op, Op::Input(number, _) if number < carried)
}

/// Whether `sequence` is what a loop has stored for its gradient.
fn stacks_state(graph: &Graph, sequence: Value) -> bool {
    matches!(&graph[sequence].op, Op::Scan(scan)
        if is_state(&scan.body, scan.carried, scan.body.outputs[sequence.output()]))
}
