//! Reductions. Each takes `x, axes, keepdims`, and then its own options.

use tritonia_core::{Axes, DType, Dim, Result, Tensor, bail, ensure};
use tritonia_formulas::reversed;

use super::sequences::running_products;
use super::shape::{merged, moved, with_rank};
use crate::argument::Argument;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("all", One(|c| reduce(c, c.mask(0)?, |x, axes| Ok(x.min_over(Axes::keep(axes)))))),
    ("any", One(|c| reduce(c, c.mask(0)?, |x, axes| Ok(x.max_over(Axes::keep(axes)))))),
    ("argmax", One(|c| position_of_largest(c, Tensor::clone))),
    ("argmin", One(|c| position_of_largest(c, reversed))),
    ("average", One(average)),
    ("count_nonzero", One(|c| reduce(c, c.mask(0)?, |x, axes| Ok(sum(x, axes))))),
    ("log_softmax", One(|c| normalised(c, Tensor::log_softmax))),
    ("logsumexp", One(|c| reduce(c, c.operand(0, Kind::Float)?, log_sum_exp))),
    ("max", One(|c| reduce(c, c.array(0)?, largest))),
    ("mean", One(|c| reduce(c, accumulated(c, Kind::Float)?, |x, axes| Ok(mean(x, axes))))),
    ("min", One(|c| reduce(c, c.array(0)?, smallest))),
    ("nanmean", One(|c| reduce(c, c.operand(0, Kind::Float)?, mean_of_numbers))),
    ("nansum", One(|c| reduce(c, c.array(0)?, |x, axes| Ok(sum(&x.equal(x).select(x, 0), axes))))),
    ("norm", One(|c| norm(c, false))),
    ("prod", One(|c| reduce(c, accumulated(c, Kind::Integer)?, |x, axes| product(c, x, axes)))),
    (
        "ptp",
        One(|c| {
            reduce(c, c.operand(0, Kind::Integer)?, |x, axes| {
                Ok(largest(x, axes)? - smallest(x, axes)?)
            })
        }),
    ),
    ("softmax", One(|c| normalised(c, Tensor::softmax))),
    ("std", One(|c| Ok(variance(c)?.sqrt()))),
    ("sum", One(|c| reduce(c, accumulated(c, Kind::Integer)?, |x, axes| Ok(sum(x, axes))))),
    ("var", One(variance)),
    ("vector_norm", One(|c| norm(c, true))),
];

/// `f` leaves the axes in its result, with length 1.
fn reduce(
    c: &Call,
    x: Tensor,
    f: impl FnOnce(&Tensor, &[isize]) -> Result<Tensor>,
) -> Result<Tensor> {
    let axes = c.axes(1, x.rank())?;
    let kept = f(&x, &axes)?;
    if c.flag(2)? {
        return Ok(kept);
    }
    let remaining = (0..).zip(kept.dims()).filter(|(axis, _)| !axes.contains(axis));
    Ok(kept.reshape(remaining.map(|(_, length)| length)))
}

/// `x` in the type that the fourth argument names, which must be of the kind `least` or above.
fn accumulated(c: &Call, least: Kind) -> Result<Tensor> {
    let Some(dtype) = c.dtype(3)? else { return c.operand(0, least) };
    ensure!(Kind::of(dtype) >= least, Argument: "cannot compute in {dtype}");
    c.cast(c.get(0), dtype)
}

fn sum(x: &Tensor, axes: &[isize]) -> Tensor {
    x.sum_over(Axes::keep(axes))
}

fn mean(x: &Tensor, axes: &[isize]) -> Tensor {
    x.mean_over(Axes::keep(axes))
}

/// The fourth argument has weights in the shape of `x`, or of its axes in the order given.
fn average(c: &Call) -> Result<Tensor> {
    let [x, weights] = c.operands([0, 3], Kind::Float)?;
    reduce(c, x, |x, axes| {
        let every_axis = Vec::from_iter(0..x.rank() as isize);
        let covered = if weights.rank() == x.rank() { &every_axis } else { axes };
        let fit = weights.rank() == covered.len()
            && weights.dims().iter().zip(covered).all(|(own, &axis)| own.matches(&x.dim(axis)));
        ensure!(fit, Shape: "weights {:?} do not fit axes {axes:?} of {:?}", weights.dims(), x.dims());
        let weights =
            moved(&with_rank(&weights, x.rank()), &every_axis[x.rank() - covered.len()..], covered);
        Ok(sum(&(x * &weights), axes) / sum(&weights, axes))
    })
}

fn mean_of_numbers(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    let is_number = x.equal(x);
    Ok(sum(&is_number.select(x, 0), axes) / sum(&is_number, axes).cast(x.dtype()))
}

fn count(x: &Tensor, axes: &[isize]) -> Dim {
    axes.iter().fold(1.into(), |count, &axis| count * x.dim(axis))
}

fn ensure_elements(x: &Tensor, axes: &[isize]) -> Result<()> {
    let has_elements = axes.iter().all(|&axis| x.dim(axis).is_at_least(&1.into()));
    ensure!(has_elements, Shape: "an axis of {:?} is empty", x.dims());
    Ok(())
}

