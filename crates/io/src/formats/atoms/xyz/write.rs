//! Writing extended XYZ.

use std::fmt::Write as _;
use std::path::Path;

use tritonia_core::{DType, Result};

use super::{comment, position_column, species_column};
use crate::formats::Frame;
use crate::formats::atoms::frame::{Property, spaced};
use crate::{files, invalid};

/// Keys that are written from the frame's cell and columns.
const DERIVED: [&str; 3] = ["Lattice", "Properties", "pbc"];

/// Writes frames as extended XYZ, with all their keys and columns, and numbers that read back
/// exactly. An earlier file at `path` is replaced only once the new one is whole.
pub fn write_xyz(path: impl AsRef<Path>, frames: &[Frame]) -> Result<()> {
    files::write_with(path.as_ref(), |file| {
        frames
            .iter()
            .try_for_each(|frame| Ok(file.write_all(text(frame).map_err(invalid)?.as_bytes())?))
    })
}

fn text(frame: &Frame) -> Result<String, std::fmt::Error> {
    let columns = further_columns(frame);
    let mut text = format!("{}\n", frame.len());
    if let Some(cell) = frame.cell {
        write!(text, "Lattice=\"{}\" ", spaced(cell.as_flattened()))?;
    }
    let mut properties = String::from(super::PLAIN_PROPERTIES);
    for (name, column) in &columns {
        write!(properties, ":{name}:{}:{}", comment::letter(column.dtype), column.width)?;
    }
    write!(text, "Properties={}", comment::quoted(&properties))?;
    write!(text, " pbc=\"{}\"", frame.periodic.map(logical).join(" "))?;
    for (key, value) in &frame.keys {
        if !DERIVED.iter().any(|derived| derived.eq_ignore_ascii_case(key)) {
            write!(text, " {}={}", comment::quoted(key), comment::value(value))?;
        }
    }
    text.push('\n');

    for (atom, (species, position)) in frame.species.iter().zip(&frame.positions).enumerate() {
        write!(text, "{:2} {}", word(species), spaced(position))?;
        for (_, Property { dtype, width, numbers, words }) in &columns {
            for at in atom * width..(atom + 1) * width {
                match dtype {
                    None => write!(text, " {}", words[at])?,
                    Some(DType::Bool) => write!(text, " {}", logical(numbers[at] != 0.0))?,
                    Some(DType::I64) => write!(text, " {}", numbers[at] as i64)?,
                    Some(_) => write!(text, " {:?}", numbers[at])?,
                }
            }
        }
        text.push('\n');
    }
    Ok(text)
}

/// The columns other than the species and the positions, which always come first.
fn further_columns(frame: &Frame) -> Vec<&(String, Property)> {
    let holds_words = |&column: &usize| frame.columns[column].1.dtype.is_none();
    let first = [position_column(frame).ok(), species_column(frame).filter(holds_words)];
    let further = frame.columns.iter().enumerate().filter(|(at, _)| !first.contains(&Some(*at)));
    further.map(|(_, column)| column).filter(|(name, _)| name != "species").collect()
}

fn logical(is_true: bool) -> &'static str {
    if is_true { "T" } else { "F" }
}

fn word(text: &str) -> &str {
    if text.is_empty() { "\"\"" } else { text }
}
