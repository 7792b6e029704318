//! Making tensors.

use tritonia_ir::buffer::Buffer;
use tritonia_ir::storage::Storage;

use crate::graph::{Literal, Op, Shape};
use crate::scalar::{self, Scalar};
use crate::trace::{self, apply, fail, given_length, given_position, operation};
use crate::{DType, Dim, Element, Result, Tensor, ensure};

impl Tensor {
    /// A tensor of this shape, with `values` in row-major order.
    pub fn new<T: Element>(values: &[T], shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape.as_ref(), T::bytes(values))
    }

    /// `bytes` hold whole, valid elements.
    pub(crate) fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
        let given = bytes.len() / dtype.size();
        ensure!(count == Some(given), Shape: "{given} values do not fill the shape {shape:?}");
        Ok(Self::from_storage(dtype, shape, Storage::Host(Buffer::copy_of(bytes)?)))
    }

    /// A tensor of rank 1.
    #[track_caller]
    pub fn vector<T: Element>(values: &[T]) -> Self {
        Self::new(values, [values.len()]).unwrap_or_else(|error| fail(error))
    }

    /// A tensor of rank 2, from its rows.
    #[track_caller]
    pub fn matrix<T: Element, const N: usize>(rows: &[[T; N]]) -> Self {
        Self::new(rows.as_flattened(), [rows.len(), N]).unwrap_or_else(|error| fail(error))
    }

    /// A tensor of rank 0.
    ///
    /// A compiled step takes it as an input, so it suits numbers that change from call to call. A
    /// plain number, as in `x * 0.1`, is compiled into the step.
    #[track_caller]
    pub fn scalar(value: f64, dtype: DType) -> Self {
        Self::from_scalar(scalar::cast(Scalar::F64(value), dtype))
    }

    pub(crate) fn from_scalar(value: Scalar) -> Self {
        let mut bytes = Vec::with_capacity(8);
        scalar::append(value, &mut bytes);
        Self::from_bytes(Literal(value).dtype(), &[], &bytes).unwrap_or_else(|error| fail(error))
    }

    /// A number that a recording holds as a constant. Eager operations take it as an input
    /// instead, so that one plan serves every value.
    pub(crate) fn literal(value: Scalar) -> Self {
        if trace::is_tracing() {
            apply(Op::Constant(Literal(value)), &[])
        } else {
            Self::from_scalar(value)
        }
    }

    /// `value` in every element.
    #[track_caller]
    pub fn full(shape: impl IntoIterator<Item: Into<Dim>>, value: f64, dtype: DType) -> Self {
        let value = Self::literal(scalar::cast(Scalar::F64(value), dtype));
        let shape: Shape = shape.into_iter().map(Into::into).collect();
        value.operation("full", |value| {
            value.expanded(&shape.iter().map(given_length).collect::<Vec<_>>())
        })
    }

    /// All zeros.
    #[track_caller]
    pub fn zeros(shape: impl IntoIterator<Item: Into<Dim>>, dtype: DType) -> Self {
        Self::full(shape, 0.0, dtype)
    }

    /// All ones.
    #[track_caller]
    pub fn ones(shape: impl IntoIterator<Item: Into<Dim>>, dtype: DType) -> Self {
        Self::full(shape, 1.0, dtype)
    }

    /// Zeros with this tensor's shape and type.
    #[must_use]
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        Self::zeros(self.dims(), self.dtype())
    }

    /// Ones with this tensor's shape and type.
    #[must_use]
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        Self::ones(self.dims(), self.dtype())
    }

    /// The vector `0, 1, ..., length - 1`.
    #[track_caller]
    pub fn arange(length: impl Into<Dim>, dtype: DType) -> Self {
        operation("arange", || apply(Op::Iota(given_length(length)), &[]).cast(dtype))
    }

    /// `length` evenly spaced numbers from `start` to `end`, both included.
    #[track_caller]
    pub fn linspace(start: f64, end: f64, length: impl Into<Dim>, dtype: DType) -> Self {
        let (start, end) = (Self::literal(Scalar::F64(start)), Self::literal(Scalar::F64(end)));
        operation("linspace", || {
            let length = given_length(length);
            let share = Self::arange(&length, DType::F64) / (length - 1).max(1);
            (start * (1.0 - &share) + end * share).cast(dtype)
        })
    }

    /// The identity matrix, `[size, size]`.
    #[track_caller]
    pub fn eye(size: impl Into<Dim>, dtype: DType) -> Self {
        operation("eye", || {
            let positions = Self::arange(given_length(size), DType::I64);
            positions.unsqueeze(1).equal(&positions).cast(dtype)
        })
    }

    /// A length as a number of rank 0, which follows the length if that is free.
    #[track_caller]
    pub fn from_dim(length: impl Into<Dim>, dtype: DType) -> Self {
        operation("from_dim", || apply(Op::Size(given_position(length)), &[]).cast(dtype))
    }
}
