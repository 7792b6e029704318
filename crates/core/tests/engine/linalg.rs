//! Solvers and decompositions, by their defining equations, on matrices from a seed.

use tritonia_core::linalg::*;
use tritonia_core::{DType, Result, Rng, Tensor, compile, grad, repeat};

use crate::support::{
    assert_close, assert_fails, assert_is, assert_same_bits_on_any_threads, counting, kernels,
    normal, values, vector,
};

const TYPES: [(DType, f64); 2] = [(DType::F64, 1e-12), (DType::F32, 2e-5)];

fn assert_orthonormal(columns: &Tensor, tolerance: f64) {
    let gram = columns.transpose().matmul(columns);
    let identity = Tensor::eye(gram.dim(-1), gram.dtype()).broadcast_to(gram.dims());
    assert_close(&gram, &identity, tolerance, "the columns' products");
}

fn of_rank(rng: &mut Rng, [m, n]: [usize; 2], rank: usize) -> Tensor {
    normal(rng, &[m, rank]).matmul(&normal(rng, &[rank, n]))
}

#[test]
fn decompositions_give_back_their_matrices_also_if_those_are_singular() -> Result<()> {
    let mut rng = Rng::new(1);
    for case in 0..60 {
        let [m, n] = [(); 2].map(|()| 1 + rng.below(if case % 4 == 0 { 70 } else { 9 }));
        let (dtype, tolerance) = TYPES[case % 2];
        let a = match case % 5 {
            0 => of_rank(&mut rng, [m, n], m.min(n) / 2),
            1 => Tensor::ones([2, m, n], DType::F64),
            2 => normal(&mut rng, &[m, n]).round().relu(),
            _ => normal(&mut rng, &[3, m, n]),
        };
        let (a, what) = (a.cast(dtype), format!("case {case}"));
        let (u, s, vt) = svd(&a)?;
        assert_close(&(&u * s.unsqueeze(-2)).matmul(&vt), &a, tolerance, &what);
        assert_close(&s, &s.abs().sort(-1).flip(-1), 0.0, &what);
        [u, vt.transpose()].iter().for_each(|vectors| assert_orthonormal(vectors, tolerance));

        let tall = if m >= n { a.clone() } else { a.transpose() };
        let (q, r) = qr(&tall)?;
        assert_close(&q.matmul(&r), &tall, tolerance, &what);
        assert_orthonormal(&q, tolerance);

        let symmetric = a.transpose().matmul(&a) - Tensor::eye(n, dtype);
        let (w, v) = eigh(&symmetric)?;
        assert_close(&(&v * w.unsqueeze(-2)).matmul(&v.transpose()), &symmetric, tolerance, &what);
        assert_close(&w, &w.sort(-1), 0.0, &what);
        assert_orthonormal(&v, tolerance);

        let definite = symmetric + Tensor::eye(n, dtype) * 2;
        let l = cholesky(&definite)?;
        assert_close(&l.matmul(&l.transpose()), &definite, tolerance, &what);
        let log = (w + 2).log().sum_over(-1);
        assert_close(&log_det(&definite)?.1, &log, 500.0 * tolerance, &what);
    }
    Ok(())
}

#[test]
fn solves_leave_no_residual_whatever_the_units_of_rows_and_columns() -> Result<()> {
    let mut rng = Rng::new(2);
    for case in 0..30 {
        let (n, sides) = (1 + rng.below(if case % 3 == 0 { 100 } else { 7 }), 1 + rng.below(3));
        let (a, x) = (normal(&mut rng, &[2, n, n]), normal(&mut rng, &[2, n, sides]));
        let [rows, columns] = [(); 2].map(|()| (normal(&mut rng, &[n, 1]) * 3).exp());
        let scaled = &rows * &a * columns.transpose();
        let found = solve(&scaled, &(rows * a.matmul(&x)))? * columns;
        assert_close(&found, &x, 1e-8, "a solve");
        assert_close(&inverse(&a)?.matmul(&a).matmul(&x), &x, 1e-9, "an inverse");

        // With no diagonal, only pivoting gets anywhere.
        let [lower, diagonal, upper, b] = [(); 4].map(|()| normal(&mut rng, &[3, 2 * n.min(8)]));
        let diagonal = diagonal * (case % 2) as f64;
        let x = solve_tridiagonal(&lower, &diagonal, &upper, &b)?;
        let padded = x.pad(1, (1, 1), tritonia_core::Pad::ZERO);
        let back = lower * padded.slice(1, ..-2) + diagonal * &x + upper * padded.slice(1, 2..);
        assert_close(&back, &b, 1e-14 * (1.0 + x.norm().item()?), "a tridiagonal solve");
    }
    Ok(())
}

