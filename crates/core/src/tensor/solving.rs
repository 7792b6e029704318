//! What the solvers share with their derivative rules.

use crate::graph::{Linalg, Op};
use crate::trace::apply;
use crate::{DType, Tensor, Tensors, tensors};

/// The primitive, for operands with the same leading axes.
pub(crate) fn solved(a: &Tensor, b: &Tensor) -> Tensor {
    apply(Op::Linalg(Linalg::Solve), &[a, b])
}

/// The mask of the diagonal.
pub(crate) fn identity(square: &Tensor) -> Tensor {
    Tensor::eye(square.dim(-1), DType::Bool)
}

pub(crate) fn diagonal(square: &Tensor) -> Tensor {
    identity(square).select(square, 0).sum_over(-1)
}

pub(crate) fn epsilon(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// `values`, which fail with `message` when they or their derivatives are computed, unless all of
/// the mask `holds`.
pub(crate) fn insist<T: Tensors>(holds: &Tensor, message: &str, values: &T) -> T {
    let checked = apply(Op::Check(message.into()), &[&holds.min().unsqueeze(0)]).squeeze(0);
    tensors::map(values, |value| checked.select(value, value.zeros_like()))
}
