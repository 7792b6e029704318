//! Telling rows that sum up others from samples.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::rows::Rows;

/// Labels of summaries, wherever they stand.
const SURE: &str =
    "total totals subtotal sum mean avg median variance std stdev stddev summe mittelwert";
/// Labels that are also names and grades. They mark a summary only if new, at the end of a table.
const LIKELY: &str = "average min max minimum maximum range count sd sem overall grand standard";
static KNOWN: LazyLock<Vec<&str>> =
    LazyLock::new(|| SURE.split(' ').chain(LIKELY.split(' ')).collect());

#[derive(Default)]
pub(super) struct Summaries {
    /// Where the first row with a sure label starts, and the run of new labels that is going on.
    sure: Option<usize>,
    closing: Option<usize>,
    seen: BTreeSet<&'static str>,
    has_samples: bool,
}

impl Summaries {
    /// Takes note of a row, and says whether it is surely a summary. One that leaves the column
    /// of `labels` empty may be one too.
    #[inline]
    pub(super) fn note(&mut self, row: &Rows, labels: Option<usize>) -> bool {
        let mut found = labels.filter(|&c| row.cell(c).is_empty()).map(|_| "");
        let mut is_sure = false;
        let is_text = |cell: &&str| !matches!(cell.as_bytes(), [b'-'..=b'9', ..]);
        for label in row.cells().take_while(is_text) {
            let (word, rest) = label.split_at(label.find([' ', '(', ':']).unwrap_or(label.len()));
            let word = word.trim_end_matches('.');
            let mut known = KNOWN.iter().copied();
            let Some(own) = known.find(|own| own.eq_ignore_ascii_case(word)) else { continue };
            // `Total` is a summary, but `Total energy` may be a sample.
            is_sure |= SURE.split(' ').any(|sure| sure == own)
                && !rest.trim().starts_with(char::is_alphanumeric);
            found = Some(own);
        }
        let is_closing = found.is_some_and(|own| self.seen.insert(own) || self.closing.is_some());
        self.sure = self.sure.or(is_sure.then_some(row.start));
        self.closing = is_closing.then(|| self.closing.unwrap_or(row.start));
        self.has_samples |= found.is_none();
        is_sure
    }

    /// Where the first summary starts. Where all rows have such labels, they are categories.
    pub(super) fn first(&self) -> Option<usize> {
        self.sure.into_iter().chain(self.closing).min().filter(|_| self.has_samples)
    }
}
