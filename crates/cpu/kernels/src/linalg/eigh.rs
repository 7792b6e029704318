//! Eigenvalues of a symmetric matrix: reflections to three diagonals, then QR steps with shifts.

use super::rows::{
    as_columns, dot, householder, identity, largest, pair, rank, reflect, rotate, scale, subtract,
    to_unit,
};
use super::{Done, Refused};

const STEPS_FOR_EACH: usize = 30;

pub(super) fn decompose(
    a: &[f64],
    values: &mut [f64],
    vectors: &mut [f64],
    work: &mut [f64],
) -> Done {
    let n = values.len();
    let (reduced, work) = work.split_at_mut(n * n);
    let (basis, work) = work.split_at_mut(n * n);
    let (diagonal, work) = work.split_at_mut(n);
    let (beside, spare) = work.split_at_mut(n);
    let unit = to_unit(largest(a));
    reduced.copy_from_slice(a);
    scale(reduced, unit);
    tridiagonalise(reduced, diagonal, beside, spare);
    identity(basis, n);
    for (i, normal) in reduced.chunks_exact(n).enumerate().skip(1) {
        basis.chunks_exact_mut(n).take(i).for_each(|row| reflect(&mut row[..i], &normal[..i]));
    }
    diagonalise(diagonal, beside, basis)?;
    rank(diagonal, spare);
    values.iter_mut().zip(&*spare).for_each(|(value, &at)| *value = diagonal[at as usize] / unit);
    as_columns(basis, spare.iter().map(|&at| at as usize), vectors);
    Ok(())
}

/// `beside[i]` joins `i` and `i + 1`. Each row of `a` keeps the normal that has cleared it.
fn tridiagonalise(a: &mut [f64], diagonal: &mut [f64], beside: &mut [f64], spare: &mut [f64]) {
    let n = diagonal.len();
    for i in (1..n).rev() {
        let (block, own) = a.split_at_mut(i * n);
        diagonal[i] = own[i];
        beside[i - 1] = householder(&mut own[..i], i - 1);
        let (normal, change) = (&own[..i], &mut spare[..i]);
        change.iter_mut().zip(block.chunks(n)).for_each(|(it, row)| *it = 2.0 * dot(normal, row));
        subtract(change, dot(normal, change), normal);
        for (j, row) in block.chunks_exact_mut(n).enumerate() {
            subtract(row, normal[j], change);
            subtract(row, change[j], normal);
        }
    }
    diagonal[0] = a[0];
}

/// Turns the rows of `basis` along with the matrix, whose elements are of order 1.
fn diagonalise(d: &mut [f64], e: &mut [f64], basis: &mut [f64]) -> Done {
    let (n, mut last) = (d.len(), d.len() - 1);
    for _ in 0..STEPS_FOR_EACH * n {
        let is_negligible =
            |i: usize| e[i].abs() <= 0.5 * f64::EPSILON * (d[i].abs() + d[i + 1].abs()).max(1e-16);
        while last > 0 && is_negligible(last - 1) {
            last -= 1;
        }
        if last == 0 {
            return Ok(());
        }
        let first = (0..last).rev().find(|&i| is_negligible(i)).map_or(0, |i| i + 1);
        // Wilkinson's shift. The rotations then chase its bulge down the diagonal.
        let (half, corner) = (0.5 * (d[last - 1] - d[last]), e[last - 1] * e[last - 1]);
        let shift = d[last] - corner / (half + (half * half + corner).sqrt().copysign(half));
        let (mut x, mut bulge) = (d[first] - shift, e[first]);
        for k in first..last {
            let length = (x * x + bulge * bulge).sqrt();
            let (cos, sin) = if length == 0.0 { (1.0, 0.0) } else { (x / length, -bulge / length) };
            if k > first {
                e[k - 1] = length;
            }
            let moved = sin * (sin * (d[k] - d[k + 1]) + 2.0 * cos * e[k]);
            e[k] = cos * sin * (d[k] - d[k + 1]) + (cos * cos - sin * sin) * e[k];
            (d[k], d[k + 1], x) = (d[k] - moved, d[k + 1] + moved, e[k]);
            if k + 1 < last {
                (bulge, e[k + 1]) = (-sin * e[k + 1], cos * e[k + 1]);
            }
            rotate(pair(basis, n, [k, k + 1]), cos, sin);
        }
    }
    Err(Refused)
}
