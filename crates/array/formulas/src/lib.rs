//! Compositions of tensor operations that NumPy and ONNX both define. Not public API.

mod inverse;
mod remainder;

pub use inverse::{acos, acosh, asin, asinh, atanh};
pub use remainder::{modulo, remainder};
use tritonia_core::{DType, Tensor};

/// The same elements in the opposite order of size. The lowest integer has no negative.
pub fn reversed(x: &Tensor) -> Tensor {
    match x.dtype() {
        DType::Bool => !x,
        DType::I64 => -x - 1,
        _ => -x,
    }
}

/// `vector`, with axes of length 1 after it so that it broadcasts along `axis` among `rank`.
pub fn along(vector: &Tensor, axis: usize, rank: usize) -> Tensor {
    (axis + 1..rank).fold(vector.clone(), |shaped, _| shaped.unsqueeze(-1))
}
