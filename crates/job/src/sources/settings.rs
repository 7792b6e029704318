//! One array of a job: where it is, and how to read and scale it.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use tritonia_core::{DType, Result, Tensor};
use tritonia_io::formats::Column;
use tritonia_learn::data::{Loader, Source};
use tritonia_learn::train::Scaling;

use super::names::fuller;
use super::origin::Origin;
use super::{Family, Named, Picked, Reading};
use crate::settings::{Content, Entry, Kind, Read, Section};

#[derive(Clone)]
pub struct SourceSettings {
    pub entry: Entry,
    pub origin: Origin,
    pub reading: Reading,
    pub dtype: Option<DType>,
    shared: Rc<Shared>,
    /// Whether it is read as another is, which decides the names of the columns.
    is_counterpart: bool,
}

/// What a source has in common with its counterparts in `validation` and `test`, and is known only
/// after the job is read.
#[derive(Default)]
struct Shared {
    names: RefCell<Vec<String>>,
    has_gaps: Cell<bool>,
    divides_any_grid: Cell<bool>,
}

impl SourceSettings {
    /// Reads `"x.npy"` or `{ file = "x.csv", .. }`. Keys that it lacks are those of `like`.
    pub fn read(entry: &Entry, folder: &Path, like: Option<&Self>) -> Result<Self> {
        entry.table_or("file", |table| Self::from_table(table, folder, like))
    }

    pub fn from_table(table: &Section, folder: &Path, like: Option<&Self>) -> Result<Self> {
        let has_categories = table.child("categories").is_some()
            || like.is_some_and(|like| !like.reading.categories.is_empty());
        let origin = match (table.child("file"), like) {
            (Some(words @ Entry { value: Content::List(_), .. }), _) if has_categories => {
                Origin::table(words)?
            }
            (Some(file), _) => Origin::read(file, folder)?,
            (None, Some(like)) => like.origin.clone(),
            (None, None) => return Err(table.missing("file")),
        };
        let mut base =
            like.map(|like| like.reading.for_family(origin.family())).unwrap_or_default();
        if let Origin::Table(_) = origin {
            let of_files = ["files_in_column", "spacing", "per_volume", "header", "decimal_comma"];
            table.exclude(&of_files, "with a table in memory")?;
        } else if origin.path().is_none() {
            let of_files = ["array", "files_in_column", "spacing", "per_volume"];
            table.exclude(&of_files, "with an array in memory")?;
            // Columns are picked from the files that a table lists, not from an array of them all.
            let columns = if base.list_column.is_some() { Vec::new() } else { base.columns };
            base = Reading { columns, ..Reading::default() };
        }
        let list_column = table.get("files_in_column")?.or(base.list_column);
        let reading = Reading {
            family: origin.family(),
            array: table.get("array")?.or(base.array),
            columns: table.get_or("columns", base.columns)?,
            categories: table.get_or("categories", base.categories)?,
            header: table.get("header")?.or(base.header),
            decimal_comma: table.get("decimal_comma")?.or(base.decimal_comma),
            file_per_sample: list_column.is_some()
                || origin.is_pattern()
                || matches!(origin, Origin::Samples(..)),
            list_column,
            spacing: table.get("spacing")?.or(base.spacing),
            per_volume: table.get_or("per_volume", base.per_volume)?,
            picked: table.child("columns").map_or(Picked::Earlier, |_| Picked::ByJob),
            may_be_renamed: like.is_none_or(|like| like.reading.may_be_renamed),
            ..Reading::default()
        };
        let is_binary = reading.family != Family::Other && reading.list_column.is_none();
        let of_tables = ["header", "decimal_comma", "categories"];
        table.exclude_if(is_binary, &of_tables, "with a file that is not a table")?;
        table.exclude_if(
            origin.is_pattern(),
            &["files_in_column", "categories"],
            "with a pattern",
        )?;
        let of_numbers = ["array", "files_in_column", "spacing", "per_volume"];
        table.exclude_if(!reading.categories.is_empty(), &of_numbers, "with `categories`")?;
        let (shared, is_counterpart) =
            (like.map(|like| Rc::clone(&like.shared)).unwrap_or_default(), like.is_some());
        let dtype = table.get("dtype")?.or(like.and_then(|like| like.dtype));
        Ok(Self { entry: table.entry.clone(), origin, reading, dtype, shared, is_counterpart })
    }

