//! Telling a table's data from the title, header and units above it.
//!
//! A row is skipped only if it cannot be data. One that might be stays, so that reading it fails
//! with its position.

use std::collections::BTreeSet;

use tritonia_core::{Result, ensure};

use super::cell::{is_caption, is_number, is_whole, is_word, truth};
use super::cfd_headers::Tecplot;
use super::preview::{Preview, Row};
use super::rows::Separator;
use super::{first_row, names};
use crate::formats::ReadOptions;

#[derive(Clone, Debug)]
pub(super) struct TableLayout {
    pub(super) separator: Separator,
    /// One for each column, or none without a header.
    pub(super) names: Vec<String>,
    /// The columns that hold data: not the blank margins, nor unnamed row labels.
    pub(super) columns: Vec<usize>,
    /// The columns that hold mostly numbers.
    pub(super) numeric: Vec<usize>,
    /// The columns of `true` and `false`. In any other, such a word is a mistake.
    pub(super) logical: Vec<usize>,
    pub(super) width: usize,
    /// The cells that a row must have. Named columns after them may be left off.
    pub(super) least_width: usize,
    /// Where the rows of data start.
    pub(super) start: usize,
    /// Where the header, units or title above them end, unless those are comments.
    pub(super) above: Option<usize>,
    /// Whether the first column has no numbers.
    pub(super) has_text_ids: bool,
    /// Where a line declares the number of rows, and that number.
    pub(super) declared_rows: Option<(usize, usize)>,
}

impl TableLayout {
    pub(super) fn of(text: &str, tecplot: Option<Tecplot>, options: &ReadOptions) -> Result<Self> {
        let preview = Preview::of(text, options)?;
        let rows = &preview.rows[..];
        ensure!(!rows.is_empty(), "the table has no rows");
        if let Some(tecplot) = tecplot {
            let (count, width) = (tecplot.names.len(), preview.width);
            ensure!(
                count == 0 || count == width,
                "this Tecplot file has {count} variables, but {width} values on a line: write each \
                 point on one line, with DATAPACKING=POINT"
            );
            return Ok(Self::new(&preview, 0, tecplot.names, tecplot.declared_rows));
        }
        let (mut first, mut names) = match preview.header(options) {
            Some((header, names)) => {
                let is_caption = |row: &&Row| is_caption(&row.cells, &preview.numeric);
                (header + 1 + rows[header + 1..].iter().take_while(is_caption).count(), names)
            }
            None => (preview.title_count(), Vec::new()),
        };
        ensure!(first < rows.len(), "the table has no rows of data below its header");
        let is_open = names.is_empty() && options.header.is_none();
        if is_open && first_row::splits_decimals(&preview, first, options)? {
            return Self::of(text, None, &options.clone().decimal_comma(true));
        }
        let (start, count) = (rows[first].start, first_row::count(&preview, first, options)?);
        first += usize::from(count.is_some());
        if names.is_empty() && options.header != Some(false) {
            names = names::commented(&preview, &rows[first]).unwrap_or_default();
        }
        if names.is_empty() && count.is_none() {
            if is_open && first_row::is_header(&preview, first)? {
                names = rows[first].cells.clone();
                first += 1;
            } else if preview.width == 1 && first > 0 {
                // The name of an only column may hold blanks.
                let title = rows[first - 1].line.trim();
                names.extend((!names::is_prose(title)).then(|| title.replace('"', "")));
            }
        }
        Ok(Self::new(&preview, first, names, count.map(|count| (start, count))))
    }

