//! Padding of any mode and width, as a gather by each axis's index map.

use tritonia_core::graph::{Boundary, Margin, Op};
use tritonia_core::{Dim, Result, Tensor};

use super::{count_to, one};
use crate::onnx::export::geometry::is_empty;

fn padded_axes(margins: &[Margin]) -> Vec<(usize, &Margin)> {
    margins.iter().enumerate().filter(|(_, margin)| !is_empty(margin)).collect()
}

/// Margins for all axes of `x`, of which only those from `first` on may have a width.
pub(super) fn margins_from(first: usize, given: &[Margin], x: &Tensor) -> Vec<Margin> {
    let none = Margin { before: 0.into(), after: 0.into(), boundary: Boundary::Zero };
    let mut margins = vec![none; x.rank()];
    margins[first..][..given.len()].clone_from_slice(given);
    margins
}

pub(super) fn pad(margins: &[Margin], x: &Tensor) -> Result<Tensor> {
    match *padded_axes(margins) {
        [(axis, margin)] => Ok(x.take(axis as isize, &sources(margin, &x.dim(axis as isize)))),
        // Some of the axes may suit ONNX's own operator.
        ref several => several.iter().try_fold(x.clone(), |x, &(axis, _)| {
            one(Op::Pad(margins_from(axis, &margins[axis..=axis], &x).into()), &[x])
        }),
    }
}

pub(super) fn unpad(margins: &[Margin], x: &Tensor) -> Tensor {
    padded_axes(margins).into_iter().fold(x.clone(), |x, (axis, margin)| {
        let axis = axis as isize;
        let length = x.dim(axis) - &margin.before - &margin.after;
        match margin.boundary {
            Boundary::Zero => x.slice_by(axis, &margin.before, length, 1),
            _ => x.scatter_add(axis, &sources(margin, &length), length),
        }
    })
}

/// For each cell of the padded axis, the cell of the data that it shows.
fn sources(margin: &Margin, length: &Dim) -> Tensor {
    let position = count_to(length + &margin.before + &margin.after) - &margin.before;
    let phase = |period: Dim| {
        let period = period.max(1);
        let remainder = &position - &position / &period * &period;
        remainder.less(0).select(&remainder + period, &remainder)
    };
    let mirrored = |period: Dim, fold: Dim| {
        let phase = phase(period);
        phase.minimum(-&phase + fold)
    };
    match margin.boundary {
        Boundary::Circular => phase(length.clone()),
        Boundary::Reflect => mirrored(length * 2 - 2, length * 2 - 2),
        Boundary::Symmetric => mirrored(length * 2, length * 2 - 1),
        Boundary::Zero | Boundary::Replicate => position.maximum(0).minimum(length - 1),
    }
}
