//! Optimisers, with PyTorch's definitions and defaults.
//!
//! An [`Optimiser`] joins one [`Rule`] with any [`Clip`]s, [`Regulariser`]s and [`Schedule`]s. Each
//! of the four is a trait that you can implement. It can also be made from a [`Method`], such as
//! [`QuasiNewton`] or [`GaussNewton`], which evaluates the [`Objective`] itself and may ask for its [`Residuals`].

mod clip;
mod gauss_newton;
mod method;
mod optimiser;
mod quasi_newton;
mod regularise;
mod rules;
mod schedule;
mod soap;

pub use clip::{Clip, ClipNorm, ClipValue};
pub use gauss_newton::GaussNewton;
#[doc(hidden)]
pub use gauss_newton::marquardt;
pub use method::{Method, Objective, Residuals, Stall};
pub(crate) use method::{jacobian_by_rows, no_residuals};
pub use optimiser::Optimiser;
pub(crate) use optimiser::Replays;
pub use quasi_newton::QuasiNewton;
pub use regularise::{L1, L2, Regulariser};
pub use rules::{Adagrad, Adam, RmsProp, Rule, Sgd};
pub use schedule::{Cosine, Exponential, Inverse, Plateau, Schedule, Settling, WarmUp};
pub use soap::Soap;
