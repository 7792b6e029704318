//! Tritonia's C interface. `include/tritonia.h` is generated from these sources, and the Fortran
//! module in `fortran/` is written over it.
//!
//! # Safety
//! Every function asks the same of its caller: a pointer is null, or else valid for what its type
//! and its count say. That covers the memory that an [`Array`] describes. Handles are checked,
//! and may have any value.

#![allow(clippy::missing_safety_doc)]

mod array;
mod call;
/// cbindgen:ignore
mod floating_point;
/// cbindgen:ignore
mod fortran;
mod function;
mod handle;
mod inference;
mod mode;
mod model;
mod potential;

mod signature;

mod statistics;
mod strided;
mod training;
/// cbindgen:ignore
mod version_stamps;
mod worker;
mod worker_cache;

pub use array::*;
pub use call::*;
pub use inference::*;
pub use mode::*;
pub use model::*;
pub use potential::*;
pub use signature::*;
pub use training::*;
