//! Programs, model files and ONNX export.

mod cases;
mod export;
mod file;
mod running;
mod support;
mod windows;
