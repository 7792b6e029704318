//! Making arrays.

use tritonia_core::internal::current;
use tritonia_core::{DType, Dim, Result, Tensor, bail, compile, ensure};
use tritonia_formulas::along;

use crate::argument::Argument;
use crate::call::Call;
use crate::promotion::{Kind, common_type};
use crate::rule::Rule::{Direct, One, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("arange", One(arange)),
    ("asarray", Direct(|c| value(c, 0, 1))),
    ("eye", One(eye)),
    ("full", One(|c| Ok(value(c, 1, 2)?.broadcast_to(c.shape(0)?)))),
    ("full_like", One(full_like)),
    ("linspace", One(linspace)),
    ("meshgrid", Several(|c| compile(|| meshgrid(c)))),
    ("one_hot", One(|c| c.typed(c.indices(0)?.one_hot(c.length(1)?), 2))),
    ("tril", One(|c| triangle(c, |offsets, k| offsets.less_equal(k)))),
    ("triu", One(|c| triangle(c, |offsets, k| offsets.greater_equal(k)))),
];

/// An argument in the type that another names, or else in its own.
fn value(c: &Call, at: usize, dtype_at: usize) -> Result<Tensor> {
    c.dtype(dtype_at)?.map_or_else(|| c.array(at), |dtype| c.cast(c.get(at), dtype))
}

/// `x, value, dtype`
fn full_like(c: &Call) -> Result<Tensor> {
    let x = c.array(0)?;
    Ok(c.cast(c.get(1), c.dtype(2)?.unwrap_or(x.dtype()))?.broadcast_to(x.dims()))
}

/// `start, stop, step, dtype`
fn arange(c: &Call) -> Result<Tensor> {
    let step = c.get(2).number()?;
    ensure!(step != 0.0, "the step must not be 0");
    let (count, dtype) = match [0, 1, 2].map(|at| c.get(at).whole()) {
        [Ok(start), Ok(stop), Ok(step)] => {
            (positions_between(&start, &stop, current(&step)), DType::I64)
        }
        _ => {
            let count = ((c.get(1).number()? - c.get(0).number()?) / step).ceil();
            ensure!(count.is_finite(), "the range must be finite");
            (Dim::from(count.max(0.0) as i64), DType::F64)
        }
    };
    let steps = Tensor::arange(c.checked_length(count)?, dtype) * c.cast(c.get(2), dtype)?;
    c.typed(steps + c.cast(c.get(0), dtype)?, 3)
}

/// The length of a range. Shape rules refuse the lengths that would make it negative.
pub(super) fn positions_between(start: &Dim, stop: &Dim, step: i64) -> Dim {
    let distance = (stop - start) * step.signum();
    if current(&distance) <= 0 {
        // A plan takes its free lengths to be at least 1, so this one must be fixed.
        return distance.get().into();
    }
    match step.saturating_abs() {
        1 => distance,
        stride => (distance + (stride - 1)) / stride,
    }
}

/// `start, stop, count, whether it includes the stop, dtype`
fn linspace(c: &Call) -> Result<Tensor> {
    let own = common_type([c.get(0), c.get(1)], Kind::Float)?;
    let (start, stop) = (c.cast(c.get(0), DType::F64)?, c.cast(c.get(1), DType::F64)?);
    let (count, width) = (c.length(2)?, &stop - &start);
    let steps = along(&Tensor::arange(&count, DType::F64), 0, width.rank() + 1);
    let intervals = Tensor::from_dim(count - i64::from(c.flag(3)?), DType::F64).maximum(1);
    let points = steps.equal(&intervals).select(stop, &steps * (width / &intervals) + start);
    let dtype = c.dtype(4)?.unwrap_or(own);
    Ok(if dtype == DType::I64 { points.floor() } else { points }.cast(dtype))
}

/// Of each element of a matrix, how far it lies above the diagonal.
pub(super) fn diagonal_offsets(rows: Dim, columns: Dim) -> Tensor {
    Tensor::arange(columns, DType::I64) - Tensor::arange(rows, DType::I64).unsqueeze(1)
}

/// `rows, columns, offset, dtype`
fn eye(c: &Call) -> Result<Tensor> {
    let rows = c.length(0)?;
    let columns = if c.has(1) { c.length(1)? } else { rows.clone() };
    Ok(diagonal_offsets(rows, columns)
        .equal(c.position(2)?)
        .cast(c.dtype(3)?.unwrap_or(DType::F64)))
}

/// `x, offset`
fn triangle(c: &Call, keeps: fn(&Tensor, Dim) -> Tensor) -> Result<Tensor> {
    let x = c.array(0)?;
    ensure!(x.rank() > 0, Shape: "needs a matrix, not a number");
    let rows = x.dim(if x.rank() == 1 { -1 } else { -2 });
    Ok(keeps(&diagonal_offsets(rows, x.dim(-1)), c.position(1)?).select(x, 0))
}

/// `indexing, vectors...`
fn meshgrid(c: &Call) -> Result<Vec<Tensor>> {
    let flat = |at| c.array(at).map(|x| x.flatten(0));
    let vectors = (1..=c.rest(1).len()).map(flat).collect::<Result<Vec<_>>>()?;
    let mut axes: Vec<_> = (0..vectors.len()).collect();
    match c.get(0) {
        Argument::Text(order) if order == "xy" && axes.len() > 1 => axes.swap(0, 1),
        Argument::Text(order) if order == "xy" || order == "ij" => {}
        other => bail!("the indexing is \"xy\" or \"ij\", not {other}"),
    }
    let shape: Vec<_> = axes.iter().map(|&axis| vectors[axis].dim(0)).collect();
    let grid = |(vector, &axis)| along(vector, axis, shape.len()).broadcast_to(&shape);
    Ok(vectors.iter().zip(&axes).map(grid).collect())
}
