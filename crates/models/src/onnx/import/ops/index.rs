//! Gathering and scattering.

use tritonia_core::{DType, Dim, Result, Tensor, bail, ensure, scan};
use tritonia_formulas::{along, modulo, reversed};

use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::{Call, OperatorTable, Value};

pub(super) const OPERATORS: OperatorTable = &[
    ("Gather", One(gather)),
    ("GatherElements", One(gather_elements)),
    ("GatherND", One(gather_slices)),
    ("OneHot", One(one_hot)),
    ("Scatter", One(scatter_elements)),
    ("ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_slices)),
];

/// Counts negative indices from the end. Those out of range stay, to be reported as they were given.
fn wrapped(indices: &Tensor, length: &Dim) -> Tensor {
    (indices.less(0) & indices.greater_equal(length * -1)).select(indices + length, indices)
}

/// The position among `lengths`, in row-major order, of each set of coordinates.
fn flat_positions(coordinates: impl Iterator<Item = Tensor>, lengths: &[Dim]) -> Tensor {
    let start = Tensor::from_dim(0, DType::I64);
    coordinates.zip(lengths).fold(start, |position, (coordinate, length)| {
        // Looking it up makes a coordinate that is out of range an error, not another place.
        position * length
            + Tensor::arange(length, DType::I64).take(0, &wrapped(&coordinate, length))
    })
}

fn own_positions(x: &Tensor, axis: usize, rank: usize) -> Tensor {
    along(&Tensor::arange(x.dim(axis as isize), DType::I64), axis, rank)
}

fn gather(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let axis = n.axis(0, x.rank())? as isize;
    Ok(match n.value(1)? {
        Value::Constant(index) if index.rank() == 0 => x.at(axis, n.single::<i64>(1)? as isize),
        indices => x.take(axis, &wrapped(&indices.tensor(), &x.dim(axis))),
    })
}

/// The data, indices of the same rank, and the axis that they run along.
fn elementwise_operands(n: &Call) -> Result<(Tensor, Tensor, usize)> {
    let (x, indices) = (n.input(0)?, n.input(1)?);
    let fits = x.rank() == indices.rank();
    ensure!(fits, "the indices {:?} need the rank of the data {:?}", indices.dims(), x.dims());
    let axis = n.axis(0, x.rank())?;
    Ok((x, indices, axis))
}

fn gather_elements(n: &Call) -> Result<Tensor> {
    let (x, indices, axis) = elementwise_operands(n)?;
    let axis = axis as isize;
    let others = (0..x.rank() as isize).filter(|&other| other != axis);
    let covered = others.fold(x, |x, other| x.slice_by(other, 0, indices.dim(other), 1));
    Ok(covered.take_along(axis, &wrapped(&indices, &covered.dim(axis))))
}

/// The data as rows, one for each slice that a tuple of indices can name, and the row of each tuple.
fn rows(x: &Tensor, indices: &Tensor, batch_axes: usize) -> Result<(Tensor, Tensor)> {
    let (dims, tuple) = (x.dims(), indices.dim(-1).get());
    let fits = batch_axes < indices.rank() && batch_axes.saturating_add(tuple) <= dims.len();
    ensure!(fits, "the indices {:?} do not fit the data {dims:?}", indices.dims());
    let (named, slice) = dims.split_at(batch_axes + tuple);
    let batch = (0..batch_axes).map(|axis| own_positions(x, axis, indices.rank() - 1));
    let coordinates = batch.chain((0..tuple).map(|part| indices.at(-1, part as isize)));
    let tuples = &indices.dims()[..indices.rank() - 1];
    let positions = flat_positions(coordinates, named).broadcast_to(tuples);
    Ok((x.reshape([&[Dim::product(named)], slice].concat()), positions))
}

fn gather_slices(n: &Call) -> Result<Tensor> {
    let Ok(batch_axes) = usize::try_from(n.int_or("batch_dims", 0)?) else {
        bail!("`batch_dims` must not be negative");
    };
    let (rows, positions) = rows(&n.input(0)?, &n.input(1)?, batch_axes)?;
    Ok(rows.take(0, &positions))
}

fn scatter_slices(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let (rows, positions) = rows(&x, &n.input(1)?, 0)?;
    let updates = n.input(2)?.reshape([&[positions.count()], &rows.dims()[1..]].concat());
    Ok(combined(n, &rows, &positions.flatten(0), &updates)?.reshape(x.dims()))
}

fn scatter_elements(n: &Call) -> Result<Tensor> {
    let ((x, indices, axis), updates) = (elementwise_operands(n)?, n.input(2)?);
    let (dims, rank) = (x.dims(), x.rank());
    let covers = |other: usize| other == axis || dims[other] == updates.dim(other as isize);
    if n.text("reduction")? == Some("add") && (0..rank).all(covers) {
        let indices = wrapped(&indices, &dims[axis]);
        return Ok(x + updates.scatter_add(axis as isize, &indices, &dims[axis]));
    }
    let coordinate =
        |other| if other == axis { indices.clone() } else { own_positions(&indices, other, rank) };
    let positions = flat_positions((0..rank).map(coordinate), &dims).flatten(0);
    Ok(combined(n, &x.flatten(0), &positions, &updates.flatten(0))?.reshape(dims))
}

/// Merges each row of `updates` into the row of `x` that `positions` names for it.
fn combined(n: &Call, x: &Tensor, positions: &Tensor, updates: &Tensor) -> Result<Tensor> {
    let count = x.dim(0);
    let own = Tensor::arange(&count, DType::I64);
    // Each row of `x` takes part as one more update.
    let (all, targets) = (Tensor::concat([x, updates], 0), Tensor::concat([&own, positions], 0));
    let sum = || x + updates.scatter_add(0, positions, &count);
    Ok(match n.text_or("reduction", "none")? {
        "none" => {
            let last = Tensor::arange(all.dim(0), DType::I64).scatter_max(0, &targets, &count);
            all.take(0, &last)
        }
        "add" => sum(),
        "max" => all.scatter_max(0, &targets, &count),
        "min" => reversed(&reversed(&all).scatter_max(0, &targets, &count)),
        "mean" => {
            let terms = targets.ones_like().scatter_add(0, &targets, &count).cast(x.dtype());
            let (sum, terms) = (sum(), along(&terms, 0, x.rank()));
            (if x.dtype().is_float() { sum } else { &sum - modulo(&sum, &terms) }) / terms
        }
        // One update at a time keeps the derivatives exact where factors are zero.
        "mul" => {
            let multiply = |x: &Tensor, (position, factor): &(Tensor, Tensor)| {
                Ok((along(&own.equal(position), 0, x.rank()).select(x * factor, x), ()))
            };
            scan(x, &(positions.clone(), updates.clone()), multiply)?.0
        }
        other => return n.refuse(format!("the reduction `{other}`")),
    })
}

fn one_hot(n: &Call) -> Result<Tensor> {
    let (indices, values) = (n.input(0)?.cast(DType::I64), n.input(2)?);
    let [depth] = &*n.lengths(1)? else { bail!("the depth must be one number") };
    let axis = n.axis(-1, indices.rank() + 1)?;
    let classes = along(&Tensor::arange(depth, DType::I64), axis, indices.rank() + 1);
    let hot = wrapped(&indices, depth).unsqueeze(axis as isize).equal(classes);
    Ok(hot.select(values.at(0, 1), values.at(0, 0)))
}
