//! A copy of an array in which the elements that an index picks have changed.

use tritonia_core::{DType, Dim, Result, Tensor, ensure};
use tritonia_formulas::{along, reversed};

use super::selection::{Item, Selection, View, ensure_covers};
use crate::call::Call;
use crate::operations::arithmetic::{add, is_mask, multiply};
use crate::promotion::{Kind, common_type};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    Set,
    Add,
    Multiply,
    Max,
    Min,
}

impl Update {
    fn combine(self, old: &Tensor, value: &Tensor) -> Tensor {
        match self {
            Self::Set => value.clone(),
            Self::Add => add(old, value),
            Self::Multiply => multiply(old, value),
            Self::Max => old.maximum(value),
            Self::Min => old.minimum(value),
        }
    }
}

/// `x, value, index...`
pub(super) fn update(c: &Call, how: Update) -> Result<Tensor> {
    let x = c.array(0)?;
    let given = common_type([c.get(1)], Kind::Bool)?;
    let keeps_fractions = x.dtype().is_float() || !given.is_float();
    ensure!(keeps_fractions, Argument: "an array of {} cannot take floats: use `astype`", x.dtype());
    let value = c.cast(c.get(1), x.dtype())?;
    // With one value for all that it picks, a mask need not be read, and so may be traced.
    if let [only] = c.rest(2)
        && let Item::Mask(mask) = Item::new(c, only)?
        && mask.rank() + value.rank() <= x.rank()
    {
        ensure_covers(&mask, &x.dims()[..mask.rank()])?;
        let value = value.broadcast_to(&x.dims()[mask.rank()..]);
        return Ok(along(&mask, 0, value.rank() + 1).select(how.combine(&x, &value), x));
    }
    let Selection { views, gather, may_repeat } = Selection::new(c, &x, c.rest(2))?;
    let is_possible = how != Update::Multiply || !may_repeat;
    ensure!(is_possible, Argument: "an array of indices can set or add, but not multiply");

    let mut wholes = Vec::new();
    let part = views.iter().fold(x, |x, view| {
        let part = view.of(&x);
        wholes.push(x);
        part
    });
    let changed = match gather {
        None => how.combine(&part, &fitted(value, &part.dims())),
        Some((axis, indices)) => {
            let mut shape = part.dims();
            let value = fitted(value, &part.take(axis, &indices).dims());
            shape[axis as usize] = indices.count();
            scattered(&part, axis, &indices.flatten(0), &value.reshape(shape), how)
        }
    };
    Ok(views.iter().zip(wholes).rfold(changed, |part, (view, whole)| put_back(&whole, view, &part)))
}

/// As in NumPy, a value may have further leading axes of length 1.
fn fitted(mut value: Tensor, shape: &[Dim]) -> Tensor {
    while value.rank() > shape.len() && value.dim(0).matches(&1.into()) {
        value = value.squeeze(0);
    }
    value.broadcast_to(shape)
}

/// `whole`, with `part` in the place of its view.
fn put_back(whole: &Tensor, view: &View, part: &Tensor) -> Tensor {
    match view {
        View::Reshape(_) => part.reshape(whole.dims()),
        View::Permute(order) => {
            let mut inverse: Vec<_> = (0..order.len() as isize).collect();
            inverse.sort_by_key(|&place| order[place as usize]);
            part.permute(inverse)
        }
        View::Span { axis, start, count, step: 1 } => {
            let stop = start + count;
            let after = whole.slice_by(*axis, &stop, whole.dim(*axis) - &stop, 1);
            let parts = [&whole.slice_by(*axis, 0, start, 1), part, &after];
            let has_room = |it: &&Tensor| std::ptr::eq(*it, part) || !it.dim(*axis).is(0);
            Tensor::concat(parts.into_iter().filter(has_room), *axis)
        }
        View::Span { axis, start, count, step } => {
            let indices = Tensor::arange(count, DType::I64) * *step as i64 + start;
            scattered(whole, *axis, &indices, part, Update::Set)
        }
    }
}

/// Combines each slice of `values` along `axis` with the slice of `x` at its index.
fn scattered(x: &Tensor, axis: isize, indices: &Tensor, values: &Tensor, how: Update) -> Tensor {
    let length = x.dim(axis);
    if indices.dim(0).is(0) {
        return x.clone();
    }
    if is_mask(x) {
        let (x, values) = (x.cast(DType::I64), values.cast(DType::I64));
        return scattered(&x, axis, indices, &values, how).cast(DType::Bool);
    }
    let largest = |values: &Tensor| values.scatter_max(axis, indices, &length);
    match how {
        Update::Add => x + values.scatter_add(axis, indices, &length),
        Update::Max => x.maximum(largest(values)),
        Update::Min => x.minimum(reversed(&largest(&reversed(values)))),
        // As in NumPy, the last value for a position wins.
        Update::Set | Update::Multiply => {
            let last = Tensor::arange(indices.dim(0), DType::I64).scatter_max(0, indices, &length);
            let is_picked = along(&last.greater_equal(0), axis as usize, x.rank());
            is_picked.select(how.combine(x, &values.take(axis, &last.maximum(0))), x)
        }
    }
}
