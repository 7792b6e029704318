//! Transforms of functions. Each records one node, which lowering expands.

mod control;
mod custom;
mod gradient;
mod matrices;
mod pointwise;
mod resumable;

pub use control::{checkpoint, repeat, scan, vmap};
pub(crate) use control::{repeat_alike, scan_alike};
pub use custom::custom_jvp;
pub use gradient::{Pullback, grad, grad_of, jvp, pull_back, push_forward, value_and_grad, vjp};
pub use matrices::{hessian, jacobian, jacobian_of};
pub use pointwise::{Derivatives, derivatives, derivatives_of, laplacian};

use crate::graph::{Op, Transform};
use crate::trace::{apply, apply_all};
use crate::{Result, Tensor, Tensors, checked, tensors};

/// A copy of `x` that is a value of its own, so that nested transforms do not confuse their inputs.
fn marked<X: Tensors>(x: &X) -> X {
    tensors::map(x, |tensor| apply(Op::Mark, &[tensor]))
}

/// Records `transform` on runs of operands. `name` heads any error.
pub(crate) fn record(name: &str, transform: Transform, runs: &[&[Tensor]]) -> Result<Vec<Tensor>> {
    let outputs = || Ok(apply_all(Op::Transform(transform), runs.iter().copied().flatten()));
    Ok(checked(outputs).map_err(|error| error.within(name))?.into_vec())
}
