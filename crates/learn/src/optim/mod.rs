//! Optimisers, with PyTorch's definitions and defaults.
//!
//! An [`Optimiser`] joins one [`Rule`] with any [`Clip`]s, [`Regulariser`]s and [`Schedule`]s. Each
//! of the four is a trait that you can implement. It can also be made from a [`QuasiNewton`] method.

mod clip;
mod optimiser;
mod quasi_newton;
mod regularise;
mod rules;
mod schedule;

pub use clip::{Clip, ClipNorm, ClipValue};
pub use optimiser::Optimiser;
#[doc(hidden)]
pub use optimiser::{check_loss, is_overflow};
pub use quasi_newton::{QuasiNewton, Stall};
pub use regularise::{L1, L2, Regulariser};
pub use rules::{Adagrad, Adam, RmsProp, Rule, Sgd};
pub use schedule::{Cosine, Exponential, Inverse, Plateau, Schedule, WarmUp};
