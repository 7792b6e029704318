//! Tensors whose bytes lie in a file beside the model.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use tritonia_core::{Error, Result, bail, ensure};
use tritonia_io::files;

use super::tensor::byte_count;
use super::walk;
use crate::onnx::proto::{DataLocation, ModelProto, StringStringEntryProto, TensorProto};

/// Moves all external data into its tensors, if it fits in memory together.
pub(super) fn load_all(model: &mut ModelProto, folder: &Path) -> Result<()> {
    let mut total = 0.0;
    each(model, folder, |_, place| {
        total += place.length as f64;
        Ok(())
    })?;
    files::check_size(total).map_err(|error| error.within("external data"))?;
    each(model, folder, |tensor, ByteRange { path, offset, length }| {
        let (mut file, mut bytes) = (files::open(&path)?, vec![0; length as usize]);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        tensor.raw_data = Some(bytes.into());
        tensor.external_data.clear();
        tensor.set_data_location(DataLocation::Default);
        Ok(())
    })
}

struct ByteRange {
    path: PathBuf,
    offset: u64,
    length: u64,
}

fn each(
    model: &mut ModelProto,
    folder: &Path,
    mut visit: impl FnMut(&mut TensorProto, ByteRange) -> Result<()>,
) -> Result<()> {
    walk::tensors(model, &mut |tensor| {
        if tensor.data_location() != DataLocation::External {
            return Ok(());
        }
        let Some(location) = entry(tensor, "location").map(str::to_owned) else {
            bail!("tensor `{}` has external data, but names no file", tensor.name);
        };
        (locate(tensor, Path::new(&location), folder).and_then(|place| visit(tensor, place)))
            .map_err(|error| {
                error.within(format!("external data `{location}` of `{}`", tensor.name))
            })
    })
}

fn entry<'a>(tensor: &'a TensorProto, key: &str) -> Option<&'a str> {
    StringStringEntryProto::find(&tensor.external_data, key)
}

fn number(tensor: &TensorProto, key: &str) -> Result<Option<u64>> {
    let refuse = |text| Error::new(format!("the {key} `{text}` is not a number of bytes"));
    entry(tensor, key).map(|text| text.parse().map_err(|_| refuse(text))).transpose()
}

fn locate(tensor: &TensorProto, location: &Path, folder: &Path) -> Result<ByteRange> {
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
    let length = number(tensor, "length")?.map_or_else(|| byte_count(tensor), Ok)?;
    ensure!(
        offset.checked_add(length).is_some_and(|end| end <= size),
        "the file ends at byte {size}, but should hold {length} bytes from byte {offset}"
    );
    Ok(ByteRange { path, offset, length })
}
