//! Gives nested forward derivatives the cost of Taylor mode, with no rules of their own.
//!
//! Equal nodes are shared, so order `n` along one direction takes `n + 1` products a layer in any case.
//! An activation `y = f(z)` has the tangent `y' = g z'`, and what differs is how its slope `g` is
//! differentiated: see [`Nesting`].

use smallvec::smallvec;

use super::terms::{Parts, Term, flattened, total};
use crate::Tensor;
use crate::graph::{Graph, Op, Transform, Value};
use crate::trace::Copies;

/// Below this order, a slope's own derivative is shared by enough directions and terms to be cheaper.
const LOWEST_ORDER: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nesting {
    /// `g' = f''(z) z'`, and so on, which leads to Faà di Bruno's formula. Its cost grows fastest, but
    /// hardly depends on how many operations `f` has.
    Slopes,
    /// Each operation of `g` takes whole tangents. No new function of `z` then appears, and order `n`
    /// takes `O(n²)` operations, as in the recurrences of Taylor arithmetic.
    Taylor,
}

/// The ways that may give `recording` the fewest operations.
pub(super) fn candidates(recording: &Graph) -> &'static [Nesting] {
    // For each node, the last forward derivative that it depends on, and the order of that one.
    let mut latest = Vec::<Option<(usize, usize)>>::with_capacity(recording.nodes.len());
    for (index, node) in recording.nodes.iter().enumerate() {
        let before = node.operands.iter().filter_map(|operand| latest[operand.node()]).max();
        latest.push(match node.op {
            Op::Transform(Transform::Jvp { .. }) => {
                let nested = before.filter(|&(at, _)| at > node.operands[0].node());
                Some((index, 1 + nested.map_or(0, |(_, order)| order)))
            }
            _ => before,
        });
    }
    match latest.iter().flatten().any(|&(_, order)| order >= LOWEST_ORDER) {
        true => &[Nesting::Slopes, Nesting::Taylor],
        false => &[Nesting::Slopes],
    }
}

/// Collects like terms. The derivative of order `n` of `a b` has `n + 1` distinct products, but nesting
/// adds them up through Pascal's triangle. Leibniz's formula takes `n` additions.
pub(super) struct Collector<'a> {
    graph: &'a Graph,
    /// For each node, the one sum that all its uses go into, if there is one.
    sums: Vec<Option<usize>>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        let mut sums = vec![None; graph.nodes.len()];
        let mut is_read = vec![false; graph.nodes.len()];
        graph.outputs.iter().for_each(|output| is_read[output.node()] = true);
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let is_sum = parts(graph, &Value::new(index, 0).into()).is_some();
            let sum = is_sum.then(|| sums[index].unwrap_or(index));
            for operand in node.operands.iter().map(|operand| operand.node()) {
                let was_read = std::mem::replace(&mut is_read[operand], true);
                sums[operand] = sum.filter(|_| !was_read || sums[operand] == sum);
            }
        }
        Self { graph, sums }
    }

    /// `sum` with its like terms collected, if it has any. Parts that others need stay whole.
    pub(super) fn collect(&self, sum: Value, copies: &Copies) -> Option<Tensor> {
        if self.sums[sum.node()].is_some() {
            return None;
        }
        let mut written = 1;
        let terms = flattened([sum.into()], |term| {
            let is_own = term.value == sum || self.sums[term.value.node()] == Some(sum.node());
            let parts = parts(self.graph, term).filter(|_| is_own)?;
            written += parts.len() - 1;
            Some(parts)
        });
        if terms.len() < written { total(terms, copies) } else { None }
    }
}

fn parts(graph: &Graph, term: &Term) -> Option<Parts> {
    let parts = term.summands(graph).or_else(|| Some(smallvec![term.unscaled(graph)?]))?;
    graph.type_of(term.value).dtype.is_float().then_some(parts)
}
