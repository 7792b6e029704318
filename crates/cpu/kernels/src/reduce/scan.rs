//! Kernels that walk along an axis in order.

use bytemuck::Pod;

use super::TASK_ELEMENTS;
use crate::kernel::{elements, elements_mut};
use crate::{ElementType, Kernel, from_fn};

/// How many columns keep their running state at once.
const STRIP: usize = 64;

/// The kernel that finds the position of the first maximum along the middle axis, as `i64`
/// `[outer, inner]`. NaN is largest, and an empty axis gives 0.
pub fn arg_max(element: ElementType, shape: [usize; 3]) -> Box<dyn Kernel> {
    match element {
        ElementType::F32 => by_planes(shape, 1, first_maxima::<f32>),
        ElementType::F64 => by_planes(shape, 1, first_maxima::<f64>),
        ElementType::I64 => by_planes(shape, 1, first_maxima::<i64>),
        ElementType::Bool => by_planes(shape, 1, first_maxima::<u8>),
    }
}

/// The kernel that sums along the middle axis up to each element, or from it on if `reverse`.
/// Sums of `f32` are carried in `f64`.
///
/// # Panics
/// For booleans.
pub fn cumulative_sum(element: ElementType, shape: [usize; 3], reverse: bool) -> Box<dyn Kernel> {
    macro_rules! sums {
        ($element:ty, $total:ty, $add:expr) => {
            by_planes(shape, shape[1], move |from: &[$element], inner, to: &mut [$element]| {
                running_sums(from, inner, to, reverse, |total: &mut $total, term| {
                    *total = $add(*total, <$total>::from(term));
                    *total as $element
                })
            })
        };
    }
    match element {
        ElementType::F32 => sums!(f32, f64, std::ops::Add::add),
        ElementType::F64 => sums!(f64, f64, std::ops::Add::add),
        ElementType::I64 => sums!(i64, i64, i64::wrapping_add),
        ElementType::Bool => panic!("booleans have no sum"),
    }
}

fn first_maxima<T: Pod + PartialOrd>(from: &[T], inner: usize, to: &mut [i64]) {
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    let beats = |value: T, best: T| value > best || (is_nan(value) && !is_nan(best));
    for (column, position) in to.iter_mut().enumerate() {
        let values = from.iter().copied().skip(column).step_by(inner).zip(0..);
        let best = values.reduce(|best, next| if beats(next.0, best.0) { next } else { best });
        *position = best.map_or(0, |(_, position)| position);
    }
}

fn running_sums<T: Copy, Total: Copy + Default>(
    from: &[T],
    inner: usize,
    to: &mut [T],
    reverse: bool,
    add: impl Fn(&mut Total, T) -> T,
) {
    let length = from.len() / inner;
    let rows = (0..length).map(|step| if reverse { length - 1 - step } else { step });
    if inner == 1 {
        let mut total = Total::default();
        return rows.for_each(|row| to[row] = add(&mut total, from[row]));
    }
    for first in (0..inner).step_by(STRIP) {
        let totals = &mut [Total::default(); STRIP][..STRIP.min(inner - first)];
        for start in rows.clone().map(|row| row * inner + first) {
            for ((total, &term), sum) in totals.iter_mut().zip(&from[start..]).zip(&mut to[start..])
            {
                *sum = add(total, term);
            }
        }
    }
}

/// The kernel that calls `work(from, inner, to)` to turn each `[length, inner]` plane into
/// `[rows, inner]`.
fn by_planes<From: Pod + Sync, To: Pod + Send>(
    [outer, length, inner]: [usize; 3],
    rows: usize,
    work: impl Fn(&[From], usize, &mut [To]) + Send + Sync + 'static,
) -> Box<dyn Kernel> {
    let (from_plane, to_plane) = (length * inner, rows * inner);
    let planes = (TASK_ELEMENTS / from_plane.max(1)).max(1);
    from_fn(move |inputs, outputs, team| {
        let from = elements(inputs[0], outer * from_plane);
        let to = elements_mut(outputs[0], outer * to_plane);
        team.run_chunks(to, planes * to_plane, |task, to, _| {
            for (plane, to) in (task * planes..).zip(to.chunks_mut(to_plane)) {
                work(&from[plane * from_plane..][..from_plane], inner, to);
            }
        });
        Ok(())
    })
}
