//! How a user's file becomes an array. A trained model keeps this for each input, so that `predict`
//! takes the same raw files as `train` did.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tritonia_core::{bail, ensure};

use super::arguments::{Layout, Picks};
use super::graph_files::EdgeList;
use crate::data::{Loader, Source};
use crate::formats::{Column, ReadOptions, Table, read_array};
use crate::{DType, Error, Program, Result, Tensor, files};

const METADATA_KEY: &str = "tritonia.data";

/// Part of the model file's format: fields may be added, but never renamed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Reading {
    /// The kind of file that these choices were made for.
    pub family: Family,
    pub array: Option<String>,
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
    pub per_volume: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Npy,
    Npz,
    #[default]
    Other,
}

/// The ending of a file's name in lower case, not counting `.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, ending)| ending).to_owned()
}

pub fn is_pattern(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().contains(['*', '?', '['])
}

impl Family {
    pub fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            _ => Self::Other,
        }
    }
}

impl Reading {
    /// These choices for another file. One of another kind is taken as it is.
    pub fn for_file(&self, path: &Path) -> Self {
        let family = Family::of(path);
        let listed = self.list_column.is_some();
        if family == self.family || listed {
            self.clone()
        } else {
            Self { family, ..Self::default() }
        }
    }

    pub fn with_layout(self, layout: &Layout) -> Self {
        Self { header: layout.header, decimal_comma: layout.decimal_comma, ..self }
    }

    /// With what the flags pick from the input at this position.
    pub fn with_picks(mut self, picks: &Picks, input: usize) -> Self {
        self.array = picks.array.get(input).cloned().or(self.array);
        if let Some(list) = picks.columns.get(input) {
            let column = |word: &str| word.parse().map_or_else(|_| word.into(), Column::Number);
            self.columns = list.split(',').map(str::trim).map(column).collect();
        }
        self.with_layout(&picks.layout)
    }

    /// Without a `dtype`, values stay as they are stored.
    pub fn options(&self, dtype: Option<DType>) -> ReadOptions {
        let mut options = ReadOptions::new().columns(self.columns.clone());
        options = dtype.into_iter().fold(options, ReadOptions::dtype);
        options = self.array.iter().fold(options, ReadOptions::array);
        options = self.header.into_iter().fold(options, ReadOptions::header);
        self.decimal_comma.into_iter().fold(options, ReadOptions::decimal_comma)
    }

    /// A loader that shares the memory budget of `base`.
    pub fn loader(&self, base: &Loader, dtype: Option<DType>) -> Loader {
        let loader = base.clone().options(self.options(dtype)).per_volume(self.per_volume);
        self.spacing.into_iter().fold(loader, Loader::spacing)
    }

    /// The samples in a file, in the files that match a pattern, or in those that a table lists.
    pub fn open(&self, path: &Path, base: &Loader, dtype: Option<DType>) -> Result<Source> {
        if !self.categories.is_empty() {
            return Ok(
                Source::from(self.read(path, dtype.unwrap_or(DType::F64))?).named(path.display())
            );
        }
        let loader = self.loader(base, dtype);
        match &self.list_column {
            Some(column) if !is_pattern(path) => loader.list(path, column.clone()),
            _ => loader.open(path),
        }
    }

    /// One file as one array.
    pub fn read(&self, path: &Path, dtype: DType) -> Result<Tensor> {
        if self.categories.is_empty() {
            return read_array(path, &self.options(Some(dtype)));
        }
        Ok(self.one_hot(path)?.cast(dtype))
    }

    /// Whether each row is of each category, `[rows, categories]`.
    fn one_hot(&self, path: &Path) -> Result<Tensor> {
        let Self { categories, columns, .. } = self;
        let [column] = &columns[..] else {
            bail!("`categories` needs one column of a table in `columns`, not {}", columns.len())
        };
        let places: FxHashMap<_, _> = categories.iter().map(String::as_str).zip(0i64..).collect();
        ensure!(places.len() == categories.len(), "`categories` names one of them twice");
        let words = Table::read(path, &self.options(None))?.text(column.clone())?;
        let place = |(sample, word): (usize, &String)| match places.get(word.as_str()) {
            Some(&place) => Ok(place),
            None => bail!("sample {sample}: `{word}` is not among the categories {categories:?}"),
        };
        let labels: Vec<_> = files::at(path, || words.iter().enumerate().map(place).collect())?;
        Ok(Tensor::vector(&labels).one_hot(categories.len()))
    }

    /// Whether it takes only a part of its file, so that other inputs can come from the same.
    pub fn picks_a_part(&self) -> bool {
        self.array.is_some() || !self.columns.is_empty() || self.list_column.is_some()
    }
}

/// What a model knows of the data that it was trained on.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct DataNotes {
    pub inputs: Vec<Reading>,
    /// If given, the model treats each sample apart, and this many at a time fitted in memory.
    pub batch_size: Option<usize>,
    pub graph: Option<GraphNotes>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct GraphNotes {
    pub edges: EdgeList,
    /// Whether an output has a row for each graph.
    pub pooled: bool,
}

impl DataNotes {
    pub fn of(program: &Program) -> Result<Self> {
        let Some(json) = program.metadata().get(METADATA_KEY) else { return Ok(Self::default()) };
        let damaged =
            |error| Error::new(error).within(format_args!("the metadata `{METADATA_KEY}`"));
        serde_json::from_str(json).map_err(damaged)
    }

    pub fn store(&self, program: &mut Program) -> Result<()> {
        let json = serde_json::to_string(self).map_err(Error::new)?;
        program.metadata_mut().insert(METADATA_KEY.into(), json);
        Ok(())
    }

    pub fn reading(&self, input: usize, path: &Path) -> Reading {
        self.inputs.get(input).map(|reading| reading.for_file(path)).unwrap_or_default()
    }
}
