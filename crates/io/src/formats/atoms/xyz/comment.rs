//! The second line of an extended XYZ frame: `key=value` pairs, or free text.

use tritonia_core::{DType, Result, bail, ensure};

use super::memory::{MemoryUse, NAME_BYTES};
use crate::formats::atoms::frame::{Property, Value};
use crate::formats::text::{excerpt, number};

/// The pairs of the line. A word that stands alone is a key that is true, unless no word has a
/// value: then the line is the value of `comment`.
pub(super) fn keys(line: &str, memory_use: &MemoryUse) -> Result<Vec<(String, Value)>> {
    let (mut keys, mut rest) = (Vec::new(), line.trim());
    if !rest.is_empty() && !rest.contains('=') {
        return Ok(vec![("comment".into(), rest.to_owned().into())]);
    }
    while !rest.is_empty() {
        // Free text may open a quote or a bracket and never close it.
        let (key, after) = item(rest, true).unwrap_or_else(|| bare(rest, true));
        rest = after.trim_start();
        let mut value = None;
        if let Some(next) = after.strip_prefix("= ").filter(|next| starts_pair(next)) {
            // ASE writes an empty string so.
            (value, rest) = (Some(String::new().into()), next.trim_start());
        } else if let Some(after) = rest.strip_prefix('=').map(str::trim_start) {
            let (found, after) = match item(after, false) {
                Some(found) => found,
                None if is_extended(line) => {
                    bail!("the quote or bracket after {} is not closed", excerpt(&key.text))
                }
                // It runs to the end, as in ASE.
                None => (after.to_owned().into(), ""),
            };
            (value, rest) = (Some(found), after.trim_start());
        } else if key.text.is_empty() {
            // Only a comma between pairs.
            continue;
        }
        keys.push((key.text, value.unwrap_or_else(|| "T".to_owned().into())));
        if keys.len() % 1024 == 0 {
            memory_use.check((keys.len() * NAME_BYTES) as f64)?;
        }
    }
    Ok(keys)
}

fn starts_pair(text: &str) -> bool {
    text.trim_start().split_once('=').is_some_and(|(key, _)| is_plain(key))
}

fn is_extended(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let is_key = |(at, key): (usize, &str)| line[at + key.len()..].trim_start().starts_with('=');
    ["properties", "lattice"].iter().any(|key| line.match_indices(key).any(is_key))
}

/// The key or value that starts `text`, and what follows it. Nothing, if it is left open.
fn item(text: &str, is_key: bool) -> Option<(Value, &str)> {
    let mut characters = text.char_indices();
    match characters.next() {
        Some((_, quote @ ('"' | '\''))) => {
            let mut item = String::with_capacity(text[1..].find(quote)?);
            loop {
                match characters.next()? {
                    (_, '\\') => match characters.next()?.1 {
                        'n' => item.push('\n'),
                        escaped => item.push(escaped),
                    },
                    (at, character) if character == quote => {
                        let (spelt, rest) = text.split_at(at + 1);
                        let is_kept = quote == '"' && (is_plain(&item) || spelt.contains('\\'));
                        let spelling = is_kept.then(|| spelt.into());
                        return Some((Value { text: item, spelling }, rest));
                    }
                    (_, character) => item.push(character),
                }
            }
        }
        Some((_, '[' | '{')) if !is_key => {
            let mut depth = 1;
            let (at, _) = characters.find(|&(_, character)| {
                depth += i64::from("[{".contains(character)) - i64::from("]}".contains(character));
                depth == 0
            })?;
            let (array, rest) = text.split_at(at + 1);
            // Brackets may be only the start of a word, as in `[Na+].[Cl-]`.
            let (tail, rest) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
            Some(match tail {
                "" | "," | ";" => {
                    (Value { text: array.into(), spelling: Some(array.into()) }, rest)
                }
                _ => ([array, tail].concat().into(), rest),
            })
        }
        _ => Some(bare(text, is_key)),
    }
}

fn bare(text: &str, is_key: bool) -> (Value, &str) {
    let end = text.find(|c: char| c.is_whitespace() || is_key && c == '=').unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    // Plain XYZ comments often read `i = 1, E = -2.5`.
    let short = word.trim_end_matches([',', ';']);
    let is_separated = short.len() < word.len() && (is_key || number(short).is_some());
    (if is_separated { short } else { word }.to_owned().into(), rest)
}

/// The empty columns that a `Properties` value declares, as `name:type:width` for each.
pub(super) fn columns(properties: &str, memory_use: &MemoryUse) -> Result<Vec<(String, Property)>> {
    memory_use.check((properties.len() / ":a:R:1".len() * NAME_BYTES) as f64)?;
    let fields: Vec<&str> = properties.trim_end_matches([',', ';']).split(':').collect();
    let (triples, rest) = fields.as_chunks();
    ensure!(rest.is_empty(), "Properties {} is not a list of name:type:width", excerpt(properties));
    let column = |&[name, kind, width]: &[&str; 3]| {
        let dtype = match kind {
            "R" | "r" => Some(DType::F64),
            "I" | "i" => Some(DType::I64),
            "L" | "l" => Some(DType::Bool),
            "S" | "s" => None,
            _ => bail!("Properties: the type {} is not R, I, L or S", excerpt(kind)),
        };
        let Ok(width @ 1..) = width.parse::<usize>() else {
            bail!("Properties: {} is not a number of columns", excerpt(width))
        };
        Ok((name.to_owned(), Property { dtype, width, numbers: Vec::new(), words: Vec::new() }))
    };
    triples.iter().map(column).collect()
}

/// The letter that declares a column of this type.
pub(super) fn letter(dtype: Option<DType>) -> char {
    match dtype {
        None => 'S',
        Some(DType::I64) => 'I',
        Some(DType::Bool) => 'L',
        Some(_) => 'R',
    }
}

/// A key's value as it is to be written.
pub(super) fn value(Value { text, spelling }: &Value) -> String {
    spelling.as_deref().map_or_else(|| quoted(text), str::to_owned)
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.:+-".contains(c))
}

/// Text that reads back as one item.
pub(super) fn quoted(text: &str) -> String {
    if is_plain(text) {
        return text.into();
    }
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
