//! Sorting and rolling along an axis.

use crate::graph::Op;
use crate::trace::{apply, given_position};
use crate::{DType, Dim, Tensor};

impl Tensor {
    /// The positions that sort an axis from its smallest element on. Ties keep their order, and NaN
    /// comes last.
    #[must_use]
    #[track_caller]
    pub fn arg_sort(&self, axis: isize) -> Tensor {
        self.operation("arg_sort", |x| {
            let keys = if x.dtype() == DType::Bool { x.cast(DType::I64) } else { x.clone() };
            apply(Op::ArgSort, &[&keys.swap_axes(axis, -1)]).swap_axes(axis, -1)
        })
    }

    /// The elements of an axis in the order of [`Tensor::arg_sort`]. Derivatives follow them.
    #[must_use]
    #[track_caller]
    pub fn sort(&self, axis: isize) -> Tensor {
        self.operation("sort", |x| x.take_along(axis, &x.arg_sort(axis)))
    }

    /// Moves each element `shift` places along an axis, and those that leave it to its other end.
    #[must_use]
    #[track_caller]
    pub fn roll(&self, axis: isize, shift: impl Into<Dim>) -> Tensor {
        self.operation("roll", |x| {
            let (length, shift) = (x.dim(axis), given_position(shift));
            if length.is(0) {
                return x.clone();
            }
            // The short formulas hold for any length at which their slices exist.
            let cut = match shift.current {
                far if far.saturating_abs() > length.current => {
                    (&shift / &length + 1) * &length - shift
                }
                ..=0 => shift * -1,
                _ => &length - shift,
            };
            let (axis, rest) = (x.axis(axis), length - &cut);
            let parts = [x.spanned(axis, cut.clone(), rest, 1), x.spanned(axis, 0.into(), cut, 1)];
            Tensor::concat(&parts, axis as isize)
        })
    }
}
