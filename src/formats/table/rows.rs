//! Cutting a table's text into rows and cells.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{is_missing, trimmed};

/// What separates cells: this byte, or for `None` any run of blanks.
pub(super) type Separator = Option<u8>;

/// Steps through the rows that are not empty.
pub(super) struct Rows<'a> {
    text: &'a str,
    reader: Option<Reader<&'a [u8]>>,
    first: usize,
    /// Where the current row starts and ends in the text.
    pub(super) start: usize,
    pub(super) end: usize,
    record: StringRecord,
}

impl<'a> Rows<'a> {
    /// The rows from byte `first` on.
    pub(super) fn new(text: &'a str, first: usize, separator: Separator) -> Self {
        let reader = separator.map(|separator| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(separator).has_headers(false).flexible(true);
            builder.from_reader(&text.as_bytes()[first..])
        });
        Self { text, reader, first, start: first, end: first, record: StringRecord::new() }
    }

    /// Moves to the next row with anything in it, and says whether there is one.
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
                self.record.clear();
                let words = line.split_ascii_whitespace().enumerate();
                let words = words.take_while(|&(position, word)| position == 0 || word != "#");
                words.for_each(|(_, word)| self.record.push_field(word));
            } else {
                return false;
            }
            if self.cells().any(|cell| !cell.is_empty()) {
                return true;
            }
        }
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

    /// Whether the row starts with `#`, and not as a spreadsheet's `#N/A` does.
    pub(super) fn is_comment(&self) -> bool {
        self.text[self.start..self.end].trim_start_matches(' ').starts_with('#')
            && !is_missing(self.cell(0))
    }

    /// Whether an open quote has swallowed the lines up to the end of the text.
    pub(super) fn is_left_open(&self) -> bool {
        let row = self.text[self.start..self.end].trim_end_matches('\n');
        self.end == self.text.len() && row.contains('\n') && row.matches('"').count() % 2 == 1
    }
}
