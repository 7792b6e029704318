//! Writing a model in the format that the file's name asks for.

use std::collections::BTreeSet;
use std::path::Path;

use tritonia_core::internal::stablehlo;
use tritonia_core::{Result, bail};
use tritonia_io::files::{self, plain_name};
use tritonia_io::spelling::hint;

use super::{model_file, onnx};
use crate::{Input, Program};

impl Program {
    /// Writes a model file, which [`Program::load`] reads and Python's `safetensors` opens. An
    /// earlier file at `path` is replaced only once the new one is whole. A name that ends in
    /// `.gz` is gzipped.
    ///
    /// A name that ends in `.onnx` gets ONNX instead: the program in inference mode, in standard
    /// operators at opset 20. Free axes stay free, and inputs, outputs and parameters keep their
    /// names. To export a derivative, such as forces, trace it with [`Program::trace_with`].
    /// One that ends in `.mlir` gets [StableHLO](Program::save_stablehlo).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if names_onnx(path) {
            return files::write(path, &files::at(path, || onnx::export::encoded(self))?);
        }
        if names_stablehlo(path) {
            return self.save_stablehlo(path, &[]);
        }
        files::at(path, || model_file::to_file(self))?.write(path)
    }

    /// Writes the program in inference mode as a module of StableHLO, in MLIR's text, with its
    /// parameters built in. Shapes are fixed there: a free axis gets its one of `lengths`, by its name,
    /// or else the length that it was traced with. If the program checks indices or values, a further
    /// output says whether all checks have held.
    pub fn save_stablehlo(&self, path: impl AsRef<Path>, lengths: &[(&str, usize)]) -> Result<()> {
        let axes = || self.inputs().iter().flat_map(Input::axes);
        let free = Vec::from_iter(BTreeSet::from_iter(axes().filter_map(|(_, name)| name)));
        if let Some((name, _)) = lengths.iter().find(|(name, _)| !free.contains(name)) {
            bail!(
                "the model has no free axis `{}`: {}",
                name.escape_debug(),
                hint(name, &free, "free axes")
            );
        }
        let length = |(traced, name): (usize, Option<&str>)| {
            lengths.iter().rfind(|own| Some(own.0) == name).map_or(traced, |own| own.1)
        };
        let types = Vec::from_iter(
            self.inputs().iter().map(|own| (own.dtype(), own.axes().map(length).collect())),
        );
        let module = files::at(path.as_ref(), || stablehlo(&types, |inputs| self.run(inputs)))?;
        let names = Vec::from_iter(self.inputs().iter().map(Input::name));
        files::write(
            path.as_ref(),
            format!("// {names:?} -> {:?}\n{module}", self.outputs()).as_bytes(),
        )
    }
}

/// Whether a name ends in `.onnx` or `.onnx.gz`.
pub fn names_onnx(path: &Path) -> bool {
    plain_name(path).0.ends_with(".onnx")
}

/// Whether a name ends in `.mlir` or `.mlir.gz`.
pub fn names_stablehlo(path: &Path) -> bool {
    plain_name(path).0.ends_with(".mlir")
}
