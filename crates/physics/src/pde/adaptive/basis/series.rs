//! A linear layer on products of Chebyshev polynomials, or of sines and cosines in a periodic
//! variable. Where a solution is smooth, it gains digits far more cheaply than a network.

use std::f64::consts::{FRAC_PI_2, PI};

use tritonia_core::Tensor;

/// The first `count` Chebyshev polynomials of a column, as `[points, count]`. Each pass doubles the
/// degree, by `T(m + j) = 2 T(m) T(j) - T(m - j)`.
fn chebyshev(z: &Tensor, count: usize) -> Tensor {
    let (mut all, mut last) = (Tensor::concat([&z.ones_like(), z], 1), 1);
    while last + 1 < count {
        let more = last.min(count - 1 - last);
        let (highest, rising) = (all.slice_by(1, last, 1, 1), all.slice_by(1, 1, more, 1));
        let next = highest * 2.0 * rising - all.slice_by(1, last - more, more, 1).flip(1);
        (all, last) = (Tensor::concat([&all, &next], 1), last + more);
    }
    all.slice_by(1, 0, count, 1)
}

/// 1, and then a cosine and a sine of each frequency.
fn fourier(z: &Tensor, count: usize) -> Tensor {
    let frequencies = Vec::from_iter((0..count).map(|n| PI * n.div_ceil(2) as f64));
    let lags =
        Vec::from_iter((0..count).map(|n| if n > 0 && n % 2 == 0 { FRAC_PI_2 } else { 0.0 }));
    (z * Tensor::vector(&frequencies) - Tensor::vector(&lags)).cos()
}

/// The functions of one variable.
pub(super) fn functions(z: &Tensor, count: usize, is_periodic: bool) -> Tensor {
    if is_periodic { fourier(z, count) } else { chebyshev(z, count) }
}

/// Contracts each leading axis of `coefficients` with a `[points, length]`, and gives `[points, fields]`.
pub(super) fn sum(
    coefficients: &Tensor,
    factors: &[Tensor],
    lengths: &[usize],
    fields: usize,
) -> Tensor {
    let mut rest = lengths[1..].iter().product::<usize>() * fields;
    let mut all = factors[0].matmul(&coefficients.reshape([lengths[0], rest]));
    for (factor, &length) in factors.iter().zip(lengths).skip(1) {
        rest /= length;
        let points = all.dim(0);
        let split = all.reshape([points.clone(), rest.into(), length.into()]);
        all = (split * factor.unsqueeze(1)).sum_over(2).reshape([points, rest.into()]);
    }
    all
}

/// The order of the axes of the coefficients, for these lengths in the order in which they are
/// contracted: the first, the fields, and then the others from the last to the second. So each sum
/// runs along contiguous numbers.
pub(super) fn strides(lengths: &[usize], fields: usize) -> (Vec<usize>, usize) {
    let (mut strides, mut stride) = (vec![0; lengths.len()], 1);
    for (own, length) in strides.iter_mut().zip(lengths).skip(1) {
        (*own, stride) = (stride, stride * length);
    }
    strides[0] = stride * fields;
    (strides, stride)
}

/// Each of the first Chebyshev polynomials of `factor z + shift`, as a sum of those of z.
pub(super) fn substituted(count: usize, factor: f64, shift: f64) -> Vec<Vec<f64>> {
    let mut all = vec![vec![1.0], vec![shift, factor]];
    while all.len() < count {
        let [before, last] = &all[all.len() - 2..] else { break };
        let mut next = vec![0.0; last.len() + 1];
        before.iter().enumerate().for_each(|(n, own)| next[n] -= own);
        for (n, own) in last.iter().enumerate() {
            next[n] += 2.0 * shift * own;
            next[n + 1] += factor * own;
            next[n.abs_diff(1)] += factor * own;
        }
        all.push(next);
    }
    all
}
