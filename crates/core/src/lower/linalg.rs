//! The derivative and batching rules of solvers and decompositions.

use super::add;
use crate::graph::{Linalg, Op};
use crate::tensor::solving::{diagonal, epsilon, identity, insist, solved};
use crate::trace::apply;
use crate::{DType, Dim, Pad, Tensor};

pub(super) fn tangents(
    kind: Linalg,
    x: &[Tensor],
    y: &[Tensor],
    dx: &[Option<Tensor>],
) -> Vec<Option<Tensor>> {
    let less = |b: &Option<Tensor>, term: Option<Tensor>| add(b.clone(), term.map(|term| -term));
    match (kind, dx) {
        (Linalg::Solve, [da, db]) => {
            vec![less(db, da.as_ref().map(|da| da.matmul(&y[0]))).map(|side| solved(&x[0], &side))]
        }
        (Linalg::Tridiagonal, [bands @ .., db]) => {
            // A select, since the ends that the matrix lacks may hold anything.
            let term = |(band, offset): (&Option<Tensor>, isize)| {
                let inside = shifted(&y[0].ones_like(), offset).greater(0);
                band.as_ref().map(|band| inside.select(band, 0) * shifted(&y[0], offset))
            };
            let side = less(db, bands.iter().zip(-1..).map(term).fold(None, add));
            vec![side.map(|side| apply(Op::Linalg(kind), &[&x[0], &x[1], &x[2], &side]))]
        }
        (Linalg::Determinant, [Some(da)]) => {
            let inverse = solved(&x[0], &identity(&x[0]).cast(da.dtype()).expanded(&da.ty.shape));
            let relative = (inverse.transpose() * da).sum_over([-2, -1]);
            vec![Some(&y[0] * &relative), None, Some(relative)]
        }
        (Linalg::Cholesky, [Some(da)]) => {
            let inner = solved(&y[0], &solved(&y[0], da).transpose());
            let halved = identity(da).select(&inner * 0.5, is_below(da).select(&inner, 0));
            vec![Some(y[0].matmul(&halved))]
        }
        (Linalg::Eigh, [Some(da)]) => {
            let turned = y[1].transpose().matmul(&da.matmul(&y[1]));
            let gaps = inverse_gaps(&y[0], "eigh: equal eigenvalues");
            vec![Some(diagonal(&turned)), Some(y[1].matmul(&(gaps * turned)))]
        }
        (Linalg::Svd, [Some(da)]) => singular_tangents(da, [&y[0], &y[1], &y[2]]).map(Some).into(),
        (Linalg::Qr, [Some(da)]) => {
            let (q, r) = (&y[0], &y[1]);
            let divided = solved(&r.transpose(), &da.transpose()).transpose();
            let turned = q.transpose().matmul(&divided);
            let below = is_below(r).select(&turned, 0);
            let upper = turned - &below + below.transpose();
            vec![Some(divided - q.matmul(&upper)), Some(upper.matmul(r))]
        }
        _ => unreachable!("{kind:?} is not found while lowering"),
    }
}

/// Element `i` is `x[i + offset]`, or 0.
fn shifted(x: &Tensor, offset: isize) -> Tensor {
    x.pad(-1, (1, 1), Pad::ZERO).slice_by(-1, 1 + offset, x.dim(-1), 1)
}

fn is_below(square: &Tensor) -> Tensor {
    let positions = Tensor::arange(square.dim(-1), DType::I64);
    positions.unsqueeze(1).greater(&positions)
}

/// What rounding may have moved each of these eigenvalues or singular values by.
fn resolution(values: &Tensor) -> Tensor {
    values.abs().max_over(-1).unsqueeze(-1) * (8.0 * epsilon(values.dtype()))
}

/// `1 / (values[j] - values[i])`, and 0 on the diagonal.
fn inverse_gaps(values: &Tensor, cause: &str) -> Tensor {
    let gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
    let is_own = identity(&gaps);
    let are_apart = &is_own | !gaps.abs().less_equal(resolution(values).unsqueeze(-1));
    let message = format!("{cause} have vectors with no derivative");
    is_own.select(0, 1.0 / insist(&are_apart, &message, &is_own.select(1, gaps)))
}

fn singular_tangents(da: &Tensor, [u, s, v]: [&Tensor; 3]) -> [Tensor; 3] {
    let turned = u.transpose().matmul(&da.matmul(v));
    let (columns, rows) = (s.unsqueeze(-2), s.unsqueeze(-1));
    let gaps = inverse_gaps(s, "svd: equal singular values")
        / identity(&turned).select(1, &columns + &rows);
    let side = |own: &Tensor, other: &Tensor, da: &Tensor, turned: &Tensor| {
        let weighted = turned * &columns;
        let within = own.matmul(&(&gaps * (&weighted + weighted.transpose())));
        if own.dim(-2) == own.dim(-1) {
            return within;
        }
        // The part that leaves the span of the vectors, if they do not span all.
        let has_room = Tensor::from_dim(own.dim(-2) - own.dim(-1), DType::I64).greater(0);
        let is_sound = !&has_room | !s.less_equal(resolution(s));
        let message = "svd: a singular value of 0 has vectors with no derivative";
        let divisor = insist(&is_sound, message, &has_room.select(s, 1)).unsqueeze(-2);
        within + has_room.select((da.matmul(other) - own.matmul(turned)) / divisor, 0)
    };
    [side(u, v, da, &turned), diagonal(&turned), side(v, u, &da.transpose(), &turned.transpose())]
}

/// The cotangent of the right side, which is the last operand.
pub(super) fn cotangent(kind: Linalg, x: &[Tensor], dy: &Tensor) -> Tensor {
    if kind == Linalg::Solve {
        return solved(&x[0].transpose(), dy);
    }
    apply(Op::Linalg(kind), &[&shifted(&x[2], -1), &x[1], &shifted(&x[0], 1), dy])
}

/// Solves a batch of right sides with one matrix, as further columns.
pub(super) fn solved_for_each(a: &Tensor, sides: &Tensor) -> Tensor {
    let last = sides.rank() - 1;
    let beside = sides.permuted((1..=last).chain([0]));
    let mut shape = beside.ty.shape[..last - 1].to_vec();
    shape.push(Dim::product(&beside.ty.shape[last - 1..]));
    let x = solved(a, &beside.reshaped(shape.into()));
    x.reshaped(beside.ty.shape.clone()).permuted([last].into_iter().chain(0..last))
}