fn largest(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    ensure_elements(x, axes).map(|()| x.max_over(Axes::keep(axes)))
}

fn smallest(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    ensure_elements(x, axes).map(|()| x.min_over(Axes::keep(axes)))
}

fn product(c: &Call, x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    // A tree of products fixes its length, so the batch takes a loop instead.
    let over_batch = !c.is_eager && axes.contains(&0) && x.dim(0).known().is_none();
    let others: Vec<_> = axes.iter().copied().filter(|&axis| !over_batch || axis > 0).collect();
    let x = x.product_over(Axes::keep(others));
    Ok(if over_batch { running_products(&x)?.0.unsqueeze(0) } else { x })
}

/// The fourth argument is taken from the count.
fn variance(c: &Call) -> Result<Tensor> {
    reduce(c, c.operand(0, Kind::Float)?, |x, axes| {
        let correction =
            c.cast(if c.has(3) { c.get(3) } else { &Argument::Float(0.0) }, x.dtype())?;
        let freedom = (Tensor::from_dim(count(x, axes), x.dtype()) - correction).maximum(0);
        Ok(sum(&(x - mean(x, axes)).square(), axes) / freedom)
    })
}

/// It takes one axis, or none for a position in the flattened array.
fn position_of_largest(c: &Call, key: fn(&Tensor) -> Tensor) -> Result<Tensor> {
    let (rank, (x, axis)) = (c.array(0)?.rank(), c.along(1)?);
    ensure_elements(&x, &[axis])?;
    let positions = key(&x).arg_max(axis);
    Ok(match c.flag(2)? {
        true if x.rank() == 1 => positions.reshape(vec![1; rank]),
        true => positions.unsqueeze(axis),
        false => positions,
    })
}

/// `f` of `x` with `axes` merged into one, whose number `f` is given.
fn on_one_axis(x: &Tensor, axes: &[isize], f: impl Fn(&Tensor, isize) -> Tensor) -> Tensor {
    if let [axis] = axes {
        return f(x, *axis);
    }
    let first = x.rank() - axes.len();
    let ending: Vec<_> = (first as isize..x.rank() as isize).collect();
    let arranged = moved(x, axes, &ending);
    let mut shape = arranged.dims();
    let flat = arranged.reshape(merged(&shape, first, axes.len()));
    let y = f(&flat, -1);
    if y.dim(-1) != flat.dim(-1) {
        shape[first..].fill(1.into());
    }
    moved(&y.reshape(shape), &ending, axes)
}

fn log_sum_exp(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    Ok(on_one_axis(x, axes, |x, axis| x.log_sum_exp(axis).unsqueeze(axis)))
}

/// `x, axes`
fn normalised(c: &Call, f: fn(&Tensor, isize) -> Tensor) -> Result<Tensor> {
    let x = c.operand(0, Kind::Float)?;
    Ok(on_one_axis(&x, &c.axes(1, x.rank())?, f))
}

/// The fourth argument is the order. Unless `of_vectors`, two axes hold matrices.
fn norm(c: &Call, of_vectors: bool) -> Result<Tensor> {
    reduce(c, c.operand(0, Kind::Float)?, |x, axes| match (c.get(3), axes) {
        (Argument::None, _) => Ok(x.norm_over(Axes::keep(axes))),
        (order, &[rows, columns]) if !of_vectors => matrix_norm(x, rows, columns, order),
        _ if of_vectors || axes.len() == 1 => vector_norm(c, x, axes),
        _ => bail!(Shape: "an order needs one axis or two, not {}", axes.len()),
    })
}

fn vector_norm(c: &Call, x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    Ok(match c.get(3).number()? {
        0.0 => sum(&x.cast(DType::Bool), axes).cast(x.dtype()),
        1.0 => sum(&x.abs(), axes),
        2.0 => x.norm_over(Axes::keep(axes)),
        f64::INFINITY => x.abs().max_over(Axes::keep(axes)).relu(),
        f64::NEG_INFINITY => smallest(&x.abs(), axes)?,
        _ => {
            let order = c.cast(c.get(3), x.dtype())?;
            sum(&x.abs().pow(&order), axes).pow(1.0 / order)
        }
    })
}

fn matrix_norm(x: &Tensor, rows: isize, columns: isize, order: &Argument) -> Result<Tensor> {
    let order = match order {
        Argument::Text(name) if name == "fro" => {
            return Ok(x.norm_over(Axes::keep([rows, columns])));
        }
        Argument::Text(_) => f64::NAN,
        _ => order.number()?,
    };
    let (summed, compared) = match order.abs() {
        1.0 => (rows, columns),
        f64::INFINITY => (columns, rows),
        _ => bail!("the order of a matrix norm is \"fro\", 1, -1, inf or -inf"),
    };
    (if order > 0.0 { largest } else { smallest })(&sum(&x.abs(), &[summed]), &[compared])
}
