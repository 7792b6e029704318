//! Reading a model from a file of any format that we know.

use std::path::Path;

use tritonia_core::bail;

use super::onnx::import;
use super::tensor_file::TensorFile;
use super::{athena, model_file};
use crate::{Program, Result, files};

/// Enough to show a comment or a Markdown fence above a model.
const SHOWN_BYTES: usize = 16;

impl Program {
    /// Reads a model file that [`Program::save`] wrote, an ONNX model, or athena's text or JSON.
    /// The format is recognised by the file's content, which may be gzipped.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match load_by_content(path)? {
            Some(program) => Ok(program),
            None => files::at(path, || {
                let bytes = files::read(path)?;
                let (size, start) =
                    (bytes.len(), bytes[..bytes.len().min(SHOWN_BYTES)].escape_ascii());
                bail!(
                    "not a model file, or one that is cut short: its {size} bytes start \"{start}\""
                )
            }),
        }
    }
}

/// As [`Program::load`], but gives `None` if neither the name nor the content is a model's.
#[cfg(feature = "cli")]
pub(crate) fn load_if_model(path: &Path) -> Result<Option<Program>> {
    match super::data_file::plain_name(path).0.rsplit_once('.') {
        Some((_, "npy" | "npz" | "csv" | "tsv" | "xyz" | "cube")) => Ok(None),
        Some((_, "safetensors" | "onnx" | "json")) => Program::load(path).map(Some),
        _ => load_by_content(path),
    }
}

fn load_by_content(path: &Path) -> Result<Option<Program>> {
    let bytes = files::read(path)?;
    files::at(path, || {
        if TensorFile::recognises(&bytes) {
            return model_file::from_file(&TensorFile::decode(&bytes)?, import::restore).map(Some);
        }
        if import::recognises(&bytes) {
            return import::read(bytes, path.parent().unwrap_or(path)).map(Some);
        }
        if athena::recognises(&bytes) {
            return athena::decode(&bytes).map(Some);
        }
        Ok(None)
    })
}
