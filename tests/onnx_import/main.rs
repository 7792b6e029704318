//! ONNX import, on files that the tests write themselves.

mod files;
mod operators;
mod shapes;
mod training;
mod writer;
