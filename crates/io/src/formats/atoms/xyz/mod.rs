//! XYZ and extended XYZ: for each frame a count of atoms, a line of keys, then a line for each atom.

mod comment;
mod memory;
mod write;

use std::borrow::Cow;
use std::path::Path;
use std::str::SplitAsciiWhitespace;

pub use memory::MemoryUse;

use memory::WORD_BYTES;
pub use write::write_xyz;

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure, internal};

use super::elements;
use super::frame::{Frame, Property, logical, missing};
use crate::files;
use crate::formats::binary::Number;
use crate::formats::text::{Scanner, excerpt, number};

const PLAIN_PROPERTIES: &str = "species:S:1:pos:R:3";

/// The frames of an XYZ or extended XYZ file, which may be gzipped.
///
/// ```no_run
/// for frame in tritonia::formats::read_xyz("ethanol.xyz")? {
///     let (energy, forces) = (frame.number("energy")?, frame.column("forces")?);
///     assert_eq!(forces.shape(), [frame.len(), 3]);
///     println!("{:?} has the energy {energy}", frame.species());
/// }
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn read_xyz(path: impl AsRef<Path>) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    read_each(path.as_ref(), &mut MemoryUse::default(), |frame, memory_use| {
        memory_use.keep(frame, &mut frames)
    })?;
    Ok(frames)
}

pub(crate) fn parse(text: &str) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    parse_each(text, &mut MemoryUse::default(), |frame, memory_use| {
        memory_use.keep(frame, &mut frames)
    })?;
    Ok(frames)
}

/// Hands the frames of a file to `take` one at a time, which counts what it keeps of them. Its errors
/// get the file and the frame.
pub fn read_each(
    path: &Path,
    memory_use: &mut MemoryUse,
    take: impl FnMut(Frame, &mut MemoryUse) -> Result<()>,
) -> Result<()> {
    let bytes = files::read(path)?;
    let text = files::text(&bytes);
    // Text that had to be converted is a copy.
    let beside = if matches!(text, Cow::Owned(_)) { bytes.len() } else { 0 };
    files::at(path, || {
        memory_use.add(beside)?;
        parse_each(&text, memory_use, take)?;
        memory_use.release(beside);
        Ok(())
    })
}

fn parse_each(
    text: &str,
    memory_use: &mut MemoryUse,
    mut take: impl FnMut(Frame, &mut MemoryUse) -> Result<()>,
) -> Result<()> {
    memory_use.add(text.len())?;
    let (mut scanner, mut done) = (Scanner::new(text), 0);
    while done == 0 || scanner.skip_blanks() {
        let taken = frame(&mut scanner, memory_use).and_then(|frame| take(frame, memory_use));
        taken.map_err(|error| within_frame(error, done))?;
        done += 1;
    }
    memory_use.release(text.len());
    Ok(())
}

fn within_frame(error: Error, position: usize) -> Error {
    error.within(format_args!("frame {}", position + 1))
}

