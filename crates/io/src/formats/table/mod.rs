//! Tables of text, with commas, semicolons, tabs, bars or blanks between their cells.

mod cell;
mod cfd_headers;
mod comments;
mod first_row;
mod lammps;
mod layout;
mod names;
mod preview;
mod rows;
mod summaries;
mod units;
mod values;
mod write;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tritonia_core::{DType, Error, Result, Tensor, bail, internal, memory};

use self::cfd_headers::Tecplot;
use self::layout::TableLayout;
use self::rows::{Rows, comment};
use self::summaries::Summaries;
pub(super) use self::write::{write, write_labelled};

use super::options::column_position;
use super::text::{line_of, printable};
use super::{Column, ReadOptions, foreign};
use crate::files::{self, guard};
use crate::invalid;

/// Memory for splitting a row, per byte of it, and for a cell of text beyond its characters.
const ROW_BYTES: usize = 16;
const TEXT_CELL_BYTES: usize = 56;

/// A CSV, TSV or blank-separated file, whose columns can be read as numbers or as text.
///
/// ```no_run
/// use tritonia::formats::{ReadOptions, Table};
///
/// let table = Table::read("runs.csv", &ReadOptions::new())?;
/// let inputs = table.numbers(["pressure", "temperature"])?;
/// let groups = table.text("material")?;
/// assert_eq!(inputs.shape(), [groups.len(), 2]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    path: PathBuf,
    text: Arc<String>,
    layout: TableLayout,
    /// The lines that may hold a row. There are no more rows than these, and seldom fewer.
    most_rows: usize,
    options: ReadOptions,
    has_gaps: bool,
    /// If set, a row of empty cells is a sample with missing values. After the last value, such
    /// rows count only until there are this many samples.
    samples: Option<usize>,
}

