//! The C interface, called from Rust. `.ci/interfaces` runs the tests that are in C and Fortran.

#[path = "../../../core/tests/engine/allocations.rs"]
mod allocations;
mod batches;
mod embedding;
mod handles;
mod header;
mod own_loss;
mod statuses;
mod support;
