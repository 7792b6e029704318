//! Neural networks for the physical sciences: fast on CPUs, with derivatives of any order.
//!
//! | To | Start at |
//! |---|---|
//! | Compute with arrays | [`Tensor`] |
//! | Differentiate | [`grad`], [`jvp`], and for differential equations [`derivatives`] |
//! | Make a model | [`nn::Sequential`], [`nn::Network`], or your own [`trait@nn::Module`] |
//! | Train it | [`train::Trainer`], or by hand [`optim::Optimiser::step`] |
//! | Save, load or export it | [`Program`] |
//! | Solve a PDE, or fit a potential | [`physics::pde`], [`physics::atoms`] |
//!
//! Shapes are row-major with the batch first, and `..` stands for any further axes. Options are set
//! by chained methods, and default as in PyTorch. The manual is in the folder `docs` of the source.
//!
//! What these pages show stays compatible. Hidden items and the crates behind this one may change.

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
    Axes, Convolution, DType, Derivatives, Dim, Element, Error, ErrorKind, Operand, Pad, Padding,
    PerAxis, Prepared, Profile, Pullback, Result, Rng, Slice, SliceMut, Tensor, Tensors, Window,
    Workspace, checked, checkpoint, compile, custom_jvp, derivatives, grad, grad_of, hessian,
    jacobian, jvp, laplacian, profile, repeat, scan, threads, value_and_grad, vjp, vmap,
    with_threads,
};

#[cfg(doctest)]
mod manual;
