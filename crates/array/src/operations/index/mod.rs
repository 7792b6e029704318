//! Reading and writing by index.

mod selection;
mod update;

use selection::{Selection, from_start, true_positions};
use tritonia_core::internal::{current, lengths};
use tritonia_core::{Dim, Result, Tensor, ensure};
use update::{Update, update};

use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::{One, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("index", One(index)),
    ("index_add", One(|c| update(c, Update::Add))),
    ("index_max", One(|c| update(c, Update::Max))),
    ("index_min", One(|c| update(c, Update::Min))),
    ("index_multiply", One(|c| update(c, Update::Multiply))),
    ("index_set", One(|c| update(c, Update::Set))),
    ("nonzero", Several(nonzero)),
    ("scatter_add", One(|c| scatter(c, |x, axis, to, length| x.scatter_add(axis, to, length)))),
    ("scatter_max", One(|c| scatter(c, |x, axis, to, length| x.scatter_max(axis, to, length)))),
    ("take", One(take)),
    ("take_along_axis", One(take_along_axis)),
];

/// `x, index...`
pub(super) fn index(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    Ok(Selection::new(c, &x, c.rest(1))?.read(x))
}

/// `x, indices, axis`
fn take(c: &Call) -> Result<Tensor> {
    let (x, axis) = c.along(2)?;
    Ok(x.take(axis, &from_start(&c.indices(1)?, &x.dim(axis))))
}

/// `x, indices, axis`
fn take_along_axis(c: &Call) -> Result<Tensor> {
    let ((x, axis), indices) = (c.along(2)?, c.indices(1)?);
    let fits = indices.rank() == x.rank();
    ensure!(fits, Shape: "indices {:?} need as many axes as {:?}", indices.dims(), x.dims());
    let shape = (0..).zip(x.dims().into_iter().zip(indices.dims())).map(|(at, (own, given))| {
        if at != axis && current(&own) == 1 && current(&given) != 1 { given } else { own }
    });
    Ok(x.broadcast_to(shape).take_along(axis, &from_start(&indices, &x.dim(axis))))
}

/// `x, indices, length, axis`
fn scatter(c: &Call, f: fn(&Tensor, isize, &Tensor, Dim) -> Tensor) -> Result<Tensor> {
    let x = c.operand(0, Kind::Integer)?;
    Ok(f(&x, c.axis(3, x.rank())?, &c.indices(1)?, c.length(2)?))
}

fn nonzero(c: &Call) -> Result<Vec<Tensor>> {
    let x = c.array(0)?;
    ensure!(x.rank() > 0, Shape: "needs an array with an axis");
    let flat = true_positions(&x)?;
    let shape: Vec<_> = lengths(&x).map(|length| length as i64).collect();
    let along = |axis: usize| {
        let stride: i64 = shape[axis + 1..].iter().product();
        Tensor::vector(&flat.iter().map(|at| at / stride % shape[axis]).collect::<Vec<_>>())
    };
    Ok((0..shape.len()).map(along).collect())
}