    fn new(
        preview: &Preview,
        first: usize,
        mut names: Vec<String>,
        declared_rows: Option<(usize, usize)>,
    ) -> Self {
        let Preview { separator, ref filled, width: least_width, .. } = *preview;
        let (data, numeric) = (&preview.rows[first..], preview.numeric.clone());
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let width = least_width.max(named);
        let mut columns: Vec<_> = (filled[0]..width).collect();
        if !names.is_empty() {
            names.resize(width, String::new());
            let has_labels = data.iter().all(|row| !row.is_number(0) || is_whole(row.cell(0)));
            let has_values = |c| filled.binary_search(&c).is_ok() && (c > 0 || !has_labels);
            columns = (0..width).filter(|&c| !names[c].is_empty() || has_values(c)).collect();
        }
        let is_logical =
            |&c: &usize| data.iter().all(|row| !row.is_number(c) || truth(row.cell(c)).is_some());
        let (logical, start) =
            (numeric.iter().copied().filter(is_logical).collect(), data[0].start);
        Self {
            separator,
            names,
            columns,
            numeric,
            logical,
            width,
            least_width,
            start,
            above: preview.rows[..first].last().map(|row| row.start + row.line.len()),
            has_text_ids: !data.iter().any(|row| row.is_number(0)),
            declared_rows,
        }
    }
}

impl Preview<'_> {
    /// The rows above the first that has all its numbers.
    fn preamble(&self) -> &[Row<'_>] {
        let is_clean = |row: &Row| {
            row.cells.len() >= self.width && self.numeric.iter().all(|&c| row.is_number(c))
        };
        &self.rows[..self.rows.iter().position(is_clean).unwrap_or(self.rows.len())]
    }

    /// The cells of a row that is full enough for a header.
    fn names(&self, row: &Row) -> Option<Vec<String>> {
        let names = match self.separator {
            None => names::between_blanks(row.line, self.width)?,
            Some(_) => (row.cells.len() >= self.width).then(|| row.cells.clone())?,
        };
        let count = self.filled.iter().filter(|&&c| !names[c].is_empty()).count();
        (2 * count + usize::from(names[0].is_empty()) > self.filled.len()).then_some(names)
    }

    /// Which row is the header, and its names.
    fn header(&self, options: &ReadOptions) -> Option<(usize, Vec<String>)> {
        let full = self.rows.iter().enumerate().filter_map(|(n, row)| Some((n, self.names(row)?)));
        match options.header {
            Some(false) => None,
            Some(true) => full.take(1).find(|&(n, _)| !first_row::is_below_names(self, n)),
            None if self.numeric.is_empty() => {
                full.take(1).find(|&(n, _)| !first_row::is_like_the_rest(&self.rows[n..]))
            }
            None => {
                let above = self.preamble().len();
                self.lowest_header(full.take_while(|&(n, _)| n < above))
            }
        }
    }

    /// Of the rows with words above the numbers, the lowest that is not units or a failed sample.
    fn lowest_header(
        &self,
        full: impl Iterator<Item = (usize, Vec<String>)>,
    ) -> Option<(usize, Vec<String>)> {
        let (mut header, mut most) = (None, 0);
        for (n, names) in full {
            let cells = || self.numeric.iter().map(|&c| names[c].as_str());
            let words: Vec<_> = cells().filter(|cell| is_word(cell)).collect();
            let is_prose = self.separator.is_none() && names::is_prose(self.rows[n].line);
            if words.is_empty() || is_prose || cells().any(is_number) {
                continue;
            }
            let is_varied = BTreeSet::from_iter(&words).len() >= self.numeric.len().max(2);
            let follows_gap = n > 0 && !self.rows[n - 1].touches(&self.rows[n]);
            let displaces = (is_varied || follows_gap) && !is_caption(&names, &self.numeric);
            if words.len() > most || words.len() == most && displaces {
                most = words.len();
                header = Some((n, names));
            }
        }
        header
    }

    /// How many rows at the top of a table without a header are titles.
    fn title_count(&self) -> usize {
        let is_title = |(row, next): &(&Row, &Row)| {
            let stands_apart =
                !row.touches(next) || row.cells.len() == 1 || self.numeric.first() == Some(&0);
            let spans = row.cells.len() == self.width
                || row.cells.len() > self.width && self.separator.is_some();
            let has_data = spans && (self.width == 1 || row.number_count() > 0);
            row.filled().next().is_some_and(is_word) && stands_apart && !has_data
        };
        self.preamble().iter().zip(&self.rows[1..]).take_while(is_title).count()
    }
}
