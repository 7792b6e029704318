//! The discrete Fourier transform.

use tritonia_core::{Dim, Pad, Result, Tensor, ensure};

use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::{Call, OperatorTable, from_start};

pub(super) const OPERATORS: OperatorTable = &[("DFT", One(dft))];

fn dft(n: &Call) -> Result<Tensor> {
    let (x, inverse, one_sided) = (n.input(0)?, n.flag("inverse")?, n.flag("onesided")?);
    let axis = match n.given(2) {
        _ if n.opset < 20 => n.int_or("axis", 1)?,
        Some(_) => n.single(2)?,
        None => -2,
    };
    let axis = from_start(axis, x.rank())? as isize;
    ensure!(axis + 1 < x.rank() as isize, "the last axis holds real and imaginary parts");
    let usual = if inverse && one_sided { (x.dim(axis) - 1) * 2 } else { x.dim(axis) };
    let given = n.given(1).map(|_| n.lengths(1)).transpose()?;
    let points = given.and_then(|mut lengths| lengths.pop()).unwrap_or(usual);
    let modes = &points / 2 + 1;
    let parts = x.dim(-1).get();
    ensure!((1..=2).contains(&parts), "the last axis must have length 1 or 2, not {parts}");
    let z = resized(&x, -1, &2.into());
    Ok(match (inverse, one_sided) {
        (false, false) => resized(&z, axis, &points).fft(axis),
        (false, true) => resized(&z, axis, &points).fft(axis).slice_by(axis, 0, modes, 1),
        (true, false) => resized(&z, axis, &points).ifft(axis),
        (true, true) => resized(&z, axis, &modes).irfft(axis, points).unsqueeze(-1),
    })
}

/// Cut to `length`, or filled up with zeros.
fn resized(x: &Tensor, axis: isize, length: &Dim) -> Tensor {
    x.pad(axis, (0, (length - x.dim(axis)).max(0)), Pad::ZERO).slice_by(axis, 0, length, 1)
}
