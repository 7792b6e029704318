//! The record of a run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use csv::QuoteStyle;
use tritonia_core::Result;
use tritonia_io::files;
use tritonia_io::formats::column_names::as_text;

use super::{Callback, Progress, Throttle};

/// A table of numbers with named columns. A [`Trainer`](super::Trainer) adds one row per epoch.
///
/// Its columns are then `epoch`, `step`, `learning_rate`, `loss` and each metric, and with validation
/// `validation_loss` and each metric after `validation_`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// All of one length.
    columns: Vec<(String, Vec<f64>)>,
}

impl History {
    /// An empty table.
    pub fn new() -> Self {
        Self::default()
    }

    /// `cells` holds whole rows, one after another.
    pub(super) fn of_rows(names: &[String], cells: &[f64]) -> Self {
        let column = |first| cells.iter().skip(first).step_by(names.len()).copied().collect();
        Self { columns: names.iter().cloned().zip((0..).map(column)).collect() }
    }

    /// Adds a row. A new name adds a column, and cells without a value hold NaN.
    pub fn push(&mut self, row: impl IntoIterator<Item = (impl AsRef<str>, f64)>) {
        let rows = self.len();
        self.columns.iter_mut().for_each(|(_, values)| values.push(f64::NAN));
        for (name, value) in row {
            let name = name.as_ref();
            let column = self.names().position(|own| own == name).unwrap_or(self.columns.len());
            if column == self.columns.len() {
                self.columns.push((name.to_owned(), vec![f64::NAN; rows + 1]));
            }
            self.columns[column].1[rows] = value;
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |(_, values)| values.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the columns, in order of first appearance.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// One column, from the first row to the last.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.columns.iter().find(|(own, _)| own == name).map(|(_, values)| values.as_slice())
    }

    /// The last value of one column.
    pub fn last(&self, name: &str) -> Option<f64> {
        self.column(name)?.last().copied()
    }

    /// The names and values of one row, which is empty beyond the last.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (&str, f64)> {
        self.columns
            .iter()
            .filter_map(move |(name, values)| Some((name.as_str(), *values.get(row)?)))
    }

    /// Replaces the file at `path` with the table, as CSV with a header. NaN is an empty cell.
    ///
    /// A name that a spreadsheet would take for a formula, such as `=A1`, gets a `'` before it.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_with(path.as_ref(), |file| {
            if self.is_empty() {
                return Ok(());
            }
            // Where spreadsheets split at semicolons or tabs, those must not start a cell either.
            let is_split = |name: &str| name.contains([';', '\t']);
            let quoted = if self.names().any(is_split) {
                QuoteStyle::NonNumeric
            } else {
                QuoteStyle::Necessary
            };
            let mut csv = csv::WriterBuilder::new().quote_style(quoted).from_writer(file);
            csv.write_record(self.names().map(as_text)).map_err(std::io::Error::from)?;
            for row in 0..self.len() {
                csv.write_record(self.row(row).map(|(_, value)| cell(value)))
                    .map_err(std::io::Error::from)?;
            }
            Ok(csv.flush()?)
        })
    }
}

/// The shortest text that reads back as `value`, with counts as whole numbers.
fn cell(value: f64) -> String {
    if value.is_nan() {
        return String::new();
    }
    let text = format!("{value:?}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

/// A [`Callback`] that keeps the history in a CSV file, at most a few seconds behind the run.
#[derive(Clone, Debug)]
pub struct CsvLog {
    path: PathBuf,
    writes: Throttle,
}

impl CsvLog {
    /// Replaces the file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), writes: Throttle::new(Duration::from_secs(2)) }
    }
}

impl Callback for CsvLog {
    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        if self.writes.due() { progress.history().write_csv(&self.path) } else { Ok(()) }
    }

    /// A run that fails in its first epoch leaves an earlier run's file alone.
    fn finish(&mut self, history: &History) -> Result<()> {
        if history.is_empty() { Ok(()) } else { history.write_csv(&self.path) }
    }

    fn on_every_rank(&self) -> bool {
        false
    }
}
