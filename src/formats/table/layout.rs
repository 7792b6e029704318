//! Telling a table's data from the title, header, units and shape line above it.
//!
//! A row is skipped only if it cannot be data. One that might be stays, so that reading it fails
//! with its position.

use std::collections::BTreeSet;

use tritonia_core::{bail, ensure};

use super::cell::{is_digits, is_unit, is_word, truth};
use super::rows::Separator;
use super::sample::{Row, Sample};
use crate::Result;
use crate::formats::ReadOptions;
use crate::formats::text::line_of;

#[derive(Clone, Debug)]
pub(super) struct Layout {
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
    /// Where a line declares the number of rows, and that number.
    pub(super) declared_rows: Option<(usize, usize)>,
}

/// What the rows that are surely data have in each column.
struct Body {
    separator: Separator,
    filled: Vec<usize>,
    numeric: Vec<usize>,
    width: usize,
}

impl Layout {
    pub(super) fn of(text: &str, options: &ReadOptions) -> Result<Self> {
        let sample = Sample::of(text, options);
        let rows = &sample.rows[..];
        ensure!(!rows.is_empty(), "the table has no rows");
        let body = Body::of(&sample);
        let first_clean = rows.iter().position(|row| body.is_clean(row)).unwrap_or(rows.len());
        let header = match options.header {
            Some(false) => None,
            Some(true) => rows.iter().position(|row| body.names_in(row) > 0),
            None if body.numeric.is_empty() => rows.iter().position(|row| body.names_in(row) > 0),
            None => body.header(&rows[..first_clean]),
        };
        let mut first = header.map_or(0, |header| header + 1);
        first += match header {
            Some(_) => rows[first..].iter().take_while(|row| body.is_caption(row)).count(),
            None => body.title_count(&rows[..first_clean], rows.get(first_clean)),
        };
        ensure!(first < rows.len(), "the table has no rows of data below its header");
        let is_unnamed = header.is_none() && options.header.is_none();
        if is_unnamed && body.splits_decimals(text, rows.split_at(first), options)? {
            return Self::of(text, &options.clone().decimal_comma(true));
        }
        let declared_rows = body.declared_rows(text, &rows[first..], options)?;
        let declared_rows = declared_rows.map(|count| (rows[first].start, count));
        first += usize::from(declared_rows.is_some());

        let start = rows[first].start;
        let mut names = match header {
            Some(header) => rows[header].cells.clone(),
            None => body.commented_names(&sample, start),
        };
        if names.is_empty() && body.width == 1 && first > 0 && declared_rows.is_none() {
            // The name of an only column may hold blanks.
            names.push(rows[first - 1].cells.join(" "));
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let width = body.width.max(named);
        let columns = if names.is_empty() {
            (body.filled[0]..width).collect()
        } else {
            names.resize(width, String::new());
            let is_data =
                |&c: &usize| !names[c].is_empty() || c > 0 && body.filled.binary_search(&c).is_ok();
            (0..width).filter(is_data).collect()
        };
        let is_logical = |&c: &usize| {
            rows[first..].iter().all(|row| !row.is_number(c) || truth(row.cell(c)).is_some())
        };
        let logical = body.numeric.iter().copied().filter(is_logical).collect();
        let Body { separator, numeric, width: least_width, .. } = body;
        Ok(Self {
            separator,
            names,
            columns,
            numeric,
            logical,
            width,
            least_width,
            start,
            declared_rows,
        })
    }
}

impl Body {
    fn of(sample: &Sample) -> Self {
        let mut rows = sample.body();
        let widths: BTreeSet<usize> = rows.iter().map(|row| row.cells.len()).collect();
        let votes = |&width: &usize| {
            let fits = |row: &Row| row.cells.len() == width;
            (
                rows.iter().filter(|row| fits(row)).count(),
                sample.rows.iter().filter(|row| fits(row)).count(),
            )
        };
        let cells = widths.into_iter().max_by_key(votes).unwrap_or(0);
        rows.retain(|row| row.cells.len() == cells);
        let is_numeric =
            |&c: &usize| 2 * rows.iter().filter(|row| row.is_number(c)).count() >= rows.len();
        // Any row of this width counts, or a value might be taken for a margin.
        let is_peer = |row: &&Row| row.cells.len() == cells && row.numbers.contains(&true);
        let peers: Vec<_> = sample.rows.iter().filter(is_peer).collect();
        let is_filled = |&c: &usize| rows.iter().chain(&peers).any(|row| !row.cell(c).is_empty());
        let filled: Vec<usize> = (0..cells).filter(is_filled).collect();
        let width = filled.last().map_or(0, |last| last + 1);
        Self {
            separator: sample.separator,
            numeric: (0..cells).filter(is_numeric).collect(),
            filled,
            width,
        }
    }

    /// Whether a row has a cell for every column. A title between blanks may have more.
    fn spans(&self, row: &Row) -> bool {
        row.cells.len() == self.width || row.cells.len() > self.width && self.separator.is_some()
    }

    fn is_clean(&self, row: &Row) -> bool {
        row.cells.len() >= self.width && self.numeric.iter().all(|&c| row.is_number(c))
    }

    /// How many columns a row would name, or 0 if they are too few for a header.
    fn names_in(&self, row: &Row) -> usize {
        let count = self.filled.iter().filter(|&&c| !row.cell(c).is_empty()).count();
        let labels = usize::from(row.cell(0).is_empty());
        if self.spans(row) && 2 * count + labels > self.filled.len() { count } else { 0 }
    }

