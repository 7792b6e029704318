//! Gaussian elimination with partial pivoting, of a matrix whose rows and columns are first scaled.
//!
//! Below the triangles, the factors hold the order of the rows, the scales of the rows and of the
//! columns, and a row that starts with the sign of the order, or with 0 if the matrix is singular.

use super::rows::{dot, is_singular, largest, pair, probe, scale, subtract, to_unit};
use super::{Done, Refused};

/// Each row in turn takes so many updates while it is in cache.
const PANEL: usize = 32;

fn eliminate(n: usize, a: &[f64], factors: &mut [f64]) {
    let (lu, rest) = factors.split_at_mut(n * n);
    let (order, rest) = rest.split_at_mut(n);
    let (row_scales, rest) = rest.split_at_mut(n);
    let (column_scales, status) = rest.split_at_mut(n);
    lu.copy_from_slice(a);
    column_scales.fill(0.0);
    for (number, row) in lu.chunks_exact_mut(n).enumerate() {
        (order[number], row_scales[number]) = (number as f64, to_unit(largest(row)));
        scale(row, row_scales[number]);
        column_scales.iter_mut().zip(row).for_each(|(most, value)| *most = most.max(value.abs()));
    }
    column_scales.iter_mut().for_each(|most| *most = to_unit(*most));
    for row in lu.chunks_exact_mut(n) {
        row.iter_mut().zip(&*column_scales).for_each(|(value, factor)| *value *= factor);
    }
    status.fill(1.0);
    for first in (0..n).step_by(PANEL) {
        let end = n.min(first + PANEL);
        for column in first..end {
            let size = |row: usize| lu[row * n + column].abs();
            let larger = |best, row| if size(row) > size(best) { row } else { best };
            let best = (column..n).fold(column, larger);
            if size(best) == 0.0 {
                status[0] = 0.0;
                return;
            }
            if best != column {
                let [upper, lower] = pair(lu, n, [column, best]);
                upper.swap_with_slice(lower);
                order.swap(column, best);
                status[0] = -status[0];
            }
            let (above, below) = lu.split_at_mut((column + 1) * n);
            let pivot = &above[column * n..];
            for row in below.chunks_exact_mut(n) {
                row[column] /= pivot[column];
                let factor = row[column];
                subtract(&mut row[column + 1..end], factor, &pivot[column + 1..]);
            }
        }
        for row in (first + 1..n).filter(|_| end < n) {
            let (above, own) = lu.split_at_mut(row * n);
            let (multipliers, tail) = own[..n].split_at_mut(end);
            (first..end.min(row))
                .for_each(|k| subtract(tail, multipliers[k], &above[k * n + end..]));
        }
    }
}

pub(super) fn factor(n: usize, a: &[f64], epsilon: f64, factors: &mut [f64], work: &mut [f64]) {
    eliminate(n, a, factors);
    // One step of Hager's estimate, which is never above the norm of the inverse.
    let y = &mut work[..n];
    y.iter_mut().enumerate().for_each(|(at, value)| *value = probe(at));
    substitute([n, 1], factors, y);
    let is_finite = y.iter().all(|value| value.is_finite());
    y.iter_mut().for_each(|value| *value = value.signum());
    substitute_transposed([n, 1], factors, y);
    if !is_finite || is_singular(largest(y), epsilon, n) {
        factors[(n + 3) * n] = 0.0;
    }
}

/// Solves with both triangles, in place.
fn substitute([n, sides]: [usize; 2], lu: &[f64], x: &mut [f64]) {
    let take_off = |own: &mut [f64], factors: &[f64], others: &[f64]| match own {
        [one] => *one -= dot(factors, others),
        _ => factors.iter().zip(others.chunks(sides)).for_each(|(&by, it)| subtract(own, by, it)),
    };
    for i in 0..n {
        let (earlier, own) = x.split_at_mut(i * sides);
        take_off(&mut own[..sides], &lu[i * n..][..i], earlier);
    }
    for i in (0..n).rev() {
        let (own, later) = x[i * sides..].split_at_mut(sides);
        take_off(own, &lu[i * n..][i + 1..n], later);
        own.iter_mut().for_each(|value| *value /= lu[i * n + i]);
    }
}

fn substitute_transposed([n, sides]: [usize; 2], lu: &[f64], x: &mut [f64]) {
    let pass_on = |own: &[f64], factors: &[f64], others: &mut [f64]| match own {
        &[one] => subtract(others, one, factors),
        _ => others.chunks_mut(sides).zip(factors).for_each(|(it, &by)| subtract(it, by, own)),
    };
    for i in 0..n {
        let (own, later) = x[i * sides..].split_at_mut(sides);
        own.iter_mut().for_each(|value| *value /= lu[i * n + i]);
        pass_on(own, &lu[i * n..][i + 1..n], later);
    }
    for i in (0..n).rev() {
        let (earlier, own) = x.split_at_mut(i * sides);
        pass_on(&own[..sides], &lu[i * n..][..i], earlier);
    }
}

pub(super) fn solve(
    [n, sides]: [usize; 2],
    factors: &[f64],
    transposed: bool,
    b: &[f64],
    x: &mut [f64],
    work: &mut [f64],
) -> Done {
    let [order, row_scales, column_scales, status] =
        std::array::from_fn(|row| &factors[(n + row) * n..][..n]);
    if status[0] == 0.0 {
        return Err(Refused);
    }
    // Where each row or column of the triangles came from, and its scale.
    let origin = |is_row: bool, at: usize| match is_row {
        true => (order[at] as usize * sides, row_scales[order[at] as usize]),
        false => (at * sides, column_scales[at]),
    };
    for (at, own) in work.chunks_exact_mut(sides).enumerate() {
        let (start, factor) = origin(!transposed, at);
        own.iter_mut().zip(&b[start..]).for_each(|(own, given)| *own = given * factor);
    }
    (if transposed { substitute_transposed } else { substitute })([n, sides], factors, work);
    for (at, own) in work.chunks_exact(sides).enumerate() {
        let (start, factor) = origin(transposed, at);
        x[start..].iter_mut().zip(own).for_each(|(result, own)| *result = own * factor);
    }
    Ok(())
}

/// The determinant, its sign, and the logarithm of its size.
pub(super) fn determinant(n: usize, a: &[f64], factors: &mut [f64]) -> [f64; 3] {
    if n == 0 {
        return [1.0, 1.0, 0.0];
    }
    eliminate(n, a, factors);
    let (mut fraction, mut exponent) = (factors[(n + 3) * n], 0);
    if fraction == 0.0 {
        return [0.0, 0.0, f64::NEG_INFINITY];
    }
    for at in 0..n {
        let (own, power) = libm::frexp(fraction * factors[at * n + at]);
        let scales = [1, 2].map(|row| libm::ilogb(factors[(n + row) * n + at]));
        (fraction, exponent) = (own, exponent + power - scales[0] - scales[1]);
    }
    let log = libm::log(fraction.abs()) + f64::from(exponent) * std::f64::consts::LN_2;
    [libm::ldexp(fraction, exponent), fraction.signum(), log]
}
