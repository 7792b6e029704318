//! Reads the variables of NetCDF, HDF5 and MATLAB files by their names and units.

use std::path::PathBuf;

use tritonia_core::{DType, Result, ensure};
use tritonia_io::files;
use tritonia_io::formats::variables::{Series, Stack, VariableFile};
use tritonia_learn::data::{Loader, Source};

use super::names::{check_unit, listed};
use super::{Named, Reading};

impl Reading {
    /// The files as one array, unless each of them is a sample.
    pub fn series(&self, paths: &[PathBuf], dtype: DType) -> Result<Option<Series>> {
        let options = self.options(Some(dtype));
        let joins = match self.join {
            Some(joins) => joins,
            None => !self.file_per_sample || Series::is_along_time(&paths[0], &options)?,
        };
        joins.then(|| Series::open(paths, &options)).transpose()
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
