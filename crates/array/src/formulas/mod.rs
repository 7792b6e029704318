//! Compositions of tensor operations that ONNX's operators need too.

mod einsum;
mod inverse;
mod remainder;

pub use einsum::einsum;
pub use inverse::{acos, acosh, asin, asinh, atanh};
pub use remainder::{modulo, remainder};
use tritonia_core::Tensor;

/// A vector that broadcasts along this axis of an array of `rank` axes.
pub fn along(vector: &Tensor, axis: usize, rank: usize) -> Tensor {
    (axis + 1..rank).fold(vector.clone(), |shaped, _| shaped.unsqueeze(-1))
}
