//! Where the values of a source are: in files, or in memory.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use tritonia_core::{DType, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_learn::data::{Loader, Source, matches};

use super::{Family, MemoryTable, Named, Reading, is_pattern};
use crate::settings::{Content, Entry, Value};

/// Arrays in memory are read as `.npy` files are, so a model keeps the same notes of both.
#[derive(Clone)]
pub enum Origin {
    /// A file, a pattern, or a table that lists files.
    Path(PathBuf),
    /// NetCDF, HDF5 or MATLAB files that a shell has found by a pattern.
    Files(Vec<PathBuf>),
    /// With its name, for messages.
    Array(String, Tensor),
    /// One array for each sample.
    Samples(String, Vec<Tensor>),
    /// Named arrays or columns.
    Table(MemoryTable),
}

impl Origin {
    /// For a program's `value`, which messages call `name`.
    pub fn new(value: Value, name: String) -> Result<Self> {
        let array = |value| match value {
            Value::Array(array) => Ok(array),
            _ => bail!(Argument: "{name} must be a file's name, an array or a list of arrays"),
        };
        Ok(match value {
            Value::Text(path) => Self::Path(path.into()),
            Value::Path(path) => Self::Path(path),
            Value::List(items) => {
                Self::Samples(name.clone(), items.into_iter().map(array).collect::<Result<_>>()?)
            }
            Value::Table(_) => {
                let entry = Entry::of_value(value, String::new(), &name)?;
                Self::Table(MemoryTable::read(&entry, name)?)
            }
            _ => Self::Array(name.clone(), array(value)?),
        })
    }

    /// Reads the key `file`.
    pub fn read(entry: &Entry, folder: &Path) -> Result<Self> {
        let array = |entry: &Entry| match &entry.value {
            Content::Array(array) => Ok(array.clone()),
            _ => Err(entry.expected("an array, as the first item is")),
        };
        let name = format!("`{}`", entry.key);
        match &entry.value {
            Content::Array(array) => Ok(Self::Array(name, array.clone())),
            Content::List(items) if entry.is_arrays() => {
                Ok(Self::Samples(name, items.iter().map(array).collect::<Result<_>>()?))
            }
            Content::Table(_) => Self::table(entry),
            _ => Ok(Self::Path(folder.join(entry.read::<String>()?))),
        }
    }

    /// Reads named columns, or a list as one column.
    pub fn table(entry: &Entry) -> Result<Self> {
        MemoryTable::read(entry, format!("`{}`", entry.key)).map(Self::Table)
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub fn family(&self) -> Family {
        match self {
            Self::Path(path) => Family::of(path),
            Self::Files(_) => Family::Variables,
            Self::Array(..) | Self::Samples(..) => Family::Npy,
            Self::Table(table) => table.family(),
        }
    }

    pub fn is_pattern(&self) -> bool {
        self.path().is_some_and(is_pattern)
    }

    /// Its files, if they hold variables.
    pub fn variable_files(&self, reading: &Reading) -> Result<Option<Vec<PathBuf>>> {
        let is_plain = reading.list_column.is_none() && !reading.is_for_grids();
        Ok(match self {
            Self::Files(paths) => Some(paths.clone()),
            Self::Path(path) if is_plain && self.family() == Family::Variables => {
                Some(match is_pattern(path) {
                    true => files::at(path, || matches(path))?,
                    false => vec![path.clone()],
                })
            }
            _ => None,
        })
    }

    /// The whole of its array, or of each of its samples.
    pub fn arrays(&self, reading: &Reading, dtype: DType) -> Result<Named<Vec<Tensor>>> {
        let arrays = match self {
            Self::Path(path) => return reading.arrays(path, dtype),
            Self::Files(paths) => return reading.arrays(&paths[0], dtype),
            Self::Table(table) => {
                return table.values(reading, dtype).map(|(values, names)| (vec![values], names));
            }
            Self::Array(_, array) => std::slice::from_ref(array),
            Self::Samples(_, samples) => samples,
        };
        ensure!(!reading.has_named_arrays(), "{self}: an array has no named arrays within it");
        let options = reading.options(Some(dtype));
        let read = |array: &Tensor| options.convert(options.pick_columns(array.clone())?);
        Ok((arrays.iter().map(read).collect::<Result<_>>()?, Vec::new()))
    }

    /// Its samples.
    pub fn open(&self, reading: &Reading, loader: &Loader, dtype: DType) -> Result<Named<Source>> {
        if let Some(paths) = self.variable_files(reading)? {
            let series = reading.series(&paths, dtype)?;
            let (source, names) = reading.open_variables(&paths, series, loader, dtype)?;
            return Ok((source.named(self), names));
        }
        if let Self::Path(path) = self {
            return reading.open(path, loader, Some(dtype));
        }
        let (mut arrays, names) = self.arrays(reading, dtype)?;
        let source = match self {
            Self::Samples(..) => Source::from_samples(arrays)?,
            _ => Source::from(arrays.swap_remove(0)),
        };
        Ok((source.named(self), names))
    }

    /// All of it as one array, with any samples along a first axis.
    pub fn whole(&self, reading: &Reading, dtype: DType) -> Result<Tensor> {
        if let Some(paths) = self.variable_files(reading)? {
            if reading.is_shared || paths.len() == 1 {
                return reading.read(&paths[0], dtype);
            }
            let (source, _) = self.open(reading, &Loader::new(), dtype)?;
            return source.take(&Vec::from_iter(0..source.len()));
        }
        if let Self::Path(path) = self {
            return reading.read(path, dtype);
        }
        let (mut arrays, _) = self.arrays(reading, dtype)?;
        match self {
            Self::Samples(..) => {
                let all = Vec::from_iter(0..arrays.len());
                Source::from_samples(arrays)?.take(&all)
            }
            _ => Ok(arrays.swap_remove(0)),
        }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Files(paths) => write!(f, "{} and {} more", paths[0].display(), paths.len() - 1),
            Self::Array(name, _) | Self::Samples(name, _) => name.fmt(f),
            Self::Table(table) => table.name.fmt(f),
        }
    }
}
