//! Derivatives of each row of a batch by its own inputs, as differential equations need.

use std::slice::from_ref;

use super::gradient::push_forward;
use super::resumable::Resumable;
use super::{marked, record};
use crate::graph::Transform;
use crate::{DType, Result, Tensor, compile, ensure};

/// A function of `[points, variables]`, ready to be differentiated point by point.
///
/// Inside a transform, all that is asked of it shares one evaluation of the function.
#[derive(Clone)]
pub struct Derivatives {
    /// The points, then the function's value.
    values: Resumable,
}

/// Evaluates `f` on `x`, `[points, variables]`, for derivatives of each row by its own point.
///
/// `f` gives `[points, ..]`. It is refused if one row can depend on another point, as through a
/// mean over the batch, because the derivatives would then be silently wrong.
pub fn derivatives(x: &Tensor, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Derivatives> {
    pointwise(x, || {
        let x = marked(x);
        Ok([x.clone(), f(&x)?])
    })
}

/// The same, of a `y` that has been recorded from `x`.
pub fn derivatives_of(y: &Tensor, x: &Tensor) -> Result<Derivatives> {
    pointwise(x, || Ok([x.clone(), y.clone()]))
}

/// `evaluate` gives the points and the function's value.
fn pointwise(x: &Tensor, evaluate: impl FnOnce() -> Result<[Tensor; 2]>) -> Result<Derivatives> {
    ensure!(x.rank() == 2, Shape: "derivatives: needs [points, variables], not {}", x.ty);
    let values = Resumable::new(|| {
        let both = evaluate()?;
        Ok([&both[..1], &record("derivatives", Transform::RowWise, &[&both])?].concat())
    })?;
    Ok(Derivatives { values })
}

/// For each row of `f(x)`, the sum of its second derivatives by each variable of its own point.
/// See [`derivatives`].
pub fn laplacian(x: &Tensor, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    compile(|| derivatives(x, f)?.laplacian(0..x.dim(1).get()))
}

impl Derivatives {
    /// The function's value, `[points, ..]`.
    pub fn value(&self) -> Result<Tensor> {
        self.partial(&[])
    }

    /// The derivative by these variables, each a column of the points: `[0]` is ∂/∂x₀ and
    /// `[0, 0, 1]` is ∂³/∂x₀²∂x₁. It has the shape of the value.
    pub fn partial(&self, variables: &[usize]) -> Result<Tensor> {
        self.values.resume(|values| partial(&values[0], &values[1], variables))
    }

    /// The sum of the second derivatives by each of these variables.
    pub fn laplacian(&self, variables: impl IntoIterator<Item = usize>) -> Result<Tensor> {
        self.values.resume(|values| {
            let (x, y) = (&values[0], &values[1]);
            let mut second = variables.into_iter().map(|variable| partial(x, y, &[variable; 2]));
            second.try_fold(y.zeros_like(), |sum, term| Ok(sum + term?))
        })
    }
}

fn partial(x: &Tensor, y: &Tensor, variables: &[usize]) -> Result<Tensor> {
    // Sorting lets derivatives that start alike share their first steps.
    let mut variables = variables.to_vec();
    variables.sort_unstable();
    let count = x.dim(1);
    variables.into_iter().try_fold(y.clone(), |y, variable| {
        // As an equality, it is checked again when a traced function gets other lengths.
        let exists = count.max(variable.saturating_add(1)).matches(&count);
        ensure!(exists, Index: "derivatives: no variable {variable} among {count}");
        let unit = Tensor::arange(&count, DType::I64).equal(variable as i64).cast(x.dtype());
        Ok(push_forward(from_ref(x), &[unit.broadcast_to(x.dims())], &[y])?.swap_remove(0))
    })
}
