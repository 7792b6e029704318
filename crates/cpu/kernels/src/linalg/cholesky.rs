//! The Cholesky factor.

use super::rows::{dot, is_singular, probe, subtract};
use super::{Done, Refused};

pub(super) fn factor(n: usize, a: &[f64], epsilon: f64, l: &mut [f64], y: &mut [f64]) -> Done {
    l.fill(0.0);
    for i in 0..n {
        let (above, own) = l.split_at_mut(i * n);
        for (j, other) in above.chunks_exact(n).enumerate() {
            own[j] = (a[i * n + j] - dot(&own[..j], other)) / other[j];
        }
        let rest = a[i * n + i] - dot(&own[..i], own);
        if rest <= 0.0 || rest.is_nan() {
            return Err(Refused);
        }
        own[i] = rest.sqrt();
    }
    // Rounding can leave the pivots of a singular matrix positive. So estimate the inverse of the
    // matrix with a unit diagonal, by two steps of inverse iteration.
    let scale = |i: usize| a[i * n + i].sqrt();
    y.iter_mut().enumerate().for_each(|(at, value)| *value = probe(at));
    let mut growth = dot(y, y).sqrt();
    for _ in 0..2 {
        for i in 0..n {
            y[i] = (y[i] * scale(i) / growth - dot(&y[..i], &l[i * n..])) / l[i * n + i];
        }
        for i in (0..n).rev() {
            let own = y[i] / l[i * n + i];
            subtract(&mut y[..i], own, &l[i * n..]);
            y[i] = own * scale(i);
        }
        growth = dot(y, y).sqrt();
    }
    if is_singular(growth, epsilon, n) { Err(Refused) } else { Ok(()) }
}
