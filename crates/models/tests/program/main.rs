//! Programs, model files and ONNX export.

mod cases;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod export;
mod file;
mod layers;
mod running;
mod support;
mod windows;
