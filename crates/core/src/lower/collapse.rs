//! Carries a sum of derivatives through a network as one tangent.
//!
//! A residual such as `u_t - ν (u_xx + u_yy)` is linear in its highest derivatives, and so is each
//! layer. The sum can therefore be taken before the layers, which then need one product for all three
//! (Dangel et al., 2025). A gradient that is taken afterwards shrinks in the same way.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Tensor;
use crate::graph::{Binary, ConvPart, Graph, Op, Type, Unary, Value};
use crate::scalar::to_f64;
use crate::trace::{Copies, apply};

/// Bounds the recursion, at about 50 layers of three operations each.
const MOST_DEPTH: usize = 150;
/// Terms that may be looked at, for each node of the graph. This keeps the pass linear.
const VISITS_PER_NODE: usize = 32;
/// Coefficients are multiplied and divided, which must not overflow in f32.
const SAFE_SCALES: std::ops::RangeInclusive<f64> = 1e-15..=1e15;

/// `scale * factors.. * value`, where each factor is one number.
#[derive(Clone)]
struct Term {
    scale: f64,
    factors: SmallVec<[Value; 1]>,
    value: Value,
}

/// A function that is linear in one operand: its operation, its other operand, and what decides the
/// linear operand's shape.
type Map<'a> = (&'a Op, Option<Value>, &'a Type);

/// Terms under one map, each with its linear operand.
type Group = Vec<(Term, Value)>;

pub(super) struct Collapser<'a> {
    graph: &'a Graph,
    /// How often each node is read. All its slices count as one read, since a system of equations
    /// slices each of its fields out of one network's output.
    uses: Vec<usize>,
    visits_left: Cell<usize>,
}

