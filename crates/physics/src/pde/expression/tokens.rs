//! Splits an expression into numbers, names and signs.

use std::ops::Range;

use tritonia_core::Result;

use crate::pde::Text;

/// Far more than a manufactured solution from a computer algebra system needs.
const LONGEST_BYTES: usize = 50_000;

/// Each spelling of a sign, longest first, and the sign.
const SIGNS: [(&str, &str); 18] = [
    ("**", "^"),
    ("==", "="),
    ("<=", "<="),
    (">=", ">="),
    ("+", "+"),
    ("-", "-"),
    ("\u{2212}", "-"),
    ("*", "*"),
    ("\u{b7}", "*"),
    ("\u{d7}", "*"),
    ("/", "/"),
    ("^", "^"),
    ("=", "="),
    ("<", "<"),
    (">", ">"),
    ("(", "("),
    (")", ")"),
    (",", ","),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind<'a> {
    Number(f64),
    Name(&'a str),
    Sign(&'a str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind<'a>,
    pub span: Range<usize>,
}

/// The tokens of `text`, the last of which is [`Kind::End`].
pub(super) fn tokens(text: &Text) -> Result<Vec<Token<'_>>> {
    let all = text.as_str();
    if all.len() > LONGEST_BYTES {
        return Err(text.error(format_args!(
            "the expression has {} bytes, and the limit is {LONGEST_BYTES}",
            all.len()
        )));
    }
    let (mut tokens, mut rest) = (Vec::new(), all.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = all.len() - rest.len();
        let (kind, length) = if first.is_ascii_digit() || first == '.' {
            let length = number_length(rest);
            let number = rest[..length].replace(['d', 'D'], "e").parse().ok();
            let number = number.filter(|number: &f64| number.is_finite());
            let fault = || text.error_at(start..start + length, "this is not a finite number");
            (Kind::Number(number.ok_or_else(fault)?), length)
        } else if let length @ 1.. = name_length(rest) {
            let word = &rest[..length];
            (if matches!(word, "and" | "or") { Kind::Sign(word) } else { Kind::Name(word) }, length)
        } else if let Some((spelt, sign)) = SIGNS.iter().find(|(spelt, _)| rest.starts_with(spelt))
        {
            (Kind::Sign(sign), spelt.len())
        } else {
            return Err(text.error_at(start..start + first.len_utf8(), stray(first)));
        };
        tokens.push(Token { kind, span: start..start + length });
        rest = rest[length..].trim_start();
    }
    let end = all.trim_end().len();
    tokens.push(Token { kind: Kind::End, span: end..end });
    Ok(tokens)
}

/// The bytes of the name that `text` starts with: a letter, then letters, digits and `_`.
pub(super) fn name_length(text: &str) -> usize {
    if !text.starts_with(char::is_alphabetic) {
        return 0;
    }
    let continues = |c: char| c.is_alphabetic() || c.is_ascii_digit() || c == '_';
    text.len() - text.trim_start_matches(continues).len()
}

/// An exponent may start with Fortran's `d`.
fn number_length(text: &str) -> usize {
    let digit = |c: char| c.is_ascii_digit();
    let rest = text.trim_start_matches(|c| digit(c) || c == '.');
    let exponent = rest.strip_prefix(['e', 'E', 'd', 'D']);
    let exponent = exponent.map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    let exponent = exponent.filter(|rest| rest.starts_with(digit));
    text.len() - exponent.map_or(rest, |rest| rest.trim_start_matches(digit)).len()
}

fn stray(character: char) -> String {
    let advice = match character {
        '[' | ']' | '{' | '}' => ": use round brackets, and write a derivative as in u_xx",
        '\'' | '\u{2202}' | '\u{2207}' | '_' => {
            ": write a derivative as in u_xx, diff(k*u_x, x) or grad(u)"
        }
        '\u{b2}' | '\u{b3}' => ": write a power as in x^2",
        '&' | '|' => ": write `and`, `or` or abs(x)",
        _ => "",
    };
    format!("{character:?} has no meaning in an expression{advice}")
}
