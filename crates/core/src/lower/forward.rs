//! Forward mode: each primitive's tangent, written in tensor operations and linear in the tangents.

use std::f64::consts::FRAC_2_SQRT_PI;

use rustc_hash::FxHashMap;

use super::region::{Region, Visit};
use super::{add, implicit, linalg, loops, or_zeros};
use crate::graph::{Binary, Graph, Op, Reduction, Unary, Value};
use crate::trace::{apply, apply_all, inline, require, value_of};
use crate::{Dim, Tensor};

/// The tangents of `y` when each of `x` moves along its `dx`. `None` is zero.
pub(super) fn tangents(x: &[Tensor], dx: &[Tensor], y: &[Tensor]) -> Vec<Option<Tensor>> {
    nested_tangents(x, dx, y, &[])
}

/// The same, where `takes_whole` marks the nodes of the current graph that get no slope of their own.
pub(super) fn nested_tangents(
    x: &[Tensor],
    dx: &[Tensor],
    y: &[Tensor],
    takes_whole: &[bool],
) -> Vec<Option<Tensor>> {
    let region = Region::new(x, y);
    let mut known = FxHashMap::<Value, Tangent>::default();
    let learn = |known: &mut FxHashMap<_, Tangent>, value, term: Tangent| {
        let sum = match known.remove(&value) {
            Some(earlier) => Tangent::from(earlier.whole() + term.whole()),
            None => term,
        };
        known.insert(value, sum);
    };
    for (&argument, direction) in region.arguments.iter().zip(dx) {
        learn(&mut known, argument, direction.clone().into());
    }
    for visit in region.visits() {
        let dx: Vec<_> = visit.node.operands.iter().map(|value| known.get(value)).collect();
        let differentiable = visit.outputs.iter().any(|output| output.dtype().is_float());
        if !differentiable || dx.iter().all(Option::is_none) {
            continue;
        }
        let is_whole = visit.output_values().any(|it| takes_whole.get(it.node()) == Some(&true));
        let base = common_base(&visit.node.op, &dx).filter(|_| !is_whole);
        let part = if base.is_some() { Tangent::factor } else { Tangent::whole };
        let dy = node_tangents(&visit, dx.iter().map(|dx| dx.map(part)).collect());
        for (output, dy) in visit.output_values().zip(dy) {
            let Some(dy) = dy else { continue };
            let tangent = match base.clone() {
                Some(base) => Tangent { base, factor: Some(dy) },
                None => dy.into(),
            };
            learn(&mut known, output, tangent);
        }
    }
    region.results.iter().map(|result| known.get(result).map(Tangent::whole)).collect()
}

/// A tangent, as `base * factor`.
///
/// Through an elementwise function of one array, only the factor changes. It becomes the function's
/// slope, which is computed once for all directions and for the reverse pass.
struct Tangent {
    base: Tensor,
    factor: Option<Tensor>,
}

impl From<Tensor> for Tangent {
    fn from(base: Tensor) -> Self {
        Self { base, factor: None }
    }
}

impl Tangent {
    fn whole(&self) -> Tensor {
        self.factor.iter().fold(self.base.clone(), |base, factor| base * factor)
    }

    fn factor(&self) -> Tensor {
        self.factor.clone().unwrap_or_else(|| self.base.ones_like())
    }
}

/// The base that all of `dx` share, if the rule of `op` only scales it. Rules that divide or select
/// take whole tangents: a reciprocal can overflow, and a product lets a masked NaN through.
fn common_base(op: &Op, dx: &[Option<&Tangent>]) -> Option<Tensor> {
    let scales = match op {
        // Where `tanh` is a whole activation, its tangent does more for this rule than a slope would.
        Op::Unary(Unary::SechSquared) => dx[0]?.factor.is_some(),
        Op::Unary(op) => !matches!(op, Unary::Log | Unary::Log1p | Unary::Atan),
        Op::Binary(op) => matches!(op, Binary::Add | Binary::Sub | Binary::Mul),
        _ => false,
    };
    let mut bases = dx.iter().flatten().map(|dx| &dx.base);
    let first = bases.next().filter(|_| scales)?;
    bases.all(|base| value_of(base) == value_of(first)).then(|| first.clone())
}

