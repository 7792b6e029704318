//! Padding.

use crate::graph::{Boundary, Margin, Op};
use crate::trace::{apply, given_length, given_number, require};
use crate::{DType, Dim, PerAxis, Tensor};

/// What padding puts beyond the ends of an axis that holds `a b c`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad {
    /// `v v | a b c`
    Constant(f64),
    /// `b c | a b c`, for periodic data.
    Circular,
    /// `c b | a b c`
    Reflect,
    /// `a a | a b c`
    Replicate,
    /// `b a | a b c`
    Symmetric,
}

impl Pad {
    /// Padding with zeros.
    pub const ZERO: Self = Self::Constant(0.0);

    pub(super) fn boundary(self) -> Boundary {
        match self {
            Self::Constant(_) => Boundary::Zero,
            Self::Circular => Boundary::Circular,
            Self::Reflect => Boundary::Reflect,
            Self::Replicate => Boundary::Replicate,
            Self::Symmetric => Boundary::Symmetric,
        }
    }

    /// The constant, unless it is the zero that kernels supply by themselves.
    pub(super) fn fill(self) -> Option<f64> {
        match self {
            Self::Constant(value) if value != 0.0 => Some(value),
            _ => None,
        }
    }
}

impl Tensor {
    /// Lengthens one axis by `(before, after)`. The widths may exceed the data.
    #[must_use]
    #[track_caller]
    pub fn pad(&self, axis: isize, widths: (impl Into<Dim>, impl Into<Dim>), mode: Pad) -> Tensor {
        self.operation("pad", |x| {
            x.padded(x.axis(axis), &[(given_length(widths.0), given_length(widths.1))], &[mode])
        })
    }

    /// Lengthens the last `widths.len()` axes, each by its `(before, after)` and in its own mode.
    /// Edges and corners come out as if the axes were padded one after another.
    #[must_use]
    #[track_caller]
    pub fn pad_axes(&self, widths: &[(usize, usize)], modes: impl Into<PerAxis<Pad>>) -> Tensor {
        self.operation("pad_axes", |x| {
            let axes = widths.len();
            require!(axes <= x.rank(), "shape {:?} does not have {axes} axes", x.ty.shape);
            let widths: Vec<_> =
                widths.iter().map(|&(a, b)| (given_length(a), given_length(b))).collect();
            x.padded(x.rank() - axes, &widths, &modes.into().for_axes(axes, "the mode"))
        })
    }

    /// Records the padding of the axes from `first` on.
    pub(super) fn padded(&self, first: usize, widths: &[(Dim, Dim)], modes: &[Pad]) -> Tensor {
        if widths.len() > 1 && modes.iter().any(|mode| mode.fill().is_some()) {
            let one_axis = |x: Tensor, i| x.padded(first + i, &widths[i..=i], &modes[i..=i]);
            return (0..widths.len()).fold(self.clone(), one_axis);
        }
        let mut margins = vec![Margin::none(); self.rank()];
        for ((margin, (before, after)), mode) in margins[first..].iter_mut().zip(widths).zip(modes)
        {
            *margin =
                Margin { before: before.clone(), after: after.clone(), boundary: mode.boundary() };
        }
        let padded = apply(Op::Pad(margins.into()), &[self]);
        let Some(fill) = modes.first().and_then(|mode| mode.fill()) else { return padded };
        let along = self.ty.shape.iter().enumerate().skip(first);
        let shape =
            along.map(|(axis, length)| if axis == first { length.clone() } else { 1.into() });
        let is_data = Tensor::ones(shape, DType::Bool).padded(0, widths, &[Pad::ZERO]);
        is_data.select(padded, given_number(fill, self.dtype()))
    }
}
