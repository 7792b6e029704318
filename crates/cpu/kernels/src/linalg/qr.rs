//! The QR decomposition, by Householder's reflections.

use super::rows::{as_columns, householder, identity, reflect};

pub(super) fn decompose(
    [m, n]: [usize; 2],
    a: &[f64],
    q: &mut [f64],
    r: &mut [f64],
    work: &mut [f64],
) {
    let (columns, basis) = work.split_at_mut(m * n);
    as_columns(a, 0..m, columns);
    r.fill(0.0);
    for k in 0..n {
        let (own, later) = columns[k * m..].split_at_mut(m);
        r[k * n + k] = householder(&mut own[k..], 0);
        for (column, entry) in later.chunks_exact_mut(m).zip(&mut r[k * n + k + 1..]) {
            reflect(&mut column[k..], &own[k..]);
            *entry = column[k];
        }
    }
    identity(basis, m);
    for (k, normal) in columns.chunks_exact(m).enumerate().rev() {
        basis.chunks_exact_mut(m).skip(k).for_each(|row| reflect(&mut row[k..], &normal[k..]));
    }
    as_columns(basis, 0..n, q);
}