fn node_tangents(visit: &Visit, mut dx: Vec<Option<Tensor>>) -> Vec<Option<Tensor>> {
    let (op, x, y) = (&visit.node.op, visit.operands.as_slice(), &visit.outputs[0]);
    let same_op = |operands: &[&Tensor]| apply(op.clone(), operands);
    let first = dx[0].clone();
    let tangent = match op {
        Op::Unary(op) => first.and_then(|dx| unary(*op, &x[0], y, &dx)),
        Op::Binary(op) => binary(*op, (&x[0], &x[1]), y, (first, dx[1].take())),
        Op::Select => Some(select(&x[0], dx[1].take(), dx[2].take())),
        Op::Cast(_)
        | Op::Broadcast(_)
        | Op::Reshape(_)
        | Op::Transpose(_)
        | Op::Slice(_)
        | Op::Unslice(..)
        | Op::Pad(_)
        | Op::Unpad(_)
        | Op::Reduce(Reduction::Sum, _)
        | Op::CumulativeSum { .. }
        | Op::Fourier(..)
        | Op::AllReduce(_)
        | Op::AveragePool(_)
        | Op::AverageUnpool(_) => first.map(|dx| same_op(&[&dx])),
        Op::Gather(_) | Op::Scatter(Reduction::Sum, ..) => first.map(|dx| same_op(&[&dx, &x[1]])),
        Op::Concat(_) => apply_all(op.clone(), &or_zeros(dx, x)).pop(),
        Op::MatMul | Op::Conv(..) => add(
            first.map(|da| same_op(&[&da, &x[1]])),
            dx[1].take().map(|db| same_op(&[&x[0], &db])),
        ),
        Op::SparseProduct(_) => dx.iter().enumerate().fold(None, |sum, (factor, dx)| {
            let term = dx.as_ref().map(|dx| {
                let mut operands = Vec::from_iter(x);
                operands[factor] = dx;
                same_op(&operands)
            });
            add(sum, term)
        }),
        Op::Reduce(_, axes) => first.map(|dx| {
            mean_of_winners(&x[0].equal(y), &dx, |values| values.reduced(Reduction::Sum, axes))
        }),
        Op::Scatter(_, axis, length) => first.map(|dx| {
            let winners = x[0].equal(apply(Op::Gather(*axis), &[y, &x[1]]));
            let sum = Op::Scatter(Reduction::Sum, *axis, length.clone());
            mean_of_winners(&winners, &dx, |values| apply(sum.clone(), &[values, &x[1]]))
        }),
        Op::MaxPool(spec) => first.map(|dx| {
            let planes = |of: &Tensor| {
                let (kept, pooled) = of.ty.shape.split_at(of.rank() - spec.axes.len());
                of.reshaped(kept.iter().cloned().chain([Dim::product(pooled)]).collect())
            };
            planes(&dx).take_along(-1, &planes(&visit.outputs[1])).reshaped(y.ty.shape.clone())
        }),
        Op::Mark => first,
        Op::StopGradient | Op::Compare(_) | Op::ArgMax(_) | Op::ArgSort | Op::Check(_) => None,
        Op::Linalg(kind) => return linalg::tangents(*kind, x, &visit.outputs, &dx),
        Op::Implicit(solve) => implicit::tangent(solve, x, y, &dx),
        Op::Custom(rule) => return custom(rule, visit, dx),
        Op::Scan(scan) => return loops::tangents(scan, x, &visit.outputs, &dx),
        Op::Input(..)
        | Op::Call(_)
        | Op::Placeholder(_)
        | Op::Constant(_)
        | Op::Size(_)
        | Op::Iota(_)
        | Op::Transform(_)
        | Op::Tiled(_)
        | Op::Fused(_) => unreachable!("{op:?} has no operands, or is not found while lowering"),
    };
    vec![tangent]
}

