//! The parts of a job that need no data: its tree of values, the model, losses and the optimiser.
//! The command line and the C library share them. Not public API.

#![cfg_attr(not(feature = "cli"), allow(dead_code))]

#[cfg(feature = "cli")]
pub mod cli;
mod embedded;
pub(crate) mod layer_options;
pub(crate) mod layers;
pub(crate) mod loss;
pub(crate) mod model;
pub(crate) mod optimiser;
pub(crate) mod signature;
mod stored;
pub(crate) mod table;
pub(crate) mod training;
pub(crate) mod tree;

pub use embedded::{Training, build, draws_at_random};
