//! Detects summary rows, such as a spreadsheet's totals and means, which must not be read as
//! samples.
//!
//! A row gives itself away by its label, or by values that equal a statistic of the rows above more
//! closely than chance would explain.

use std::collections::BTreeMap;

use tritonia_core::{DType, Error, Result};

use super::Table;
use super::rows::Rows;
use crate::formats::text::excerpt;

/// A row that alone has one of these labels is a summary, wherever it stands.
const CERTAIN_LABELS: &[&str] =
    &["total", "totals", "subtotal", "sum", "mean", "avg", "median", "summe", "mittelwert"];
/// These are also names and grades. They mark a summary only if new, at the end of a table.
const POSSIBLE_LABELS: &[&str] = &[
    "average", "std", "stdev", "stddev", "sd", "sem", "variance", "min", "max", "minimum",
    "maximum", "all", "overall", "grand",
];
/// How many rows at the end are compared with those above them.
const CLOSING_ROWS: usize = 8;
/// A match counts if its probability by chance is below this: for a row that a label or a gap
/// already sets apart, and for any other.
const CHANCE_IF_APART: f64 = 3e-3;
const CHANCE: f64 = 1e-6;
/// Columns are often correlated, so only this many of their probabilities are multiplied.
const MOST_INDEPENDENT_COLUMNS: usize = 3;

/// The first row with a label.
struct Labelled {
    number: usize,
    start: usize,
    is_sure: bool,
    recurs: bool,
}

/// What a pass over the rows has seen.
#[derive(Default)]
pub(crate) struct Summaries {
    pub(super) rows: usize,
    /// Where the latest rows start, by their number in a ring.
    latest: [usize; CLOSING_ROWS],
    labelled: BTreeMap<&'static str, Labelled>,
    /// The start of the latest unbroken run of rows whose labels appear for the first time.
    closing: Option<usize>,
    has_samples: bool,
}

/// The word for a summary that starts a cell, and whether it is sure: `Total`, but not `Total energy`.
fn label(cell: &str) -> Option<(&'static str, bool)> {
    let (word, rest) = cell.split_at(cell.find([' ', '(', ':']).unwrap_or(cell.len()));
    let word = word.trim_end_matches('.');
    let own =
        CERTAIN_LABELS.iter().chain(POSSIBLE_LABELS).find(|own| own.eq_ignore_ascii_case(word))?;
    Some((own, CERTAIN_LABELS.contains(own) && !rest.trim().starts_with(char::is_alphanumeric)))
}

impl Summaries {
    /// Takes note of a row, and says whether it has a sure label.
    #[inline]
    pub(super) fn note(&mut self, row: &Rows) -> bool {
        let (number, start) = (self.rows, row.start);
        self.latest[number % CLOSING_ROWS] = start;
        self.rows += 1;
        let is_text = |cell: &&str| !matches!(cell.as_bytes(), [b'-'..=b'9', ..]);
        let Some((word, is_sure)) = row.cells().take_while(is_text).find_map(label) else {
            (self.closing, self.has_samples) = (None, true);
            return false;
        };
        let first = Labelled { number, start, is_sure, recurs: false };
        let first = self.labelled.entry(word).or_insert(first);
        first.recurs = first.number != number;
        self.closing = self.closing.or((!first.recurs).then_some(start));
        is_sure
    }

    /// Where the first row starts that its label gives away. If all have such, they are categories.
    pub(super) fn by_label(&self) -> Option<usize> {
        let sure = self.labelled.values().filter(|row| row.is_sure && !row.recurs);
        sure.map(|row| row.start).chain(self.closing).min().filter(|_| self.has_samples)
    }
}

