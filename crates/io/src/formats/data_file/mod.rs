//! Telling data formats apart, and handing a file to its reader.

mod array;
mod description;

use std::borrow::Cow;
use std::path::Path;

use tritonia_core::{Result, Tensor, bail, ensure, internal};

use super::arrays::{idx, npy, npz};
use super::grids::{chgcar, cube};
use super::text::{number, start};
use super::variables::{self, Stack, VariableFile};
use super::{Grid, ReadOptions, Table, foreign, xyz};

use crate::files::{self, guard, plain_name};
pub use array::{read_array, read_grid, separator, write_array, write_columns, write_table};
pub use description::{Description, describe_data};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Npy,
    Npz,
    Idx,
    Table,
    Xyz,
    Chgcar,
    Cube,
    /// NetCDF, HDF5 or MATLAB. Without bytes, it is read from its place as needed.
    Variables,
}

/// The contents of a data file.
pub struct DataFile<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    format: Format,
}

impl<'a> DataFile<'a> {
    /// Reads a file's bytes, and recognises its format.
    pub fn read(path: &'a Path) -> Result<Self> {
        if variables::lies_at(path) {
            return Ok(Self { path, bytes: Vec::new(), format: Format::Variables });
        }
        Self::new(path, guard::read_repeatably(path)?)
    }

    /// The same for bytes that have been read from `path`.
    pub fn new(path: &'a Path, bytes: Vec<u8>) -> Result<Self> {
        let format = files::at(path, || recognise(path, &bytes))?;
        Ok(Self { path, bytes, format })
    }

    fn text(&self) -> Cow<'_, str> {
        files::text(&self.bytes)
    }

    /// Whether it is a CHGCAR or a cube.
    pub fn is_grid(&self) -> bool {
        matches!(self.format, Format::Chgcar | Format::Cube)
    }

    /// Whether it is a table of text.
    pub fn is_table(&self) -> bool {
        self.format == Format::Table
    }

    fn variables(self) -> Result<VariableFile> {
        match self.bytes.is_empty() {
            true => VariableFile::open(self.path),
            false => VariableFile::of_bytes(self.path, self.bytes),
        }
    }

    /// Parses it as a table.
    pub fn table(self, options: &ReadOptions) -> Result<Table> {
        Table::parse(self.path, self.bytes, options)
    }

    /// Parses it as a grid.
    pub fn grid(&self) -> Result<Grid> {
        files::at(self.path, || self.parse_grid())
    }

    fn parse_grid(&self) -> Result<Grid> {
        match self.format {
            Format::Chgcar => {
                let text = self.text();
                chgcar::parse(&text).map_err(|error| match is_bare_structure(&text) {
                    true => error.within("this is a VASP structure such as POSCAR, with no grid"),
                    false => error,
                })
            }
            Format::Cube => cube::parse(&self.text()),
            _ => bail!("this is neither a CHGCAR nor a cube file"),
        }
    }

    /// The names of the arrays in an `.npz`, or in a file of variables.
    pub fn array_names(self) -> Result<Vec<String>> {
        if self.format == Format::Variables {
            return Ok(self.variables()?.contents.into_iter().map(|(name, _)| name).collect());
        }
        files::at(self.path, || Ok(npz::Archive::open(&self.bytes)?.names()))
    }

    /// What [`read_array`] gives.
    pub fn array(self, options: &ReadOptions) -> Result<Tensor> {
        let (name, dtype) = (options.array.as_deref(), options.dtype);
        if self.format == Format::Variables {
            let path = self.path;
            let values = Stack::new(self.variables()?, options)?.values()?;
            return files::at(path, || options.pick_columns(values));
        }
        ensure!(
            options.arrays.is_empty(),
            "{}: only the variables of NetCDF, HDF5 and MATLAB files stack as channels",
            self.path.display()
        );
        if let Some(name) = name {
            let has_names = matches!(self.format, Format::Npz | Format::Xyz);
            let path = self.path.display();
            ensure!(has_names, "{path}: this kind of file has no named arrays such as `{name}`");
        }
        if self.format == Format::Table {
            return self.table(options)?.numbers(options.columns.clone());
        }
        files::at(self.path, || {
            let values = match self.format {
                Format::Npy => npy::read(&self.bytes, dtype)?,
                Format::Npz => npz::Archive::open(&self.bytes)?.array(name, dtype)?,
                Format::Idx => {
                    let (layout, start) = idx::header(&self.bytes)?;
                    layout.decode(&self.bytes, start, dtype)?
                }
                Format::Xyz => xyz::array(&xyz::parse(&self.text())?, name)?,
                _ => without_single_grid_axis(self.parse_grid()?.values)?,
            };
            options.convert(options.pick_columns(values)?)
        })
    }
}

