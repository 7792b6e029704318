//! Turning files into sources of samples.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tritonia_core::{Error, Result, Tensor, ensure, internal, memory};
use tritonia_io::formats::data_file::DataFile;
use tritonia_io::formats::variables::{self, Series};
use tritonia_io::formats::{Column, ReadOptions, Table, read_array};
use tritonia_io::{files, invalid};

use super::Source;
use super::mapped::Mapped;
use super::ragged::Ragged;
use super::source::Store;

const DEFAULT_MEMORY: usize = 1 << 30;

/// Opens files as [`Source`]s within a memory budget, which its clones share.
///
/// ```no_run
/// use tritonia::DType;
/// use tritonia::data::{Arrays, Loader};
/// use tritonia::formats::ReadOptions;
///
/// let options = ReadOptions::new().dtype(DType::F32);
/// let loader = Loader::new().options(options.clone()).memory(4 << 30);
/// let densities = loader.clone().spacing(0.2).per_volume(true).list("runs.csv", "file")?;
/// let energies = loader.options(options.columns(["energy"])).open("runs.csv")?;
/// let data = Arrays::from_sources([densities], [energies])?;
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loader {
    options: ReadOptions,
    bytes_left: Arc<AtomicUsize>,
    spacing: Option<f64>,
    per_volume: bool,
    spares_potentials: bool,
}

impl Default for Loader {
    fn default() -> Self {
        Self::new()
    }
}

impl Loader {
    /// A loader that keeps values as they are stored, with a budget of 1 GiB, or of a quarter of the
    /// memory limit if that is less.
    pub fn new() -> Self {
        // A limit that cannot be read is reported with the first file.
        let share = memory::limit().map_or(usize::MAX, |limit| (limit / 4.0) as usize);
        let bytes_left = Arc::new(DEFAULT_MEMORY.min(share).into());
        Self {
            options: ReadOptions::new(),
            bytes_left,
            spacing: None,
            per_volume: false,
            spares_potentials: true,
        }
    }

    tritonia_core::setters! {
        /// Sets how each file is read.
        pub fn options(options: ReadOptions) { options }
        /// Divides CHGCAR samples by their cell's volume, which VASP multiplies them by. Without
        /// that, a cell and its supercell have different values. A LOCPOT, an ELFCAR and a cube have no
        /// such factor, and stay as they are.
        pub fn per_volume(per_volume: bool) { per_volume }
        /// Starts a new budget: the bytes of samples to keep in memory. Beyond it an `.npy` is mapped,
        /// and NetCDF, HDF5 and samples with a file each are read when needed. Other files are read whole.
        pub fn memory(bytes: usize) { bytes_left: Arc::new(bytes.into()) }
        /// Resamples CHGCAR and cube samples to this distance between points, in angstrom.
        pub fn spacing(angstrom: f64) { spacing: Some(angstrom) }
    }

    /// Divides a LOCPOT or an ELFCAR too, for a model that was trained on such values.
    #[doc(hidden)]
    pub fn dividing_any_grid(self) -> Self {
        Self { per_volume: true, spares_potentials: false, ..self }
    }

