//! The names of columns: reading them from a line, and finding one.

use tritonia_core::{Result, bail, ensure};

use super::cell::{is_bracketed, is_caption, is_word, trimmed};
use super::cfd_headers;
use super::preview::{Preview, Row};
use super::rows::{Rows, comment, groups};
use crate::formats::column_names::{candidates, exact, loose};
use crate::formats::text::excerpt;

/// Words that join those of a sentence.
const LINKS: &str = "an and are at by for from in is of on the to using versus vs was with";
/// Words that speak of a file rather than of a quantity.
const TOPICS: &str = "my the this these data file results values created exported generated";

/// Names from words. A unit in brackets, and COMSOL's `@ t=0.1, k=2`, belong to the name before.
pub(super) fn joined<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for word in words {
        let continues = |name: &str| {
            let is_bare = name.starts_with(char::is_alphabetic) && !name.ends_with([')', ']']);
            let is_unfinished = name.ends_with(['@', ',', ';', ':']) && name.contains(" @");
            word == "@" || is_unfinished || is_bare && is_bracketed(word)
        };
        match names.last_mut() {
            Some(name) if continues(name) => name.extend([" ", word]),
            _ => names.push(word.to_owned()),
        }
    }
    names.iter().map(|name| trimmed(name.trim_end_matches(',')).to_owned()).collect()
}

/// The names above `width` columns that blanks separate: its words, or what wider gaps set apart.
pub(super) fn between_blanks(line: &str, width: usize) -> Option<Vec<String>> {
    let words = joined(groups(line, &[]).take_while(|&word| word != "#"));
    let parts = line.split('\t').flat_map(|part| part.split("  ")).map(trimmed);
    let aligned = parts.filter(|name| !name.is_empty() && width > 1).map(str::to_owned).collect();
    [words, aligned].into_iter().find(|names| names.len() == width)
}

/// Whether a line is a setting such as `dt = 0.1` or `Author: N.`, or a sentence.
pub(super) fn is_prose(line: &str) -> bool {
    // What a tab, two blanks or a quote sets apart is a name, unless the first part is a key.
    let line = line.trim();
    let first = line.split(['\t', '"']).flat_map(|part| part.split("  ")).next().unwrap_or(line);
    let words = joined(groups(first, &[]));
    let is_among = |list: &str, word: &str| list.split(' ').any(|own| own == word);
    let assigns = |word: &String| word.split(['(', '[', '@']).take(1).any(|s| s.contains('='));
    let is_setting =
        words.first().is_some_and(assigns) || words.iter().any(|w| w == "=" || w.ends_with(':'));
    let is_linked = words.windows(3).any(|three| is_among(LINKS, &three[1]))
        && !["bx by", "from to", "in out"].iter().any(|pair| line.contains(pair));
    let has_topic = words.len() > 1 && words.iter().any(|w| is_among(TOPICS, &w.to_lowercase()));
    is_setting || first == line && (is_linked || has_topic)
}

/// Whether only the first of several long words has a capital, as in `Simulation results`.
fn is_heading(line: &str) -> bool {
    let is_long = |word: &str| word.len() > 3 && word.chars().all(char::is_lowercase);
    let Some((first, rest)) = line.trim().split_once(' ') else { return false };
    first != "Time"
        && first.starts_with(char::is_uppercase)
        && is_long(&first.to_lowercase())
        && rest.split(' ').all(is_long)
}

/// The names in the comments above the first `row` of data: in the last, or above their units.
pub(super) fn commented(preview: &Preview, row: &Row) -> Option<Vec<String>> {
    let above = &preview.text[..row.start];
    let is_filled = |line: &&str| line.contains(char::is_alphanumeric);
    let mut comments = above.lines().rev().filter_map(comment).filter(is_filled).peekable();
    if let Some(names) = cfd_headers::openfoam_names(above, comments.peek()?, row.line) {
        return Some(names).filter(|names| names.len() == preview.width);
    }
    let mut headers = comments.map(|line| in_comment(preview, line.trim_start_matches(' ')));
    let last = headers.next()??;
    let is_units = is_caption(&last, &preview.numeric);
    Some(headers.next().flatten().filter(|_| is_units).unwrap_or(last))
}

fn in_comment(preview: &Preview, line: &str) -> Option<Vec<String>> {
    let (width, mut rows) = (preview.width, Rows::new(line, 0, preview.separator));
    let names = if preview.separator.is_some() && rows.advance() && rows.width() >= width {
        let margin = usize::from(rows.width() > width && rows.cell(0).is_empty());
        let is_whole = rows.cells().skip(margin + width).all(str::is_empty);
        let is_remark =
            (line.contains(", ") || rows.cell(0).contains([':', '='])) && is_prose(line);
        let names = rows.cells().skip(margin).take(width).map(str::to_owned);
        (is_whole && !is_remark).then(|| names.collect())?
    } else {
        let has_blanks = matches!(preview.separator, None | Some(b'\t'));
        between_blanks(line, width)
            .filter(|_| has_blanks && !is_prose(line) && !is_heading(line))?
    };
    names.iter().all(|name| name.is_empty() || is_word(name)).then_some(names)
}

/// Where `name` is: exactly, then without its unit or `@` part, then without regard to case or `_`.
pub(super) fn position(names: &[String], name: &str) -> Result<usize> {
    ensure!(!names.is_empty(), "no header names a column `{name}`: pick columns by number");
    match candidates(names, name, &[exact, loose])[..] {
        [] => {}
        [only] => return Ok(only),
        [a, b, ..] => bail!("`{name}` may be column {} or {}: use a number", a + 1, b + 1),
    }
    let names: Vec<_> = names.iter().map(|name| excerpt(name)).collect();
    bail!("there is no column `{name}`: the header has {}", names.join(", "))
}
