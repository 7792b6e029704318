//! NumPy's `.npy`: a magic string, a version, a Python dictionary of three keys, then the elements.
//!
//! The header is read here because `npyz` allocates and multiplies its sizes unchecked.

use std::io::Write;

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure, internal};

use super::binary::{Encoding, Layout, MOST_AXES};
use crate::formats::text::excerpt;

/// The first bytes of an `.npy` file.
pub const MAGIC: &[u8] = b"\x93NUMPY";

pub(crate) fn read(file: &[u8], dtype: Option<DType>) -> Result<Tensor> {
    let (layout, start) = header(file)?;
    layout.decode(file, start, dtype)
}

/// What the header declares, and where the elements start.
pub fn header(file: &[u8]) -> Result<(Layout, usize)> {
    let cut = || Error::new(format_args!("cut short at byte {}, inside the header", file.len()));
    ensure!(MAGIC.starts_with(&file[..file.len().min(6)]), "byte 0: not the start of an .npy file");
    let (first, length) = match file[file.len().min(6)..] {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        [version @ (0 | 4..), ..] => bail!("byte 6: unknown .npy version {version}"),
        _ => return Err(cut()),
    };
    let dictionary = file[first..].get(..length as usize).ok_or_else(cut)?;
    let end = first + dictionary.len();
    let layout = layout(&String::from_utf8_lossy(dictionary))
        .map_err(|error| error.within(format_args!("the header at bytes {first} to {end}")))?;
    Ok((layout, end))
}

fn layout(dictionary: &str) -> Result<Layout> {
    let dictionary = dictionary.replace('"', "'").replace(char::is_whitespace, "");
    let value = |key: &str| match dictionary.split_once(&format!("'{key}':")) {
        Some((_, value)) => Ok(value),
        None => bail!("`{key}` is missing"),
    };
    let Some(descr) = enclosed(value("descr")?, '\'', '\'') else {
        bail!("a structured array cannot be read: save each field as an array of its own")
    };
    let fortran_order = match value("fortran_order")?.split([',', '}']).next() {
        Some("True") => true,
        Some("False") => false,
        _ => bail!("`fortran_order` is neither True nor False"),
    };
    let shape = enclosed(value("shape")?, '(', ')').and_then(|lengths| {
        // Python 2 wrote `3L`.
        lengths.split_terminator(',').map(|n| n.trim_end_matches('L').parse().ok()).collect()
    });
    let Some(shape) = shape.filter(|shape: &Vec<usize>| shape.len() <= MOST_AXES) else {
        bail!("`shape` is not a tuple of lengths")
    };
    let big_endian = match descr.chars().next() {
        Some('<') => false,
        Some('>') => true,
        _ => cfg!(target_endian = "big"),
    };
    Ok(Layout { encoding: encoding(descr)?, big_endian, fortran_order, shape })
}

fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

fn encoding(descr: &str) -> Result<Encoding> {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let (kind, size) = code.split_at_checked(1).unwrap_or_default();
    Ok(match (kind, size.parse()) {
        ("b", Ok(1)) => Encoding::Bool,
        ("i", Ok(size @ (1 | 2 | 4 | 8))) => Encoding::Signed(size),
        ("u", Ok(size @ (1 | 2 | 4 | 8))) => Encoding::Unsigned(size),
        ("f", Ok(size @ (2 | 4 | 8 | 12 | 16))) => Encoding::Float(size),
        ("c", Ok(size @ (8 | 16 | 24 | 32))) => Encoding::Complex(size),
        ("O", _) => bail!("it holds pickled Python objects, not numbers"),
        ("U" | "S", _) => bail!("it holds text, not numbers"),
        _ => bail!("{} is not a type of number", excerpt(descr)),
    })
}

pub(crate) fn write(file: &mut dyn Write, tensor: &Tensor) -> Result<()> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let descr = match Encoding::of(tensor.dtype()) {
        Encoding::Bool => "|b1".to_owned(),
        Encoding::Float(size) => format!("{order}f{size}"),
        integer => format!("{order}i{}", integer.size()),
    };
    let lengths: Vec<_> = tensor.shape().iter().map(usize::to_string).collect();
    let shape = lengths.join(", ") + if lengths.len() == 1 { "," } else { "" };
    let dictionary =
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The elements start on a multiple of 64 bytes, after 10 before the dictionary and a newline.
    let width = (dictionary.len() + 11).next_multiple_of(64) - 11;
    let length = u16::try_from(width + 1).map_err(|_| Error::new("the array has too many axes"))?;
    file.write_all(&[MAGIC, &[1, 0], &length.to_le_bytes()].concat())?;
    writeln!(file, "{dictionary:width$}")?;
    Ok(file.write_all(internal::bytes(tensor)?)?)
}
