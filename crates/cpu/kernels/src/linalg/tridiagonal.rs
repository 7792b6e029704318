//! Tridiagonal systems, by elimination with partial pivoting.

use super::rows::{is_singular, probe, to_unit};
use super::{Done, Refused};

/// A row from its first element that is not yet 0, then its right side and the probe's.
type Row = [f64; 5];

/// The operands are the lower, the main and the upper diagonal, and the right side.
pub(super) fn solve(operands: &[&[f64]], epsilon: f64, x: &mut [f64], work: &mut [f64]) -> Done {
    let (&[lower, diagonal, upper, b], n) = (operands, x.len()) else {
        unreachable!("it has four")
    };
    let bands = |i: usize| {
        [if i > 0 { lower[i] } else { 0.0 }, diagonal[i], if i + 1 < n { upper[i] } else { 0.0 }]
    };
    let scaled = |i: usize| -> Row {
        let [l, d, u] = bands(i);
        let unit = to_unit(l.abs().max(d.abs()).max(u.abs()));
        [l * unit, d * unit, u * unit, b[i] * unit, probe(i)]
    };
    let pivots = work.as_chunks_mut::<5>().0;
    let [_, d, u, side, probed] = scaled(0);
    let mut carried = [d, u, 0.0, side, probed];
    for (i, kept) in pivots[..n].iter_mut().enumerate() {
        let next = if i + 1 < n { scaled(i + 1) } else { Row::default() };
        let (pivot, other) =
            if next[0].abs() > carried[0].abs() { (next, carried) } else { (carried, next) };
        let (inverse, factor) = (pivot[0].recip(), other[0] / pivot[0]);
        let left = |at: usize| other[at] - factor * pivot[at];
        carried = [left(1), left(2), 0.0, left(3), left(4)];
        *kept = pivot.map(|value| value * inverse);
    }
    let (mut later, mut growth) = ([[0.0; 2]; 2], 0.0f64);
    for (x, row) in x.iter_mut().zip(&*pivots).rev() {
        let own =
            [0, 1].map(|side| row[3 + side] - row[2] * later[1][side] - row[1] * later[0][side]);
        (*x, later) = (own[0], [own, later[0]]);
        growth = if own[1].abs() <= growth || growth.is_nan() { growth } else { own[1].abs() };
    }
    if !is_singular(growth, epsilon, 4) {
        return Ok(());
    }
    if (0..n).flat_map(bands).any(|value| !value.is_finite()) {
        x.fill(f64::NAN);
        return Ok(());
    }
    Err(Refused)
}
