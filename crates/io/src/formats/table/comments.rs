//! Refuses comments that may hide data: a sample whose label starts with `#`, or a header with the
//! columns in another order.

use tritonia_core::{Result, bail, ensure};

use super::Table;
use super::cell::is_digits;
use super::rows::comment;
use crate::formats::text::{excerpt, line_of};

impl Table {
    /// The lines from byte `first` on, each with where it starts.
    pub(super) fn lines(&self, first: usize) -> impl Iterator<Item = (usize, &str)> {
        self.text[first..].split_inclusive('\n').scan(first, |end, line| {
            *end += line.len();
            Some((*end - line.len(), line.trim_end_matches('\n')))
        })
    }

    /// Refuses a comment below the header that may be a sample, or is another header.
    pub(super) fn check_comments(&self) -> Result<()> {
        let layout = &self.layout;
        let first = layout.above.filter(|_| !layout.names.is_empty()).unwrap_or(layout.start);
        if !self.text[first..].contains('#') && !self.text[first..].contains('%') {
            return Ok(());
        }
        // Only where rows have text labels: in a table of numbers, `#3` is a row that was commented
        // out.
        for (start, line) in self.lines(first).filter(|_| layout.has_text_ids) {
            let is_mark = |c: char| layout.separator.map_or(c.is_whitespace(), |s| c == s.into());
            let mut cells =
                line.split(is_mark).filter(|c| layout.separator.is_some() || !c.is_empty());
            let id = cells.next().unwrap_or_default().trim();
            let is_id = id.strip_prefix('#').is_some_and(is_digits);
            ensure!(
                !is_id || 1 + cells.count() < layout.least_width,
                "row {}: {} may label a sample or start a comment: put it in double quotes, or a \
                 blank after the `#`",
                line_of(&self.text, start),
                excerpt(id)
            );
        }
        self.check_later_headers(self.names())
    }

    fn check_later_headers(&self, names: &[String]) -> Result<()> {
        let names = Names::new(names, self.layout.width);
        for (start, line) in self.lines(self.layout.start) {
            let Some(words) = comment(line).map(words) else { continue };
            // A header has at most one word more than the names, such as `columns:`. A longer line
            // is prose.
            if words.len() <= names.most_words + 1 && names.are_shuffled_in(&words) {
                bail!(
                    "line {}: {} has the columns in another order than the rows above it: give all \
                     rows one order",
                    line_of(&self.text, start),
                    excerpt(line)
                );
            }
        }
        Ok(())
    }

    /// For a table without a header, whose columns are taken to be `names`: refuses it if its
    /// titles or comments have them in another order.
    #[doc(hidden)]
    pub fn check_order(&self, names: &[String]) -> Result<()> {
        let (above, known) =
            (&self.text[..self.layout.start], Names::new(names, self.layout.width));
        // Each name may have a line of its own.
        let mut lines = above.lines().chain([above]);
        if let Some(line) = lines.find(|line| known.are_shuffled_in(&words(line))) {
            bail!(
                "{} has the columns in another order than the model's {}: name them in a header \
                 just above the numbers, or pick them by number with `columns`",
                excerpt(line.trim()),
                excerpt(&names.join(", "))
            );
        }
        self.check_later_headers(names)
    }
}

/// The words of a text, without what numbers the columns and what stands in brackets behind one.
fn words(text: &str) -> Vec<&str> {
    let (mut depth, mut has_word) = (0usize, false);
    let is_gap = move |c: char| {
        match c {
            '(' | '[' if has_word => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            ':' | '=' => has_word = false,
            '\n' => (depth, has_word) = (0, false),
            _ => has_word |= c.is_alphabetic(),
        }
        depth > 0 || !c.is_alphanumeric()
    };
    let is_filler =
        |word: &str| ["col", "column", "and"].iter().any(|w| w.eq_ignore_ascii_case(word));
    let is_word = |word: &&str| word.starts_with(char::is_alphabetic) && !is_filler(word);
    text.split(is_gap).filter(is_word).collect()
}

/// The names of columns from left to right, as words.
struct Names<'a> {
    names: Vec<Vec<&'a str>>,
    /// The words that a header of the whole table would have.
    most_words: usize,
}

impl<'a> Names<'a> {
    fn new(names: &'a [String], width: usize) -> Self {
        let names: Vec<_> =
            names.iter().map(|name| words(name)).filter(|w| !w.is_empty()).collect();
        let most_words =
            names.iter().map(Vec::len).sum::<usize>() + width.saturating_sub(names.len());
        Self { names, most_words }
    }

    /// Whether `words` has all the names side by side, in another order.
    fn are_shuffled_in(&self, words: &[&str]) -> bool {
        let mut found: Vec<(usize, usize)> = Vec::new();
        let (mut at, mut taken) = (0, vec![false; self.names.len()]);
        while at < words.len() {
            let fits = |&n: &usize| {
                let own = words[at..].get(..self.names[n].len());
                own.is_some_and(|own| {
                    own.iter().zip(&self.names[n]).all(|(a, b)| a.eq_ignore_ascii_case(b))
                })
            };
            // The longest name wins, then the one in the same letter case, then the first.
            let rank = |&n: &usize| (self.names[n].len(), words[at..].starts_with(&self.names[n]));
            let free = (0..self.names.len()).rev().filter(|&n| !taken[n]);
            let Some(name) = free.filter(fits).max_by_key(rank) else {
                at += 1;
                continue;
            };
            found.push((name, at));
            taken[name] = true;
            at += self.names[name].len();
            if found.len() == self.names.len() {
                return at - found[0].1 <= self.most_words && !found.is_sorted();
            }
        }
        false
    }
}
