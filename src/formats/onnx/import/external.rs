//! Tensors whose bytes lie in a file beside the model.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use tritonia_core::{bail, ensure};

use crate::formats::onnx::proto::{DataLocation, TensorProto};
use crate::{Error, Result};

/// Moves the tensor's external data, if it has any, into the tensor.
pub(super) fn load(tensor: &mut TensorProto, folder: &Path) -> Result<()> {
    if tensor.data_location() != DataLocation::External {
        return Ok(());
    }
    let Some(location) = entry(tensor, "location") else {
        bail!("tensor `{}` has external data, but names no file", tensor.name);
    };
    let bytes = read(tensor, Path::new(location), folder).map_err(|error| {
        error.within(format!("external data `{location}` of `{}`", tensor.name))
    })?;
    tensor.raw_data = Some(bytes.into());
    tensor.external_data.clear();
    tensor.set_data_location(DataLocation::Default);
    Ok(())
}

fn entry<'a>(tensor: &'a TensorProto, key: &str) -> Option<&'a str> {
    tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

fn number(tensor: &TensorProto, key: &str) -> Result<Option<u64>> {
    let refuse = |text| Error::new(format!("the {key} `{text}` is not a number of bytes"));
    entry(tensor, key).map(|text| text.parse().map_err(|_| refuse(text))).transpose()
}

fn read(tensor: &TensorProto, location: &Path, folder: &Path) -> Result<Vec<u8>> {
    const OUTSIDE: &str = "the file must lie within the model's folder";
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(location.components().all(descends), "{OUTSIDE}");
    // A bare file name has an empty parent, and a link may lead elsewhere.
    let folder = folder.join(".").canonicalize()?;
    let path = folder.join(location).canonicalize()?;
    ensure!(path.starts_with(&folder), "{OUTSIDE}");
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a file");

    let (size, offset) = (metadata.len(), number(tensor, "offset")?.unwrap_or(0));
    let length = number(tensor, "length")?.unwrap_or(size.saturating_sub(offset));
    ensure!(
        offset.checked_add(length).is_some_and(|end| end <= size),
        "the file ends at byte {size}, but should hold {length} bytes from byte {offset}"
    );
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
