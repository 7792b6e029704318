//! Writing a model in the format that the file's name asks for.

use std::path::Path;

use tritonia_core::Result;
use tritonia_io::files::{self, plain_name};

use super::{model_file, onnx};
use crate::Program;

impl Program {
    /// Writes a model file, which [`Program::load`] reads and Python's `safetensors` opens. An
    /// earlier file at `path` is replaced only once the new one is whole. A name that ends in
    /// `.gz` is gzipped.
    ///
    /// A name that ends in `.onnx` gets ONNX instead: the program in inference mode, in standard
    /// operators at opset 20. Free axes stay free, and inputs, outputs and parameters keep their
    /// names. To export a derivative, such as forces, trace it with [`Program::trace_with`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if names_onnx(path) {
            return files::write(path, &files::at(path, || onnx::export::encoded(self))?);
        }
        files::at(path, || model_file::to_file(self))?.write(path)
    }
}

/// Whether a name ends in `.onnx` or `.onnx.gz`.
pub fn names_onnx(path: &Path) -> bool {
    plain_name(path).0.ends_with(".onnx")
}
