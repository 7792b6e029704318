//! Reading a model from a file of any format that we know.

use std::path::Path;

use tritonia_core::{Error, ErrorKind, Result, bail};
use tritonia_io::files::{self, guard, plain_name};
use tritonia_io::formats::data_file::DataFile;
use tritonia_io::formats::foreign;
use tritonia_io::formats::tensor_file::TensorFile;

use super::onnx::import::{self, Twins};
use super::{athena, model_file};
use crate::Program;

/// Enough to show a comment or a Markdown fence above a model.
const SHOWN_BYTES: usize = 16;

impl Program {
    /// Reads a model file that [`Program::save`] wrote, an ONNX model, or athena's text or JSON.
    /// The format is recognised by the file's content, which may be gzipped.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path.as_ref(), true)
    }

    /// The same, but ONNX weights that were stored twice are tied only if `ties`.
    #[doc(hidden)]
    pub fn load_with(path: &Path, ties: bool) -> Result<Self> {
        model(path, guard::read_repeatably(path)?, if ties { Twins::Tied } else { Twins::Apart })
    }
}

/// What a file has turned out to hold.
pub enum ModelOrData<'a> {
    /// A model, loaded.
    Model(Box<Program>),
    /// Data, not parsed yet.
    Data(DataFile<'a>),
}

/// A model if the file's name or content is a model's, and otherwise data.
pub fn model_or_data(path: &Path) -> Result<ModelOrData<'_>> {
    if tritonia_io::formats::variables::lies_at(path) {
        return DataFile::read(path).map(ModelOrData::Data);
    }
    let bytes = guard::read_repeatably(path)?;
    let is_model = match plain_name(path).0.rsplit_once('.') {
        Some((_, "npy" | "npz" | "csv" | "tsv" | "xyz" | "cube")) => false,
        Some((_, "safetensors" | "onnx" | "json")) => true,
        _ => {
            TensorFile::recognises(&bytes)
                || import::recognises(&bytes)
                || athena::recognises(&bytes)
        }
    };
    match is_model {
        true => Ok(ModelOrData::Model(Box::new(model(path, bytes, Twins::Tied)?))),
        false => DataFile::new(path, bytes).map(ModelOrData::Data),
    }
}

fn model(path: &Path, bytes: Vec<u8>, twins: Twins) -> Result<Program> {
    files::at(path, || {
        if TensorFile::recognises(&bytes) {
            return model_file::from_file(&TensorFile::decode(&bytes)?, import::restore);
        } else if import::recognises(&bytes) {
            return import::read(bytes, path.parent().unwrap_or(path), twins);
        } else if athena::recognises(&bytes) {
            return athena::decode(&bytes);
        } else if let Some((kind, _)) = foreign::kind(path, &bytes) {
            bail!("not a model file, but {kind}");
        }
        let (size, start) = (bytes.len(), bytes[..bytes.len().min(SHOWN_BYTES)].escape_ascii());
        bail!("not a model file, or one that is cut short: its {size} bytes start \"{start}\"")
    })
    .map_err(blame_file)
}

/// Loading applies each stored operation. One that refuses its operands shows a damaged file, and
/// must not pass for a fault of the caller's arrays.
fn blame_file(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Shape | ErrorKind::Index => tritonia_io::invalid(error),
        _ => error,
    }
}