impl Table {
    /// Reads a table, which may be gzipped, and finds its separator and header.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let bytes = guard::read_repeatably(path)?;
        files::at(path, || foreign::refuse(path, &bytes))?;
        Self::parse(path, bytes, options)
    }

    pub(super) fn parse(path: &Path, bytes: Vec<u8>, options: &ReadOptions) -> Result<Self> {
        files::at(path, || {
            let mut text = into_text(bytes)?;
            lammps::join_blocks(&mut text)?;
            let tecplot = Tecplot::take(&mut text)?;
            let layout = TableLayout::of(&text, tecplot, options)?;
            let is_blank = |byte| byte == b' ' || Some(byte) == layout.separator;
            let (mut most_rows, mut longest) = (0, 0);
            for line in text[layout.start..].split('\n') {
                most_rows += usize::from(!line.bytes().all(is_blank) && comment(line).is_none());
                longest = line.len().max(longest);
            }
            let needed = text.len() + ROW_BYTES * longest;
            memory::ensure_fits(needed as f64, format_args!("a row of {longest} bytes"))?;
            let (path, text, options) = (path.to_owned(), Arc::new(text), options.clone());
            let table =
                Self { path, text, layout, most_rows, options, has_gaps: false, samples: None };
            table.check_comments().map(|()| table)
        })
    }

    /// The name of each column, or none if there is no header.
    pub fn names(&self) -> &[String] {
        &self.layout.names
    }

    /// Reads an empty cell, or a mark such as `n/a`, as NaN from now on.
    #[doc(hidden)]
    pub fn gaps_as_nan(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// From now on a row of empty cells is a sample, so that the later ones keep their places.
    /// After the last value it is one only while there are fewer than `samples`.
    #[doc(hidden)]
    pub fn with_empty_rows(mut self, samples: usize) -> Self {
        self.samples = Some(samples);
        let separator = self.layout.separator;
        let is_spacer = |line: &str| {
            line.starts_with(|c| c == ' ' || Some(c) == separator.map(char::from))
                && line.bytes().all(|byte| byte == b' ' || Some(byte) == separator)
        };
        let top = self.top();
        let added = |&(start, line): &(usize, &str)| start < self.layout.start || is_spacer(line);
        self.most_rows += self.lines(top).filter(added).count();
        self
    }

    /// The numbers of the lines below the header that have nothing on them.
    #[doc(hidden)]
    pub fn empty_lines(&self) -> impl Iterator<Item = usize> {
        let lines = (line_of(&self.text, self.top())..).zip(self.lines(self.top()));
        lines.filter(|(_, (_, line))| line.trim().is_empty()).map(|(number, _)| number)
    }

    /// Where the first row may start, if empty rows count. Below a title that is no header, they do
    /// not.
    fn top(&self) -> usize {
        match self.layout.above {
            Some(end) if !self.names().is_empty() => end,
            None if !self.text.starts_with("sep=") => 0,
            _ => self.layout.start,
        }
    }

    /// These columns, or all if none is given, as `[rows, columns]` in the options' type or f64.
    ///
    /// An empty cell, or one that is not a number, is an error that gives its row and column.
    pub fn numbers(&self, columns: impl IntoIterator<Item: Into<Column>>) -> Result<Tensor> {
        files::at(&self.path, || {
            let positions = self.positions(columns)?;
            let (dtype, width) = (self.options.dtype.unwrap_or(DType::F64), positions.len());
            self.ensure_room(width, dtype.size())?;
            let mut rows = 0;
            let values = internal::filled(dtype, &[self.most_rows, width], |out| {
                let seen = self.each_value(&positions, dtype, |n, value| match dtype {
                    DType::F64 => out.as_chunks_mut().0[n] = value.to_ne_bytes(),
                    DType::F32 => out.as_chunks_mut().0[n] = (value as f32).to_ne_bytes(),
                    DType::Bool => out[n] = value as u8,
                    _ => out.as_chunks_mut().0[n] = (value as i64).to_ne_bytes(),
                })?;
                rows = seen.rows;
                out[rows * width * dtype.size()..].fill(0);
                self.refuse_summaries(&seen, &positions, dtype, |row, column| {
                    let n = row * width + column;
                    match dtype {
                        DType::F64 => f64::from_ne_bytes(out.as_chunks().0[n]),
                        DType::F32 => f32::from_ne_bytes(out.as_chunks().0[n]).into(),
                        DType::Bool => out[n].into(),
                        _ => i64::from_ne_bytes(out.as_chunks().0[n]) as f64,
                    }
                })
            })?;
            if rows == self.most_rows {
                return Ok(values);
            }
            self.ensure_room(width, 2 * dtype.size())?;
            let bytes = &internal::bytes(&values)?[..rows * width * dtype.size()];
            internal::from_bytes(dtype, &[rows, width], bytes)
        })
    }

    /// The cells of one column, such as file names or group labels. None may be empty.
    pub fn text(&self, column: impl Into<Column>) -> Result<Vec<String>> {
        files::at(&self.path, || {
            let position = self.position(&column.into())?;
            self.ensure_room(1, TEXT_CELL_BYTES)?;
            let mut cells = Vec::with_capacity(self.most_rows);
            self.each_row(|row| match row.cell(position) {
                "" => Err(self.cell_error(row, position, "the cell is empty")),
                cell => {
                    cells.push(cell.to_owned());
                    Ok(())
                }
            })?;
            Ok(cells)
        })
    }

    /// Where the columns are that [`Table::numbers`] reads, counted from 0.
    #[doc(hidden)]
    pub fn positions(&self, columns: impl IntoIterator<Item: Into<Column>>) -> Result<Vec<usize>> {
        let positions = columns.into_iter().map(|column| self.position(&column.into()));
        let positions = positions.collect::<Result<Vec<_>>>()?;
        Ok(if positions.is_empty() { self.data_columns() } else { positions })
    }

    pub(super) fn data_columns(&self) -> Vec<usize> {
        self.layout.columns.clone()
    }

    pub(super) fn holds_text(&self, position: usize) -> bool {
        self.layout.numeric.binary_search(&position).is_err()
    }

    pub(super) fn row_count(&self) -> Result<usize> {
        Ok(self.each_row(|_| Ok(()))?.rows)
    }

    fn ensure_room(&self, width: usize, cell_bytes: usize) -> Result<()> {
        let rows = self.most_rows;
        let needed = self.text.len() as f64 + rows as f64 * (width * cell_bytes) as f64;
        memory::ensure_fits(needed, format_args!("a table of {rows} x {width} cells"))
    }

    fn position(&self, column: &Column) -> Result<usize> {
        match column {
            Column::Number(number) => column_position(*number, self.layout.width),
            Column::Name(name) => names::position(self.names(), name),
        }
    }

    /// Rows count from the top of the file, as an editor's lines and a spreadsheet's rows do.
    fn cell_error(&self, row: &Rows, position: usize, fault: impl Display) -> Error {
        let name = self.names().get(position).filter(|name| !name.is_empty());
        let name = name.map(|name| format!(" ({})", printable(name))).unwrap_or_default();
        let row = line_of(&self.text, row.start);
        Error::new(format_args!("row {row}, column {}{name}: {fault}", position + 1))
    }

    /// Visits the rows of data, and checks that they are whole.
    fn each_row(&self, mut visit: impl FnMut(&Rows) -> Result<()>) -> Result<Summaries> {
        let TableLayout { separator, start, width, least_width, declared_rows, .. } = self.layout;
        let mut rows = Rows::new(&self.text, self.samples.map_or(start, |_| self.top()), separator);
        rows.keeps_empty = self.samples.is_some();
        let is_filled =
            |line: &&str| comment(line).is_none() && line.contains(char::is_alphanumeric);
        let closing = self.text.split_inclusive('\n').rev().take_while(|line| !is_filled(line));
        let end = self.text.len() - closing.map(str::len).sum::<usize>();
        let mut seen = Summaries::default();
        while rows.advance() {
            if rows.start >= end && rows.is_empty() && Some(seen.rows) >= self.samples {
                continue;
            }
            let extra = (width..rows.width()).find(|&position| !rows.cell(position).is_empty());
            if rows.is_left_open() {
                return Err(self.cell_error(&rows, rows.width() - 1, "a quote is not closed"));
            } else if let Some(position) =
                extra.or((rows.width() < least_width && !rows.is_empty()).then_some(rows.width()))
            {
                let fault =
                    format!("the table has {width} columns, but this row has {}", rows.width());
                return Err(self.cell_error(&rows, position, fault));
            }
            let is_summary = seen.note(&rows);
            visit(&rows).map_err(|error| match is_summary {
                true => self.summary_error(rows.start),
                false => error,
            })?;
        }
        let count = seen.rows;
        if let Some(start) = seen.by_label() {
            return Err(self.summary_error(start));
        }
        if let Some((offset, declared)) = declared_rows.filter(|&(_, declared)| declared != count) {
            bail!(
                "line {} declares {declared} rows, but {count} follow: the file is cut short, or that \
                 line lacks cells",
                line_of(&self.text, offset)
            );
        }
        Ok(seen)
    }

    fn row_at(&self, start: usize) -> Rows<'_> {
        let mut row = Rows::new(&self.text, start, self.layout.separator);
        row.keeps_empty = true;
        row.advance();
        row
    }
}

/// The text in these bytes, which are not copied if they are that text already.
fn into_text(bytes: Vec<u8>) -> Result<String> {
    let text = files::text(&bytes);
    if text.as_ptr() != bytes.as_ptr() {
        return Ok(text.into_owned());
    }
    String::from_utf8(bytes).map_err(invalid)
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("path", &self.path).field("names", &self.names()).finish()
    }
}
