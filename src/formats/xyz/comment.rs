//! The second line of an extended XYZ frame: `key=value` pairs, or free text.

use tritonia_core::{bail, ensure};

use crate::formats::frame::Property;
use crate::formats::text::excerpt;
use crate::{DType, Result};

/// The pairs of the line. A word that stands alone is a key that is true, unless no word has a value.
pub(super) fn keys(line: &str) -> Result<Vec<(String, String)>> {
    let mut keys = Vec::new();
    let mut rest = if line.contains('=') { line.trim() } else { "" };
    while !rest.is_empty() {
        // Free text may open a quote and never close it.
        let (key, after) = item(rest, true).unwrap_or_else(|| bare(rest, true));
        rest = after.trim_start();
        let mut value = "T".to_owned();
        if let Some(after) = rest.strip_prefix('=') {
            let Some((text, after)) = item(after.trim_start(), false) else {
                bail!("the quote or bracket after {} is not closed", excerpt(&key))
            };
            (value, rest) = (text, after.trim_start());
        }
        keys.push((key, value));
    }
    Ok(keys)
}

/// The key or value that starts `text`, and what follows it. Nothing, if it is left open.
fn item(text: &str, is_key: bool) -> Option<(String, &str)> {
    let mut characters = text.char_indices();
    match characters.next() {
        Some((_, quote @ ('"' | '\''))) => {
            let mut item = String::with_capacity(text[1..].find(quote)?);
            loop {
                match characters.next()? {
                    (_, '\\') => item.push(characters.next()?.1),
                    (at, character) if character == quote => return Some((item, &text[at + 1..])),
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
            Some((text[..=at].to_owned(), &text[at + 1..]))
        }
        _ => Some(bare(text, is_key)),
    }
}

fn bare(text: &str, is_key: bool) -> (String, &str) {
    let end = text.find(|c: char| c.is_whitespace() || is_key && c == '=').unwrap_or(text.len());
    // Plain XYZ comments often read `i = 1, E = -2.5`.
    (text[..end].trim_end_matches([',', ';']).to_owned(), &text[end..])
}

/// The empty columns that a `Properties` value declares, as `name:type:width` for each.
pub(super) fn columns(properties: &str) -> Result<Vec<(String, Property)>> {
    let fields: Vec<&str> = properties.split(':').collect();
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

/// A key's value as it is to be written. An array keeps its brackets bare, or it would become text.
pub(super) fn value(text: &str) -> String {
    let is_whole = || item(text, false).is_some_and(|(_, rest)| rest.is_empty());
    if text.starts_with(['[', '{']) && is_whole() { text.into() } else { quoted(text) }
}

/// Text that reads back as one item.
pub(super) fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_.:+-".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
