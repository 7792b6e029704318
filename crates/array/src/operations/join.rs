//! Joining, splitting and repeating.

use std::iter;

use tritonia_core::internal::{current, filled};
use tritonia_core::{DType, Dim, Result, Tensor, compile, ensure};

use super::index::index;
use super::shape::{merged, with_rank};
use crate::argument::Argument;
use crate::call::Call;
use crate::rule::Rule::{One, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("array_split", Several(|c| split(c, false))),
    (
        "column_stack",
        One(|c| {
            joined(c, 1, |x| if x.rank() < 2 { with_rank(x, 1).unsqueeze(1) } else { x.clone() })
        }),
    ),
    ("concat", One(concat)),
    ("hstack", One(|c| joined(c, (c.arrays(0)?[0].rank() > 1).into(), |x| with_rank(x, 1)))),
    ("repeat", One(repeat)),
    ("split", Several(|c| split(c, true))),
    (
        "stack",
        One(|c| c.arrays(0).and_then(|all| Ok(Tensor::stack(&all, c.axis(1, all[0].rank() + 1)?)))),
    ),
    ("tile", One(tile)),
    ("unstack", Several(unstack)),
    ("vstack", One(|c| joined(c, 0, |x| with_rank(x, 2)))),
];

fn joined(c: &Call, axis: isize, shaped: fn(&Tensor) -> Tensor) -> Result<Tensor> {
    Ok(Tensor::concat(&c.arrays(0)?.iter().map(shaped).collect::<Vec<_>>(), axis))
}

/// `arrays, axis`. With no axis they are flattened.
fn concat(c: &Call) -> Result<Tensor> {
    if !c.has(1) {
        return joined(c, 0, |x| x.flatten(0));
    }
    let parts = c.arrays(0)?;
    Ok(Tensor::concat(&parts, c.axis(1, parts[0].rank())?))
}

/// `x[:, :, item]`, with `axis` colons. Each part is an operation, so that all share one plan.
fn part(x: &Tensor, axis: isize, item: Argument) -> Result<Tensor> {
    let colons = iter::repeat_n(Argument::Slice(Box::default()), axis as usize);
    let arguments = iter::once(Argument::Array(x.clone())).chain(colons).chain([item]);
    let arguments: Vec<_> = arguments.collect();
    let call = Call::new(&arguments);
    compile(|| index(&call))
}

/// `x, axis`
fn unstack(c: &Call) -> Result<Vec<Tensor>> {
    let x = c.array(0)?;
    let axis = c.axis(1, x.rank())?;
    (0..x.dim(axis).get()).map(|at| part(&x, axis, Argument::Integer(at.into()))).collect()
}

/// `x, the number of parts or the positions between them, axis`
fn split(c: &Call, evenly: bool) -> Result<Vec<Tensor>> {
    let x = c.array(0)?;
    let axis = c.axis(2, x.rank())?;
    let length = x.dim(axis);
    let cuts = match c.get(1).whole() {
        Err(_) => c.get(1).wholes()?,
        Ok(_) => {
            let count = c.integer(1, 0)?;
            ensure!((1..=i32::MAX.into()).contains(&count), "cannot make {count} parts");
            let size = &length / count;
            let divides = !evenly || (&size * count).matches(&length);
            ensure!(divides, Shape: "a length of {length} does not split into {count} equal parts");
            let longer = if evenly { 0.into() } else { &length - &size * count };
            (1..count).map(|at| &size * at + longer.min(at)).collect()
        }
    };
    let ends: Vec<_> = iter::once(None).chain(cuts.into_iter().map(Some)).chain([None]).collect();
    let slice =
        |ends: &[Option<Dim>]| Argument::Slice([ends[0].clone(), ends[1].clone(), None].into());
    ends.windows(2).map(|ends| part(&x, axis, slice(ends))).collect()
}

/// Repeats `x` along a new axis at `place`, and merges that into `axis`.
fn copies(x: &Tensor, axis: usize, place: usize, count: Dim) -> Tensor {
    let mut shape = x.dims();
    shape.insert(place, count);
    x.unsqueeze(place as isize).broadcast_to(&shape).reshape(merged(&shape, axis, 2))
}

/// `x, counts`
fn tile(c: &Call) -> Result<Tensor> {
    let counts = c.shape(1)?;
    let x = with_rank(&c.array(0)?, counts.len());
    Ok((x.rank() - counts.len()..)
        .zip(counts)
        .fold(x, |x, (axis, count)| copies(&x, axis, axis, count)))
}

/// `x, one count or a count for each position, axis`
fn repeat(c: &Call) -> Result<Tensor> {
    let ((x, axis), counts) = (c.along(2)?, c.get(1).wholes()?);
    if let [count] = &counts[..] {
        return Ok(copies(&x, axis as usize, axis as usize + 1, c.checked_length(count.clone())?));
    }
    let length = x.dim(axis);
    let fits = length.matches(&counts.len().into());
    ensure!(fits, Shape: "{} counts do not fit an axis of length {length}", counts.len());
    ensure!(counts.iter().all(|count| current(count) >= 0), "a count cannot be negative");
    let total = counts.iter().map(Dim::get).fold(0, usize::saturating_add);
    let sources = (0i64..).zip(&counts).flat_map(|(at, count)| iter::repeat_n(at, count.get()));
    let sources = filled(DType::I64, &[total], |room| {
        let places = room.chunks_exact_mut(size_of::<i64>());
        places.zip(sources).for_each(|(place, at)| place.copy_from_slice(&at.to_ne_bytes()));
        Ok(())
    })?;
    Ok(x.take(axis, &sources))
}
