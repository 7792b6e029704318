//! Solvers that can be differentiated: of matrices, of implicit equations and of ODEs.

pub mod dense;
mod implicit;
mod ode;
mod while_loop;

pub use implicit::{Iteration, fixed_point, linear_solve};
pub use ode::{StepControl, odeint};
pub use while_loop::while_loop;
