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
mod device;
mod files;
/// cbindgen:ignore
mod floating_point;
/// cbindgen:ignore
mod fortran;
mod function;
mod handle;
mod inference;
mod jobs;
mod mode;
mod model;
mod parameters;
mod potential;
mod sharing;
mod signature;
mod statistics;
mod strided;
mod tensors;
mod training;
/// cbindgen:ignore
mod version_stamps;
mod worker;
mod worker_cache;

pub use array::*;
pub use call::*;
pub use device::*;
pub use files::*;
pub use inference::*;
pub use jobs::*;
pub use mode::*;
pub use model::*;
pub use parameters::*;
pub use potential::*;
pub use signature::*;
pub use tensors::*;
pub use training::*;
