//! Reading a model from a file of any format that we know.

use std::path::Path;

use tritonia_core::bail;

use super::model_file;
use super::onnx::import;
use super::tensor_file::TensorFile;
use crate::{Program, Result, files};

/// Reads a model file that [`Program::save`] wrote, or an ONNX model.
/// The format is recognised by the file's content, which may be gzipped.
pub fn load_model(path: impl AsRef<Path>) -> Result<Program> {
    let path = path.as_ref();
    let bytes = files::read(path)?;
    files::at(path, || {
        if TensorFile::recognises(&bytes) {
            return model_file::from_file(&TensorFile::decode(&bytes)?, import::restore);
        }
        if import::recognises(&bytes) {
            return import::read(bytes, path.parent().unwrap_or(path));
        }
        bail!("not a model file, or one that is cut short: it has {} bytes", bytes.len())
    })
}
