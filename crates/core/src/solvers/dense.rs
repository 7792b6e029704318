//! Solvers and decompositions of the matrices on the last two axes. Leading axes broadcast.

use crate::graph::{Linalg, Op, Shape};
use crate::tensor::solving::{diagonal, epsilon, identity, insist, solved};
use crate::trace::{apply, apply_all, lift};
use crate::{DType, Result, Tensor, Tensors, checked, compile, ensure};

/// Runs `body` on the matrices `a`. `name` heads an error of shapes.
fn named<T: Tensors>(name: &str, a: &Tensor, body: impl FnOnce(&Tensor) -> Result<T>) -> Result<T> {
    let body = || {
        ensure!(a.rank() >= 2, Shape: "needs a matrix, not {}", a.ty);
        body(&lift(a))
    };
    compile(|| checked(body).map_err(|error| error.within(name)))
}

fn decomposed<const N: usize>(kind: Linalg, a: &Tensor) -> [Tensor; N] {
    let outputs = apply_all(Op::Linalg(kind), [a]);
    std::array::from_fn(|number| outputs[number].clone())
}

/// The symmetric matrix with the lower triangle of `a`.
fn mirrored(a: &Tensor) -> Result<Tensor> {
    ensure!(a.dim(-2).matches(&a.dim(-1)), Shape: "needs a square matrix, not {:?}", a.ty.shape);
    let positions = Tensor::arange(a.dim(-1), DType::I64);
    Ok(positions.unsqueeze(1).less(&positions).select(a.transpose(), a))
}

/// For each column, the sign of its largest element, or of the first that is within 0.1% of that.
fn signs(columns: &Tensor) -> Tensor {
    if columns.dim(-2).is(0) {
        return Tensor::ones([1], columns.dtype());
    }
    let sizes = columns.abs();
    let first = sizes.greater_equal(sizes.max_over(-2).unsqueeze(-2) * 0.999).arg_max(-2);
    columns.take_along(-2, &first.unsqueeze(-2)).sign()
}

fn solve_any(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let fits = b.rank() > 0 && a.dim(-1).matches(&b.dim(if b.rank() == 1 { 0 } else { -2 }));
    ensure!(fits, Shape: "the right side {:?} does not fit {:?}", b.ty.shape, a.ty.shape);
    if b.rank() == 1 {
        return Ok(solve_any(a, &b.unsqueeze(1))?.squeeze(-1));
    }
    if a.rank() == 2 && b.rank() > 2 {
        let beside = b.swap_axes(0, -2);
        return Ok(solved(a, &beside.flatten(1)).reshape(beside.dims()).swap_axes(0, -2));
    }
    let batch = Tensor::joint_shape(&[a, b].map(|x| Shape::from(&x.ty.shape[..x.rank() - 2])));
    let [a, b] = [a, b].map(|x| x.expanded(&[&batch, &x.ty.shape[x.rank() - 2..]].concat()));
    Ok(solved(&a, &b))
}

/// The `x` of `a x = b`, for `a [.., n, n]` and `b [n]` or `[.., n, k]`. A matrix that is singular
/// to working precision is an error.
pub fn solve(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    named("solve", a, |a| solve_any(a, &lift(b)))
}

/// The inverse. A matrix that is singular to working precision is an error.
pub fn inverse(a: &Tensor) -> Result<Tensor> {
    named("inverse", a, |a| solve_any(a, &identity(a).cast(a.dtype())))
}

/// The `x` of `lower[i] x[i - 1] + diagonal[i] x[i] + upper[i] x[i + 1] = b[i]` along the last axis.
///
/// All four broadcast. The first of `lower` and the last of `upper` are not used. It pivots, and a
/// matrix that is singular to working precision is an error.
pub fn solve_tridiagonal(
    lower: &Tensor,
    diagonal: &Tensor,
    upper: &Tensor,
    b: &Tensor,
) -> Result<Tensor> {
    let body = || {
        let operands = [lower, diagonal, upper, b].map(lift);
        let shape = Tensor::joint_shape(operands.iter().map(|operand| &operand.ty.shape));
        let operands = operands.map(|operand| operand.expanded(&shape));
        Ok(apply(Op::Linalg(Linalg::Tridiagonal), &operands.each_ref()))
    };
    compile(|| checked(body).map_err(|error| error.within("solve_tridiagonal")))
}

/// The determinant. Its derivatives are an error where the matrix is singular.
pub fn det(a: &Tensor) -> Result<Tensor> {
    named("det", a, |a| Ok(decomposed::<1>(Linalg::Determinant, a)[0].clone()))
}

/// The sign of the determinant and the logarithm of its size, which cannot overflow.
pub fn log_det(a: &Tensor) -> Result<(Tensor, Tensor)> {
    named("log_det", a, |a| {
        let [_, sign, log] = decomposed(Linalg::Determinant, a);
        Ok((sign, log))
    })
}

/// The lower triangular `l` of `a = l l'`, from the lower triangle of `a`. A matrix that is not
/// positive definite to working precision is an error.
pub fn cholesky(a: &Tensor) -> Result<Tensor> {
    named("cholesky", a, |a| Ok(apply(Op::Linalg(Linalg::Cholesky), &[&mirrored(a)?])))
}

/// The rising eigenvalues and, as columns, the eigenvectors of the symmetric matrix with the lower
/// triangle of `a`. The largest element of each vector is positive.
///
/// Where eigenvalues are equal, all derivatives but the values' first are an error.
pub fn eigh(a: &Tensor) -> Result<(Tensor, Tensor)> {
    named("eigh", a, |a| {
        let [values, vectors] = decomposed(Linalg::Eigh, &mirrored(a)?);
        Ok((values, signs(&vectors) * vectors))
    })
}

/// The `u [.., m, k]`, falling `s [.., k]` and `vt [.., k, n]` of `a = u diag(s) vt`, with
/// `k = min(m, n)`. The largest element of each column of `u` is positive.
///
/// Where singular values are equal, all derivatives but the values' first are an error.
pub fn svd(a: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    named("svd", a, |a| {
        let [u, s, v] = decomposed(Linalg::Svd, a);
        let signs = signs(&u);
        Ok((u * &signs, s, (v * signs).transpose()))
    })
}

/// The `q [.., m, n]` with orthonormal columns and the upper triangular `r [.., n, n]` of `a = q r`,
/// for `m >= n`. The diagonal of `r` is not negative.
pub fn qr(a: &Tensor) -> Result<(Tensor, Tensor)> {
    named("qr", a, |a| {
        let [q, r] = decomposed(Linalg::Qr, a);
        let is_turned = diagonal(&r).less(0);
        Ok((is_turned.unsqueeze(-2).select(-&q, q), is_turned.unsqueeze(-1).select(0.0 - &r, r)))
    })
}

/// The `x` that brings `a x` nearest to `b`, for `a [.., m, n]` with `m >= n` and `b [m]` or
/// `[.., m, k]`. Columns of `a` that depend on each other are an error.
pub fn least_squares(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    named("least_squares", a, |a| {
        let [q, r] = decomposed(Linalg::Qr, a);
        let sides = if b.rank() == 1 { b.unsqueeze(1) } else { b.clone() };
        // `solve` would scale up a row of `r` that holds only rounding errors.
        let floor = r.norm_over(-2) * (8.0 * epsilon(a.dtype()));
        let message = "least_squares: the columns of a matrix depend on each other";
        let r = insist(&!diagonal(&r).abs().less_equal(floor), message, &r);
        let x = solve_any(&r, &q.transpose().matmul(&sides))?;
        Ok(if b.rank() == 1 { x.squeeze(-1) } else { x })
    })
}
