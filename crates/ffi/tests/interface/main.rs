//! The C interface, called from Rust. `.ci/interfaces` runs the tests that are in C and Fortran.

mod batches;
mod guest;
mod header;
mod support;
