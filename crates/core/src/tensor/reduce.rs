//! Reductions over axes, and what is built from them.

use crate::graph::{AxisList, Op, Reduction};
use crate::trace::{apply, require};
use crate::{Axes, DType, Dim, Tensor};

macro_rules! reductions {
    ($($(#[$doc:meta])* $whole:ident, $over:ident => $reduce:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        #[track_caller]
        pub fn $over(&self, axes: impl Into<Axes>) -> Tensor {
            self.reduction(stringify!($over), axes.into(), $reduce)
        }

        #[doc = concat!("[`Tensor::", stringify!($over), "`] all axes, giving rank 0.")]
        #[must_use]
        #[track_caller]
        pub fn $whole(&self) -> Tensor {
            self.reduction(stringify!($whole), Axes::all(self.rank()), $reduce)
        }
    )*};
}

impl Tensor {
    reductions! {
        /// The sum. Of a mask, the count.
        sum, sum_over => |x, axes| x.counted().reduced(Reduction::Sum, axes);
        /// The mean.
        mean, mean_over => Tensor::averaged;
        /// The largest element, or NaN if there is one. Ties share the gradient. Of a mask, "any".
        max, max_over => |x, axes| x.reduced(Reduction::Max, axes);
        /// The smallest element, or NaN if there is one. Ties share the gradient. Of a mask, "all".
        min, min_over => |x, axes| x.reduced(Reduction::Min, axes);
        /// The product, with exact derivatives also where factors are zero.
        product, product_over => |x, axes| axes.iter().fold(x.counted(), Tensor::multiplied);
        /// The Euclidean norm. Its derivatives at the origin are zero.
        norm, norm_over => Tensor::euclidean_length;
    }

    #[track_caller]
    fn reduction(
        &self,
        name: &'static str,
        axes: Axes,
        reduce: fn(&Tensor, &AxisList) -> Tensor,
    ) -> Tensor {
        self.operation(name, |x| {
            let sorted = axes.sorted_for(x);
            let kept = reduce(x, &sorted);
            let remaining = (0..x.rank()).filter(|axis| axes.keep || !sorted.contains(axis));
            kept.reshaped(remaining.map(|axis| kept.ty.shape[axis].clone()).collect())
        })
    }

    /// Records a reduction whose axes stay.
    pub(crate) fn reduced(&self, reduction: Reduction, axes: &AxisList) -> Tensor {
        apply(Op::Reduce(reduction, axes.clone()), &[self])
    }

    fn counted(&self) -> Tensor {
        if self.dtype() == DType::Bool { self.cast(DType::I64) } else { self.clone() }
    }

    fn averaged(&self, axes: &AxisList) -> Tensor {
        require!(self.dtype().is_float(), "needs f32 or f64, not {}: use `cast`", self.dtype());
        let count = Dim::product(axes.iter().map(|&axis| &self.ty.shape[axis]));
        self.reduced(Reduction::Sum, axes) / count
    }

    /// A tree of multiplications: unlike `product / x`, it needs no care at zeros, at any order.
    fn multiplied(mut self, &axis: &usize) -> Tensor {
        let mut length = self.ty.shape[axis].get();
        if length == 0 {
            return self.reduced(Reduction::Sum, &[axis].into_iter().collect()) + 1;
        }
        // Fixing the length makes it part of the recording's key.
        self = self.reshaped(self.ty.with_length(axis, length.into()).shape);
        while length > 1 {
            let half = length / 2;
            let part =
                |start: usize, count: usize| self.spanned(axis, start.into(), count.into(), 1);
            let pairs = part(0, half) * part(half, half);
            self = Tensor::concat([&pairs, &part(2 * half, length % 2)], axis as isize);
            length -= half;
        }
        self
    }

    fn euclidean_length(&self, axes: &AxisList) -> Tensor {
        let squared = self.square().reduced(Reduction::Sum, axes);
        let at_origin = squared.equal(0);
        at_origin.select(0, at_origin.select(1, squared).sqrt())
    }

    /// The first position of the largest element along an axis, which is dropped.
    #[must_use]
    #[track_caller]
    pub fn arg_max(&self, axis: isize) -> Tensor {
        self.operation("arg_max", |x| {
            apply(Op::ArgMax(x.axis(axis)), &[&x.counted()]).squeeze(axis)
        })
    }

    /// The running sums along an axis, each including its own element.
    #[must_use]
    #[track_caller]
    pub fn cumulative_sum(&self, axis: isize) -> Tensor {
        self.operation("cumulative_sum", |x| {
            apply(Op::CumulativeSum { axis: x.axis(axis), reverse: false }, &[&x.counted()])
        })
    }

    /// The largest element along an axis, by which exponentials are shifted against overflow.
    fn exponent_shift(&self, axis: isize) -> Tensor {
        let largest = self.stop_gradient().max_over(Axes::keep(axis));
        largest.is_finite().select(&largest, 0)
    }

    /// `log(sum(exp(x)))` along an axis, which is dropped, without overflow.
    #[must_use]
    #[track_caller]
    pub fn log_sum_exp(&self, axis: isize) -> Tensor {
        self.operation("log_sum_exp", |x| {
            let shift = x.exponent_shift(axis);
            (x - &shift).exp().sum_over(axis).log() + shift.squeeze(axis)
        })
    }

    /// `exp(x)`, scaled to sum to 1 along an axis.
    #[must_use]
    #[track_caller]
    pub fn softmax(&self, axis: isize) -> Tensor {
        self.operation("softmax", |x| {
            let weights = (x - x.exponent_shift(axis)).exp();
            &weights / weights.sum_over(Axes::keep(axis))
        })
    }

    /// The logarithm of [`Tensor::softmax`], accurate also where that rounds to 0 or 1.
    #[must_use]
    #[track_caller]
    pub fn log_softmax(&self, axis: isize) -> Tensor {
        self.operation("log_softmax", |x| {
            let shifted = x - x.exponent_shift(axis);
            // Leaving the largest term's 1 out of the sum keeps a probability near 1 accurate.
            let largest = shifted.equal(0).cast(x.dtype());
            let total = |terms: Tensor| terms.sum_over(Axes::keep(axis));
            &shifted - (total(shifted.exp() - &largest) + (total(largest) - 1)).log1p()
        })
    }
}
