//! Small functions of tensors and axes that several operators share.

use std::ops::Range;

use tritonia_core::Tensor;
use tritonia_formulas::along;

use crate::onnx::import::interpreter::Call;

pub(super) fn signed(axes: Range<usize>) -> Vec<isize> {
    axes.map(|axis| axis as isize).collect()
}

/// `x`, plus the optional input, which has one entry per channel.
pub(super) fn with_channel_bias(x: Tensor, call: &Call, input: usize) -> Tensor {
    match call.optional(input) {
        Some(bias) => &x + along(&bias, 1, x.rank()),
        None => x,
    }
}
