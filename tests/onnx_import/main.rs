//! ONNX import, on files that the tests write themselves.

mod damage;
mod files;
#[path = "../fuzz/mod.rs"]
mod fuzz;
mod limits;
mod operators;
mod shapes;
mod training;
mod writer;
