//! How a user's file becomes an array. A trained model keeps this for each input, so that `predict`
//! takes the same raw files as `train` did.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_io::files::plain_name;
use tritonia_io::formats::{Column, ReadOptions, column_names, read_array, variables};
use tritonia_learn::data::{Loader, Source, matches};

use super::{Named, Pace, Ranges};

/// Part of the model file's format: fields may be added, but never renamed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Reading {
    /// The kind of file that these choices were made for.
    pub family: Family,
    pub array: Option<String>,
    /// Variables that are stacked on axis 1, in place of one `array`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
    /// Whether files of variables are joined along their first axis, if the job says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<bool>,
    /// Whether it is one sample that all share.
    #[serde(rename = "shared", skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    pub columns: Vec<Column>,
    /// The words of a column of text, each of which becomes a column of 0 and 1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// These two describe one file rather than its contents, so a model does not keep them.
    #[serde(skip)]
    pub header: Option<bool>,
    #[serde(skip)]
    pub decimal_comma: Option<bool>,
    /// Whether each sample has a file of its own.
    pub file_per_sample: bool,
    /// The column that names those files, if a table lists them.
    pub list_column: Option<Column>,
    pub spacing: Option<f64>,
    #[serde(rename = "density")]
    pub per_volume: bool,
    /// As `per_volume` in a model of format version 1, where it divided a LOCPOT or an ELFCAR too.
    #[serde(rename = "per_volume")]
    pub divides_any_grid: bool,
    /// The header's names of the columns in training, with their units.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranges: Option<Ranges>,
    /// How its axes lay in training, if the files named them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<variables::Grid>,
    /// How far apart its time steps were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// The scaling that the model holds, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaling: Option<String>,
    #[serde(skip)]
    pub picked: Picked,
    /// Whether a table with none of `names` is read in its own order, as one of targets is.
    #[serde(skip)]
    pub may_be_renamed: bool,
    /// Whether an empty cell is NaN.
    #[serde(skip)]
    pub has_gaps: bool,
    /// Whether a row of empty cells is skipped, which is safe if no other file has to line up.
    #[serde(skip)]
    pub skips_empty_rows: bool,
    /// How many samples the inputs have, if these are their targets.
    #[serde(skip)]
    pub samples: Option<usize>,
    /// The names of a target's columns, if these are its weights.
    #[serde(skip)]
    pub weighs: Vec<String>,
}

/// What the layers see of a missing value in an input.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Missing {
    /// 0, after any scaling.
    Fill,
    /// That, and a further channel for each, which is 1 where the value is known.
    Flag,
}

/// Who has chosen the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Picked {
    /// Nobody, for this file.
    #[default]
    Earlier,
    ByJob,
    ByFlag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Npy,
    Npz,
    /// NetCDF, HDF5 and MATLAB.
    Variables,
    #[default]
    Other,
}

/// The ending of a file's name in lower case, not counting `.gz`.
pub fn extension(path: &Path) -> String {
    plain_name(path).0.rsplit_once('.').map_or("", |(_, ending)| ending).to_owned()
}

pub fn is_pattern(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().contains(['*', '?', '['])
}

pub fn each_sample(source: &Source) -> Result<Vec<Tensor>> {
    (0..source.len()).map(|sample| Ok(source.take(&[sample])?.squeeze(0))).collect()
}

impl Family {
    pub fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "nc" | "nc4" | "h5" | "hdf5" => Self::Variables,
            _ if variables::lies_at(path) => Self::Variables,
            "csv" | "tsv" => Self::Other,
            _ if is_pattern(path) && matches(path).is_ok_and(|all| variables::lies_at(&all[0])) => {
                Self::Variables
            }
            _ => Self::Other,
        }
    }
}

impl Reading {
    /// These choices for another file. One of another kind is taken as it is.
    pub fn for_family(&self, family: Family) -> Self {
        let listed = self.list_column.is_some();
        if family == self.family || listed {
            self.clone()
        } else {
            let (is_shared, missing) = (self.is_shared, self.missing);
            // The name of a whole variable is none of a column.
            let is_whole = self.family == Family::Variables && self.channels.is_empty();
            let names = if is_whole { Vec::new() } else { self.names.clone() };
            Self { family, names, is_shared, missing, ..Self::default() }
        }
    }

    /// Without a `dtype`, values stay as they are stored.
    pub fn options(&self, dtype: Option<DType>) -> ReadOptions {
        let mut options = ReadOptions::new().columns(self.columns.clone()).channels(&self.channels);
        options.is_one_sample = self.is_shared;
        if let Some(dtype) = dtype {
            options = options.dtype(dtype);
        }
        if let Some(array) = &self.array {
            options = options.array(array);
        }
        if let Some(header) = self.header {
            options = options.header(header);
        }
        if let Some(decimal_comma) = self.decimal_comma {
            options = options.decimal_comma(decimal_comma);
        }
        options
    }