fn without_single_grid_axis(values: Tensor) -> Result<Tensor> {
    match &values.shape()[..] {
        [1, shape @ ..] => internal::from_bytes(values.dtype(), shape, internal::bytes(&values)?),
        _ => Ok(values),
    }
}

/// The contents decide where they can. Otherwise the name does, so that a damaged file gets the
/// error of its own reader.
fn recognise(path: &Path, bytes: &[u8]) -> Result<Format> {
    ensure!(!bytes.is_empty(), "the file is empty");
    if bytes.starts_with(npy::MAGIC) {
        return Ok(Format::Npy);
    }
    if variables::recognises(bytes) {
        return Ok(Format::Variables);
    }
    let (name, start) = (plain_name(path).0, start(bytes));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let by_content = text_format(&start, bytes);
    if by_content.is_none() {
        foreign::refuse(path, bytes)?;
    }
    Ok(match (bytes, extension) {
        ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) | (_, "npz") => Format::Npz,
        (_, "npy") => Format::Npy,
        (_, "nc" | "nc4" | "h5" | "hdf5") if start.contains('\0') || bytes.len() < 8 => {
            Format::Variables
        }
        ([0, 0, ..], _) => Format::Idx,
        (_, "xyz" | "extxyz") => Format::Xyz,
        (_, "cube" | "cub") => Format::Cube,
        (_, "csv" | "tsv") => Format::Table,
        _ => match by_content {
            Some(format) => format,
            None if name.contains("chgcar") && !matches!(extension, "txt" | "dat") => {
                Format::Chgcar
            }
            None if start.contains('\0') => {
                bail!("byte 0: not a binary format that is read, nor text such as a table or XYZ")
            }
            None => Format::Table,
        },
    })
}

fn text_format(start: &str, bytes: &[u8]) -> Option<Format> {
    let lines: Vec<&str> = start.lines().take(14).map(str::trim).collect();
    let line = |nth: usize| lines.get(nth).copied().unwrap_or_default();
    let numbers = |nth: usize| line(nth).split_whitespace().map_while(number).count();
    let is_atom = |line: &str| {
        let words: Vec<_> = line.split_whitespace().take(4).map(number).collect();
        matches!(words[..], [None, Some(_), Some(_), Some(_)])
    };
    // Where the comment reads as an atom, only the number of lines tells XYZ from a counted table.
    let has_atoms = |count: usize| {
        let last = || bytes.split(|&byte| byte == b'\n').nth(count.saturating_add(1));
        let ends_with_atom = || last().is_some_and(|last| is_atom(&files::text(last)));
        is_atom(line(2)) && (!is_atom(line(1)) || ends_with_atom())
    };
    // VASP takes any word between the counts of atoms and their positions.
    let is_mode = |nth: usize| {
        line(nth).starts_with(char::is_alphabetic)
            && line(nth - 1).split_whitespace().next().is_some_and(|n| n.parse::<usize>().is_ok())
            && (numbers(nth + 1) >= 3 || line(nth).starts_with(['S', 's']) && numbers(nth + 2) >= 3)
    };
    if lines.len() < 3 {
        None
    } else if let Ok(count) = line(0).parse()
        && (line(1).to_lowercase().contains("properties=") || has_atoms(count))
    {
        Some(Format::Xyz)
    } else if numbers(1) > 0 && [2, 3, 4].map(numbers) == [3; 3] && (6..12).any(is_mode) {
        Some(Format::Chgcar)
    } else if numbers(0) != 4 && numbers(2) >= 4 && [3, 4, 5, 6].map(numbers) == [4, 4, 4, 5] {
        Some(Format::Cube)
    } else {
        None
    }
}

/// Whether no line after the positions has the three lengths of a grid.
fn is_bare_structure(text: &str) -> bool {
    let is_length = |word: &str| word.parse::<usize>().is_ok_and(|length| length > 0);
    let is_grid = |line: &str| line.split_whitespace().map(is_length).eq([true; 3]);
    text_format(&start(text.as_bytes()), &[]) == Some(Format::Chgcar)
        && !text.lines().skip(8).any(is_grid)
}
