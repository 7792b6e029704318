//! Solvers that can be differentiated: of matrices, of implicit equations and of ODEs.

pub mod dense;
mod implicit;
pub(crate) mod iterations;
mod ode;
mod while_loop;

pub use implicit::{Iteration, fixed_point, linear_solve};
pub use ode::{StepControl, odeint};
pub use while_loop::while_loop;

use crate::graph::Op;
use crate::trace::apply;
use crate::{DType, Tensor, Tensors, tensors};

pub(crate) fn epsilon(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// `values`, which fail with `message` when they or their derivatives are computed, unless all of
/// the mask `holds`.
pub(crate) fn insist<T: Tensors>(holds: &Tensor, message: &str, values: &T) -> T {
    let checked = apply(Op::Check(message.into()), &[&holds.min().unsqueeze(0)]).squeeze(0);
    tensors::map(values, |value| checked.select(value, value.zeros_like()))
}
