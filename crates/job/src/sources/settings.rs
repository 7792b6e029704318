//! One array of a job: where it is, and how to read and scale it.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use tritonia_core::{DType, Result, Tensor};
use tritonia_io::formats::Column;
use tritonia_io::formats::variables::Grid;
use tritonia_learn::data::{Loader, Source};
use tritonia_learn::train::Scaling;

use super::names::fuller;
use super::origin::Origin;
use super::{Family, Missing, Named, Pace, Picked, Reading, TimeSteps};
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
    /// Of the files for training.
    grid: RefCell<Option<Grid>>,
    pace: RefCell<Option<Pace>>,
    has_gaps: Cell<bool>,
    divides_any_grid: Cell<bool>,
    /// Whether the model takes it once for a whole batch, if all samples share it.
    is_broadcast: Cell<bool>,
    /// Whether they do, though the job does not say so.
    is_shared: Cell<bool>,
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
            base = Reading {
                columns,
                is_shared: base.is_shared,
                missing: base.missing,
                ..Reading::default()
            };
        }
        let list_column = table.get("files_in_column")?.or(base.list_column);
        let (array, channels) = match table.child("array") {
            Some(list @ Entry { value: Content::List(items), .. }) => {
                list.must_be(!items.is_empty(), "one name or more")?;
                (None, list.read()?)
            }
            Some(name) => (Some(name.read()?), Vec::new()),
            None => (base.array, base.channels),
        };
        let unless = "unless the files are NetCDF, HDF5 or MATLAB";
        table.exclude_if(origin.family() != Family::Variables, &["join"], unless)?;
        let reading = Reading {
            family: origin.family(),
            array,
            channels,
            join: table.get("join")?.or(base.join),
            is_shared: base.is_shared,
            missing: base.missing,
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

    /// With the keys that only an input has.
    pub fn of_input(mut self, table: &Section) -> Result<Self> {
        let choices = [("fill", Missing::Fill), ("flag", Missing::Flag)];
        self.reading.missing = table.choice("missing", &choices)?;
        self.reading.may_be_renamed = false;
        self.or_shared(table)
    }

    pub fn or_shared(mut self, table: &Section) -> Result<Self> {
        self.reading.is_shared = table.get_or("shared", self.reading.is_shared)?;
        Ok(self)
    }

    /// For time steps, where one variable is a channel too, and all files are joined.
    pub fn in_time(&mut self) -> Result<()> {
        let reading = &mut self.reading;
        if reading.family == Family::Variables
            && reading.list_column.is_none()
            && !reading.is_shared
        {
            self.entry.must_be(
                reading.has_named_arrays(),
                "a table that names its variables with `array`",
            )?;
            reading.channels.extend(reading.array.take());
            reading.join.get_or_insert(true);
        }
        Ok(())
    }

    /// From now on a batch has it once, if all samples share it.
    pub fn broadcast(&self) {
        self.shared.is_broadcast.set(true);
    }

    pub fn may_be_broadcast(&self) -> bool {
        self.shared.is_broadcast.get()
    }

    /// From now on all samples share it, in its counterparts too.
    pub fn share(&self) {
        self.shared.is_shared.set(true);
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
        } else if own.missing.is_some() && own.missing != known.missing {
            known.missing.map_or("no `missing`".into(), |own| {
                format!("`missing = \"{own:?}\"`").to_lowercase()
            })
        } else {
            if known.missing.is_some() {
                self.allow_gaps();
            }
            if known.is_shared {
                self.share();
            }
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
        let is_shared = self.reading.is_shared || self.shared.is_shared.get();
        let (grid, pace) = (self.shared.grid.borrow().clone(), self.shared.pace.borrow().clone());
        Reading { names, grid, pace, has_gaps, divides_any_grid, is_shared, ..self.reading.clone() }
    }

    /// Notes how the axes lie, if it is for training.
    pub fn note_grid(&self) {
        if !self.is_counterpart {
            self.shared.grid.replace(self.origin.grid(&self.reading()));
        }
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

    /// The same as time steps. With `has_runs`, the first axis counts runs.
    pub fn time_steps(&self, has_runs: bool, loader: &Loader, dtype: DType) -> Result<TimeSteps> {
        let dtype = self.dtype.unwrap_or(dtype);
        let steps =
            self.noted(TimeSteps::open(&self.origin, &self.reading(), has_runs, loader, dtype))?;
        if !self.is_counterpart {
            self.shared.pace.replace(steps.pace());
        }
        Ok(steps)
    }

    /// All of it as one array.
    pub fn whole(&self, dtype: DType) -> Result<Tensor> {
        self.entry.check(self.origin.whole(&self.reading(), self.dtype.unwrap_or(dtype)))
    }

    /// As one sample that so many `samples` share, beside a first input whose samples are `like` this.
    pub fn open_shared(&self, like: &[usize], samples: usize, dtype: DType) -> Result<Source> {
        let values = self.whole(dtype)?;
        let mut shape = values.shape();
        if self.may_be_broadcast() {
            // Points are `[points, coordinates]`.
            shape = match shape[..] {
                [points] => vec![points, 1],
                [1, points, coordinates] => vec![points, coordinates],
                _ => shape,
            };
            return Ok(Source::broadcast(values.reshape(shape), samples));
        }
        if like.len() > 1 && shape == like[1..] {
            shape.insert(0, 1);
        } else if shape.len() == like.len() + 1 && shape[0] == 1 {
            shape.remove(0);
        }
        Ok(Source::shared(values.reshape(shape), samples))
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