fn frame(scanner: &mut Scanner, memory_use: &MemoryUse) -> Result<Frame> {
    let what = "the number of atoms";
    let line = scanner.filled_line(what)?;
    let atoms = line.trim().parse().map_err(|_| scanner.unexpected(what, line))?;
    let line = scanner.line("the comment line")?;
    let mut frame = without_atoms(line, memory_use).map_err(|error| scanner.locate(error))?;
    let (positions, species) = (position_column(&frame), species_column(&frame));
    let positions = positions.map_err(|error| scanner.locate(error))?;
    let widths = frame.columns.iter().map(|(_, column)| column.width);
    scanner.room_for(&[atoms, widths.fold(0, usize::saturating_add)], "values")?;
    let bytes_of = |column: &Property| if column.dtype.is_some() { 8 } else { WORD_BYTES };
    let columns =
        frame.columns.iter().map(|(_, column)| column.width as f64 * bytes_of(column) as f64);
    memory_use.check(
        atoms as f64 * (columns.sum::<f64>() + (WORD_BYTES + size_of::<[f64; 3]>()) as f64),
    )?;
    for (_, column) in &mut frame.columns {
        let count = atoms * column.width;
        match column.dtype {
            Some(_) => column.numbers.reserve_exact(count),
            None => column.words.reserve_exact(count),
        }
    }

    let is_extended = frame.text("Properties").is_some();
    for atom in 1..=atoms {
        let line = scanner.filled_line(format_args!("atom {atom} of {atoms}"))?;
        let mut rest =
            read_atom(line, &mut frame.columns).map_err(|error| scanner.locate(error))?;
        if is_extended && let Some(extra) = rest.next() {
            let extra = excerpt(extra);
            return Err(scanner.error(format_args!("Properties has no column for {extra}")));
        } else if atom == 1 {
            frame.undeclared = rest.map_while(number).count();
        }
    }
    read_vectors(scanner, &mut frame)?;
    frame.positions = frame.columns[positions].1.numbers.as_chunks().0.to_vec();
    // Beside atomic numbers, a species that is a number is only a type.
    let numbers = frame.number_column().map(|(_, numbers)| numbers);
    let symbol = |(atom, word): (usize, &String)| {
        let word = word.trim_matches('"');
        match word.parse::<u8>() {
            Ok(number) => elements::symbol(numbers.map_or(number.into(), |all| all[atom])),
            Err(_) => word.to_owned(),
        }
    };
    frame.species = match species.map(|column| &frame.columns[column].1) {
        Some(Property { dtype: None, words, .. }) => words.iter().enumerate().map(symbol).collect(),
        Some(column) => column.numbers.iter().copied().map(elements::symbol).collect(),
        None => vec![elements::symbol(0.0); atoms],
    };
    Ok(frame)
}

/// The frame as far as its comment line tells.
fn without_atoms(line: &str, memory_use: &MemoryUse) -> Result<Frame> {
    let mut frame = Frame { keys: comment::keys(line, memory_use)?, ..Frame::default() };
    frame.columns =
        comment::columns(frame.text("Properties").unwrap_or(PLAIN_PROPERTIES), memory_use)?;
    if frame.text("Lattice").is_some() {
        let numbers = frame.numbers("Lattice")?;
        let cell = match numbers.as_chunks() {
            (&[a, b, c], []) => [a, b, c],
            (&[[a, b, c]], []) => [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]],
            _ => bail!("Lattice needs 9 numbers, or the 3 sides of a box, not {}", numbers.len()),
        };
        (frame.cell, frame.periodic) = (Some(cell), cell.map(|vector| vector != [0.0; 3]));
    }
    if frame.text("pbc").is_some() && frame.cell != Some([[0.0; 3]; 3]) {
        frame.periodic = match frame.numbers("pbc")?[..] {
            [all] => [all != 0.0; 3],
            [a, b, c] => [a, b, c].map(|flag| flag != 0.0),
            ref other => bail!("pbc needs 3 values, not {}", other.len()),
        };
    }
    Ok(frame)
}

/// Reads the periodic vectors that may follow the atoms, on lines that start `VEC1` to `VEC3`.
fn read_vectors(scanner: &mut Scanner, frame: &mut Frame) -> Result<()> {
    let (mut cell, mut periodic) = ([[0.0; 3]; 3], [false; 3]);
    for (axis, name) in ["VEC1", "VEC2", "VEC3"].into_iter().enumerate() {
        if !(scanner.skip_blanks() && scanner.rest().starts_with("VEC")) {
            break;
        }
        let line = scanner.line(name)?;
        let words = line.strip_prefix(name).map(str::split_whitespace);
        let numbers: Option<Vec<_>> = words.and_then(|words| words.take(4).map(number).collect());
        let Some(&[x, y, z]) = numbers.as_deref() else {
            return Err(scanner.unexpected(&format!("{name} and 3 numbers"), line));
        };
        if frame.cell.is_some() {
            return Err(scanner.error("the frame has both a Lattice and VEC lines"));
        }
        (cell[axis], periodic[axis]) = ([x, y, z], [x, y, z] != [0.0; 3]);
    }
    if periodic.contains(&true) {
        (frame.cell, frame.periodic) = (Some(cell), periodic);
    }
    Ok(())
}

