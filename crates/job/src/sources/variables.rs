//! Reads the variables of NetCDF, HDF5 and MATLAB files by their names and units.

use std::path::{Path, PathBuf};

use tritonia_core::{DType, Result, ensure};
use tritonia_io::files;
use tritonia_io::formats::variables::{Grid, Series, Stack, VariableFile};
use tritonia_learn::data::{Loader, Source};

use super::names::{check_unit, listed};
use super::{Named, Origin, Reading};

impl Reading {
    /// The files as one array, unless each of them is a sample.
    pub fn series(&self, paths: &[PathBuf], dtype: DType) -> Result<Option<Series>> {
        self.joins(&paths[0])?.then(|| Series::open(paths, &self.options(Some(dtype)))).transpose()
    }

    fn joins(&self, first: &Path) -> Result<bool> {
        Ok(match self.join {
            Some(joins) => joins,
            None => !self.file_per_sample || Series::is_along_time(first, &self.options(None))?,
        })
    }

    /// The samples of these files: the rows of their `series`, or else one from each.
    pub(super) fn open_variables(
        &self,
        paths: &[PathBuf],
        series: Option<Series>,
        base: &Loader,
        dtype: DType,
    ) -> Result<Named<Source>> {
        if let Some(series) = series {
            let names = files::at(&paths[0], || self.names_in(&series.first))?;
            return Ok((base.series(series)?, names));
        }
        let mut options = self.options(Some(dtype));
        options.is_one_sample = true;
        let first = Stack::new(VariableFile::open(&paths[0])?, &options)?;
        let names = files::at(&paths[0], || self.names_in(&first))?;
        let (grid, whose) = (Grid::of(&first)?, format!("in {}", paths[0].display()));
        for path in paths.iter().skip(1).filter(|_| !grid.is_unknown()) {
            let own = Stack::new(VariableFile::open(path)?, &options)?;
            files::at(path, || Grid::of(&own)?.check_lies_as(&grid, &whose))?;
        }
        Ok((self.loader(base, Some(dtype)).files(paths)?, names))
    }

    /// The names with their units, which must be those of any earlier reading.
    fn names_in(&self, stack: &Stack) -> Result<Vec<String>> {
        let names = match (&stack.channels[..], &stack.variables[0]) {
            _ if !self.columns.is_empty() => return Ok(Vec::new()),
            ([], only) => vec![only.label(None)],
            (channels, _) => channels.to_vec(),
        };
        ensure!(
            stack.channels.is_empty() || [0, names.len()].contains(&self.names.len()),
            "the variables are {}, but the model takes {}",
            listed(&names),
            listed(&self.names)
        );
        if names.len() == self.names.len() {
            self.check_order(&names)?;
            self.names.iter().zip(&names).try_for_each(|(known, own)| check_unit(known, own))?;
        }
        Ok(names)
    }
}

impl Origin {
    /// How the axes of its first file lie, if that names them. What cannot be read is for the
    /// reading itself to report.
    pub fn grid(&self, reading: &Reading) -> Option<Grid> {
        let paths = self.variable_files(reading).ok()??;
        let mut options = reading.options(None);
        options.is_one_sample |= !reading.joins(&paths[0]).ok()?;
        let stack = Stack::new(VariableFile::open(&paths[0]).ok()?, &options).ok()?;
        Grid::of(&stack).ok().filter(|grid| !grid.is_unknown())
    }
}

/// Refuses arrays of one data set whose axes lie otherwise than in training, or than each other's.
pub fn check_grids<'a>(sources: impl Iterator<Item = (&'a Origin, Reading)>) -> Result<()> {
    let mut first = None::<(Grid, String)>;
    for (origin, reading) in sources {
        let Some(grid) = origin.grid(&reading) else { continue };
        let check = || {
            reading.grid.iter().try_for_each(|known| grid.check_lies_as(known, "in training"))?;
            let Some((other, whose)) = &first else { return Ok(()) };
            grid.without_levels().check_lies_as(other, whose)?;
            grid.check_covers(other, whose)
        };
        check().map_err(|error| error.within(origin))?;
        first.get_or_insert((grid, format!("in {origin}")));
    }
    Ok(())
}
