//! Reading the cells of a table as numbers.

use tritonia_core::{DType, Result};

use super::Table;
use super::cell::{Notation, is_ambiguous, is_missing, is_number, truth};
use super::rows::Rows;
use super::summaries::Summaries;
use crate::formats::binary::Number;
use crate::formats::text::excerpt;

impl Table {
    /// Visits the values of these columns row by row, each with its place among them.
    /// All must fit `dtype`. It starts again at 0 if the decimal mark is the comma.
    pub(crate) fn each_value(
        &self,
        positions: &[usize],
        dtype: DType,
        mut visit: impl FnMut(usize, f64),
    ) -> Result<Summaries> {
        let mut read = |decimal_comma, is_chosen| {
            let (notation, mut count) = (Notation { decimal_comma, is_chosen }, 0);
            let rows = self.read_as(notation, positions, dtype, |value| {
                visit(count, value);
                count += 1;
            });
            (rows, count)
        };
        let chosen = self.options.decimal_comma;
        let first = read(chosen.unwrap_or(false), chosen.is_some());
        if first.0.is_ok() || chosen.is_some() {
            return first.0;
        }
        let shown = self.shown_decimal_comma(positions);
        let second = read(shown.unwrap_or(true), shown.is_some());
        // The notation that gets further is the one meant, and so is its error.
        if second.1 > first.1 { second.0 } else { first.0 }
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

    fn read_as(
        &self,
        notation: Notation,
        positions: &[usize],
        dtype: DType,
        mut visit: impl FnMut(f64),
    ) -> Result<Summaries> {
        // Semicolons go with decimal commas. Elsewhere it takes a cell such as `1,5` to prove them.
        let mut is_proven =
            !notation.decimal_comma || notation.is_chosen || self.layout.separator == Some(b';');
        let mut doubt = None;
        let rows = self.each_row(|row| {
            for &position in positions {
                let cell = row.cell(position);
                let logical =
                    || truth(cell).filter(|_| self.layout.logical.binary_search(&position).is_ok());
                let gap =
                    || (self.has_gaps && (cell.is_empty() || is_missing(cell))).then_some(f64::NAN);
                match notation.value(cell).or_else(logical).or_else(gap) {
                    Some(value) if value.fits(dtype) => visit(value),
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
        doubt.filter(|_| !is_proven).map_or(Ok(rows), Err)
    }

    /// Why a cell has no value, and what may help.
    fn fault(&self, row: &Rows, position: usize) -> String {
        let cell = row.cell(position);
        let shown = excerpt(cell);
        if row.is_empty() {
            "the whole row is empty: fill it or, if it is no sample, delete it".to_owned()
        } else if cell.is_empty() {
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
}
