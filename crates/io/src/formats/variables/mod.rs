//! Files of named variables, as simulations write them: NetCDF, HDF5 and MATLAB. Opening one reads
//! only its list of contents.

mod classic;
mod conventions;
mod grid;
mod hdf5;
mod lzf;
mod matlab;
mod series;
mod stack;
mod time;
mod variable;
mod write;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use grid::Grid;
use hdf5_reader::storage::{BytesStorage, DynStorage, FileStorage, Storage};
pub use series::{Series, Timeline};
pub use stack::Stack;
pub use time::TimeUnit;
use tritonia_core::{Error, Result, bail};
pub use variable::{Attribute, Attributes, Variable};
pub use write::{Labelled, write_netcdf};

use crate::files::{self, guard};
use crate::invalid;
use crate::spelling::hint;

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
/// How many names a message lists.
const NAMES_SHOWN: usize = 24;

/// The format of a [`VariableFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Container {
    Classic,
    /// NetCDF-4 and MATLAB 7.3 too.
    Hdf5,
    Matlab,
}

/// Each variable by its path, or why it holds no array of numbers.
type Contents = Vec<(String, Result<Arc<Variable>>)>;

/// An open NetCDF, HDF5 or MATLAB file.
pub struct VariableFile {
    path: PathBuf,
    /// `netcdf`, `hdf5` or `matlab`.
    pub format: &'static str,
    /// In the file's order.
    pub contents: Contents,
}

fn container(storage: &dyn Storage) -> Option<Container> {
    let has = |at: u64, magic: &[u8]| {
        storage.read_range(at, magic.len()).is_ok_and(|bytes| bytes.as_ref() == magic)
    };
    // A user's block of 512 bytes, or a power of two more, may precede HDF5's own.
    let places = (9..40).map(|power| 1 << power).take_while(|&at| at < storage.len());
    if [b"CDF\x01", b"CDF\x02", b"CDF\x05"].iter().any(|magic| has(0, *magic)) {
        Some(Container::Classic)
    } else if has(0, b"MATLAB 5.0 MAT-file") {
        Some(Container::Matlab)
    } else {
        let is_hdf5 = has(0, b"MATLAB 7.3 MAT-file")
            || [0].into_iter().chain(places).any(|at| has(at, HDF5_SIGNATURE));
        is_hdf5.then_some(Container::Hdf5)
    }
}

/// Whether this is such a file, and neither gzipped nor a pipe, so that it can be read in pieces.
pub fn lies_at(path: &Path) -> bool {
    let storage = || FileStorage::from_file(File::open(path).ok()?).ok();
    path.is_file() && storage().is_some_and(|storage| container(&storage).is_some())
}

/// Whether these are the bytes of such a file.
pub(super) fn recognises(bytes: &[u8]) -> bool {
    container(&BytesStorage::new(bytes[..bytes.len().min(8 << 10)].to_vec())).is_some()
}

impl VariableFile {
    /// Opens a file. One that is gzipped is read whole.
    pub fn open(path: &Path) -> Result<Self> {
        if !lies_at(path) {
            return Self::of_bytes(path, guard::read_repeatably(path)?);
        }
        let storage =
            files::at(path, || FileStorage::from_file(files::open(path)?).map_err(invalid));
        Self::new(path, Arc::new(storage?))
    }

    pub(super) fn of_bytes(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        Self::new(path, Arc::new(BytesStorage::new(bytes)))
    }

    fn new(path: &Path, storage: DynStorage) -> Result<Self> {
        let (format, contents) = files::at(path, || match container(&*storage) {
            Some(Container::Classic) => Ok(("netcdf", classic::contents(storage)?)),
            Some(Container::Matlab) => Ok(("matlab", matlab::contents(&*storage)?)),
            Some(Container::Hdf5) => hdf5::contents(storage),
            None => bail!("byte 0: not the start of a NetCDF, HDF5 or MATLAB file"),
        })?;
        Ok(Self { path: path.into(), format, contents })
    }

    /// The variable with this name or path. MATLAB's `run.u` is `run/u`.
    pub fn variable(&self, name: &str) -> Result<Arc<Variable>> {
        let path = name.trim_start_matches('/');
        let find = |path: &str| self.contents.iter().find(|(own, _)| own == path);
        match find(path).or_else(|| find(&path.replace('.', "/"))) {
            Some((_, found)) => {
                found.clone().map_err(|error| error.within(format_args!("variable `{name}`")))
            }
            None => {
                let names: Vec<_> = self.contents.iter().map(|(own, _)| own.as_str()).collect();
                let mut within = names.clone();
                within.retain(|own| own.strip_suffix(path).is_some_and(|own| own.ends_with('/')));
                let hint = match within.is_empty() {
                    true => hint(path, &names, "variables"),
                    false => format!("give its whole path: {}", within.join(" or ").escape_debug()),
                };
                bail!("there is no variable `{}`: {hint}", name.escape_debug())
            }
        }
    }

    /// The only variable that is no coordinate.
    fn only_variable(&self) -> Result<Arc<Variable>> {
        let all = self.contents.iter().filter_map(|(_, variable)| variable.as_ref().ok());
        let data: Vec<_> = all.filter(|variable| !variable.is_coordinate()).collect();
        let names = data.iter().take(NAMES_SHOWN).map(|own| own.name.escape_debug().to_string());
        match data[..] {
            [only] => Ok(Arc::clone(only)),
            [] => match self.contents.iter().find(|(_, variable)| variable.is_err()) {
                Some((name, _)) => self.variable(name),
                None => Err(Error::new("it holds no variables but coordinates")),
            },
            _ => bail!(
                "it holds {} variables, so name one of {}",
                data.len(),
                Vec::from_iter(names).join(", ")
            ),
        }
    }

    /// The variable that gives the positions along an axis of `variable`.
    pub fn coordinate(&self, variable: &Variable, axis: usize) -> Option<Arc<Variable>> {
        let name = variable.axes.get(axis).filter(|name| !name.is_empty())?;
        self.beside(variable, name).filter(|own| own.shape() == [variable.shape()[axis]])
    }

    /// The variable of this name in the group of `variable`, or in the nearest around it.
    pub fn beside(&self, variable: &Variable, name: &str) -> Option<Arc<Variable>> {
        let groups = variable.name.rmatch_indices('/').map(|(at, _)| &variable.name[..=at]);
        groups.chain([""]).find_map(|group| self.variable(&format!("{group}{name}")).ok())
    }
}
