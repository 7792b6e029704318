//! Running sums, differences, integrals and look-ups along one axis.

use tritonia_core::internal::current;
use tritonia_core::{DType, Pad, Result, Tensor, bail, compile, ensure, scan};
use tritonia_formulas::{along, reversed};

use super::arithmetic::is_mask;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::{One, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("argsort", One(|c| order(c).map(|(_, _, positions)| positions))),
    ("cumulative_prod", One(cumulative_product)),
    ("cumulative_sum", One(cumulative_sum)),
    ("diff", One(difference)),
    ("gradient", Several(|c| compile(|| finite_differences(c)))),
    ("interp", One(interpolate)),
    ("searchsorted", One(search_sorted)),
    ("sort", One(|c| order(c).map(|(x, axis, positions)| x.take_along(axis, &positions)))),
    ("trapezoid", One(trapezoid)),
];

/// The array, the axis and the positions that sort it, of `x, axis, whether the order falls`.
fn order(c: &Call) -> Result<(Tensor, isize, Tensor)> {
    let (x, axis) = c.along(1)?;
    let positions = if c.flag(2)? { reversed(&x) } else { x.clone() }.arg_sort(axis);
    Ok((x, axis, positions))
}

/// The terms and the axis, of `x, axis, dtype, whether the result starts with the empty sum`.
fn terms(c: &Call, neutral: f64) -> Result<(Tensor, isize)> {
    let (x, axis) = c.along(1)?;
    let x = c.typed(x, 2)?;
    let x = if is_mask(&x) { x.cast(DType::I64) } else { x };
    Ok((if c.flag(3)? { x.pad(axis, (1, 0), Pad::Constant(neutral)) } else { x }, axis))
}

fn cumulative_sum(c: &Call) -> Result<Tensor> {
    terms(c, 0.0).map(|(x, axis)| x.cumulative_sum(axis))
}

fn cumulative_product(c: &Call) -> Result<Tensor> {
    let (x, axis) = terms(c, 1.0)?;
    Ok(running_products(&x.swap_axes(0, axis))?.1.swap_axes(0, axis))
}

/// The product along the first axis, and the products so far.
pub(super) fn running_products(x: &Tensor) -> Result<(Tensor, Tensor)> {
    scan(&Tensor::ones(&x.dims()[1..], x.dtype()), x, |product, factor| {
        let product = product * factor;
        Ok((product.clone(), product))
    })
}

/// All but the last position of an axis, and all but the first.
fn neighbours(x: &Tensor, axis: isize) -> (Tensor, Tensor) {
    let length = x.dim(axis);
    let count = if length.is(0) { length } else { length - 1 };
    (x.slice_by(axis, 0, &count, 1), x.slice_by(axis, 1, count, 1))
}

/// `x, order, axis, what to put before, what to put after`
fn difference(c: &Call) -> Result<Tensor> {
    let given = [3, 0, 4].into_iter().filter(|&at| c.has(at));
    let (own, order) = (c.array(0)?, c.integer(1, 1)?);
    ensure!(order >= 0, "the order cannot be negative, as {order} is");
    if order == 0 {
        return Ok(own);
    }
    let axis = c.axis(2, own.rank())?;
    let mut layer = own.dims();
    layer[axis as usize] = 1.into();
    let parts = c.promote(given.map(|at| c.get(at)), Kind::Bool)?.into_iter();
    let parts: Vec<_> =
        parts.map(|x| if x.rank() == 0 { x.broadcast_to(&layer) } else { x }).collect();
    let mut x = Tensor::concat(&parts, axis);
    for _ in 0..order {
        let (earlier, later) = neighbours(&x, axis);
        x = if is_mask(&x) { later.not_equal(earlier) } else { later - earlier };
        if current(&x.dim(axis)) == 0 {
            return Ok(x.slice_by(axis, 0, x.dim(axis).get(), 1));
        }
    }
    Ok(x)
}

