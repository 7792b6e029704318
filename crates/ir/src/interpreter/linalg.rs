//! Solvers and decompositions, by the plainest methods: Gauss-Jordan, Jacobi and Gram-Schmidt.

use super::array::Array;
use crate::graph::Linalg;
use crate::scalar::{self, Scalar};
use crate::{Error, Result};

type Matrix = Vec<Vec<f64>>;

pub(super) fn apply(kind: Linalg, x: &[&Array], mut outputs: Vec<Array>) -> Result<Vec<Array>> {
    let batch_axes = x[0].shape.len() - kind.item_rank();
    let count: usize = x[0].shape[..batch_axes].iter().product();
    for item in 0..count {
        let matrix = |x: &&Array| -> Matrix {
            let (len, width) = (x.values.len() / count, x.shape[x.shape.len() - 1]);
            let rows = x.values[item * len..][..len].chunks(width.max(1));
            rows.map(|row| row.iter().copied().map(scalar::to_f64).collect()).collect()
        };
        if outputs.iter().all(|output| output.values.is_empty()) {
            break;
        }
        let results = of_one(kind, &x.iter().map(matrix).collect::<Vec<_>>());
        for (output, result) in outputs.iter_mut().zip(results.ok_or(Error::new(kind.refusal()))?) {
            let (len, dtype) = (output.values.len() / count, output.dtype);
            let values = result.concat().into_iter().map(|it| scalar::cast(Scalar::F64(it), dtype));
            output.values.splice(item * len..(item + 1) * len, values);
        }
    }
    Ok(outputs)
}

fn table(rows: usize, columns: usize, element: impl Fn(usize, usize) -> f64) -> Matrix {
    (0..rows).map(|i| (0..columns).map(|j| element(i, j)).collect()).collect()
}

fn transposed(a: &Matrix) -> Matrix {
    table(a[0].len(), a.len(), |i, j| a[j][i])
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn of_one(kind: Linalg, x: &[Matrix]) -> Option<Vec<Matrix>> {
    let (a, n) = (&x[0], x[0].first().map_or(0, Vec::len));
    let solved = |a, b| Some(eliminate(a, b)).filter(|(det, _)| *det != 0.0).map(|(_, x)| vec![x]);
    Some(match kind {
        Linalg::Solve => solved(a.clone(), x[1].clone())?,
        Linalg::Tridiagonal => {
            let band = |i: usize, j| if i.abs_diff(j) <= 1 { x[1 + j - i][0][i] } else { 0.0 };
            solved(table(n, n, band), transposed(&x[3]))?
        }
        Linalg::Determinant => {
            let (det, _) = eliminate(a.clone(), vec![Vec::new(); n]);
            let sign = if det == 0.0 { 0.0 } else { det.signum() };
            [det, sign, det.abs().ln()].map(|value| vec![vec![value]]).into()
        }
        Linalg::Cholesky => {
            let mut l = table(n, n, |_, _| 0.0);
            for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let rest = a[i][j] - dot(&l[i][..j], &l[j][..j]);
                if i == j && rest <= 0.0 {
                    return None;
                }
                l[i][j] = if i == j { rest.sqrt() } else { rest / l[j][j] };
            }
            vec![l]
        }
        Linalg::Eigh => {
            let (values, vectors) = jacobi(a.clone());
            vec![vec![values], vectors]
        }
        Linalg::Svd => {
            // The eigenvectors of [[0, a], [a', 0]] are the singular vectors, one above the other.
            let (m, size) = (a.len(), a.len() + n);
            let corner = |i: usize, j: usize| if i < m && j >= m { a[i][j - m] } else { 0.0 };
            let (values, vectors) = jacobi(table(size, size, |i, j| corner(i, j) + corner(j, i)));
            let part = |first: usize, rows| {
                table(rows, m.min(n), |i, j| 2f64.sqrt() * vectors[first + i][size - 1 - j])
            };
            vec![part(0, m), table(1, m.min(n), |_, j| values[size - 1 - j]), part(m, n)]
        }
        Linalg::Qr => {
            let (columns, mut q) = (transposed(a), Matrix::new());
            for mut column in columns.clone() {
                for earlier in q.iter().chain(&q) {
                    let share = dot(earlier, &column);
                    column.iter_mut().zip(earlier).for_each(|(own, other)| *own -= share * other);
                }
                let norm = dot(&column, &column).sqrt();
                q.push(column.iter().map(|value| value / norm).collect());
            }
            let r = table(n, n, |i, j| if i <= j { dot(&q[i], &columns[j]) } else { 0.0 });
            vec![transposed(&q), r]
        }
        Linalg::Factor | Linalg::Substitute { .. } => unreachable!("only the compiler makes it"),
    })
}

/// The determinant of `a`, and unless that is 0, the solution for `b`.
fn eliminate(a: Matrix, b: Matrix) -> (f64, Matrix) {
    let (n, mut det) = (a.len(), 1.0);
    let mut rows: Matrix = a.into_iter().zip(b).map(|(a, b)| [a, b].concat()).collect();
    for column in 0..n {
        let size = |&row: &usize| rows[row][column].abs();
        let best = (column..n).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(column);
        rows.swap(column, best);
        let pivot = rows[column][column];
        det *= if best == column { pivot } else { -pivot };
        if pivot == 0.0 {
            break;
        }
        let unit: Vec<_> = rows[column].iter().map(|value| value / pivot).collect();
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut().zip(&unit).for_each(|(own, other)| *own -= factor * other);
        }
        rows[column] = unit;
    }
    (det, rows.iter().map(|row| row[n..].to_vec()).collect())
}

/// Rising eigenvalues, and the eigenvectors as columns.
fn jacobi(mut a: Matrix) -> (Vec<f64>, Matrix) {
    let n = a.len();
    let mut vectors = table(n, n, |i, j| f64::from(i == j));
    for (p, q) in (0..12).flat_map(|_| (0..n).flat_map(|q| (0..q).map(move |p| (p, q)))) {
        if a[p][q] == 0.0 {
            continue;
        }
        let (sin, cos) = (0.5 * (2.0 * a[p][q] / (a[q][q] - a[p][p])).atan()).sin_cos();
        let turned = |x: f64, y: f64| (cos * x - sin * y, sin * x + cos * y);
        for row in a.iter_mut().chain(&mut vectors) {
            (row[p], row[q]) = turned(row[p], row[q]);
        }
        (a[p], a[q]) = a[p].iter().zip(&a[q]).map(|(&x, &y)| turned(x, y)).unzip();
        (a[p][q], a[q][p]) = (0.0, 0.0);
    }
    let mut order: Vec<_> = (0..n).collect();
    order.sort_by(|&i, &j| a[i][i].total_cmp(&a[j][j]));
    (order.iter().map(|&i| a[i][i]).collect(), table(n, n, |i, j| vectors[i][order[j]]))
}
