//! Networks saved by athena.

mod cards;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod faults;
#[path = "../../../../tests/fuzz/mod.rs"]
mod fuzz;
mod graphs;
mod json;
mod samples;
mod support;
mod uses;
