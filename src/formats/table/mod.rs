//! Tables of text, with commas, semicolons, tabs, bars or blanks between their cells.

mod cell;
mod layout;
mod rows;
mod sample;
mod write;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use tritonia_core::{bail, ensure};

use self::cell::{Notation, is_ambiguous, is_number, truth};
use self::layout::Layout;
use self::rows::Rows;
pub(super) use self::write::write;
use super::binary::Number;
use super::options::column_position;
use super::text::{excerpt, line_of, printable};
use super::{Column, ReadOptions};
use crate::{DType, Error, Result, Tensor, files};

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
    text: String,
    layout: Layout,
    options: ReadOptions,
    has_gaps: bool,
}

impl Table {
    /// Reads a table, which may be gzipped, and finds its separator and header.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::parse(path.as_ref(), files::read_text(path.as_ref())?, options)
    }

    pub(super) fn parse(path: &Path, text: String, options: &ReadOptions) -> Result<Self> {
        let layout = files::at(path, || Layout::of(&text, options))?;
        Ok(Self { path: path.to_owned(), text, layout, options: options.clone(), has_gaps: false })
    }

    /// The name of each column, or none if there is no header.
    pub fn names(&self) -> &[String] {
        &self.layout.names
    }

    /// Reads an empty cell as NaN from now on.
    #[cfg(feature = "cli")]
    pub(crate) fn gaps_as_nan(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// These columns, or all if none is given, as `[rows, columns]` in the options' type or f64.
    ///
    /// An empty cell, or one that is not a number, is an error that gives its row and column.
    pub fn numbers(&self, columns: impl IntoIterator<Item: Into<Column>>) -> Result<Tensor> {
        files::at(&self.path, || {
            let positions = columns.into_iter().map(|column| self.position(&column.into()));
            let mut positions = positions.collect::<Result<Vec<_>>>()?;
            if positions.is_empty() {
                positions = self.data_columns();
            }
            let values = self.values(&positions, self.options.dtype.unwrap_or(DType::F64))?;
            let shape = [values.len() / positions.len(), positions.len()];
            self.options.convert(Tensor::new(&values, shape)?)
        })
    }

    /// The cells of one column, such as file names or group labels. None may be empty.
    pub fn text(&self, column: impl Into<Column>) -> Result<Vec<String>> {
        files::at(&self.path, || {
            let position = self.position(&column.into())?;
            let mut cells = Vec::new();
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

    pub(super) fn data_columns(&self) -> Vec<usize> {
        self.layout.columns.clone()
    }

    pub(super) fn holds_text(&self, position: usize) -> bool {
        self.layout.numeric.binary_search(&position).is_err()
    }

    pub(super) fn row_count(&self) -> Result<usize> {
        self.each_row(|_| Ok(()))
    }

    fn position(&self, column: &Column) -> Result<usize> {
        let name = match column {
            Column::Number(number) => return column_position(*number, self.layout.width),
            Column::Name(name) => name,
        };
        let names = self.names();
        ensure!(!names.is_empty(), "no header names a column `{name}`: pick columns by number");
        let loose = |name: &str| name.trim().to_lowercase().replace(['_', '-'], " ");
        let without_unit =
            |name: &str| loose(name.split(['(', '[', '\u{ff08}']).next().unwrap_or(name));
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|other| other == name, &|other| loose(other) == loose(name), &|other| {
                without_unit(other) == loose(name)
            }];
        for matches in tests {
            match (0..names.len()).filter(|&c| matches(&names[c])).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok(only),
                [a, b, ..] => bail!("`{name}` may be column {} or {}: use a number", a + 1, b + 1),
            }
        }
        let names: Vec<_> = names.iter().map(|name| excerpt(name)).collect();
        bail!("there is no column `{name}`: the header has {}", names.join(", "))
    }

    /// The values of these columns, row by row. All must fit `dtype`.
    pub(super) fn values(&self, positions: &[usize], dtype: DType) -> Result<Vec<f64>> {
        let read = |decimal_comma, is_chosen| {
            let mut values = Vec::new();
            let notation = Notation { decimal_comma, is_chosen };
            (self.read_into(&mut values, positions, notation, dtype), values)
        };
        let chosen = self.options.decimal_comma;
        let mut best = read(chosen.unwrap_or(false), chosen.is_some());
        if best.0.is_err() && chosen.is_none() {
            let shown = self.shown_decimal_comma(positions);
            let other = read(shown.unwrap_or(true), shown.is_some());
            // The notation that gets further is the one meant, and so is its error.
            if other.1.len() > best.1.len() {
                best = other;
            }
        }
        best.0.map(|()| best.1)
    }

    /// Whether the comma is the decimal mark, if a number with both marks shows it: `1.234,5`.
    fn shown_decimal_comma(&self, positions: &[usize]) -> Option<bool> {
        self.text[self.layout.start..].find('.')?;
        let mut rows = Rows::new(&self.text, self.layout.start, self.layout.separator);
        while rows.advance() {
            let mut cells = positions.iter().map(|&position| rows.cell(position));
            let has_both =
                |cell: &&str| cell.contains(',') && cell.contains('.') && is_number(cell);
            if let Some(cell) = cells.find(has_both) {
                return Some(cell.rfind(',') > cell.rfind('.'));
            }
        }
        None
    }

    fn read_into(
        &self,
        values: &mut Vec<f64>,
        positions: &[usize],
        notation: Notation,
        dtype: DType,
    ) -> Result<()> {
        // Semicolons go with decimal commas. Elsewhere it takes a cell such as `1,5` to prove them.
        let mut is_proven =
            !notation.decimal_comma || notation.is_chosen || self.layout.separator == Some(b';');
        let mut doubt = None;
        self.each_row(|row| {
            for &position in positions {
                let cell = row.cell(position);
                let logical =
                    || truth(cell).filter(|_| self.layout.logical.binary_search(&position).is_ok());
                let gap = || (self.has_gaps && cell.is_empty()).then_some(f64::NAN);
                match notation.value(cell).or_else(logical).or_else(gap) {
                    Some(value) if value.fits(dtype) => values.push(value),
                    Some(_) => {
                        let fault = format!("{dtype} cannot hold {}", excerpt(cell));
                        return Err(self.cell_error(row, position, fault));
                    }
                    None => return Err(self.cell_error(row, position, self.fault(row, position))),
                }
                if !is_proven && cell.contains(',') {
                    is_proven = !is_ambiguous(cell);
                    doubt.get_or_insert_with(|| {
                        self.cell_error(row, position, self.fault(row, position))
                    });
                }
            }
            Ok(())
        })?;
        doubt.filter(|_| !is_proven).map_or(Ok(()), Err)
    }

    /// Why a cell has no value, and what may help.
    fn fault(&self, row: &Rows, position: usize) -> String {
        let cell = row.cell(position);
        let shown = excerpt(cell);
        if cell.is_empty() {
            "the cell is empty".to_owned()
        } else if is_ambiguous(cell) {
            format!(
                "the mark in {shown} may be decimal or for thousands: set `decimal_comma` to true or false"
            )
        } else if is_number(cell) && truth(cell).is_none() {
            format!(
                "{shown} has another decimal mark than the rest of the table, or than `decimal_comma` says"
            )
        } else if self.holds_text(position) {
            format!("{shown} is not a number: pick `columns` to leave out a column of text")
        } else if row.start == self.layout.start {
            format!("{shown} is not a number: if this row is not data, start it with `#`")
        } else {
            format!("{shown} is not a number")
        }
    }

    /// Rows count from the top of the file, as an editor's lines and a spreadsheet's rows do.
    fn cell_error(&self, row: &Rows, position: usize, fault: impl Display) -> Error {
        let name = self.names().get(position).filter(|name| !name.is_empty());
        let name = name.map(|name| format!(" ({})", printable(name))).unwrap_or_default();
        let row = line_of(&self.text, row.start);
        Error::new(format_args!("row {row}, column {}{name}: {fault}", position + 1))
    }

    /// Visits the rows of data, checks that they are whole, and counts them.
    fn each_row(&self, mut visit: impl FnMut(&Rows) -> Result<()>) -> Result<usize> {
        let Layout { separator, start, width, least_width, declared_rows, .. } = self.layout;
        let mut rows = Rows::new(&self.text, start, separator);
        let mut count = 0;
        while rows.advance() {
            if rows.is_comment() {
                continue;
            }
            let extra = (width..rows.width()).find(|&position| !rows.cell(position).is_empty());
            if rows.is_left_open() {
                return Err(self.cell_error(&rows, rows.width() - 1, "a quote is not closed"));
            } else if let Some(position) =
                extra.or((rows.width() < least_width).then_some(rows.width()))
            {
                let fault =
                    format!("the table has {width} columns, but this row has {}", rows.width());
                return Err(self.cell_error(&rows, position, fault));
            } else if self.text[rows.end..]
                .trim_start_matches([',', ';', '\t', ' ', '\n'])
                .is_empty()
                && ["total", "totals", "sum"]
                    .iter()
                    .any(|word| word.eq_ignore_ascii_case(rows.cell(0)))
            {
                return Err(self.cell_error(
                    &rows,
                    0,
                    "totals are not data: start the row with `#`",
                ));
            }
            visit(&rows)?;
            count += 1;
        }
        if let Some((offset, declared)) = declared_rows.filter(|&(_, declared)| declared != count) {
            bail!(
                "line {} declares {declared} rows, but {count} follow: the file is cut short, or that \
                 line lacks cells",
                line_of(&self.text, offset)
            );
        }
        Ok(count)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("path", &self.path).field("names", &self.names()).finish()
    }
}
