//! Safetensors files: named tensors, and text beside them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use tritonia_core::{Error, Result, Tensor, bail, internal};

use super::binary::{Encoding, Layout};
use crate::{files, invalid};

const _: () = assert!(cfg!(target_endian = "little"), "tensors are stored as they lie in memory");

/// A file starts with the length of its JSON header, in this many bytes.
const PREFIX: usize = size_of::<u64>();
/// Readers of the format refuse a longer header.
const MOST_HEADER_BYTES: usize = 100_000_000;

/// We write those of our own types. Others are widened as they are read.
const TYPES: [(Encoding, Dtype); 13] = [
    (Encoding::Float(4), Dtype::F32),
    (Encoding::Float(8), Dtype::F64),
    (Encoding::Signed(8), Dtype::I64),
    (Encoding::Bool, Dtype::BOOL),
    (Encoding::Float(2), Dtype::F16),
    (Encoding::BrainFloat, Dtype::BF16),
    (Encoding::Signed(1), Dtype::I8),
    (Encoding::Signed(2), Dtype::I16),
    (Encoding::Signed(4), Dtype::I32),
    (Encoding::Unsigned(1), Dtype::U8),
    (Encoding::Unsigned(2), Dtype::U16),
    (Encoding::Unsigned(4), Dtype::U32),
    (Encoding::Unsigned(8), Dtype::U64),
];

/// The content of a safetensors file.
#[derive(Clone, Debug, Default)]
pub struct TensorFile {
    /// The tensors, by name.
    pub tensors: BTreeMap<String, Tensor>,
    /// Several entries are written in no fixed order, so use one where files must be equal.
    pub metadata: BTreeMap<String, String>,
}

impl TensorFile {
    /// Whether a file with these first bytes is of this format.
    pub fn recognises(bytes: &[u8]) -> bool {
        // No header is longer than 2^32 bytes.
        matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
    }

    /// Reads a file, which may be gzipped.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read(path)?;
        files::at(path, || Self::decode(&bytes))
    }

    /// Parses a file's bytes.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (header_length, header) = SafeTensors::read_metadata(bytes)
            .map_err(|error| Error::new(located(&error, bytes)).caused_by(error))?;
        let data = &bytes[PREFIX + header_length..];
        let mut tensors = BTreeMap::new();
        for (name, info) in header.tensors() {
            let Some(&(encoding, _)) = TYPES.iter().find(|(_, stored)| *stored == info.dtype)
            else {
                bail!("tensor `{name}` is {}, which is not supported: save it as F32", info.dtype);
            };
            let (shape, (start, end)) = (info.shape.clone(), info.data_offsets);
            let layout = Layout { encoding, big_endian: false, fortran_order: false, shape };
            let tensor = layout.decode(&data[start..end], 0, None);
            let tensor = tensor.map_err(|error| error.within(format_args!("tensor `{name}`")))?;
            tensors.insert(name, tensor);
        }
        Ok(Self { tensors, metadata: header.metadata().iter().flatten().map(owned).collect() })
    }

    /// Replaces the file at `path`, or on any failure leaves it as it was.
    pub fn write(&self, path: &Path) -> Result<()> {
        // Straight from the tensors, since a copy of a checkpoint would be a run's peak of memory.
        let (header, elements) = files::at(path, || self.parts())?;
        files::write_with(path, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            Ok(elements.iter().try_for_each(|bytes| file.write_all(bytes))?)
        })
    }

    /// The header, and the elements of each tensor in its order.
    fn parts(&self) -> Result<(Vec<u8>, Vec<&[u8]>)> {
        let mut tensors = Vec::new();
        for (name, tensor) in &self.tensors {
            let Some(&(_, stored)) =
                TYPES.iter().find(|(own, _)| *own == Encoding::of(tensor.dtype()))
            else {
                bail!("tensor `{name}` is {}, which cannot be stored", tensor.dtype());
            };
            tensors.push((stored, name, tensor));
        }
        // The widest types come first, which keeps every tensor aligned.
        tensors.sort_by_key(|&(stored, name, _)| (Reverse(stored), name));
        let (mut entries, mut elements, mut end) = (Vec::new(), Vec::new(), 0);
        for (dtype, name, tensor) in tensors {
            let bytes = internal::bytes(tensor)?;
            let data_offsets = (end, end + bytes.len());
            entries.push((name.clone(), TensorInfo { dtype, shape: tensor.shape(), data_offsets }));
            elements.push(bytes);
            end = data_offsets.1;
        }
        let metadata = Metadata::new(Some(self.metadata.iter().map(owned).collect()), entries);
        let mut header = serde_json::to_vec(&metadata.map_err(invalid)?).map_err(invalid)?;
        header.resize(header.len().next_multiple_of(PREFIX), b' ');
        if header.len() > MOST_HEADER_BYTES {
            return Err(invalid(SafeTensorError::HeaderTooLarge));
        }
        Ok((header, elements))
    }
}

fn owned((key, value): (&String, &String)) -> (String, String) {
    (key.clone(), value.clone())
}

/// The library's errors about lengths give no position, so this works it out.
fn located(error: &SafeTensorError, bytes: &[u8]) -> String {
    let size = bytes.len();
    let Some((prefix, rest)) = bytes.split_first_chunk::<PREFIX>() else {
        return format!("the file is cut: it ends at byte {size}, before its header");
    };
    if !rest.is_empty() && !TensorFile::recognises(bytes) {
        return "not a safetensors file: no header starts at byte 8".into();
    }
    let header_length = u64::from_le_bytes(*prefix) as usize;
    let Some((header, data)) = rest.split_at_checked(header_length) else {
        return format!(
            "the file is cut: it ends at byte {size}, within a header of {header_length} bytes"
        );
    };
    match serde_json::from_slice::<Metadata>(header) {
        Ok(header) if header.data_len() != data.len() => {
            let problem = if header.data_len() > data.len() { "cut" } else { "too long" };
            let end = (PREFIX + header_length).saturating_add(header.data_len());
            format!(
                "the file is {problem}: it ends at byte {size}, but its tensors end at byte {end}"
            )
        }
        _ => error.to_string(),
    }
}
