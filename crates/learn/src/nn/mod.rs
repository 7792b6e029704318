//! Layers, and the models made of them.
//!
//! A model is a plain value that holds [`Param`]s: a [`Sequential`], a [`Network`], or your own
//! struct with `#[derive(Module)]`. Shapes are `[batch, features]`, `[batch, channels, lengths..]`
//! or `[batch, steps, features]`. Defaults follow PyTorch.

mod blueprint;
mod context;
mod gradients;
mod initialiser;
mod layers;
mod module;
mod network;
mod param;
mod rollout;
mod sequential;
mod sizing;
mod summary;

pub use blueprint::{AnyBlueprint, AnyLayer, Blueprint, Example, Layer};
pub use context::{Context, Updates};
pub use gradients::{Gradients, gradients};
pub(crate) use initialiser::drawn;
pub use initialiser::{Fan, Fans, Initialise, Initialiser};
pub use layers::*;
pub use module::{Forward, Model, Module, visit_child, visit_child_mut};
pub use module::{only, set_trainable_values, trainable_values};
pub use network::{Network, NetworkBlueprint};
pub(crate) use param::Identity;
pub use param::{Param, Role};
pub use rollout::rollout;
pub use sequential::{Sequential, SequentialBlueprint};
pub use sizing::if_it_fits;
pub use summary::Summary;
pub use tritonia_derive::Module;
