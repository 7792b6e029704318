//! Models and solvers for physical problems. Not public API.
//!
//! `tritonia` exports these modules. What they hide is for jobs.

// The name by which `#[derive(Module)]` finds its trait.
extern crate tritonia_learn as tritonia;

pub mod atoms;
pub mod equivariant;
pub mod pde;
