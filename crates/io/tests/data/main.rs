//! Data files and data sets.

mod binary;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod damage;
#[path = "../../../../tests/fuzz/mod.rs"]
mod fuzz;
mod grids;
mod headers;
mod kinds;
mod meshes;
mod published;
mod sets;
mod solvers;
mod support;
mod tables;
mod variables;
mod xyz;
