//! Derivatives of one tensor of a procedure by an earlier one.

use std::slice::from_ref;

use tritonia::{DType, Result, Tensor};
use tritonia_core::ensure;
use tritonia_core::graph::Op;
use tritonia_core::internal::{
    apply, bypasses, derivatives_of, jacobian_of, pull_back, push_forward,
};

use super::operations::{Operands, Table};

pub(super) const OPERATIONS: Table<Tensor> = &[
    ("grad", grad),
    ("jacobian", |c| function_and_variable(c).and_then(|(y, x)| jacobian_of(&y, &x))),
    ("laplacian", |c| {
        let ((y, x), variables) = (function_and_variable(c)?, c.counts(2)?);
        let derivatives = derivatives_of(&y, &x)?;
        derivatives.laplacian(if c.has(2) { variables } else { (0..x.dim(1).get()).collect() })
    }),
    ("partial", |c| {
        let (y, x) = function_and_variable(c)?;
        derivatives_of(&y, &x)?.partial(&c.counts(2)?)
    }),
    ("tangent", |c| {
        let (y, x) = function_and_variable(c)?;
        Ok(push_forward(from_ref(&x), &[like(c, 2, &x)?], &[y])?.remove(0))
    }),
];

/// A value of its own, so that a derivative by it ignores other uses of an equal one.
pub(super) fn distinct(x: &Tensor) -> Result<Tensor> {
    Ok(apply(Op::Mark, from_ref(x))?.remove(0))
}

fn function_and_variable(c: &Operands) -> Result<(Tensor, Tensor)> {
    let (y, x) = (c.tensor(0)?, c.tensor(1)?);
    ensure!(
        !bypasses(&y, &x),
        Argument: "the function is not computed from this variable, but from what that is made of: \
         differentiate by the whole tensor, or by a row of it with `partial`"
    );
    Ok((y, x))
}

fn like(c: &Operands, at: usize, other: &Tensor) -> Result<Tensor> {
    Ok(c.tensor(at)?.cast(other.dtype()).broadcast_to(other.dims()))
}

/// `y, x, weights on y`
fn grad(c: &Operands) -> Result<Tensor> {
    let (y, x) = function_and_variable(c)?;
    ensure!(y.dtype() != DType::Bool && y.dtype() != DType::I64, Shape: "the function must be real");
    let weights = if c.has(2) { like(c, 2, &y)? } else { y.ones_like() };
    Ok(pull_back(&[x], &[y], &[weights])?.remove(0))
}
