//! Whole matrices of derivatives.

use std::slice::from_ref;

use super::gradient::{pull_back, push_forward};
use super::marked;
use crate::{Result, Tensor, compile, grad, vmap};

/// All first derivatives of `f` at `x`, with the axes of `f(x)` and then those of `x`.
///
/// It uses forward mode if `x` has no more elements than `f(x)`, and reverse mode otherwise.
pub fn jacobian(x: &Tensor, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    compile(|| {
        let x = marked(x);
        jacobian_of(&f(&x)?, &x)
    })
}

/// The same, of a `y` that has been recorded from `x`.
pub fn jacobian_of(y: &Tensor, x: &Tensor) -> Result<Tensor> {
    compile(|| {
        let basis = |of: &Tensor| {
            Tensor::eye(of.count(), of.dtype()).reshape([vec![of.count()], of.dims()].concat())
        };
        let (xs, ys) = (from_ref(x), from_ref(y));
        let matrix = if x.count().current <= y.count().current {
            let columns = vmap(&basis(x), |dx| push_forward(xs, from_ref(dx), ys))?;
            columns[0].reshape([x.count(), y.count()]).transpose()
        } else {
            vmap(&basis(y), |dy| pull_back(xs, ys, from_ref(dy)))?.swap_remove(0)
        };
        Ok(matrix.reshape([y.dims(), x.dims()].concat()))
    })
}

/// All second derivatives of a function that gives one number, with the axes of `x` twice.
pub fn hessian(x: &Tensor, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    jacobian(x, |x| grad(x, f))
}