    /// A loader that shares the memory budget of `base`.
    pub fn loader(&self, base: &Loader, dtype: Option<DType>) -> Loader {
        let loader = base.clone().options(self.options(dtype)).per_volume(self.per_volume);
        let loader = if self.divides_any_grid { loader.dividing_any_grid() } else { loader };
        if let Some(spacing) = self.spacing { loader.spacing(spacing) } else { loader }
    }

    /// The samples in a file, in the files that match a pattern, or in those that a table lists.
    pub fn open(&self, path: &Path, base: &Loader, dtype: Option<DType>) -> Result<Named<Source>> {
        if self.list_column.is_some() || is_pattern(path) {
            let (reading, names) = match self.first_sample(path)? {
                Some(first) => self.for_samples_like(&first)?,
                None => (self.clone(), Vec::new()),
            };
            let loader = reading.loader(base, dtype);
            let source = match &self.list_column {
                Some(column) if !is_pattern(path) => loader.list(path, column.clone())?,
                _ => loader.open(path)?,
            };
            return Ok((source, names));
        }
        ensure!(
            !self.has_named_arrays() || Family::of(path) != Family::Npy,
            "{}: an .npy file has no named arrays",
            path.display()
        );
        match self.read_table(path, dtype)? {
            Some((values, names)) => Ok((base.hold(values)?.named(path.display()), names)),
            None => Ok((self.loader(base, dtype).open(path)?, Vec::new())),
        }
    }

    /// One file as one array.
    pub fn read(&self, path: &Path, dtype: DType) -> Result<Tensor> {
        Ok(self.read_named(path, dtype)?.0)
    }

    fn read_named(&self, path: &Path, dtype: DType) -> Result<Named<Tensor>> {
        ensure!(
            !self.is_for_grids(),
            "{}: a spacing or `per_volume` needs a pattern or a list of CHGCAR or cube files",
            path.display()
        );
        match self.read_table(path, Some(dtype))? {
            Some(named) => Ok(named),
            None => Ok((read_array(path, &self.options(Some(dtype)))?, Vec::new())),
        }
    }

    /// The whole of a file, or of each file that `path` stands for.
    pub fn arrays(&self, path: &Path, dtype: DType) -> Result<Named<Vec<Tensor>>> {
        if self.file_per_sample {
            let (source, names) =
                self.open(path, &Loader::new().memory(usize::MAX), Some(dtype))?;
            Ok((each_sample(&source)?, names))
        } else {
            let (values, names) = self.read_named(path, dtype)?;
            Ok((vec![values], names))
        }
    }

    pub(super) fn has_named_arrays(&self) -> bool {
        self.array.is_some() || !self.channels.is_empty()
    }

    pub(super) fn is_for_grids(&self) -> bool {
        self.spacing.is_some() || self.per_volume || self.divides_any_grid
    }

    /// The names of its columns, from the header or else from the job.
    pub fn known_names(&self) -> Vec<String> {
        if self.names.is_empty() { self.listed_names() } else { self.names.clone() }
    }

    /// Its `columns`, if all are names.
    fn listed_names(&self) -> Vec<String> {
        let name = |column: &Column| matches!(column, Column::Name(_)).then(|| column.to_string());
        self.columns.iter().map(name).collect::<Option<_>>().unwrap_or_default()
    }

    /// Whether it picks columns by name, and none of them is among those of `other`.
    pub fn picks_others_than(&self, other: &Self) -> bool {
        let found = column_names::matched(&self.listed_names(), &other.known_names());
        !found.is_empty() && found.iter().all(Option::is_none)
    }

    /// For a table with a weight for each of its columns, in any units.
    pub fn for_weights(&self) -> Self {
        let is_numeric = self.categories.is_empty() && self.names.len() > 1;
        let names = self.names.iter().filter(|_| is_numeric).map(|name| column_names::stem(name));
        Self { names: names.collect(), may_be_renamed: true, ..Self::default() }
    }

    /// Keeps what a model knew of this input or target before it was trained further.
    pub fn complete_from(&mut self, earlier: &Self) {
        self.ranges.clone_from(&earlier.ranges);
        self.missing = earlier.missing;
        if self.columns.is_empty() && self.family == earlier.family && !self.names.is_empty() {
            let were_listed = !earlier.listed_names().is_empty();
            self.columns
                .extend(self.names.iter().filter(|_| were_listed).cloned().map(Column::Name));
        }
    }

    /// Whether it takes only a part of its file, so that other inputs can come from the same.
    pub fn picks_a_part(&self) -> bool {
        self.has_named_arrays() || !self.columns.is_empty() || self.list_column.is_some()
    }
}