/// The column among those that `fit` which has one of these names, or else the only one.
fn known_column(
    frame: &Frame,
    names: &[&str],
    fits: impl Fn(&str, &Property) -> bool,
) -> Option<usize> {
    let fitting = || frame.columns.iter().enumerate().filter(|(_, (name, c))| fits(name, c));
    let named = |wanted: &&str| fitting().find(|(_, (name, _))| name.eq_ignore_ascii_case(wanted));
    let only = || fitting().next().filter(|_| fitting().count() == 1);
    names.iter().find_map(named).or_else(only).map(|(position, _)| position)
}

fn position_column(frame: &Frame) -> Result<usize> {
    let is_vector = |name: &str, column: &Property| {
        let name = name.to_ascii_lowercase();
        let is_other = ["force", "vel", "mom"].iter().any(|other| name.contains(other));
        column.dtype == Some(DType::F64) && column.width == 3 && !is_other
    };
    match known_column(frame, &["pos", "positions", "position", "coords"], is_vector) {
        Some(position) => Ok(position),
        None => bail!("Properties does not show which column holds the positions: name it `pos`"),
    }
}

fn species_column(frame: &Frame) -> Option<usize> {
    let names = ["species", "element", "elements", "symbol", "symbols", "Z", "numbers"];
    known_column(frame, &names, |name, column| {
        let is_named = || names.iter().any(|known| known.eq_ignore_ascii_case(name));
        column.width == 1
            && (column.dtype.is_none() || column.dtype == Some(DType::I64) && is_named())
    })
}

/// Adds an atom's values to the columns, and gives the words that are left.
fn read_atom<'a>(
    line: &'a str,
    columns: &mut [(String, Property)],
) -> Result<SplitAsciiWhitespace<'a>> {
    let mut words = line.split_ascii_whitespace();
    for (name, column) in columns {
        for _ in 0..column.width {
            let Some(word) = words.next() else {
                bail!("{} ends before column {} is complete", excerpt(line.trim()), excerpt(name))
            };
            let (value, kind) = match column.dtype {
                None => {
                    column.words.push(word.to_owned());
                    continue;
                }
                Some(DType::Bool) => (logical(word), "T or F"),
                Some(DType::I64) => (number(word).filter(|n| n.fits(DType::I64)), "an integer"),
                Some(_) => (number(word), "a number"),
            };
            let Some(value) = value else {
                bail!("column {}: {} is not {kind}", excerpt(name), excerpt(word))
            };
            column.numbers.push(value);
        }
    }
    Ok(words)
}

/// The positions, or a column or key, of all frames.
pub fn array(frames: &[Frame], name: Option<&str>) -> Result<Tensor> {
    let is_key = name.is_some_and(|name| !frames[0].has_column(name));
    let of_frame = |frame: &Frame| match name {
        None => Tensor::new(frame.positions.as_flattened(), [frame.len(), 3]),
        Some(name) if !is_key => frame.column(name),
        Some(name) if frame.text(name).is_none() => {
            Err(missing("column or key", name, frame.columns().chain(frame.keys())))
        }
        Some(name) => match frame.numbers(name)?[..] {
            [only] => Ok(Tensor::scalar(only, DType::F64)),
            ref all => Tensor::new(all, [all.len()]),
        },
    };
    let first = of_frame(&frames[0]).map_err(|error| within_frame(error, 0))?;
    let (dtype, shape) = (first.dtype(), first.shape());
    let per_atom = usize::from(!is_key);
    let mut bytes = Vec::new();
    for (position, frame) in frames.iter().enumerate() {
        let mut append = || {
            let values = of_frame(frame)?;
            let (own_dtype, own) = (values.dtype(), values.shape());
            let alike = own_dtype == dtype && own[per_atom..] == shape[per_atom..];
            ensure!(alike, "{own_dtype} {own:?} does not go with {dtype} {shape:?} of frame 1");
            bytes.extend_from_slice(internal::bytes(&values)?);
            Ok(())
        };
        append().map_err(|error| within_frame(error, position))?;
    }
    let shape = if is_key || frames.iter().all(|frame| frame.len() == frames[0].len()) {
        [&[frames.len()], &shape[..]].concat()
    } else {
        [&[frames.iter().map(Frame::len).sum()], &shape[1..]].concat()
    };
    internal::from_bytes(dtype, &shape, &bytes)
}