impl<'a> Collapser<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        let (mut uses, mut sliced) = (graph.use_counts(), vec![false; graph.nodes.len()]);
        for node in graph.nodes.iter().filter(|node| matches!(node.op, Op::Slice(_))) {
            let whole = node.operands[0].node();
            uses[whole] -= usize::from(std::mem::replace(&mut sliced[whole], true));
        }
        Self { graph, uses, visits_left: Cell::new(VISITS_PER_NODE * graph.nodes.len()) }
    }

    /// `sum` with fewer products, if some of its terms can share one.
    pub(super) fn collapse(&self, sum: Value, copies: &Copies) -> Option<Tensor> {
        self.merged(vec![Term { scale: 1.0, factors: SmallVec::new(), value: sum }], copies, 0)
    }

    fn merged(&self, terms: Vec<Term>, copies: &Copies, depth: usize) -> Option<Tensor> {
        let terms = self.flattened(terms).filter(|_| depth < MOST_DEPTH)?;
        let (mut pieces, mut left) = (Vec::new(), Vec::new());
        for (map, members) in self.grouped(terms) {
            let shared = map.filter(|_| members.len() > 1);
            match shared.and_then(|map| self.through(map, &members, copies, depth)) {
                Some(piece) => pieces.push(piece),
                None => left.extend(members.into_iter().map(|(term, _)| term)),
            }
        }
        let merged = pieces.into_iter().reduce(|sum, piece| sum + piece)?;
        Some(left.iter().fold(merged, |sum, term| sum + emit(term, copies)))
    }

    /// The sum of `members`, as `map` of the sum of their operands, if that saves a product.
    fn through(
        &self,
        (op, other, _): Map,
        members: &[(Term, Value)],
        copies: &Copies,
        depth: usize,
    ) -> Option<Tensor> {
        // With the largest coefficient taken out, sums that differ by a factor become one node.
        let common = members.iter().map(|(term, _)| term.scale).reduce(larger)?;
        let inner = |(term, operand): &(Term, Value)| Term {
            scale: term.scale / common,
            factors: term.factors.clone(),
            value: *operand,
        };
        let inner: Vec<_> = members.iter().map(inner).collect();
        let plain = || inner.iter().map(|term| emit(term, copies)).reduce(|sum, term| sum + term);
        let sum = match self.merged(inner.clone(), copies, depth + 1) {
            None if is_product(op) => plain(),
            sum => sum,
        }?;
        let operands: SmallVec<[_; 2]> =
            [&sum].into_iter().chain(other.map(|other| copies.of(other))).collect();
        Some(apply(op.clone(), &operands) * common)
    }

    /// The same sum, in terms that are neither sums nor multiples, in the order of the graph.
    fn flattened(&self, mut waiting: Vec<Term>) -> Option<Vec<Term>> {
        let mut terms = Vec::new();
        while let Some(term) = waiting.pop() {
            self.visits_left.set(self.visits_left.get().checked_sub(1)?);
            let part = |value, sign: f64| Term { scale: sign * term.scale, value, ..term.clone() };
            let node = &self.graph[term.value];
            match (&node.op, node.operands.as_slice()) {
                (Op::Unary(Unary::Neg), &[x]) => waiting.push(part(x, -1.0)),
                (Op::Binary(Binary::Add), &[a, b]) => waiting.extend([part(a, 1.0), part(b, 1.0)]),
                (Op::Binary(Binary::Sub), &[a, b]) => waiting.extend([part(a, 1.0), part(b, -1.0)]),
                _ => match self.unscaled(&term) {
                    Some(inner) => waiting.push(inner),
                    None => terms.push(term),
                },
            }
        }
        terms.sort_by_key(|term| term.value);
        Some(terms)
    }

    /// `term`, with a multiplication by one number moved from its value to its coefficient.
    fn unscaled(&self, term: &Term) -> Option<Term> {
        let node = &self.graph[term.value];
        let number = |value| self.graph.literal(value).map(|literal| to_f64(literal.0));
        let scaled = |value, by: f64| {
            let scale = Some(term.scale * by).filter(|scale| SAFE_SCALES.contains(&scale.abs()))?;
            Some(Term { scale, value, ..term.clone() })
        };
        let times = |(value, by): (Value, Value)| match (number(by), &self.graph[by]) {
            (Some(by), _) => scaled(value, by),
            (None, node) if matches!(node.op, Op::Broadcast(_)) => {
                let factor = node.operands[0];
                let factors = term.factors.iter().copied().chain([factor]).collect();
                let is_number = self.graph.type_of(factor).count().is(1);
                is_number.then_some(Term { scale: term.scale, factors, value })
            }
            _ => None,
        };
        match (&node.op, node.operands.as_slice()) {
            (Op::Binary(Binary::Mul), &[a, b]) => [(a, b), (b, a)].into_iter().find_map(times),
            (Op::Binary(Binary::Div), &[a, b]) => scaled(a, 1.0 / number(b)?),
            _ => None,
        }
    }

    /// The ways to see `value` as a linear map of an operand.
    fn maps(&self, value: Value) -> SmallVec<[(Map<'a>, Value); 2]> {
        let node = &self.graph[value];
        let of = |operand, other| ((&node.op, other, self.graph.type_of(operand)), operand);
        match (&node.op, node.operands.as_slice()) {
            (Op::Binary(Binary::Mul), &[a, b]) => [of(a, Some(b)), of(b, Some(a))].into(),
            (Op::Slice(_) | Op::Reshape(_) | Op::Transpose(_), &[x]) => [of(x, None)][..].into(),
            // A product that something else needs would be computed all the same.
            (op, &[x, weights]) if is_product(op) && self.uses[value.node()] == 1 => {
                [of(x, Some(weights))][..].into()
            }
            _ => SmallVec::new(),
        }
    }

    /// Each term, with its operand, under the map that it shares with the most others.
    fn grouped(&self, terms: Vec<Term>) -> Vec<(Option<Map<'a>>, Group)> {
        let mut votes = FxHashMap::<Map, usize>::default();
        for (map, _) in terms.iter().flat_map(|term| self.maps(term.value)) {
            *votes.entry(map).or_default() += 1;
        }
        let (mut groups, mut positions) = (Vec::new(), FxHashMap::default());
        for term in terms {
            let best = self.maps(term.value).into_iter().max_by_key(|(map, _)| votes[map]);
            let (map, operand) = (best.map(|it| it.0), best.map_or(term.value, |it| it.1));
            let position = *positions.entry(map).or_insert(groups.len());
            if position == groups.len() {
                groups.push((map, Vec::new()));
            }
            groups[position].1.push((term, operand));
        }
        groups
    }
}

pub(super) fn is_product(op: &Op) -> bool {
    matches!(op, Op::MatMul | Op::Conv(ConvPart::Output, _))
}

fn larger(a: f64, b: f64) -> f64 {
    if b.abs() > a.abs() { b } else { a }
}

fn emit(term: &Term, copies: &Copies) -> Tensor {
    let numbers = term.factors.iter().map(|&factor| copies.of(factor).reshaped([].into()));
    match numbers.reduce(|product, number| product * number) {
        Some(product) => copies.of(term.value) * (product * term.scale),
        None => copies.of(term.value) * term.scale,
    }
}
