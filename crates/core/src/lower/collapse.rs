//! Carries a sum of derivatives through a network as one tangent.
//!
//! A residual such as `u_t - a u_xx - b u_yy` is linear in its highest derivatives, and so is each
//! layer. The sum can therefore be taken before the layers, which then need one product for all three
//! (Dangel et al., 2025). A gradient that is taken afterwards shrinks in the same way.
//!
//! A coefficient passes a layer only if it is constant along every axis that the layer mixes. Where it
//! is not finite, neither is the sum, though an infinite one may then give NaN.

use std::iter::{once, repeat_n};

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::reverse::inverse_order;
use super::terms::{Factors, Parts, Term, flattened, times, total};
use crate::graph::{Binary, ConvPart, Graph, Node, Op, Shape, Type, Unary, Value};
use crate::trace::{Copies, apply, tensor_of, value_of};
use crate::{Dim, Tensor};

/// Bounds the recursion, at about 50 layers of three operations each.
const MOST_DEPTH: usize = 150;
/// Terms that may be looked at, for each node of the graph. This keeps the pass linear.
const VISITS_PER_NODE: usize = 32;
/// A coefficient that varies costs a multiplication in each layer that it passes, so its term must
/// have more products of its own than that of the last layer, which is narrow.
const FEWEST_OWN_PRODUCTS: usize = 2;

/// The coefficients that a sum takes along. With fewer, the equations of a system have more in common.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Coefficients {
    Signs,
    /// Plain numbers and learned ones.
    Numbers,
    /// Also those that vary from point to point.
    Fields,
}

/// A function that is linear in one operand: its operation, its other operand, and what decides the
/// linear operand's shape.
type Map<'a> = (&'a Op, Option<Value>, &'a Type);

/// Terms under one map, each with its linear operand.
type Group = Vec<(Term, Value)>;

/// The terms of a sum, with the bits of their scales.
type SumKey = Vec<(u64, Factors, Value)>;

pub(super) struct Collapser<'a> {
    graph: &'a Graph,
    coefficients: Coefficients,
    /// How often each node is read. All its slices count as one read, since a system of equations
    /// slices each of its fields out of one network's output.
    uses: Vec<usize>,
    /// For each node, the longest chain of products that it is linear in, and that are read once.
    own_products: Vec<usize>,
    /// A skip connection asks for the sum of the layers below it twice.
    known: FxHashMap<SumKey, Option<Tensor>>,
    visits_left: usize,
}

impl<'a> Collapser<'a> {
    pub(super) fn new(graph: &'a Graph, coefficients: Coefficients) -> Self {
        let (mut uses, mut sliced) = (graph.use_counts(), vec![false; graph.nodes.len()]);
        for node in graph.nodes.iter().filter(|node| matches!(node.op, Op::Slice(_))) {
            let whole = node.operands[0].node();
            uses[whole] -= usize::from(std::mem::replace(&mut sliced[whole], true));
        }
        let (own_products, known) = (own_products(graph, &uses), FxHashMap::default());
        let visits_left = VISITS_PER_NODE * graph.nodes.len();
        Self { graph, coefficients, uses, own_products, known, visits_left }
    }

    /// `sum` with fewer products, if some of its terms can share one.
    pub(super) fn collapse(&mut self, sum: Value, copies: &Copies) -> Option<Tensor> {
        self.merged(&[sum.into()], copies, 0)
    }

    fn merged(&mut self, terms: &[Term], copies: &Copies, depth: usize) -> Option<Tensor> {
        let mut visits_left = self.visits_left;
        let terms = flattened(terms.iter().cloned(), |term| {
            visits_left = visits_left.checked_sub(1)?;
            self.parts(term, copies)
        });
        self.visits_left = visits_left;
        if visits_left == 0 || depth == MOST_DEPTH {
            return None;
        }
        let (mut pieces, mut left) = (Vec::new(), Vec::new());
        for (map, members) in self.grouped(terms) {
            let shared = map.filter(|_| members.len() > 1);
            match shared.and_then(|map| self.through(map, &members, copies, depth)) {
                Some(piece) => pieces.push(piece),
                None => left.extend(members.into_iter().map(|(term, _)| term)),
            }
        }
        let merged = pieces.into_iter().reduce(|sum, piece| sum + piece)?;
        Some(total(left, copies).into_iter().fold(merged, |sum, rest| sum + rest))
    }