    /// For an input, whose columns must keep their names in every file.
    pub fn of_features(mut self) -> Self {
        self.reading.may_be_renamed = false;
        self
    }

    /// Reads it and its counterparts with the columns that a saved model knows.
    pub fn follow(&self, known: &Reading) -> Result<()> {
        let (own, categories) = (&self.reading, &known.categories);
        let per_volume = known.per_volume || known.divides_any_grid;
        let conflict = if !own.categories.is_empty() && own.categories != *categories {
            format!("`categories = {categories:?}`")
        } else if own.file_per_sample && own.family == known.family && own.per_volume != per_volume
        {
            format!("`per_volume = {per_volume}`")
        } else {
            self.shared.names.replace(known.known_names());
            if known.divides_any_grid {
                self.divide_any_grid();
            }
            return Ok(());
        };
        Err(self.entry.error(format_args!("`model.file` was trained with {conflict} here")))
    }

    /// Gives `per_volume` the meaning that it had in format version 1, in its counterparts too.
    pub fn divide_any_grid(&self) {
        self.shared.divides_any_grid.set(self.reading.per_volume);
    }

    /// Reads an empty cell as NaN, in its counterparts too.
    pub fn allow_gaps(&self) {
        self.shared.has_gaps.set(true);
    }

    /// How it is read, with all that is known by now.
    pub fn reading(&self) -> Reading {
        let (names, has_gaps) = (self.shared.names.borrow().clone(), self.shared.has_gaps.get());
        let divides_any_grid = self.shared.divides_any_grid.get();
        Reading { names, has_gaps, divides_any_grid, ..self.reading.clone() }
    }

    /// Notes the names that reading has found.
    fn noted<T>(&self, read: Result<Named<T>>) -> Result<T> {
        let (values, found) = self.entry.check(read)?;
        let mut names = self.shared.names.borrow_mut();
        if !found.is_empty() && !self.is_counterpart {
            *names = match names.len() == found.len() {
                true => {
                    names.iter().zip(&found).map(|(old, new)| fuller(old, new).clone()).collect()
                }
                false => found,
            };
        }
        Ok(values)
    }

    /// The whole of its file, or of each of its files.
    pub fn arrays(&self, dtype: DType) -> Result<Vec<Tensor>> {
        self.noted(self.origin.arrays(&self.reading(), self.dtype.unwrap_or(dtype)))
    }

    /// The samples, as `dtype` unless the job names another type.
    pub fn open(&self, loader: &Loader, dtype: DType) -> Result<Source> {
        self.noted(self.origin.open(&self.reading(), loader, self.dtype.unwrap_or(dtype)))
    }
}

impl Read for Column {
    fn read(entry: &Entry) -> Result<Self> {
        match &entry.value {
            Content::Text(name) => Ok(Self::Name(name.clone())),
            Content::Integer(_) => entry.read().map(Self::Number),
            _ => Err(entry.expected("a column's name, or its number from 1")),
        }
    }
}

const SCALINGS: &[Kind<Scaling>] = &[
    ("standard", |_| Ok(Scaling::standard())),
    ("range", |t| t.get_or("range", (-1.0, 1.0)).map(|(low, high)| Scaling::range(low, high))),
    ("fixed", |t| Ok(Scaling::fixed(t.get_or("offset", 0.0)?, t.get_or("scale", 1.0)?))),
    ("log", |_| Ok(Scaling::none().after_log(0.0))),
];

impl Read for Scaling {
    fn read(entry: &Entry) -> Result<Self> {
        entry.table_or("kind", |table| {
            let mut scaling = table.of_kind(SCALINGS)?;
            let (log, is_log) = (table.get::<bool>("log")?, scaling == Self::none().after_log(0.0));
            let takes_log = is_log || table.child("log_shift").is_some();
            let reason = "as false with the kind `log` or with `log_shift`";
            table.exclude_if(takes_log && log == Some(false), &["log"], reason)?;
            if log == Some(true) {
                scaling = scaling.after_log(0.0);
            }
            scaling = table.option(scaling, "log_shift", Self::after_log)?;
            let reason = "with a kind that has no statistics to pool";
            table.exclude_if(!scaling.has_statistics(), &["joint"], reason)?;
            table.option(scaling, "joint", Scaling::joint)
        })
    }
}
