//! MATLAB's files of versions 5 to 7: tagged elements, each of which may be compressed as a whole.
//!
//! They are read here because `matfile` skips structs, and unpacks without a limit.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use flate2::bufread::ZlibDecoder;
use hdf5_reader::storage::Storage;
use tritonia_core::{Error, Result, bail, ensure};

use super::{Contents, Variable};
use crate::formats::binary::{Encoding, Layout};
use crate::{files, invalid};

const HEADER_BYTES: usize = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const DEEPEST_STRUCT: usize = 32;

/// Some bytes of a buffer that the variables share.
#[derive(Clone)]
struct Span {
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
    big_endian: bool,
}

pub(super) fn contents(storage: &dyn Storage) -> Result<Contents> {
    let size = storage.len() as usize;
    files::check_size(size as f64)?;
    ensure!(size >= HEADER_BYTES, "cut short at byte {size}, inside the header");
    let buffer = Arc::new(storage.read_range(0, size).map_err(invalid)?.to_vec());
    let big_endian = buffer[126..HEADER_BYTES] == *b"MI";
    let mut file = Span { buffer, range: HEADER_BYTES..size, big_endian };
    let (mut contents, mut unpacked) = (Contents::new(), 0);
    while !file.range.is_empty() {
        let start = file.range.start;
        let mut read = || {
            let (mut kind, mut element) = file.element()?;
            if kind == COMPRESSED {
                let (most, mut bytes) =
                    (files::most_unpacked(size)? as usize - unpacked, Vec::new());
                ZlibDecoder::new(element.bytes()).take(most as u64 + 1).read_to_end(&mut bytes)?;
                unpacked += bytes.len();
                files::check_unpacked(size, unpacked as f64)?;
                let range = 0..bytes.len();
                (kind, element) = Span { buffer: Arc::new(bytes), range, big_endian }.element()?;
            }
            ensure!(kind == MATRIX, "it is not an array");
            element.add_to(&mut contents, None, 0)
        };
        read().map_err(|error| error.within(format_args!("the variable at byte {start}")))?;
    }
    Ok(contents)
}

impl Span {
    fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    fn words(&self) -> impl Iterator<Item = u32> {
        let read = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        self.bytes().as_chunks().0.iter().map(move |&word| read(word))
    }

    /// Takes the next element, and gives its type and its contents.
    fn element(&mut self) -> Result<(u32, Self)> {
        let (start, left) = (self.range.start, self.range.len());
        let [tag, length] = Vec::from_iter(self.words().take(2))[..] else {
            bail!("cut short, with {left} bytes of a tag")
        };
        // Up to four bytes are kept within the tag.
        let (kind, skip, length) = match tag >> 16 {
            0 => (tag, 8, length as usize),
            small => (tag & 0xffff, 4, small as usize),
        };
        ensure!(
            skip + length <= left,
            "cut short: {length} bytes are declared, and {} are left",
            left - skip
        );
        let padded = (skip + length).next_multiple_of(if kind == COMPRESSED { 1 } else { 8 });
        self.range.start += padded.min(left);
        Ok((kind, Self { range: start + skip..start + skip + length, ..self.clone() }))
    }

    /// Lists the array in these bytes, or the fields of a struct. A field has its `path` already.
    fn add_to(mut self, contents: &mut Contents, path: Option<String>, depth: usize) -> Result<()> {
        if self.range.is_empty() {
            return Ok(());
        }
        let flags = self.element()?.1.words().next().unwrap_or(0);
        let (class, is_logical, is_complex) =
            (flags & 0xff, flags & 0x200 != 0, flags & 0x800 != 0);
        // An object, such as a table or a string, has no lengths.
        let lengths = if class == 17 { None } else { Some(self.element()?.1) };
        let shape: Vec<_> = lengths.iter().flat_map(Self::words).map(|own| own as usize).collect();
        let own_name = text(self.element()?.1.bytes());
        let name = path.unwrap_or(own_name);
        let variable = match class {
            2 if shape.iter().all(|&length| length == 1) && depth < DEEPEST_STRUCT => {
                let width = self.element()?.1.words().next().unwrap_or(0) as usize;
                for field in self.element()?.1.bytes().chunks(width.max(1)) {
                    let path = format!("{name}/{}", text(field));
                    self.element()?.1.add_to(contents, Some(path), depth + 1)?;
                }
                return Ok(());
            }
            6..=15 => self.numbers(&name, shape, class, [is_logical, is_complex]),
            1 | 2 => {
                Err(Error::new("it is an array of cells or of structs: save one array of numbers"))
            }
            4 => Err(Error::new("it holds text, not numbers")),
            5 => Err(Error::new("it is sparse: save `full` of it")),
            _ => Err(Error::new("it is an object, such as a table: save its arrays of numbers")),
        };
        // MATLAB keeps the state of objects in a last array without a name.
        contents.extend((!name.is_empty()).then(|| (name, variable.map(Arc::new))));
        Ok(())
    }

