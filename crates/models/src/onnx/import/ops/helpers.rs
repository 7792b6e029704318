//! Small functions of tensors and axes that several operators share.

use std::ops::Range;

use tritonia_core::Tensor;

use crate::onnx::import::interpreter::Call;

/// The same elements in the opposite order of size. The lowest integer has no negative.
pub(super) fn reversed(x: &Tensor) -> Tensor {
    if x.dtype().is_float() { -x } else { -x - 1 }
}

pub(super) fn signed(axes: Range<usize>) -> Vec<isize> {
    axes.map(|axis| axis as isize).collect()
}

/// `vector`, with axes of length 1 after it so that it broadcasts along `axis` among `rank`.
pub(super) fn along(vector: &Tensor, axis: usize, rank: usize) -> Tensor {
    (axis + 1..rank).fold(vector.clone(), |shaped, _| shaped.unsqueeze(-1))
}

/// `x`, plus the optional input, which has one entry per channel.
pub(super) fn with_channel_bias(x: Tensor, call: &Call, input: usize) -> Tensor {
    match call.optional(input) {
        Some(bias) => &x + along(&bias, 1, x.rank()),
        None => x,
    }
}
