//! The same elements in another shape or order.

use tritonia_core::internal::current;
use tritonia_core::{Dim, Result, Tensor, compile, ensure};

use crate::argument::read;
use crate::call::{Call, axes_among, axis_among};
use crate::promotion::joint_shape;
use crate::rule::Rule::{Direct, One, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("atleast_1d", Direct(|c| Ok(with_rank(&c.array(0)?, 1)))),
    ("atleast_2d", Direct(|c| Ok(with_rank(&c.array(0)?, 2)))),
    ("broadcast_arrays", Several(|c| compile(|| broadcast_arrays(c)))),
    ("broadcast_to", One(|c| Ok(c.array(0)?.broadcast_to(c.shape(1)?)))),
    ("expand_dims", Direct(expand_dims)),
    ("flip", One(flip)),
    ("matrix_transpose", One(|c| Ok(c.array(0)?.transpose()))),
    ("moveaxis", One(move_axes)),
    ("permute_dims", One(permute)),
    ("ravel", Direct(|c| Ok(c.array(0)?.flatten(0)))),
    ("reshape", Direct(|c| Ok(c.array(0)?.reshape(c.get(1).wholes()?)))),
    ("roll", One(roll)),
    ("squeeze", Direct(squeeze)),
    (
        "swapaxes",
        One(|c| {
            c.array(0).and_then(|x| Ok(x.swap_axes(c.axis(1, x.rank())?, c.axis(2, x.rank())?)))
        }),
    ),
];

/// With leading axes of length 1, up to `rank`.
pub(super) fn with_rank(x: &Tensor, rank: usize) -> Tensor {
    (x.rank()..rank).fold(x.clone(), |x, _| x.unsqueeze(0))
}

/// `shape` with `count` axes from `first` on as one.
pub(super) fn merged(shape: &[Dim], first: usize, count: usize) -> Vec<Dim> {
    let (run, after) = shape[first..].split_at(count);
    [&shape[..first], &[Dim::product(run)], after].concat()
}

/// The order that takes the axes `from` to the places `to`, and keeps the order of the others.
pub(super) fn order_moving(rank: usize, from: &[isize], to: &[isize]) -> Vec<isize> {
    let mut others = (0..rank as isize).filter(|axis| !from.contains(axis));
    let source = |place| to.iter().position(|&it| it == place).map(|at| from[at]);
    (0..rank as isize).filter_map(|place| source(place).or_else(|| others.next())).collect()
}

pub(super) fn moved(x: &Tensor, from: &[isize], to: &[isize]) -> Tensor {
    x.permute(order_moving(x.rank(), from, to))
}

/// `x, sources, destinations`
fn move_axes(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    let (from, to) = (axes_among(c.get(1), x.rank())?, axes_among(c.get(2), x.rank())?);
    ensure!(from.len() == to.len(), "{} axes cannot move to {} places", from.len(), to.len());
    Ok(moved(&x, &from, &to))
}

/// `x, order`, which is reversed if it is left out.
fn permute(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    let mut order = c.axes(1, x.rank())?;
    if !c.has(1) {
        order.reverse();
    }
    Ok(x.permute(order))
}

/// `x, the new axes of the result`
fn expand_dims(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    let mut axes = axes_among(c.get(1), x.rank() + c.get(1).wholes()?.len())?;
    axes.sort_unstable();
    Ok(axes.into_iter().fold(x, |x, axis| x.unsqueeze(axis)))
}

/// `x, axes`
fn squeeze(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    let mut axes = c.axes(1, x.rank())?;
    axes.retain(|&axis| c.has(1) || current(&x.dim(axis)) == 1);
    axes.sort_unstable();
    Ok(axes.into_iter().rfold(x, |x, axis| x.squeeze(axis)))
}

/// `x, axes`
fn flip(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    Ok(c.axes(1, x.rank())?.into_iter().fold(x, |x, axis| x.flip(axis)))
}

fn broadcast_arrays(c: &Call) -> Result<Vec<Tensor>> {
    let arrays = (0..c.rest(0).len()).map(|at| c.array(at)).collect::<Result<Vec<_>>>()?;
    let shape = joint_shape(arrays.iter().map(Tensor::dims));
    Ok(arrays.iter().map(|x| x.broadcast_to(&shape)).collect())
}

/// `x, shifts, axes`. With no axes it rolls the flattened array.
fn roll(c: &Call) -> Result<Tensor> {
    let (own, shifts) = (c.array(0)?, c.get(1).wholes()?);
    let (mut x, axes) =
        if c.has(2) { (own.clone(), c.get(2).wholes()?) } else { (own.flatten(0), vec![0.into()]) };
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    let fits = axes.len() == count || axes.len() == 1;
    ensure!(fits, "{} shifts do not fit {} axes", shifts.len(), axes.len());
    for (shift, axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
        x = x.roll(axis_among(read(axis), x.rank())?, c.freed(shift.clone()));
    }
    Ok(x.reshape(own.dims()))
}