    /// Whether a row below a header gives units or underlines it.
    fn is_caption(&self, row: &Row) -> bool {
        let is_rule = |cell: &str| cell.len() >= 3 && cell.chars().all(|c| c == '-' || c == '=');
        let is_units = self.numeric.iter().any(|&c| is_unit(row.cell(c)))
            && row.filled().all(|cell| cell == "-" || is_unit(cell));
        is_units || row.filled().all(is_rule)
    }

    /// Which of the rows above the first clean one is the header.
    fn header(&self, above: &[Row]) -> Option<usize> {
        let mut best: Option<(usize, usize)> = None;
        for (position, row) in above.iter().enumerate() {
            let words = || self.numeric.iter().map(|&c| row.cell(c)).filter(|cell| is_word(cell));
            let count = self.names_in(row);
            if count == 0
                || words().next().is_none()
                || self.numeric.iter().any(|&c| row.is_number(c))
            {
                continue;
            }
            // Right below a header, words may be a first row of data that failed.
            let follows_gap = position > 0 && above[position - 1].end < row.start;
            let is_varied = words().collect::<BTreeSet<_>>().len() >= self.numeric.len().max(2);
            let displaces = (follows_gap || is_varied) && !self.is_caption(row);
            if best.is_none_or(|(_, most)| count > most || count == most && displaces) {
                best = Some((position, count));
            }
        }
        best.map(|(position, _)| position)
    }

    /// How many of the rows above the first clean one of a table without a header are titles.
    fn title_count(&self, above: &[Row], clean: Option<&Row>) -> usize {
        let next_starts = above.iter().skip(1).chain(clean).map(|row| row.start);
        let is_title = |(row, next): &(&Row, usize)| {
            let stands_apart =
                row.end < *next || row.cells.len() == 1 || self.numeric.first() == Some(&0);
            let has_data = self.spans(row) && (self.width == 1 || row.numbers.contains(&true));
            row.filled().next().is_some_and(is_word) && stands_apart && !has_data
        };
        above.iter().zip(next_starts).take_while(is_title).count()
    }

    /// Whether the commas of a table that seems to have no header are really the decimal marks of
    /// its one column. It is an error if that cannot be told.
    fn splits_decimals(
        &self,
        text: &str,
        (above, data): (&[Row], &[Row]),
        options: &ReadOptions,
    ) -> Result<bool> {
        let title = above.last().filter(|title| title.end == data[0].start);
        let names = title.map_or(0, |title| title.filled().count());
        let line = line_of(text, data[0].start);
        if self.separator.is_some() && names > 1 {
            bail!(
                "line {} names {names} columns, but line {line} has {}: correct the header or, if it \
                 is a title, start it with `#`",
                line - 1,
                self.width
            );
        }
        let is_decimal = |row: &Row| {
            row.cells.len() <= 2 && row.filled().all(|cell| is_digits(cell.trim_start_matches('-')))
        };
        let in_doubt = self.separator == Some(b',') && options.decimal_comma.is_none();
        if !in_doubt || !data.iter().all(is_decimal) {
            return Ok(false);
        }
        let has_padding =
            data.iter().any(|row| row.cell(1).len() > 1 && row.cell(1).starts_with('0'));
        let has_whole = data.iter().any(|row| row.cells.len() == 1);
        let is_one_column = names == 1 && (has_padding || has_whole);
        ensure!(
            is_one_column || names == 0 && !has_padding,
            "line {line}: this may be one column with decimal commas, or two of whole numbers: set \
             `decimal_comma` to true or false"
        );
        Ok(is_one_column)
    }

    /// The number of rows, if the first row is a count or a shape, as Fortran programs write them.
    fn declared_rows(
        &self,
        text: &str,
        rows: &[Row],
        options: &ReadOptions,
    ) -> Result<Option<usize>> {
        let counts: Option<Vec<usize>> = rows[0].filled().map(|cell| cell.parse().ok()).collect();
        let (Some(&[count, ref others @ ..]), [_, _, ..]) = (counts.as_deref(), rows) else {
            return Ok(None);
        };
        if self.separator.is_some()
            || options.header.is_some()
            || !(others.is_empty() || others == [self.width])
        {
            return Ok(None);
        }
        if 1 + others.len() != self.width {
            return Ok(Some(count));
        }
        // As wide as the data, it must also differ from them in kind or be right about them.
        let is_whole = |cell: &str| is_digits(cell.trim_start_matches(['-', '+']));
        let differs = rows[1..].iter().all(|row| !row.filled().any(is_whole));
        let is_data = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
        let below = || text[rows[0].end..].lines().filter(is_data).count();
        let is_shape = differs && if self.width == 2 { count >= below() } else { count == below() };
        ensure!(
            is_shape || self.width == 1 || below() != count,
            "line {} may be data, or a count of the {count} rows below it: set `header` to false to \
             read it, or to true to skip it",
            line_of(text, rows[0].start)
        );
        Ok(is_shape.then_some(count))
    }

    /// The names in the last comment above the data, where NumPy and gnuplot users put them.
    fn commented_names(&self, sample: &Sample, start: usize) -> Vec<String> {
        let Some(comment) = sample.comments.iter().rfind(|row| row.start < start) else {
            return Vec::new();
        };
        let mut names = comment.cells.clone();
        names[0] = names[0].trim_start_matches(['#', ' ']).to_owned();
        if names[0].is_empty() && names.len() > self.width {
            names.remove(0);
        }
        if names.len() == self.width
            && !names.concat().is_empty()
            && names.iter().all(|name| name.is_empty() || is_word(name))
        {
            names
        } else {
            Vec::new()
        }
    }
}
