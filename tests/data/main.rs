//! Data files and data sets.

mod binary;
mod damage;
#[path = "../fuzz/mod.rs"]
mod fuzz;
mod grids;
mod published;
mod sets;
mod support;
mod tables;
mod xyz;