    fn numbers(
        &mut self,
        name: &str,
        shape: Vec<usize>,
        class: u32,
        [is_logical, is_complex]: [bool; 2],
    ) -> Result<Variable> {
        let count = shape.iter().fold(1.0, |count, &length| count * length as f64);
        let mut parts = Vec::new();
        for _ in 0..=usize::from(is_complex) {
            let (kind, part) = self.element()?;
            let encoding = stored_as(kind)?;
            let found = part.range.len();
            ensure!(
                count * encoding.size() as f64 == found as f64,
                "{encoding} {shape:?} has {found} bytes"
            );
            parts.push((encoding, part));
        }
        // Whole numbers are stored in the smallest type that holds them, whatever their class.
        let size = if class == 7 { 4 } else { 8 };
        let encoding = match class {
            _ if is_complex => Encoding::Complex(2 * size),
            _ if is_logical && parts[0].0.size() == 1 => Encoding::Bool,
            6 | 7 => Encoding::Float(size),
            _ => parts[0].0,
        };
        let is_widened = is_complex || matches!(class, 6 | 7);
        let big_endian = if is_widened { cfg!(target_endian = "big") } else { self.big_endian };
        let length = shape.first().copied().unwrap_or(1);
        let fetch = move |rows: Range<usize>| {
            let dtype = is_widened.then(|| Encoding::Float(size).dtype());
            let each = parts.iter().map(|(stored, part)| part.rows(*stored, length, &rows, dtype));
            Ok(match &mut each.collect::<Result<Vec<_>>>()?[..] {
                [real, imaginary] => {
                    let pairs = real.chunks(size).zip(imaginary.chunks(size));
                    pairs.flat_map(|(a, b)| a.iter().chain(b)).copied().collect()
                }
                only => std::mem::take(&mut only[0]),
            })
        };
        let layout = Layout { encoding, big_endian, fortran_order: true, shape };
        Variable::new(name, layout, self.buffer.len() as u64, Box::new(fetch))
    }

    /// The elements at `rows` of a first axis that varies fastest: as stored, or as `dtype`.
    fn rows(
        &self,
        encoding: Encoding,
        length: usize,
        rows: &Range<usize>,
        dtype: Option<tritonia_core::DType>,
    ) -> Result<Vec<u8>> {
        let (size, mut bytes) = (encoding.size(), Vec::new());
        for column in self.bytes().chunks(length * size) {
            bytes.extend_from_slice(&column[rows.start * size..rows.end * size]);
        }
        if dtype.is_none() {
            return Ok(bytes);
        }
        let shape = vec![bytes.len() / size];
        let layout = Layout { encoding, big_endian: self.big_endian, fortran_order: false, shape };
        Ok(tritonia_core::internal::bytes(&layout.decode(&bytes, 0, dtype)?)?.to_vec())
    }
}

fn stored_as(kind: u32) -> Result<Encoding> {
    Ok(match kind {
        1 | 3 | 5 => Encoding::Signed(1 << (kind / 2)),
        2 | 4 | 6 => Encoding::Unsigned(1 << (kind / 2 - 1)),
        7 => Encoding::Float(4),
        9 => Encoding::Float(8),
        12 => Encoding::Signed(8),
        13 => Encoding::Unsigned(8),
        _ => bail!("its numbers have the unknown type {kind}"),
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).into_owned()
}
