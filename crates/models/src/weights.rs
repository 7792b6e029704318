//! Weights from a file into a model of the user's own type.

use std::collections::BTreeMap;
use std::path::Path;

use tritonia_core::{Result, Tensor, bail, compile, ensure};
use tritonia_io::formats::tensor_file::TensorFile;
use tritonia_learn::nn::Module;

use crate::program::CAPTURED_PREFIX;

/// Sets every parameter of `module` to the tensor of the same path in a safetensors file: a model
/// file, or weights that PyTorch saved. Values are cast to the parameters' types.
///
/// It is an error, and nothing changes, if a parameter is missing or has another shape, or if the
/// file has floating-point weights that the module has no place for.
pub fn load_weights(module: &mut (impl Module + ?Sized), path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    set_weights(module, TensorFile::read(path)?.tensors)
        .map_err(|error| error.within(path.display()))
}

/// As [`load_weights`], from tensors by their paths.
pub fn set_weights(
    module: &mut (impl Module + ?Sized),
    tensors: BTreeMap<String, Tensor>,
) -> Result<()> {
    let mut values = matched(module, tensors)?.into_iter();
    module.visit_mut(&mut |_, param| param.set(values.next().expect("one for each parameter")));
    Ok(())
}

/// The new values, in the order of the module's visit.
fn matched(
    module: &(impl Module + ?Sized),
    mut stored: BTreeMap<String, Tensor>,
) -> Result<Vec<Tensor>> {
    let mut current = Vec::new();
    module.visit(&mut |path, param| current.push((path.to_owned(), param.value().clone())));
    let mut values = Vec::new();
    for (path, old) in current {
        let Some(new) = stored.remove(&path) else {
            let other = stored.keys().next().map(|other| format!(", but there is `{other}`"));
            bail!("there is no tensor for the parameter `{path}`{}", other.unwrap_or_default());
        };
        let (wanted, found) = (old.shape(), new.shape());
        ensure!(
            wanted == found,
            Shape: "tensor `{path}` has shape {found:?}, but the parameter {wanted:?}"
        );
        values.push(compile(|| Ok(new.cast(old.dtype())))?);
    }
    // A struct computes its captured tensors itself, and PyTorch stores integer step counts.
    stored.retain(|path, value| value.dtype().is_float() && !path.starts_with(CAPTURED_PREFIX));
    match stored.keys().next() {
        Some(unused) => bail!("the model has no parameter for the tensor `{unused}`"),
        None => Ok(values),
    }
}
