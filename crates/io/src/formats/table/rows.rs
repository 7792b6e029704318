//! Cutting a table's text into rows and cells.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{is_missing, is_number, trimmed};

/// What separates cells: this byte, or for `None` any run of blanks.
pub(super) type Separator = Option<u8>;

/// Steps through the rows that are neither empty nor comments.
pub(super) struct Rows<'a> {
    text: &'a str,
    reader: Option<Reader<&'a [u8]>>,
    first: usize,
    /// Where the current row starts and ends in the text.
    pub(super) start: usize,
    pub(super) end: usize,
    record: StringRecord,
    /// Whether it also stops at a row of empty cells, such as `,,` or `""`.
    pub(super) keeps_empty: bool,
}

impl<'a> Rows<'a> {
    /// The rows from byte `first` on.
    pub(super) fn new(text: &'a str, first: usize, separator: Separator) -> Self {
        let reader = separator.map(|separator| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(separator).has_headers(false).flexible(true);
            builder.from_reader(&text.as_bytes()[first..])
        });
        let record = StringRecord::new();
        Self { text, reader, first, start: first, end: first, record, keeps_empty: false }
    }

    /// Moves to the next row, and says whether there is one.
    pub(super) fn advance(&mut self) -> bool {
        loop {
            let rest = self.text[self.end..].trim_start_matches('\n');
            self.start = self.text.len() - rest.len();
            if let Some(reader) = &mut self.reader {
                // Valid text in memory gives a flexible reader nothing to fail on.
                if !reader.read_record(&mut self.record).unwrap_or(false) {
                    return false;
                }
                self.end = self.first + reader.position().byte() as usize;
            } else if let Some(line) = rest.split_inclusive('\n').next() {
                self.end = self.start + line.len();
                self.cut_at_blanks(line);
            } else {
                return false;
            }
            let is_row = comment(rest).is_none() || self.is_left_open();
            let has_cells = || self.width() > 1 || self.text[self.start..self.end].contains('"');
            if is_row && (!self.is_empty() || self.keeps_empty && has_cells()) {
                return true;
            }
        }
    }

    fn cut_at_blanks(&mut self, line: &str) {
        self.record.clear();
        for word in line.split_ascii_whitespace() {
            match word.as_bytes() {
                b"#" => return,
                [b'(' | b'"', ..] => return self.cut_groups(line),
                _ => self.record.push_field(word),
            }
        }
    }

    /// Text in quotes is one cell, and each number of a vector is one.
    fn cut_groups(&mut self, line: &str) {
        self.record.clear();
        for group in groups(line, &[]).take_while(|&group| group != "#") {
            match is_vector(group) {
                true => self.record.extend(parts(group)),
                false => self.record.push_field(group),
            }
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    pub(super) fn width(&self) -> usize {
        self.record.len()
    }

    /// A cell of the current row, which is empty if the row is too short.
    #[inline]
    pub(super) fn cell(&self, position: usize) -> &str {
        self.record.get(position).map_or("", trimmed)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(trimmed)
    }

    /// Whether an open quote has swallowed lines: up to the end of the text, or into a comment.
    pub(super) fn is_left_open(&self) -> bool {
        let row = &self.text[self.start..self.end];
        let is_last_open = self.end == self.text.len() && row.matches('"').count() % 2 == 1;
        (is_last_open || comment(row).is_some()) && row.trim_end_matches('\n').contains('\n')
    }
}

/// What follows the mark, if `text` starts with a comment. `#N/A` and `%C,%Mn` start none.
#[inline]
pub(super) fn comment(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(' ');
    let first_cell = || text.split([',', ';', '|', '\t', ' ', '\n']).next().unwrap_or(text);
    let has_cells = || text.lines().take(1).any(|line| line.contains([',', ';', '|', '\t']));
    match text.as_bytes() {
        [b'#', ..] if !is_missing(first_cell()) => Some(text.trim_start_matches('#')),
        [b'%', ..] if text.starts_with("% ") || !has_cells() => Some(text.trim_start_matches('%')),
        // Grace's commands, in the files of GROMACS.
        [b'@', b' ', ..] | [b'@', b'T', b'Y', b'P', b'E', ..] => Some(""),
        _ => None,
    }
}

/// The pieces of a line between blanks and these marks, where no quote or bracket is open.
pub(super) fn groups<'a>(line: &'a str, marks: &'a [char]) -> impl Iterator<Item = &'a str> {
    let (mut depth, mut is_quoted) = (0usize, false);
    let is_gap = move |c: char| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | '[' if !is_quoted => depth += 1,
            ')' | ']' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && !is_quoted && (c.is_ascii_whitespace() || marks.contains(&c))
    };
    line.split(is_gap).filter(|group| !group.is_empty())
}

/// The words of a text, whatever round brackets hold them.
pub(super) fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(['(', ')', ' ', '\t']).filter(|part| !part.is_empty())
}

/// Whether this is `(1 2 3)` or `((1 2) (3 4))`. One number in brackets may be a negative amount.
pub(super) fn is_vector(group: &str) -> bool {
    let numbers = parts(group).take(2).filter(|part| is_number(part));
    group.starts_with('(') && group.ends_with(')') && numbers.count() == 2
}
