//! Telling rows that sum up others from samples.

use super::rows::Rows;

/// Labels of summaries, wherever they stand.
const SURE: &str = "total totals subtotal sum mean median variance std stdev stddev";
/// Labels that are also names and grades. They mark a summary only once, at the end of a table.
const LIKELY: [&str; 11] = [
    "average", "avg", "sd", "min", "max", "minimum", "maximum", "count", "overall", "grand",
    "standard",
];

#[derive(Default)]
pub(super) struct Summaries {
    /// Where the first row with a sure label starts, and the first of the latest labelled rows.
    sure: Option<usize>,
    closing: Option<usize>,
    /// How often each likely label has come, and last how often none has.
    counts: [usize; LIKELY.len() + 1],
    has_samples: bool,
}

impl Summaries {
    /// Takes note of a row, and says whether it is surely a summary. One that leaves the column
    /// of `labels` empty may be one too.
    #[inline]
    pub(super) fn note(&mut self, row: &Rows, labels: Option<usize>) -> bool {
        let mut likely = labels.filter(|&c| row.cell(c).is_empty()).map(|_| LIKELY.len());
        let mut is_sure = false;
        for label in row.cells().take_while(|cell| !cell.starts_with(|c| ('-'..='9').contains(&c)))
        {
            let (word, rest) = label.split_at(label.find([' ', '(', ':']).unwrap_or(label.len()));
            let is = |own: &str| own.eq_ignore_ascii_case(word.trim_end_matches('.'));
            // `Total` is a summary, but `Total energy` may be a sample.
            let is_listed = SURE.split(' ').any(is);
            is_sure |= is_listed && !rest.trim_start().starts_with(char::is_alphanumeric);
            likely =
                LIKELY.into_iter().position(is).or(is_listed.then_some(LIKELY.len())).or(likely);
        }
        let is_new = likely.is_some_and(|nth| {
            self.counts[nth] += 1;
            self.counts[nth] == 1 || self.closing.is_some()
        });
        self.sure = self.sure.or(is_sure.then_some(row.start));
        self.closing = (is_sure || is_new).then(|| self.closing.unwrap_or(row.start));
        self.has_samples |= likely.is_none();
        is_sure
    }

    /// Where the first summary starts. Where all rows have such labels, they are categories.
    pub(super) fn first(&self) -> Option<usize> {
        self.sure.into_iter().chain(self.closing).min().filter(|_| self.has_samples)
    }
}
