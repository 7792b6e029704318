//! ONNX models.

mod export;
mod proto;
