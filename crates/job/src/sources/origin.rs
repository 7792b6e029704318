//! Where the values of a source are: in files, or in memory.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use tritonia_core::{DType, Result, Tensor, bail, ensure};
use tritonia_learn::data::{Loader, Source};

use super::{Family, MemoryTable, Named, Reading, is_pattern};
use crate::settings::{Content, Entry, Value};

/// Arrays in memory are read as `.npy` files are, so a model keeps the same notes of both.
#[derive(Clone)]
pub enum Origin {
    /// A file, a pattern, or a table that lists files.
    Path(PathBuf),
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
            Self::Array(..) | Self::Samples(..) => Family::Npy,
            Self::Table(table) => table.family(),
        }
    }

    pub fn is_pattern(&self) -> bool {
        self.path().is_some_and(is_pattern)
    }

    /// The whole of its array, or of each of its samples.
    pub fn arrays(&self, reading: &Reading, dtype: DType) -> Result<Named<Vec<Tensor>>> {
        let arrays = match self {
            Self::Path(path) => return reading.arrays(path, dtype),
            Self::Table(table) => {
                return table.values(reading, dtype).map(|(values, names)| (vec![values], names));
            }
            Self::Array(_, array) => std::slice::from_ref(array),
            Self::Samples(_, samples) => samples,
        };
        ensure!(reading.array.is_none(), "{self}: only .npz and XYZ files have named arrays");
        let options = reading.options(Some(dtype));
        let read = |array: &Tensor| options.convert(options.pick_columns(array.clone())?);
        Ok((arrays.iter().map(read).collect::<Result<_>>()?, Vec::new()))
    }

    /// Its samples.
    pub fn open(&self, reading: &Reading, loader: &Loader, dtype: DType) -> Result<Named<Source>> {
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
            Self::Array(name, _) | Self::Samples(name, _) => name.fmt(f),
            Self::Table(table) => table.name.fmt(f),
        }
    }
}