#[test]
fn a_matrix_that_is_singular_but_for_rounding_is_an_error() {
    let mut rng = Rng::new(3);
    assert_fails(inverse(&counting(&[3, 3])), &["singular"]);
    for case in 0..200 {
        let (n, dtype) = (2 + rng.below(if case % 5 == 0 { 60 } else { 6 }), TYPES[case % 2].0);
        let b = normal(&mut rng, &[n]).cast(dtype);
        assert_fails(solve(&of_rank(&mut rng, [n, n], n - 1).cast(dtype), &b), &["singular"]);
        let root = normal(&mut rng, &[n, n - 1]);
        assert_fails(cholesky(&root.matmul(&root.transpose()).cast(dtype)), &["positive definite"]);
        let twice = Tensor::concat([&root, &(root.slice(1, ..1) * 0.3)], 1).cast(dtype);
        assert_fails(least_squares(&twice, &b), &["depend on each other"]);

        // Diffusion with closed ends fixes no level.
        let faces =
            normal(&mut rng, &[n - 1]).exp().cast(dtype).pad(0, (1, 1), tritonia_core::Pad::ZERO);
        let (lower, upper) = (faces.slice(0, ..-1), faces.slice(0, 1..));
        assert_fails(solve_tridiagonal(&lower, &-(&lower + &upper), &upper, &b), &["singular"]);
    }
}

#[test]
fn edges_give_exact_values_nan_or_an_error() -> Result<()> {
    assert_is(&det(&Tensor::matrix(&[[1.0, 2.0], [2.0, 4.0]]))?, &[], &[0.0]);
    assert_is(&det(&Tensor::matrix(&[[0.0, 2.0], [3.0, 4.0]]))?, &[], &[-6.0]);
    assert_is(&det(&Tensor::zeros([2, 0, 0], DType::F64))?, &[2], &[1.0, 1.0]);
    let huge = Tensor::eye(4, DType::F64) * -1e200;
    assert_is(&log_det(&huge)?.1, &[], &[800.0 * 10f64.ln()]);
    assert_is(&(svd(&huge)?.1 * 1e-200), &[4], &[1.0; 4]);
    let broken = Tensor::matrix(&[[1.0, 0.0], [f64::NAN, 1.0]]);
    let row = broken.at(0, 1);
    let results = [inverse(&broken)?, det(&broken)?, cholesky(&broken)?, eigh(&broken)?.0];
    for result in results.into_iter().chain([solve_tridiagonal(&row, &row, &row, &row)?]) {
        assert!(values(&result).iter().all(|value| value.is_nan()), "{result:?}");
    }
    assert_fails(solve(&counting(&[2, 3]), &counting(&[3])), &["solve", "square"]);
    assert_fails(solve(&huge, &counting(&[3])), &["[3] does not fit [4, 4]"]);
    assert_fails(qr(&counting(&[2, 3])), &["as many rows"]);

    let equal = Tensor::eye(3, DType::F64);
    assert_close(&grad(&equal, |a| Ok(eigh(a)?.0.sum()))?, &equal, 1e-15, "the trace");
    assert_fails(grad(&equal, |a| Ok(eigh(a)?.1.sum())), &["equal eigenvalues"]);
    assert_fails(grad(&equal, |a| Ok(svd(a)?.0.sum())), &["equal singular values"]);

    let mixed = vector(&[2.0, f64::NAN, -0.0, 2.0, 0.0, -1.0]);
    assert_is(&mixed.arg_sort(0), &[6], &[5.0, 2.0, 4.0, 0.0, 3.0, 1.0]);
    Ok(())
}

#[test]
fn a_matrix_is_factored_once_for_all_steps_and_their_gradient() -> Result<()> {
    let mut rng = Rng::new(4);
    let a = normal(&mut rng, &[5, 5]) + Tensor::eye(5, DType::F64) * 9;
    let b = normal(&mut rng, &[5]);
    let table = kernels(|| grad(&a, |a| Ok(solve(a, &solve(a, &b)?)?.sum())))?;
    assert_eq!(table.matches("factor").count(), 1, "{table}");
    // A loop of no steps solves nothing.
    let singular = a.zeros_like();
    assert_close(&repeat(0, &b, |x| Ok((solve(&singular, x)?, ())))?.0, &b, 0.0, "no steps");
    let many = normal(&mut rng, &[500, 4, 4]);
    assert_same_bits_on_any_threads(|| compile(|| Ok(vec![inverse(&many)?, svd(&many)?.0])));
    Ok(())
}
