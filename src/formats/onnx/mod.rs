//! ONNX models.

mod export;
pub(super) mod import;
mod proto;