/// `x, axes, the order at the edges, one spacing or one for each axis...`
fn finite_differences(c: &Call) -> Result<Vec<Tensor>> {
    let (x, order) = (c.operand(0, Kind::Float)?, c.integer(2, 1)?);
    let (axes, spacings) = (c.axes(1, x.rank())?, c.rest(3));
    ensure!(order == 1 || order == 2, "the order at the edges is 1 or 2, not {order}");
    let fit = spacings.len() == 1 || spacings.len() == axes.len();
    ensure!(fit, Argument: "{} spacings do not fit {} axes", spacings.len(), axes.len());
    let along_axis = |(&axis, spacing)| {
        let (length, spacing) = (x.dim(axis), c.cast(spacing, x.dtype())?);
        ensure!(spacing.rank() == 0, Shape: "a spacing must be one number, not {:?}", spacing.dims());
        ensure!(current(&length) > order, Shape: "axis {axis} needs more than {order} points");
        let first = |k: i64| x.slice_by(axis, k, 1, 1);
        let last = |k: i64| x.slice_by(axis, &length - 1 - k, 1, 1);
        let inwards = |point: &dyn Fn(i64) -> Tensor| match order {
            1 => point(1) - point(0),
            _ => point(1) * 2 - point(0) * 1.5 - point(2) * 0.5,
        };
        let inner = |start: i64| x.slice_by(axis, start, &length - 2, 1);
        let parts = [inwards(&first), (inner(2) - inner(0)) * 0.5, -inwards(&last)];
        Ok(Tensor::concat(&parts, axis) / spacing)
    };
    axes.iter().zip(spacings.iter().cycle()).map(along_axis).collect()
}

/// `y, x, the spacing if there is no x, axis`
fn trapezoid(c: &Call) -> Result<Tensor> {
    let [y, mut widths] = c.operands([0, if c.has(1) { 1 } else { 2 }], Kind::Float)?;
    let axis = c.axis(3, y.rank())?;
    if c.has(1) {
        let x = if widths.rank() == 1 { along(&widths, axis as usize, y.rank()) } else { widths };
        let (left, right) = neighbours(&x, axis - y.rank() as isize);
        widths = right - left;
    }
    let (left, right) = neighbours(&y, axis);
    Ok((widths * (left + right) * 0.5).sum_over(axis - y.rank() as isize))
}

/// For each of `values`, how many of `sorted` come before it, by bisection.
fn bisect(sorted: &Tensor, values: &Tensor, precedes: fn(&Tensor, &Tensor) -> Tensor) -> Tensor {
    let length = sorted.dim(0);
    let mut count = Tensor::zeros(values.dims(), DType::I64);
    let halvings = usize::BITS - length.get().leading_zeros();
    for step in (0..halvings).rev().map(|bit| 1i64 << bit) {
        let further = (&count + step).minimum(&length);
        count = precedes(&sorted.take(0, &(&further - 1)), values).select(further, count);
    }
    count
}

/// NaN sorts last.
fn is_before(a: &Tensor, b: &Tensor) -> Tensor {
    a.less(b) | a.equal(a) & b.not_equal(b)
}

fn is_not_after(a: &Tensor, b: &Tensor) -> Tensor {
    !is_before(b, a)
}

/// `sorted, values, side`
fn search_sorted(c: &Call) -> Result<Tensor> {
    let [sorted, values] = c.operands([0, 1], Kind::Bool)?;
    ensure!(sorted.rank() == 1, Shape: "the sorted array must be a vector, not {:?}", sorted.dims());
    match c.text(2)? {
        "left" => Ok(bisect(&sorted, &values, is_before)),
        "right" => Ok(bisect(&sorted, &values, is_not_after)),
        other => bail!("the side is \"left\" or \"right\", not {other:?}"),
    }
}

/// `x, rising knots, their values, the value to their left, the value to their right`
fn interpolate(c: &Call) -> Result<Tensor> {
    let [x, knots, values] = c.operands([0, 1, 2], Kind::Float)?;
    let are_vectors = knots.rank() == 1 && values.rank() == 1;
    let fit = are_vectors && knots.dim(0).matches(&values.dim(0)) && !knots.dim(0).is(0);
    let shapes = (knots.dims(), values.dims());
    ensure!(fit, Shape: "needs knots and values in vectors of one length, not {shapes:?}");
    let upper = bisect(&knots, &x, is_not_after).maximum(1).minimum(knots.dim(0) - 1);
    let ends = |of: &Tensor| (of.take(0, &(&upper - 1).maximum(0)), of.take(0, &upper));
    let ((x0, x1), (y0, y1)) = (ends(&knots), ends(&values));
    let is_step = x1.equal(&x0);
    let inside =
        is_step.select(&y1, &y0 + (&y1 - &y0) * ((&x - &x0) / is_step.select(1, x1 - &x0)));
    let beyond =
        |at, end| if c.has(at) { c.cast(c.get(at), x.dtype()) } else { Ok(values.at(0, end)) };
    let y = x.less(knots.at(0, 0)).select(beyond(3, 0)?, inside);
    Ok(x.greater(knots.at(0, -1)).select(beyond(4, -1)?, y))
}
