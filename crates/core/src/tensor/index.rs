//! Reading and writing by index. An index outside its axis is an error, also a negative one.

use crate::graph::{Op, Reduction};
use crate::trace::{apply, fail, given_length, lift, require};
use crate::{DType, Dim, Tensor};

impl Tensor {
    /// The positions `indices` of an axis, which is replaced by the axes of `indices`.
    ///
    /// `[n, width]` with indices `[m]` along axis 0 gives `[m, width]`.
    #[must_use]
    #[track_caller]
    pub fn take(&self, axis: isize, indices: &Tensor) -> Tensor {
        self.operation("take", |x| {
            let (axis, indices) = (x.axis(axis), lift(indices));
            let taken = apply(Op::Gather(axis), &[x, &indices.flatten(0)]);
            let shape = [&x.ty.shape[..axis], &indices.ty.shape, &x.ty.shape[axis + 1..]];
            taken.reshaped(shape.concat().into())
        })
    }

    /// For each element of `indices`, the element at that position of `axis`, as NumPy's
    /// `take_along_axis`. `indices` has this tensor's rank, and broadcasts along the other axes.
    #[must_use]
    #[track_caller]
    pub fn take_along(&self, axis: isize, indices: &Tensor) -> Tensor {
        self.operation("take_along", |x| {
            let fits = indices.rank() == x.rank();
            require!(fits, "indices {:?} need the rank of {:?}", indices.ty.shape, x.ty.shape);
            let result = x.ty.with_length(x.axis(axis), indices.dim(axis));
            apply(Op::Gather(x.axis(axis)), &[x, &lift(indices).expanded(&result.shape)])
        })
    }

    /// Adds each slice along `axis` into position `indices[i]` of an axis of `length` zeros.
    ///
    /// `indices` is a vector with one entry per slice, or has this tensor's rank, with one per
    /// element. This is the adjoint of [`Tensor::take`] and [`Tensor::take_along`].
    #[must_use]
    #[track_caller]
    pub fn scatter_add(&self, axis: isize, indices: &Tensor, length: impl Into<Dim>) -> Tensor {
        self.scatter("scatter_add", Reduction::Sum, axis, indices, length.into())
    }

    /// As [`Tensor::scatter_add`], keeping the largest value. An empty position holds the lowest
    /// value of the type, and ties share the gradient.
    #[must_use]
    #[track_caller]
    pub fn scatter_max(&self, axis: isize, indices: &Tensor, length: impl Into<Dim>) -> Tensor {
        self.scatter("scatter_max", Reduction::Max, axis, indices, length.into())
    }

    #[track_caller]
    fn scatter(
        &self,
        name: &'static str,
        reduction: Reduction,
        axis: isize,
        indices: &Tensor,
        length: Dim,
    ) -> Tensor {
        self.operation(name, |x| {
            let mut indices = lift(indices);
            if indices.rank() > 1 && indices.rank() == x.rank() {
                indices = indices.expanded(&x.ty.shape);
            }
            apply(Op::Scatter(reduction, x.axis(axis), given_length(length)), &[x, &indices])
        })
    }

    /// The slices along `axis` where the vector `mask` is true. The mask must not be traced,
    /// because its values decide the result's shape.
    #[must_use]
    #[track_caller]
    pub fn pack(&self, axis: isize, mask: &Tensor) -> Tensor {
        self.operation("pack", |x| {
            let fits = mask.rank() == 1 && mask.dim(0).matches(&x.dim(axis));
            require!(fits, "the mask {} does not fit axis {axis} of {}", mask.ty, x.ty);
            x.take(axis, &mask.true_positions())
        })
    }

    /// The inverse of [`Tensor::pack`], with zeros where `mask` is false.
    #[must_use]
    #[track_caller]
    pub fn unpack(&self, axis: isize, mask: &Tensor) -> Tensor {
        self.operation("unpack", |x| x.scatter_add(axis, &mask.true_positions(), mask.count()))
    }

    fn true_positions(&self) -> Tensor {
        let mask = self.elements::<bool>().unwrap_or_else(|error| fail(error.within("the mask")));
        let positions: Vec<i64> =
            (0..).zip(mask).filter(|(_, set)| **set).map(|(i, _)| i).collect();
        Tensor::vector(&positions)
    }

    /// Of i64 labels `[..]`: a mask `[.., classes]` that is true at each label.
    #[must_use]
    #[track_caller]
    pub fn one_hot(&self, classes: impl Into<Dim>) -> Tensor {
        self.operation("one_hot", |labels| {
            let all = Tensor::arange(given_length(classes), DType::I64);
            // Looking the labels up makes one that is out of range an error.
            all.take(0, labels).unsqueeze(-1).equal(all)
        })
    }
}
