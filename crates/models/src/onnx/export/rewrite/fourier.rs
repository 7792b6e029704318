//! Every Fourier transform as the complex forward one, which is ONNX's `DFT` with no options.

use tritonia_core::graph::Fourier;
use tritonia_core::{Dim, Tensor};

pub(super) fn transform(kind: Fourier, axis: isize, points: &Dim, x: &Tensor) -> Tensor {
    let conjugate = |z: &Tensor| z * (1.0 - Tensor::arange(2, z.dtype()) * 2);
    let modes = points / 2 + 1;
    match kind {
        Fourier::Forward => x.fft(axis),
        Fourier::Backward => conjugate(&conjugate(x).fft(axis)),
        Fourier::FromReal => {
            Tensor::stack([x, &x.zeros_like()], -1).fft(axis).slice_by(axis, 0, modes, 1)
        }
        Fourier::ToReal => {
            let mirrored = x.slice_by(axis, 1, points - modes, 1).flip(axis);
            Tensor::concat([&conjugate(x), &mirrored], axis).fft(axis).at(-1, 0)
        }
    }
}
