//! ONNX models.

pub(super) mod export;
pub(super) mod import;
mod mark;
mod nodes;
mod proto;