    /// A file whose first axis counts the samples, or a pattern such as `runs/*/CHGCAR` that
    /// matches one file for each. Matches are sorted by name, with `run2` before `run10`.
    ///
    /// A file must not change while it is mapped.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        let source = if !path.exists() && path.to_string_lossy().contains(['*', '?', '[']) {
            self.files(files::at(path, || matches(path))?)?
        } else {
            self.rows(path)?
        };
        Ok(source.named(path.display()))
    }

    /// The rows of NetCDF, HDF5 or MATLAB files, joined along their first axis in the order given.
    pub fn joined(&self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Result<Source> {
        self.series(Series::open(
            &Vec::from_iter(paths.into_iter().map(Into::into)),
            &self.options,
        )?)
    }

    /// The same for files that are open.
    #[doc(hidden)]
    pub fn series(&self, series: Series) -> Result<Source> {
        match self.reserve(series.bytes_if_read()) {
            true => Ok(series.take(&Vec::from_iter(0..series.count()))?.into()),
            false => Ok(Source::new(Store::Series(Arc::new(series)))),
        }
    }

    /// One sample from each file that a column of a table names, relative to the table's folder.
    pub fn list(&self, table: impl AsRef<Path>, column: impl Into<Column>) -> Result<Source> {
        let path = table.as_ref();
        let names = Table::read(path, &self.options)?.text(column)?;
        let folder = path.parent().unwrap_or(path);
        let source = files::at(path, || self.files(names.iter().map(|name| folder.join(name))))?;
        Ok(source.named(path.display()))
    }

    /// One [`Loader::sample`] from each file. Their sizes may differ.
    pub fn files(&self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Result<Source> {
        let paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        Ok(Source::new(Store::Ragged(Arc::new(Ragged::from_files(&paths, self)?))))
    }

    /// A whole file as one sample, without a batch axis. A CHGCAR or cube file gives
    /// `[grids, n, n, n]`, and any other what [`read_array`] gives.
    pub fn sample(&self, path: impl AsRef<Path>) -> Result<Tensor> {
        let file = DataFile::read(path.as_ref())?;
        if !file.is_grid() && self.spacing.is_none() && !self.per_volume {
            let mut options = self.options.clone();
            options.is_one_sample = true;
            return file.array(&options);
        }
        let mut grid = file.grid()?;
        drop(file);
        files::at(path.as_ref(), || {
            if self.per_volume && self.spares_potentials {
                grid = grid.read_from(path.as_ref());
                grid.check_density(path.as_ref())?;
            }
            if let Some(spacing) = self.spacing {
                grid = grid.resampled(spacing)?;
            }
            let values = if self.per_volume { grid.density() } else { grid.values().clone() };
            self.options.convert(values)
        })
    }

    fn rows(&self, path: &Path) -> Result<Source> {
        ensure!(
            self.spacing.is_none() && !self.per_volume,
            "{}: a spacing or `per_volume` needs a pattern or a list of CHGCAR or cube files",
            path.display()
        );
        if variables::lies_at(path) {
            return self.joined([path]);
        }
        let fits =
            |mapped: &Mapped| mapped.bytes_if_read() <= self.bytes_left.load(Ordering::Relaxed);
        let samples = match Mapped::open(path, &self.options)? {
            Some(mapped) if fits(&mapped) || mapped.len() == 0 => mapped.whole()?,
            Some(mapped) => return Ok(Source::new(Store::Mapped(Arc::new(mapped)))),
            None => read_array(path, &self.options)?,
        };
        self.hold(samples)
    }

    /// Samples that have been read whole, and take their share of the budget.
    #[doc(hidden)]
    pub fn hold(&self, samples: Tensor) -> Result<Source> {
        if !self.reserve(internal::bytes(&samples)?.len()) {
            self.bytes_left.store(0, Ordering::Relaxed);
        }
        Ok(samples.into())
    }

    /// Takes `bytes` from the budget, if it has them.
    pub(super) fn reserve(&self, bytes: usize) -> bool {
        let take = |left: usize| left.checked_sub(bytes);
        self.bytes_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }
}

/// The files that a glob pattern matches, in natural order. It is an error if there is none.
#[doc(hidden)]
pub fn matches(pattern: &Path) -> Result<Vec<PathBuf>> {
    // The part that exists is a folder's name, even if it holds brackets.
    let folder = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let rest = pattern.strip_prefix(folder).unwrap_or(pattern);
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(rest);
    let as_in_a_shell =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&pattern.to_string_lossy(), as_in_a_shell).map_err(invalid)?;
    let unreadable = |error: glob::GlobError| {
        let message = error.to_string();
        Error::from(io::Error::from(error)).reworded(message)
    };
    let mut paths = found.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    paths.retain(|path| !path.is_dir());
    if paths.is_empty() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "no file matches this pattern").into());
    }
    paths.sort_by_cached_key(|path| natural_order(path));
    Ok(paths)
}

/// A key under which runs of digits compare as numbers.
fn natural_order(path: &Path) -> Vec<u8> {
    let name = path.as_os_str().as_encoded_bytes();
    let mut key = Vec::new();
    for run in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + 20usize.saturating_sub(run.len()), b'0');
        }
        key.extend_from_slice(run);
    }
    key
}
