//! Forward and reverse mode.

use super::resumable::Resumable;
use super::{marked, record};
use crate::graph::Transform;
use crate::tensors::{leaves, with_leaves};
use crate::{Result, Tensor, Tensors, bail, compile, ensure, trace};

/// Records the tangents of `y`, which has been recorded from `x`.
pub fn push_forward(x: &[Tensor], dx: &[Tensor], y: &[Tensor]) -> Result<Vec<Tensor>> {
    ensure!(x.len() == dx.len(), Shape: "jvp: {} directions for {} tensors", dx.len(), x.len());
    record("jvp", Transform::Jvp { arguments: x.len() }, &[x, dx, y])
}

/// Records the cotangents of `x`, from which `y` has been recorded.
pub fn pull_back(x: &[Tensor], y: &[Tensor], dy: &[Tensor]) -> Result<Vec<Tensor>> {
    ensure!(y.len() == dy.len(), Shape: "vjp: {} gradients for {} tensors", dy.len(), y.len());
    trace::note_gradient();
    record("grad", Transform::Vjp { arguments: x.len() }, &[x, y, dy])
}

fn gradient_of<X: Tensors>(y: &Tensor, x: &X) -> Result<X> {
    ensure!(
        y.dtype().is_float() && y.count().matches(&1.into()),
        Shape: "grad: needs one floating-point number, not {}: sum it, or use `vjp` or `jacobian`",
        y.ty
    );
    let gradients = pull_back(&leaves(x), std::slice::from_ref(y), &[y.ones_like()])?;
    Ok(with_leaves(x.clone(), gradients))
}

/// The gradient at `x` of a function that gives one number. It has the form of `x`.
pub fn grad<X: Tensors>(x: &X, f: impl FnOnce(&X) -> Result<Tensor>) -> Result<X> {
    compile(|| Ok(value_and_grad(x, f)?.1))
}

/// `f(x)` and its gradient.
///
/// `f` may give several tensors, such as a loss and metrics. The first is differentiated.
pub fn value_and_grad<X: Tensors, Y: Tensors>(
    x: &X,
    f: impl FnOnce(&X) -> Result<Y>,
) -> Result<(Y, X)> {
    compile(|| {
        let x = marked(x);
        let y = f(&x)?;
        let Some(first) = leaves(&y).into_iter().next() else { bail!("grad: the result is empty") };
        Ok((y, gradient_of(&first, &x)?))
    })
}

/// The gradient of the number `y` at any values `at` that it was computed from, intermediate ones
/// included. Compute `y` and call this inside one closure of [`compile`] or another transform.
pub fn grad_of<X: Tensors>(y: &Tensor, at: &X) -> Result<X> {
    ensure!(
        y.is_traced(),
        "gradients: the result has no history: compute it inside `compile` or another transform"
    );
    compile(|| gradient_of(y, at))
}

/// `f(x)` and its derivative along `direction`, which has the form of `x`: forward mode.
pub fn jvp<X: Tensors, Y: Tensors>(
    x: &X,
    direction: &X,
    f: impl FnOnce(&X) -> Result<Y>,
) -> Result<(Y, Y)> {
    compile(|| {
        let x = marked(x);
        let y = f(&x)?;
        let tangents = push_forward(&leaves(&x), &leaves(direction), &leaves(&y))?;
        Ok((y.clone(), with_leaves(y, tangents)))
    })
}

/// `f(x)`, and the map from gradients at the result to gradients at `x`: reverse mode.
pub fn vjp<X: Tensors, Y: Tensors>(
    x: &X,
    f: impl FnOnce(&X) -> Result<Y>,
) -> Result<(Y, Pullback<X>)> {
    let mut form = None;
    let values = Resumable::new(|| {
        let x = marked(x);
        Ok([leaves(&x), leaves(form.insert(f(&x)?))].concat())
    })?;
    let arguments = leaves(x).len();
    let y = values.resume(|values| Ok(values[arguments..].to_vec()))?;
    let form = form.expect("the closure has run");
    Ok((with_leaves(form, y), Pullback { values, arguments, form: x.clone() }))
}

/// The transposed derivative of a function at one point, from [`vjp`].
#[derive(Clone)]
pub struct Pullback<X> {
    /// The arguments, then the results.
    values: Resumable,
    arguments: usize,
    form: X,
}

impl<X: Tensors> Pullback<X> {
    /// The gradient of `sum(upstream * f(x))`. `upstream` has the form of `f(x)`.
    pub fn apply(&self, upstream: &impl Tensors) -> Result<X> {
        self.values.resume(|values| {
            let (x, y) = values.split_at(self.arguments);
            Ok(with_leaves(self.form.clone(), pull_back(x, y, &leaves(upstream))?))
        })
    }
}
