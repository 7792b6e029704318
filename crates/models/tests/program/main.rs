//! Programs, model files and ONNX export.

mod cases;
mod export;
mod file;
mod layers;
mod running;
mod support;
mod windows;
