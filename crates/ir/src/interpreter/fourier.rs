//! Fourier transforms, by their defining sums.

use std::f64::consts::TAU;

use super::array::{Array, moved};
use crate::graph::Fourier;
use crate::scalar::{self, Scalar};

pub(super) fn transform(kind: Fourier, axis: usize, points: usize, x: &Array, out: Array) -> Array {
    let ([from, to], dtype) = (kind.parts(), out.dtype);
    let sign = if matches!(kind, Fourier::Forward | Fourier::FromReal) { -1.0 } else { 1.0 };
    out.filled(|index| {
        let (place, imaginary) = index.split_at(index.len() + 1 - to);
        let term = |at: usize| {
            let part = |part: &[usize]| {
                scalar::to_f64(x.get(&[&moved(place, axis, at)[..], part].concat()))
            };
            let own_conjugate = kind == Fourier::ToReal && (at == 0 || 2 * at == points);
            let real = part(if from == 2 { &[0] } else { &[] });
            let other = if from == 2 && !own_conjugate { part(&[1]) } else { 0.0 };
            let count = if kind == Fourier::ToReal && !own_conjugate { 2.0 } else { 1.0 };
            let (sin, cos) =
                (sign * TAU * (at * place[axis] % points) as f64 / points as f64).sin_cos();
            count
                * if imaginary == [1] { real * sin + other * cos } else { real * cos - other * sin }
        };
        scalar::cast(Scalar::F64((0..x.shape[axis]).map(term).sum()), dtype)
    })
}
