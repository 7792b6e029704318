//! Optimisers, with PyTorch's definitions and defaults.
//!
//! An [`Optimiser`] joins one [`Rule`] with any [`Clip`]s, [`Regulariser`]s and [`Schedule`]s. Each
//! of the four is a trait that you can implement. It can also be made from a [`Method`], such as
//! [`QuasiNewton`], which evaluates the [`Objective`] itself and may ask for its [`Residuals`].

mod clip;
mod method;
mod optimiser;
mod quasi_newton;
mod regularise;
mod rules;
mod schedule;

pub use clip::{Clip, ClipNorm, ClipValue};
pub(crate) use method::no_residuals;
pub use method::{Method, Objective, Residuals, Stall};
pub use optimiser::Optimiser;
pub(crate) use optimiser::Replays;
pub use quasi_newton::QuasiNewton;
pub use regularise::{L1, L2, Regulariser};
pub use rules::{Adagrad, Adam, RmsProp, Rule, Sgd};
pub use schedule::{Cosine, Exponential, Inverse, Plateau, Schedule, WarmUp};
