//! Tridiagonal systems, by elimination with partial pivoting.

use super::{is_singular, probe, to_unit};
use crate::mlir::Array;

/// The three diagonals, which are columns, side by side and without the two elements that are not used.
pub fn bands<'b>(x: &[Array<'b>]) -> Array<'b> {
    let (rows, last) = (x[0].positions(1), x[0].length(1) - 1);
    Array::concat(&[rows.is("GT", 0).select(x[0], 0), x[1], rows.is("LT", last).select(x[2], 0)], 2)
}

pub fn solve<'b>(
    bands: Array<'b>,
    b: Array<'b>,
    epsilon: f64,
) -> (Vec<Array<'b>>, Option<Array<'b>>) {
    let (builder, n, units) = (b.builder, b.length(1), to_unit(bands.abs().max(2)));
    // A row has three elements from its first that is not yet 0, then its right side and the probe's.
    let rows = Array::concat(&[bands * units, b * units, probe(b)], 2);
    let part = |row: Array<'b>, first, count| row.slice(2, first, count, 1);
    let shifted =
        |row| Array::concat(&[part(row, 1, 2), part(row, 0, 1).filled(0.0), part(row, 3, 2)], 2);
    let later = rows.spread(1, [-1, 1], n, 0.0);
    let [_, pivots] =
        builder.steps(n, [shifted(rows.slice(1, 0, 1, 1)), rows], |i, [carried, pivots]| {
            let next = later.at(1, i);
            let swaps = part(next, 0, 1).abs().is("GT", part(carried, 0, 1).abs());
            let (pivot, other) = (swaps.select(next, carried), swaps.select(carried, next));
            let pivot = pivot / part(pivot, 0, 1);
            [shifted(other - part(other, 0, 1) * pivot), pivots.with_part(1, i, pivot)]
        });
    let none = part(rows.slice(1, 0, 1, 1), 3, 2).filled(0.0);
    let [_, _, x] = builder.steps(n, [none, none, part(rows, 3, 2)], |step, [next, beyond, x]| {
        let i = builder.integer(n as i64 - 1) - step;
        let row = pivots.at(1, i);
        let own = part(row, 3, 2) - part(row, 2, 1) * beyond - part(row, 1, 1) * next;
        [own, next, x.with_part(1, i, own)]
    });
    let growth = part(x, 1, 1);
    let growth = growth.is_finite().select(growth.abs(), f64::INFINITY).max(1);
    (vec![part(x, 0, 1)], Some(is_singular(growth, epsilon, 4)))
}