fn unary(op: Unary, x: &Tensor, y: &Tensor, dx: &Tensor) -> Option<Tensor> {
    let bell = || (-x.square()).exp() * FRAC_2_SQRT_PI;
    Some(match op {
        Unary::Neg => -dx,
        Unary::Abs => dx * x.sign(),
        Unary::Sqrt => dx * (0.5 / y),
        Unary::Exp => dx * y,
        Unary::Expm1 => dx * x.exp(),
        Unary::Log => dx / x,
        Unary::Log1p => dx / (x + 1),
        Unary::Sin => dx * x.cos(),
        Unary::Cos => -(dx * x.sin()),
        Unary::Tan => dx * (y.square() + 1),
        Unary::Atan => dx / (x.square() + 1),
        Unary::Sinh => dx * x.cosh(),
        Unary::Cosh => dx * x.sinh(),
        // None of these subtracts from 1, which would lose the tails.
        Unary::Tanh => dx * x.unary("sech²", Unary::SechSquared),
        // It starts from the tangent of `tanh`, which is there already.
        Unary::SechSquared => dx * y * x.tanh() * -2,
        Unary::Sigmoid => dx * (y * (-x).sigmoid()),
        Unary::Softplus => dx * x.sigmoid(),
        Unary::Erf => dx * bell(),
        Unary::Erfc => -(dx * bell()),
        Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Not => return None,
    })
}

fn binary(
    op: Binary,
    (a, b): (&Tensor, &Tensor),
    y: &Tensor,
    (da, db): (Option<Tensor>, Option<Tensor>),
) -> Option<Tensor> {
    match op {
        Binary::Add => add(da, db),
        Binary::Sub => add(da, db.map(|db| -db)),
        Binary::Mul => add(da.map(|da| da * b), db.map(|db| db * a)),
        Binary::Div => add(da, db.map(|db| -(db * y))).map(|numerator| numerator / b),
        Binary::Pow => {
            // At a zero base, the plain forms give 0 × ∞ where the limit is 0.
            let by_base = |da: Tensor| da * (b * (a.equal(0) & b.equal(0)).select(1, a).pow(b - 1));
            let by_exponent = |db: Tensor| db * (y * a.equal(0).select(1, a).log());
            add(da.map(by_base), db.map(by_exponent))
        }
        Binary::Max | Binary::Min => {
            let first_wins = if op == Binary::Max { a.greater(b) } else { a.less(b) };
            let shared = add(da.clone(), db.clone())? * 0.5;
            Some(a.equal(b).select(shared, select(&first_wins, da, db)))
        }
        Binary::Atan2 => add(da.map(|da| da * b), db.map(|db| -(db * a)))
            .map(|numerator| numerator / (a.square() + b.square())),
        Binary::RandomBits => None,
    }
}

fn select(mask: &Tensor, if_true: Option<Tensor>, if_false: Option<Tensor>) -> Tensor {
    match (if_true, if_false) {
        (Some(a), Some(b)) => mask.select(a, b),
        (Some(a), None) => mask.select(a, 0),
        (None, Some(b)) => mask.select(0, b),
        (None, None) => unreachable!("a mask has no tangent, so a branch has one"),
    }
}

/// The tangent of a maximum or minimum: tied winners share equally.
fn mean_of_winners(winners: &Tensor, dx: &Tensor, sum: impl Fn(&Tensor) -> Tensor) -> Tensor {
    sum(&winners.select(dx, 0)) / sum(&winners.cast(dx.dtype())).maximum(1)
}

fn custom(rule: &Graph, visit: &Visit, mut dx: Vec<Option<Tensor>>) -> Vec<Option<Tensor>> {
    let results = visit.outputs.len();
    let arguments = rule.inputs.len() - visit.operands.len();
    require!(
        dx[..results].iter().all(Option::is_none),
        Invalid: "custom_jvp: the function captures a tensor that is being differentiated: pass it as \
         part of the argument"
    );
    let (x, captured) = visit.operands[results..].split_at(arguments);
    let dx: Vec<_> = dx.drain(results..results + arguments).collect();
    if dx.iter().all(Option::is_none) {
        return vec![None; results];
    }
    // The rule sees this node's own outputs, so differentiating it uses the rule again.
    let dy = inline(rule, &[x, &visit.outputs, &or_zeros(dx, x), captured].concat());
    dy.into_iter().map(|dy| Some(dy).filter(|dy| dy.dtype().is_float())).collect()
}
