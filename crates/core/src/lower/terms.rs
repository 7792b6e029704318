//! Sums as lists of weighted terms: reads them from a graph, and writes them to the current one.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use crate::Tensor;
use crate::graph::{Binary, Graph, Op, Unary, Value};
use crate::scalar::to_f64;
use crate::trace::{Copies, tensor_of};

/// Scales are multiplied and divided, which must not overflow in f32.
const SAFE_SCALES: std::ops::RangeInclusive<f64> = 1e-15..=1e15;

/// Sorted values of the current graph, which broadcast to a term's shape.
pub(super) type Factors = SmallVec<[Value; 2]>;

/// `scale * factors.. * value`, where `value` belongs to the graph that is being read.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) scale: f64,
    pub(super) factors: Factors,
    pub(super) value: Value,
}

/// The terms that one term is the sum of.
pub(super) type Parts = SmallVec<[Term; 2]>;

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self { scale: 1.0, factors: Factors::new(), value }
    }
}

impl Term {
    /// Its parts, if its value is a sum, a difference or a negation.
    pub(super) fn summands(&self, graph: &Graph) -> Option<Parts> {
        let node = &graph[self.value];
        Some(match (&node.op, node.operands.as_slice()) {
            (Op::Unary(Unary::Neg), &[x]) => smallvec![self.scaled(x, -1.0)?],
            (Op::Binary(Binary::Add), &[a, b]) => {
                [self.scaled(a, 1.0)?, self.scaled(b, 1.0)?].into()
            }
            (Op::Binary(Binary::Sub), &[a, b]) => {
                [self.scaled(a, 1.0)?, self.scaled(b, -1.0)?].into()
            }
            _ => return None,
        })
    }

    /// The same term, with a multiplication by a plain number moved from its value to its scale.
    pub(super) fn unscaled(&self, graph: &Graph) -> Option<Term> {
        let node = &graph[self.value];
        let number = |value| graph.literal(value).map(|literal| to_f64(literal.0));
        match (&node.op, node.operands.as_slice()) {
            (Op::Binary(Binary::Mul), &[a, b]) => {
                [(a, b), (b, a)].into_iter().find_map(|(x, by)| self.scaled(x, number(by)?))
            }
            (Op::Binary(Binary::Div), &[a, b]) => self.scaled(a, 1.0 / number(b)?),
            _ => None,
        }
    }

    fn scaled(&self, value: Value, by: f64) -> Option<Term> {
        let scale = Some(self.scale * by).filter(|scale| SAFE_SCALES.contains(&scale.abs()))?;
        Some(Term { scale, factors: self.factors.clone(), value })
    }
}

/// The same sum, in terms that have no `parts`, in the order of the graph.
///
/// Like terms are added up, unless their signs differ: `x - x` must stay NaN for an infinite `x`.
pub(super) fn flattened(
    terms: impl IntoIterator<Item = Term>,
    mut parts: impl FnMut(&Term) -> Option<Parts>,
) -> Vec<Term> {
    let wait = |waiting: &mut BTreeMap<_, f64>, Term { scale, factors, value }| {
        *waiting.entry((value, factors, scale < 0.0)).or_default() += scale;
    };
    let (mut waiting, mut flat) = (BTreeMap::new(), Vec::new());
    terms.into_iter().for_each(|term| wait(&mut waiting, term));
    // The last first, so that all the paths to a value have met before it is opened.
    while let Some(((value, factors, _), scale)) = waiting.pop_last() {
        let term = Term { scale, factors, value };
        match parts(&term) {
            Some(parts) => parts.into_iter().for_each(|part| wait(&mut waiting, part)),
            None => flat.push(term),
        }
    }
    flat.reverse();
    flat
}

/// The sum of `terms`, with one multiplication for all those whose coefficients differ only in sign.
pub(super) fn total(mut terms: Vec<Term>, copies: &Copies) -> Option<Tensor> {
    let size = |term: &Term| (term.factors.clone(), term.scale.abs().to_bits());
    terms.sort_by_key(size);
    let groups = terms.chunk_by(|a, b| size(a) == size(b)).filter_map(|alike| {
        let Term { scale, factors, .. } = &alike[0];
        let signed = alike.iter().map(|term| copies.of(term.value) * (term.scale / scale));
        Some(times(&signed.reduce(|sum, term| sum + term)?, *scale, factors))
    });
    groups.reduce(|sum, group| sum + group)
}

/// `x` times a coefficient, which is multiplied out while it is still small.
pub(super) fn times(x: &Tensor, scale: f64, factors: &[Value]) -> Tensor {
    match factors.iter().map(|&factor| tensor_of(factor)).reduce(|a, b| a * b) {
        Some(product) => x * (product * scale),
        None => x * scale,
    }
}