impl Table {
    /// Refuses a closing or labelled row in which each value that was read is the sum, mean or
    /// standard deviation of those above it. An extreme or a median is also a sample's value.
    pub(super) fn refuse_summaries(
        &self,
        seen: &Summaries,
        positions: &[usize],
        dtype: DType,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let closing = seen.rows.saturating_sub(CLOSING_ROWS)..seen.rows;
        let closing = closing.map(|number| (number, seen.latest[number % CLOSING_ROWS]));
        let labelled = seen.labelled.values().map(|row| (row.number, row.start));
        let precision = if dtype == DType::F32 { 2e-7 } else { 1e-12 };
        let (first, mut columns) = (self.row_at(self.layout.start), BTreeMap::new());
        for (number, start) in BTreeMap::from_iter(closing.chain(labelled)).split_off(&2) {
            let row = self.row_at(start);
            // Zeros and gaps are no evidence, since samples have them too.
            let printed = positions.iter().enumerate().filter_map(|(column, &position)| {
                Some((column, Printed::new(row.cell(position), value(number, column))?))
            });
            let misses = printed.map(|(column, cell)| {
                let above: &mut Moments = columns.entry(column).or_default();
                (above.rows..number).for_each(|row| above.add(value(row, column)));
                Some((column, cell, above.miss(cell, precision)?))
            });
            let Some(matches) = misses.collect::<Option<Vec<_>>>() else { continue };

            let word = row.cells().find_map(label).map(|(word, _)| seen.labelled.get(word));
            let is_new = word.is_some_and(|first| first.is_none_or(|first| !first.recurs));
            let lacks = |c| row.cell(c).is_empty() && !first.cell(c).is_empty();
            let is_apart = word.is_some() || (0..self.layout.width).any(lacks);
            let chance = |&(column, cell, miss): &(usize, Printed, f64)| {
                let Moments { low, high, .. } = columns[&column];
                let width = (2.0 * miss).max(if is_apart { cell.step } else { cell.round_step });
                let is_near = |other: f64| (other - cell.value).abs() <= width / 2.0;
                // Grids and designed experiments repeat their extremes and their centre, which is
                // their mean.
                let is_regular = [low, high, low.midpoint(high)].into_iter().any(is_near);
                // A counter can equal a sum by accident, as 3 does after 0, 1 and 2.
                let next = 2.0 * value(number - 1, column) - value(number - 2, column);
                if word.is_none() && (is_regular || (next - cell.value).abs() <= 2.5 * width) {
                    return 1.0;
                }
                let near = (0..number).filter(|&row| is_near(value(row, column))).count();
                let spread = high.max(cell.value) - low.min(cell.value);
                (width / spread).max(near as f64 / number as f64).min(1.0)
            };
            let mut chances: Vec<_> = matches.iter().map(chance).collect();
            chances.sort_by(f64::total_cmp);
            let chance: f64 = chances.iter().take(MOST_INDEPENDENT_COLUMNS).product();
            let is_unlikely = is_apart && chance < CHANCE_IF_APART || number > 2 && chance < CHANCE;
            if is_unlikely || is_new && seen.has_samples && chance < 0.5 {
                return Err(self.summary_error(start));
            }
        }
        Ok(())
    }

    pub(super) fn summary_error(&self, start: usize) -> Error {
        let row = self.row_at(start);
        let line = excerpt(self.text[start..row.end].trim_end());
        let fault =
            "sums up other rows: start it with `#` or, if it is a sample, relabel or move it";
        self.cell_error(&row, 0, format_args!("{line} {fault}"))
    }
}

/// A value with the precision that it was printed to: the unit of its last digit, and of its last
/// digit other than 0.
#[derive(Clone, Copy)]
struct Printed {
    value: f64,
    step: f64,
    round_step: f64,
}

impl Printed {
    fn new(cell: &str, value: f64) -> Option<Self> {
        let mantissa = cell.split(char::is_alphabetic).next()?;
        let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
        // In f32, 0.01 is a little less.
        let magnitude = (value.abs() * 1.000_000_1).log10().floor() + 1.0;
        let step = |digits: &str| 10f64.powf(magnitude - digits.len() as f64);
        let (step, round_step) =
            (step(digits.trim_start_matches('0')), step(digits.trim_matches('0')));
        value.is_normal().then_some(Self { value, step, round_step })
    }
}

/// Running moments of the finite values at the top of a column. The sums are taken about the first
/// value, which avoids cancellation.
#[derive(Default)]
struct Moments {
    rows: usize,
    count: f64,
    first: f64,
    sum: f64,
    squares: f64,
    low: f64,
    high: f64,
}

impl Moments {
    #[inline]
    fn add(&mut self, value: f64) {
        self.rows += 1;
        if !value.is_finite() {
            return;
        } else if self.count == 0.0 {
            (self.first, self.low, self.high) = (value, value, value);
        }
        self.count += 1.0;
        self.sum += value - self.first;
        self.squares += (value - self.first).powi(2);
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }

    /// How far `cell` is from the nearest statistic, if rounding explains that much.
    fn miss(&self, cell: Printed, precision: f64) -> Option<f64> {
        let n = self.count;
        let (mean, scatter) = (self.first + self.sum / n, self.squares - self.sum.powi(2) / n);
        // A spreadsheet sums unrounded values but saves rounded ones, so rounding errors add up as
        // sqrt(n).
        let rounding = if cell.step < 1.0 { cell.step } else { 0.0 };
        let noise = n.sqrt() * (rounding + precision * self.low.abs().max(self.high.abs()));
        let deviations = [n, n - 1.0].map(|n| ((scatter / n).sqrt(), noise / n));
        let misses = [(n * mean, noise), (mean, noise / n)].into_iter().chain(deviations);
        let slack = cell.step / 2.0 + precision * cell.value.abs();
        let misses = misses.map(|(exact, noise)| ((exact - cell.value).abs(), noise));
        misses.filter(|(miss, noise)| *miss <= slack + noise).map(|(miss, _)| miss).reduce(f64::min)
    }
}
