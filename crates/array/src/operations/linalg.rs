//! Solvers and decompositions of matrices.

use tritonia_core::{Result, Tensor, compile, linalg};

use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::{Direct, Several};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("cholesky", Direct(|c| linalg::cholesky(&matrix(c)?))),
    ("det", Direct(|c| linalg::det(&matrix(c)?))),
    ("eigh", Several(|c| Ok(<[_; 2]>::from(linalg::eigh(&matrix(c)?)?).into()))),
    ("inv", Direct(|c| linalg::inverse(&matrix(c)?))),
    ("lstsq", Direct(|c| with_side(c, linalg::least_squares))),
    ("qr", Several(|c| Ok(<[_; 2]>::from(linalg::qr(&matrix(c)?)?).into()))),
    ("slogdet", Several(|c| Ok(<[_; 2]>::from(linalg::log_det(&matrix(c)?)?).into()))),
    ("solve", Direct(|c| with_side(c, linalg::solve))),
    ("solve_tridiagonal", Direct(tridiagonal)),
    ("svd", Several(|c| Ok(<[_; 3]>::from(linalg::svd(&matrix(c)?)?).into()))),
];

fn matrix(c: &Call) -> Result<Tensor> {
    c.operand(0, Kind::Float)
}

fn with_side(c: &Call, solver: fn(&Tensor, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    c.operands([0, 1], Kind::Float).and_then(|[a, b]| solver(&a, &b))
}

/// `lower, diagonal, upper, right side`
fn tridiagonal(c: &Call) -> Result<Tensor> {
    compile(|| {
        let [lower, diagonal, upper, b] = c.operands([0, 1, 2, 3], Kind::Float)?;
        linalg::solve_tridiagonal(&lower, &diagonal, &upper, &b)
    })
}
