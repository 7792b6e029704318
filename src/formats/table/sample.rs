//! The first rows of a table, from which its layout is told.

use super::cell::{is_bracketed, is_number};
use super::rows::{Rows, Separator};
use crate::formats::ReadOptions;

/// The sample ends once it has both this many rows and this many bytes.
const ROWS: usize = 40;
const BYTES: usize = 16 << 10;

pub(super) struct Row {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) cells: Vec<String>,
    /// Which cells are numbers.
    pub(super) numbers: Vec<bool>,
}

impl Row {
    fn new(rows: &Rows, separator: Separator) -> Self {
        let mut cells: Vec<String> = Vec::new();
        for cell in rows.cells() {
            match cells.last_mut() {
                // Between blanks, `time (s)` is one name.
                Some(name) if separator.is_none() && is_bracketed(cell) && is_bare_name(name) => {
                    *name = format!("{name} {cell}");
                }
                _ => cells.push(cell.to_owned()),
            }
        }
        let numbers = cells.iter().map(|cell| is_number(cell)).collect();
        Self { start: rows.start, end: rows.end, cells, numbers }
    }

    pub(super) fn cell(&self, position: usize) -> &str {
        self.cells.get(position).map_or("", String::as_str)
    }

    pub(super) fn is_number(&self, position: usize) -> bool {
        self.numbers.get(position) == Some(&true)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    fn number_count(&self) -> usize {
        self.numbers.iter().filter(|&&is_number| is_number).count()
    }

    fn is_all_numbers(&self) -> bool {
        self.number_count() == self.filled().count()
    }
}

fn is_bare_name(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic) && !cell.ends_with([')', ']'])
}

pub(super) struct Sample {
    pub(super) separator: Separator,
    pub(super) rows: Vec<Row>,
    pub(super) comments: Vec<Row>,
}

impl Sample {
    /// The first rows, cut by the separator that makes most sense of them.
    pub(super) fn of(text: &str, options: &ReadOptions) -> Self {
        // Excel's way to name the separator.
        if let [b's', b'e', b'p', b'=', separator @ ..=127, b'\n', ..] = text.as_bytes() {
            return Self::cut(text, 6, Some(*separator));
        }
        let blanks = Self::cut(text, 0, None);
        let head = &text[..blanks.rows.last().map_or(0, |row| row.end)];
        let is_possible = |&separator: &u8| {
            let is_decimal = separator == b',' && options.decimal_comma == Some(true);
            head.contains(char::from(separator)) && (!is_decimal || head.contains("\",\""))
        };
        let numbers = |sample: &Self| sample.tail().iter().map(Row::number_count).sum::<usize>();
        // The last of equals wins, and a comma is the likeliest to be something else.
        let samples =
            b",|;\t".iter().copied().filter(is_possible).map(|s| Self::cut(text, 0, Some(s)));
        let best =
            samples.filter(|sample| sample.mostly(|row| row.cells.len() > 1)).max_by_key(numbers);
        let blanks_fit = blanks.mostly(|row| row.cells.len() > 1 && row.is_all_numbers());
        let joins_numbers = |best: &Self| best.tail().iter().flat_map(Row::filled).any(is_several);
        best.filter(|best| !(blanks_fit && joins_numbers(best))).unwrap_or(blanks)
    }

    fn cut(text: &str, first: usize, separator: Separator) -> Self {
        let mut sample = Self { separator, rows: Vec::new(), comments: Vec::new() };
        let mut rows = Rows::new(text, first, separator);
        while rows.advance() {
            let row = Row::new(&rows, separator);
            if rows.is_comment() { &mut sample.comments } else { &mut sample.rows }.push(row);
            if sample.rows.len() >= ROWS && rows.end - sample.rows[0].start >= BYTES {
                break;
            }
        }
        sample
    }

    /// The later rows, which lie below any title.
    fn tail(&self) -> &[Row] {
        &self.rows[self.rows.len() / 3..]
    }

    fn mostly(&self, holds: impl Fn(&Row) -> bool) -> bool {
        let body = self.body();
        2 * body.iter().filter(|row| holds(row)).count() >= body.len()
    }

    /// Rows that can be taken for data: the later ones with numbers, if any has one.
    pub(super) fn body(&self) -> Vec<&Row> {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| row.number_count() > 0).collect();
        match rows.len() {
            0 => self.tail().iter().collect(),
            len => rows.split_off(len / 3),
        }
    }
}

/// Whether a cell is really several numbers with blanks between them.
fn is_several(cell: &str) -> bool {
    !is_number(cell) && cell.contains([' ', '\t']) && cell.split_ascii_whitespace().all(is_number)
}
