//! The first rows of a table, and what they show of its separator and columns.

use std::collections::BTreeSet;

use tritonia_core::{Result, memory};

use super::cell::is_number;
use super::rows::{Rows, Separator, comment, parts};
use crate::formats::ReadOptions;

/// The preview ends once it has 40 rows and 16 KiB or, where rows are long, 12 rows and 256 KiB.
const ENOUGH: [(usize, usize); 2] = [(40, 16 << 10), (12, 256 << 10)];
const BYTES_PER_CELL: usize = 80;

pub(super) struct Row<'a> {
    pub(super) start: usize,
    pub(super) line: &'a str,
    pub(super) cells: Vec<String>,
    /// Which cells are numbers.
    numbers: Vec<bool>,
}

impl Row<'_> {
    pub(super) fn cell(&self, position: usize) -> &str {
        self.cells.get(position).map_or("", String::as_str)
    }

    pub(super) fn is_number(&self, position: usize) -> bool {
        self.numbers.get(position) == Some(&true)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    pub(super) fn number_count(&self) -> usize {
        self.numbers.iter().filter(|&&is_number| is_number).count()
    }

    /// Whether no empty line or comment parts it from `next`.
    pub(super) fn touches(&self, next: &Self) -> bool {
        self.start + self.line.len() == next.start
    }
}

#[derive(Default)]
pub(super) struct Preview<'a> {
    pub(super) text: &'a str,
    pub(super) separator: Separator,
    pub(super) rows: Vec<Row<'a>>,
    /// The columns that have anything in the rows of data, and those with mostly numbers.
    pub(super) filled: Vec<usize>,
    pub(super) numeric: Vec<usize>,
    pub(super) width: usize,
}

impl<'a> Preview<'a> {
    /// The first rows, cut by the separator that makes most sense of them.
    pub(super) fn of(text: &'a str, options: &ReadOptions) -> Result<Self> {
        let head = head(text)?;
        let cut = |first, separator| Self::cut(text, first..head.len(), separator);
        // Excel's way to name the separator.
        if let [b's', b'e', b'p', b'=', mark, b'\n', ..] = *text.as_bytes()
            && b",;|\t :^~".contains(&mark)
        {
            return Ok(cut(6, Some(mark)).with_columns());
        }
        let is_possible = |&separator: &u8| {
            let is_decimal = separator == b',' && options.decimal_comma == Some(true);
            head.contains(char::from(separator)) && (!is_decimal || head.contains("\",\""))
        };
        let numbers = |preview: &Self| preview.tail().iter().map(Row::number_count).sum::<usize>();
        // `max_by_key` keeps the last of a tie, so the comma, which may be a decimal mark, comes
        // first.
        let samples = b",|;\t".iter().copied().filter(is_possible).map(|s| cut(0, Some(s)));
        let best =
            samples.filter(|preview| preview.mostly(|row| row.cells.len() > 1)).max_by_key(numbers);
        let blanks = cut(0, None);
        let blanks_fit =
            blanks.mostly(|row| row.cells.len() > 1 && row.number_count() == row.cells.len());
        let joins_numbers = |best: &Self| best.tail().iter().flat_map(Row::filled).any(is_several);
        Ok(best
            .filter(|best| !(blanks_fit && joins_numbers(best)))
            .unwrap_or(blanks)
            .with_columns())
    }

    fn cut(text: &'a str, part: std::ops::Range<usize>, separator: Separator) -> Self {
        let mut preview = Self { text, separator, ..Self::default() };
        let mut rows = Rows::new(text, part.start, separator);
        while rows.end < part.end && rows.advance() {
            let (start, line) = (rows.start, &text[rows.start..rows.end]);
            let (cells, numbers) = rows.cells().map(|c| (c.to_owned(), is_number(c))).unzip();
            preview.rows.push(Row { start, line, cells, numbers });
        }
        preview
    }

    /// The table is as wide as most of its rows of data.
    fn with_columns(self) -> Self {
        let mut body = self.body();
        let widths: BTreeSet<usize> = body.iter().map(|row| row.cells.len()).collect();
        let votes = |&width: &usize| {
            let fits = |row: &&Row| row.cells.len() == width;
            (body.iter().copied().filter(fits).count(), self.rows.iter().filter(fits).count())
        };
        let cells = widths.into_iter().max_by_key(votes).unwrap_or(0);
        body.retain(|row| row.cells.len() == cells);
        let is_numeric =
            |&c: &usize| 2 * body.iter().filter(|row| row.is_number(c)).count() >= body.len();
        let numeric = (0..cells).filter(is_numeric).collect();
        // Early rows count too, or a column that is filled only there would be taken for a blank
        // margin.
        body.extend(self.rows.iter().filter(|r| r.cells.len() == cells && r.number_count() > 0));
        let is_filled = |&c: &usize| body.iter().any(|row| !row.cell(c).is_empty());
        let filled: Vec<usize> = (0..cells).filter(is_filled).collect();
        Self { width: filled.last().map_or(0, |last| last + 1), filled, numeric, ..self }
    }

    /// The later rows, which lie below any title.
    fn tail(&self) -> &[Row<'a>] {
        &self.rows[self.rows.len() / 3..]
    }

    fn mostly(&self, holds: impl Fn(&Row) -> bool) -> bool {
        let body = self.body();
        2 * body.iter().filter(|row| holds(row)).count() >= body.len()
    }

    /// Rows that can be taken for data: the later ones with numbers, if any has one.
    fn body(&self) -> Vec<&Row<'a>> {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| row.number_count() > 0).collect();
        match rows.len() {
            0 => self.tail().iter().collect(),
            len => rows.split_off(len / 3),
        }
    }
}

/// The lines of the preview, if their cells fit in memory.
fn head(text: &str) -> Result<&str> {
    let (mut end, mut rows, mut bytes, mut cells, mut most) = (0, 0, 0, 0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let own = line.matches([',', ';', '|', '\t']).count() + line.split_whitespace().count();
        most = own.max(most);
        if comment(line).is_none() && line.contains(|c: char| c > ' ' && !",;|".contains(c)) {
            (rows, bytes, cells) = (rows + 1, bytes + line.len(), cells + own);
        }
        if ENOUGH.iter().any(|enough| rows >= enough.0 && bytes >= enough.1) {
            break;
        }
    }
    let needed = text.len() + BYTES_PER_CELL * cells.max(most);
    memory::ensure_fits(needed as f64, format_args!("rows of {most} cells")).map(|()| &text[..end])
}

/// Whether a cell is really several numbers with blanks between them.
fn is_several(cell: &str) -> bool {
    !is_number(cell) && cell.contains([' ', '\t']) && parts(cell).all(is_number)
}
