//! Finds names in a header, where letter case and units may differ.

use std::collections::BTreeMap;

const OPENING: [char; 3] = ['(', '[', '\u{ff08}'];
const CLOSING: [char; 3] = [')', ']', '\u{ff09}'];
/// COMSOL puts the time after the unit: `T (K) @ t=0.1`.
const AT: &str = " @ ";

/// Names count as equal if this gives the same for both.
pub type Spelling = fn(&str) -> String;

/// The columns that `name` may mean: those that have it in the first of `spellings` that fits any.
/// In each spelling, a whole name goes before one that is cut at its bracket or its `@` part.
pub fn candidates(header: &[String], name: &str, spellings: &[Spelling]) -> Vec<usize> {
    let short_forms = |own: &str| {
        let (head, at) = own.split_at(own.find(AT).unwrap_or(own.len()));
        let start = head.split(OPENING).next().unwrap_or(head).trim();
        [start.to_owned(), start.to_owned() + at]
    };
    for spelling in spellings {
        let wanted = spelling(name);
        let is_whole = |own: &str| spelling(own) == wanted;
        let is_cut = |own: &str| short_forms(own).iter().any(|short| is_whole(short));
        for fits in [&is_whole as &dyn Fn(&str) -> bool, &is_cut] {
            let found: Vec<_> = (0..header.len()).filter(|&place| fits(&header[place])).collect();
            if !found.is_empty() {
                return found;
            }
        }
    }
    Vec::new()
}

/// Where `header` has each of `names`, if at one place. Closer spellings are paired first, so that
/// `T` and `t` stay apart.
pub fn matched(names: &[String], header: &[String]) -> Vec<Option<usize>> {
    let (mut found, mut taken) = (vec![None; names.len()], vec![false; header.len()]);
    for key in [exact, stem, loose, loose_stem] {
        let free = places(header, key, |position| !taken[position]);
        for (key, wanted) in places(names, key, |position| found[position].is_none()) {
            if let ([wanted], Some([only])) = (&wanted[..], free.get(&key).map(Vec::as_slice)) {
                (found[*wanted], taken[*only]) = (Some(*only), true);
            }
        }
    }
    found
}

fn places(
    names: &[String],
    key: Spelling,
    is_free: impl Fn(usize) -> bool,
) -> BTreeMap<String, Vec<usize>> {
    let mut places = BTreeMap::<_, Vec<_>>::default();
    for (position, name) in names.iter().enumerate().filter(|(position, _)| is_free(*position)) {
        places.entry(key(name)).or_default().push(position);
    }
    places
}

/// The spelling of a name as it is written.
pub fn exact(name: &str) -> String {
    name.into()
}

/// The spelling without regard to letter case, `_` and `-`, or the `%` of a comment.
pub fn loose(name: &str) -> String {
    name.trim_start_matches('%').trim().to_lowercase().replace(['_', '-'], " ")
}

/// A name without its unit.
pub fn stem(name: &str) -> String {
    let rest = name.find(AT).map_or("", |at| &name[at..]);
    with_unit(name).map_or(name.into(), |(stem, _)| stem.to_owned() + rest)
}

/// Both [`stem`] and [`loose`].
pub fn loose_stem(name: &str) -> String {
    loose(&stem(name))
}

/// A name and the unit in the brackets that end it. `x[0]` has an index, and no unit.
pub fn with_unit(name: &str) -> Option<(&str, &str)> {
    let name = name.split(AT).next()?;
    let (inner, mut depth) = (name.trim().strip_suffix(CLOSING)?, 1);
    let start = inner.rfind(|character| {
        depth += i32::from(CLOSING.contains(&character)) - i32::from(OPENING.contains(&character));
        depth == 0
    })?;
    let (stem, unit) = (&inner[..start], inner[start..].strip_prefix(OPENING)?);
    let is_index = !stem.ends_with(' ') && unit.chars().all(|c| c.is_ascii_digit() || c == ',');
    (!stem.is_empty() && !is_index).then(|| (stem.trim_end(), unit))
}

/// A name with a `suffix` before its unit.
pub fn with_suffix(name: &str, suffix: &str) -> String {
    let (stem, rest) = name.split_at(
        with_unit(name)
            .and_then(|(stem, _)| Some(name.find(stem)? + stem.len()))
            .unwrap_or(name.len()),
    );
    format!("{stem}{suffix}{rest}")
}

/// A name or a label as a table's cell, with a `'` before one that a spreadsheet would take for a formula.
pub fn as_text(words: &str) -> String {
    let is_formula = words.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{words}") } else { words.to_owned() }
}