    /// The sum of `members`, as `map` of the sum of their operands, if that saves a product.
    fn through(
        &mut self,
        (op, other, ty): Map,
        members: &[(Term, Value)],
        copies: &Copies,
        depth: usize,
    ) -> Option<Tensor> {
        // With what they have in common taken out, sums that differ by a factor become one node.
        let mut terms: Vec<_> = members.iter().map(|(term, _)| term.clone()).collect();
        let scale = terms.iter().map(|term| term.scale).reduce(larger)?;
        let common = take_common_factors(&mut terms);
        for (term, &(_, operand)) in terms.iter_mut().zip(members) {
            let factors = before_map(&term.factors, op, ty)?;
            *term = Term { scale: term.scale / scale, factors, value: operand };
        }
        let key = terms.iter().map(|it| (it.scale.to_bits(), it.factors.clone(), it.value));
        let key: SumKey = key.collect();
        if !self.known.contains_key(&key) {
            let sum = self.merged(&terms, copies, depth + 1);
            self.known.insert(key.clone(), sum);
        }
        let sum = match self.known[&key].clone() {
            None if is_product(op) => total(terms, copies),
            sum => sum,
        }?;
        let operands: SmallVec<[_; 2]> = once(&sum).chain(other.map(|it| copies.of(it))).collect();
        Some(times(&apply(op.clone(), &operands), scale, &common))
    }

    fn parts(&self, term: &Term, copies: &Copies) -> Option<Parts> {
        let unscaled = || term.unscaled(self.graph).or_else(|| self.unweighted(term, copies));
        let takes_numbers = self.coefficients >= Coefficients::Numbers;
        term.summands(self.graph).or_else(|| Some(smallvec![takes_numbers.then(unscaled)??]))
    }

