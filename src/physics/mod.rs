//! Models and solvers for physical problems.

pub mod atoms;
pub mod pde;
