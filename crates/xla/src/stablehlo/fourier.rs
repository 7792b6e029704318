//! Fourier transforms. XLA's take complex numbers, and work on the last axis.

use tritonia_ir::graph::Fourier;

use crate::mlir::{Array, Element, Type, integers};

pub fn transform(kind: Fourier, x: Array<'_>, axis: usize, points: usize) -> Array<'_> {
    let (builder, real) = (x.builder, x.element());
    let complex = if real == Element::F32 { Element::ComplexF32 } else { Element::ComplexF64 };
    let rank = x.rank() + 1 - kind.parts()[0];
    let signal = if kind == Fourier::FromReal {
        x
    } else {
        let [first, mut second] =
            [0, 1].map(|part| x.slice(rank, part, 1, 1).regroup(rank..rank + 1, &[]));
        if kind == Fourier::ToReal {
            // Not every library ignores these parts.
            let modes = second.positions(axis);
            second = (modes.is("NE", 0) & (modes * 2).is("NE", points)).select(second, 0);
        }
        builder.apply(("complex", ""), &[first, second], Type(complex, first.shape()))
    };
    let (name, element, length, scale) = match kind {
        Fourier::Forward => ("FFT", complex, points, None),
        Fourier::Backward => ("IFFT", complex, points, Some(points)),
        Fourier::FromReal => ("RFFT", complex, points / 2 + 1, None),
        Fourier::ToReal => ("IRFFT", real, points, Some(points)),
    };
    let signal = signal.move_axis(axis, rank - 1);
    let attributes =
        format!("fft_type = #stablehlo<fft_type {name}>, fft_length = {}", integers([points]));
    let ty = Type(element, signal.shape_with(rank - 1, length));
    let mut y = builder.apply(("fft", &attributes), &[signal], ty).move_axis(rank - 1, axis);
    if element == complex {
        y = Array::concat(
            &["real", "imag"].map(|part| y.convert(part, real).regroup(rank..rank, &[1])),
            rank,
        );
    }
    scale.map_or(y, |scale| y * scale)
}
