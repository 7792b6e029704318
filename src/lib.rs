//! Neural networks for the physical sciences.

// Lets `#[derive(Module)]` name this crate from inside it.
extern crate self as tritonia;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod data;
mod dataset;
mod files;
pub mod formats;
pub mod graph;
#[cfg(feature = "job")]
#[doc(hidden)]
pub mod job;
pub mod loss;
pub mod metric;
pub mod nn;
pub mod optim;
pub mod physics;
mod program;
mod spelling;
pub mod train;

pub use program::{Input, Program};
pub use tritonia_core::{
    Axes, Convolution, DType, Derivatives, Dim, Element, Error, Operand, Pad, Padding, PerAxis,
    Prepared, Profile, Pullback, Result, Rng, Sink, Source, Tensor, Tensors, Window, Workspace,
    checked, checkpoint, compile, custom_jvp, derivatives, grad, gradients, hessian, jacobian, jvp,
    laplacian, profile, repeat, scan, threads, value_and_grad, vjp, vmap, with_threads,
};

/// Runs the code in these pages with the other doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/derivatives.md")]
#[doc = include_str!("../docs/performance.md")]
struct Manual;
