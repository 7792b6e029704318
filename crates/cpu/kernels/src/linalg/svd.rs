//! Singular values by one-sided Jacobi rotations, which find small ones to high relative accuracy.

use super::rows::{
    as_columns, dot, identity, largest, pair, rank, rotate, scale, subtract, to_unit,
};
use super::{Done, Refused};

const SWEEPS: usize = 60;
/// A vector with a smaller square, beside elements of order 1, has no direction to trust.
const NEGLIGIBLE: f64 = 1e-120;

pub(super) fn decompose(
    [m, n]: [usize; 2],
    a: &[f64],
    [u, s, v]: [&mut [f64]; 3],
    work: &mut [f64],
) -> Done {
    let (count, len) = (m.min(n), m.max(n));
    let (long, work) = work.split_at_mut(count * len);
    let (short, order) = work.split_at_mut(count * count);
    if m >= n {
        as_columns(a, 0..m, long)
    } else {
        long.copy_from_slice(a)
    }
    let unit = to_unit(largest(a));
    scale(long, unit);
    identity(short, count);
    orthogonalise([count, len], long, short, s)?;
    rank(s, order);
    order.reverse();
    for (number, &row) in order.iter().enumerate() {
        let own = &mut long[row as usize * len..][..len];
        let square = dot(own, own);
        s[number] = square.sqrt() / unit;
        if square > NEGLIGIBLE {
            scale(own, square.sqrt().recip());
        } else {
            complete(long, len, &order[..number], row as usize);
        }
    }
    let (of_long, of_short) = if m >= n { (u, v) } else { (v, u) };
    as_columns(long, order.iter().map(|&row| row as usize), of_long);
    as_columns(short, order.iter().map(|&row| row as usize), of_short);
    Ok(())
}

/// Turns pairs of rows of both matrices until those of `long` are orthogonal, with these `squares`.
fn orthogonalise(
    [count, len]: [usize; 2],
    long: &mut [f64],
    short: &mut [f64],
    squares: &mut [f64],
) -> Done {
    let tolerance = f64::EPSILON * (len as f64).sqrt();
    squares.iter_mut().zip(long.chunks(len)).for_each(|(square, row)| *square = dot(row, row));
    for _ in 0..SWEEPS {
        let mut has_turned = false;
        for (p, q) in (0..count).flat_map(|p| (p + 1..count).map(move |q| (p, q))) {
            let [x, y] = pair(long, len, [p, q]);
            let overlap = dot(x, y);
            if overlap.abs() <= tolerance * (squares[p] * squares[q]).sqrt()
                || squares[p].min(squares[q]) <= NEGLIGIBLE
            {
                continue;
            }
            let cot = (squares[q] - squares[p]) / (2.0 * overlap);
            let tan = (cot + (1.0 + cot * cot).sqrt().copysign(cot)).recip();
            let cos = (1.0 + tan * tan).sqrt().recip();
            rotate([&mut *x, &mut *y], cos, cos * tan);
            (squares[p], squares[q], has_turned) = (dot(x, x), dot(y, y), true);
            rotate(pair(short, count, [p, q]), cos, cos * tan);
        }
        if !has_turned {
            return Ok(());
        }
    }
    Err(Refused)
}

/// Makes `row` a unit vector that is orthogonal to the `earlier` rows.
fn complete(rows: &mut [f64], len: usize, earlier: &[f64], row: usize) {
    let covered = |&axis: &usize| -> f64 {
        earlier.iter().map(|&other| rows[other as usize * len + axis].powi(2)).sum()
    };
    let freest = (0..len).min_by(|a, b| covered(a).total_cmp(&covered(b)));
    (0..len).for_each(|axis| rows[row * len + axis] = f64::from(Some(axis) == freest));
    for &other in earlier.iter().chain(earlier) {
        let [own, other] = pair(rows, len, [row, other as usize]);
        subtract(own, dot(own, other), other);
    }
    let own = &mut rows[row * len..][..len];
    scale(own, dot(own, own).sqrt().recip());
}
