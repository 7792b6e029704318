//! Layers, losses, metrics, optimisers, data sets and training. Not public API.
//!
//! `tritonia` exports these modules, and of `input` only `Input`. What they hide is for the crates between the two.

// Lets `#[derive(Module)]` name this crate from inside it.
extern crate self as tritonia;

pub mod data;
pub mod graph;
pub mod input;
pub mod loss;
pub mod metric;
pub mod nn;
pub mod optim;
pub mod train;
