//! ONNX import, on files that the tests write themselves.

#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod damage;
mod edges;
mod files;
#[path = "../../../../tests/fuzz/mod.rs"]
mod fuzz;
mod limits;
mod operators;
mod roles;
mod scikit;
mod sequences;
mod shapes;
mod support;
mod ties;
mod training;
mod writer;
