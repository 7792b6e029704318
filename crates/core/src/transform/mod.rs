//! Transforms of functions. Each records one node, which lowering expands.

mod control;
mod custom;
mod gradient;
mod matrices;
mod pointwise;
mod resumable;

pub use control::{checkpoint, repeat, scan, vmap};
pub use custom::custom_jvp;
pub use gradient::{Pullback, grad, grad_of, jvp, pull_back, push_forward, value_and_grad, vjp};
pub use matrices::{hessian, jacobian, jacobian_of};
pub use pointwise::{Derivatives, derivatives, derivatives_of, laplacian};

use crate::graph::Op;
use crate::trace::apply;
use crate::trace::transforms::record;
use crate::{Tensors, tensors};

/// A copy of `x` that is a value of its own, so that nested transforms do not confuse their inputs.
fn marked<X: Tensors>(x: &X) -> X {
    tensors::map(x, |tensor| apply(Op::Mark, &[tensor]))
}
