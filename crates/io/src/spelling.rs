//! Suggestions for misspelt names.

const LONGEST_COMPARED: usize = 100;

/// The name that is only a slip away from `word`, if there is one.
pub fn closest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    // The distance takes time and memory by the product of the lengths.
    let is_short = |text: &str| text.len() <= LONGEST_COMPARED;
    let comparable = names.iter().filter(|name| is_short(name) && is_short(word));
    let scored = comparable.map(|&name| (strsim::damerau_levenshtein(word, name), name));
    scored
        .min()
        .filter(|&(edits, _)| edits <= (word.chars().count() / 3).max(1))
        .map(|(_, name)| name)
}

/// The name that `word` was probably meant to be, or else all of them.
pub fn hint(word: &str, names: &[&str], what: &str) -> String {
    match closest(word, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the {what} are {}", names.join(", ")),
    }
}
