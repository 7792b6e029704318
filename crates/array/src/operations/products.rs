//! Products of vectors and matrices, and their diagonals.

use tritonia_core::{DType, Dim, Pad, Result, Tensor, bail, ensure};

use super::arithmetic::is_mask;
use super::create::diagonal_offsets;
use super::shape::{merged, moved, with_rank};
use crate::argument::Argument;
use crate::call::{Call, axes_among};
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("cross", One(cross)),
    ("diag", One(diag)),
    ("diagonal", One(diagonal)),
    ("dot", One(|c| product(c, |a, b| contract_one(a, b, b.rank().saturating_sub(2))))),
    ("einsum", One(|c| counting(c, c.rest(1), |operands| Tensor::einsum(c.text(0)?, &operands)))),
    ("inner", One(|c| product(c, |a, b| contract_one(a, b, b.rank().saturating_sub(1))))),
    ("kron", One(|c| product(c, |a, b| Ok(kronecker(a, b))))),
    ("matmul", One(|c| product(c, |a, b| Ok(a.matmul(b))))),
    ("outer", One(|c| product(c, |a, b| Ok(a.flatten(0).outer(&b.flatten(0)))))),
    ("tensordot", One(|c| product(c, |a, b| tensordot(a, b, c.get(2))))),
    ("trace", One(|c| Ok(diagonal(c)?.sum_over(-1)))),
    ("vecdot", One(|c| product(c, |a, b| Ok(axis_last(c, a)?.dot(&axis_last(c, b)?))))),
];

/// `f` of the promoted operands. Masks take part as counts, and give a mask.
fn counting(
    c: &Call,
    arguments: &[Argument],
    f: impl FnOnce(Vec<Tensor>) -> Result<Tensor>,
) -> Result<Tensor> {
    let operands = c.promote(arguments, Kind::Bool)?;
    if !operands.iter().any(is_mask) {
        return f(operands);
    }
    Ok(f(operands.iter().map(|mask| mask.cast(DType::I64)).collect())?.cast(DType::Bool))
}

fn product(c: &Call, f: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let Some(pair) = c.rest(0).get(..2) else { bail!(Argument: "needs two arrays") };
    counting(c, pair, |operands| f(&operands[0], &operands[1]))
}

/// With the axis that the third argument names at the end.
fn axis_last(c: &Call, x: &Tensor) -> Result<Tensor> {
    Ok(moved(x, &[c.axis(2, x.rank())?], &[x.rank() as isize - 1]))
}

/// Sums the last axis of `a` against an axis of `b`. A number only scales.
fn contract_one(a: &Tensor, b: &Tensor, axis: usize) -> Result<Tensor> {
    if a.rank() == 0 || b.rank() == 0 {
        return Ok(a * b);
    }
    contract(a, b, &[a.rank() as isize - 1], &[axis as isize])
}

/// `axes` is a count, or a list of axes for each array.
fn tensordot(a: &Tensor, b: &Tensor, axes: &Argument) -> Result<Tensor> {
    if let [left, right] = axes.items() {
        return contract(a, b, &axes_among(left, a.rank())?, &axes_among(right, b.rank())?);
    }
    let (count, rank) = (axes.number()? as isize, a.rank() as isize);
    let fits = (0..=rank.min(b.rank() as isize)).contains(&count);
    ensure!(fits, Shape: "{:?} and {:?} do not have {count} axes to sum", a.dims(), b.dims());
    contract(a, b, &Vec::from_iter(rank - count..rank), &Vec::from_iter(0..count))
}

fn contract(a: &Tensor, b: &Tensor, left: &[isize], right: &[isize]) -> Result<Tensor> {
    let fits = left.len() == right.len()
        && left.iter().zip(right).all(|(&i, &j)| a.dim(i).matches(&b.dim(j)));
    let shapes = (a.dims(), b.dims());
    ensure!(fits, Shape: "axes {left:?} of {:?} do not match axes {right:?} of {:?}", shapes.0, shapes.1);
    let (count, kept) = (left.len(), a.rank() - left.len());
    let a = moved(a, left, &Vec::from_iter(kept as isize..a.rank() as isize));
    let b = moved(b, right, &Vec::from_iter(0..count as isize));
    let (rows, columns) = (&a.dims()[..kept], &b.dims()[count..]);
    let matrix = b.reshape([Dim::product(&b.dims()[..count]), Dim::product(columns)]);
    Ok(a.reshape(merged(&a.dims(), kept, count)).matmul(&matrix).reshape([rows, columns].concat()))
}

fn kronecker(a: &Tensor, b: &Tensor) -> Tensor {
    let (a, b) = (with_rank(a, b.rank()), with_rank(b, a.rank()));
    let coarse = a.reshape(a.dims().into_iter().flat_map(|length| [length, 1.into()]));
    let fine = b.reshape(b.dims().into_iter().flat_map(|length| [1.into(), length]));
    (coarse * fine).reshape(a.dims().into_iter().zip(b.dims()).map(|(m, n)| m * n))
}

/// `a, b, axis`
fn cross(c: &Call) -> Result<Tensor> {
    let [a, b] = c.operands([0, 1], Kind::Integer)?;
    let (a, b) = (axis_last(c, &a)?, axis_last(c, &b)?);
    let fits = a.dim(-1).matches(&3.into()) && b.dim(-1).matches(&3.into());
    ensure!(fits, Shape: "needs vectors of length 3, not {} and {}", a.dim(-1), b.dim(-1));
    let minor = |i, j| a.at(-1, i) * b.at(-1, j) - a.at(-1, j) * b.at(-1, i);
    let components = [minor(1, 2), minor(2, 0), minor(0, 1)];
    Ok(Tensor::stack(&components, c.axis(2, components[0].rank() + 1)?))
}

/// `x, offset, the axis of the rows, the axis of the columns`
fn diagonal(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    let axes = [c.axis(2, x.rank())?, c.axis(3, x.rank())?];
    ensure!(axes[0] != axes[1], "axis {} is named twice", axes[0]);
    let last = x.rank() as isize - 1;
    Ok(last_diagonal(&moved(&x, &axes, &[last - 1, last]), &c.position(1)?))
}

fn last_diagonal(x: &Tensor, offset: &Dim) -> Tensor {
    let (row, column, width) = ((offset * -1).max(0), offset.max(0), x.dim(-1));
    let count = (x.dim(-2) - &row).min(&width - &column).max(0);
    let positions = Tensor::arange(count, DType::I64) * (&width + 1) + (row * width + column);
    x.flatten(-2).take(-1, &positions)
}

/// `a vector or a matrix, offset`
fn diag(c: &Call) -> Result<Tensor> {
    let (x, offset) = (c.array(0)?, c.position(1)?);
    if x.rank() == 2 {
        return Ok(last_diagonal(&x, &offset));
    }
    ensure!(x.rank() == 1, Shape: "needs a vector or a matrix, not {:?}", x.dims());
    let row = x.pad(0, (offset.max(0), (&offset * -1).max(0)), Pad::ZERO);
    Ok(diagonal_offsets(row.dim(0), row.dim(0)).equal(offset).select(row, 0))
}