    /// `term`, with a multiplication by a coefficient moved from its value to its factors.
    fn unweighted(&self, term: &Term, copies: &Copies) -> Option<Term> {
        let node = &self.graph[term.value];
        let (value, factor) = match (&node.op, node.operands.as_slice()) {
            (Op::Binary(Binary::Mul), &[a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(x, by)| Some((x, self.coefficient(x, by, copies)?)))?,
            (Op::Binary(Binary::Div), &[a, b]) if self.graph.literal(b).is_none() => {
                (a, 1.0 / self.coefficient(a, b, copies)?)
            }
            _ => return None,
        };
        let mut factors = term.factors.clone();
        factors.push(value_of(&factor));
        factors.sort();
        Some(Term { scale: term.scale, factors, value })
    }

    /// `by` without its repetitions, if it is worth taking along with `x`.
    fn coefficient(&self, x: Value, by: Value, copies: &Copies) -> Option<Tensor> {
        let node = &self.graph[by];
        let small = copies.of(if let Op::Broadcast(_) = node.op { node.operands[0] } else { by });
        if small.ty.count().is(1) && matches!(node.op, Op::Broadcast(_)) {
            return self.graph.literal(by).is_none().then(|| small.reshaped([].into()));
        }
        // The slope of an activation, or the gain of a channel, is a map and no coefficient.
        let is_by_point = match &small.ty.shape[..] {
            [first, .., last] => !first.is(1) && last.is(1),
            shape => shape.len() == 1,
        };
        let [own, other] = [x, by].map(|value| self.own_products[value.node()]);
        let pays = own >= FEWEST_OWN_PRODUCTS && own > other;
        (self.coefficients == Coefficients::Fields && is_by_point && pays).then(|| small.clone())
    }

    /// The ways to see `term` as a linear map of an operand, which its factors can be moved to.
    fn maps(&self, term: &Term) -> SmallVec<[(Map<'a>, Value); 2]> {
        let node = &self.graph[term.value];
        let of = |operand, other| ((&node.op, other, self.graph.type_of(operand)), operand);
        let mut maps: SmallVec<[(Map, Value); 2]> = match (&node.op, node.operands.as_slice()) {
            (Op::Binary(Binary::Mul), &[a, b]) => [of(a, Some(b)), of(b, Some(a))].into(),
            (Op::Slice(_) | Op::Reshape(_) | Op::Transpose(_), &[x]) => smallvec![of(x, None)],
            // A product that something else needs would be computed all the same.
            (op, &[x, weights]) if is_product(op) && self.uses[term.value.node()] == 1 => {
                smallvec![of(x, Some(weights))]
            }
            _ => SmallVec::new(),
        };
        maps.retain(|&mut ((op, _, ty), _)| before_map(&term.factors, op, ty).is_some());
        maps
    }

    /// Each term, with its operand, under the map that it shares with the most others.
    fn grouped(&self, terms: Vec<Term>) -> Vec<(Option<Map<'a>>, Group)> {
        let mut votes = FxHashMap::<Map, usize>::default();
        for (map, _) in terms.iter().flat_map(|term| self.maps(term)) {
            *votes.entry(map).or_default() += 1;
        }
        let (mut groups, mut positions) = (Vec::new(), FxHashMap::default());
        for term in terms {
            let best = self.maps(&term).into_iter().max_by_key(|(map, _)| votes[map]);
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

fn own_products(graph: &Graph, uses: &[usize]) -> Vec<usize> {
    let mut chains = Vec::with_capacity(graph.nodes.len());
    for (Node { op, operands, .. }, &uses) in graph.nodes.iter().zip(uses) {
        let mut below = operands.iter().map(|operand| chains[operand.node()]);
        let chain = match op {
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => below.max(),
            Op::Binary(Binary::Div) | Op::Unary(Unary::Neg) => below.next(),
            Op::Slice(_) | Op::Reshape(_) | Op::Transpose(_) => below.next(),
            op if is_product(op) && uses == 1 => below.next().map(|chain| chain + 1),
            _ => None,
        };
        chains.push(chain.unwrap_or(0));
    }
    chains
}

fn larger(a: f64, b: f64) -> f64 {
    if b.abs() > a.abs() { b } else { a }
}

/// Removes the factors that all of `terms` have, and gives them.
fn take_common_factors(terms: &mut [Term]) -> Factors {
    let mut common = Factors::new();
    for factor in terms[0].factors.clone() {
        if terms.iter().all(|term| term.factors.contains(&factor)) {
            for Term { factors, .. } in &mut *terms {
                factors.remove(factors.partition_point(|&other| other < factor));
            }
            common.push(factor);
        }
    }
    common
}

/// The factors of the `operand` of `op` that have the effect of these `factors` of its result.
fn before_map(factors: &[Value], op: &Op, operand: &Type) -> Option<Factors> {
    let moved = |factor: Tensor| {
        let (shape, rank) = (&factor.ty.shape, factor.rank());
        // It is constant along the axes from this one on.
        let varying = shape.iter().rposition(|length| !length.is(1)).map_or(0, |axis| axis + 1);
        let passes = match op {
            _ if rank == 0 => true,
            Op::Binary(Binary::Mul) => true,
            Op::MatMul => varying < rank,
            Op::Conv(..) => varying <= 1,
            Op::Slice(span) => shape[span.axis].is(1),
            Op::Transpose(order) => return Some(factor.permuted(inverse_order(order))),
            Op::Reshape(result) => return before_reshape(&factor, varying, &operand.shape, result),
            _ => false,
        };
        passes.then_some(factor)
    };
    let factors = factors.iter().map(|&factor| Some(value_of(&moved(tensor_of(factor))?)));
    let mut factors: Factors = factors.collect::<Option<_>>()?;
    factors.sort();
    Some(factors)
}

/// Repeats `factor` over the fewest leading axes, at least `varying`, that are whole axes of both shapes.
fn before_reshape(
    factor: &Tensor,
    varying: usize,
    operand: &[Dim],
    result: &[Dim],
) -> Option<Tensor> {
    let leading = |shape: &[Dim], axes: usize| -> Shape {
        shape[..axes].iter().cloned().chain(repeat_n(1.into(), shape.len() - axes)).collect()
    };
    (varying..=result.len()).find_map(|axes| {
        let count = Dim::product(&result[..axes]);
        let before = (0..=operand.len()).find(|&axes| Dim::product(&operand[..axes]) == count)?;
        Some(factor.expanded(&leading(result, axes)).reshaped(leading(operand, before)))
    })
}
