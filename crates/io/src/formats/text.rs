//! Numbers, words and lines, as all text formats have them.

use std::borrow::Cow;
use std::fmt::Display;

use tritonia_core::{Error, Result};

/// Room for any number that a program prints.
const LONGEST_NUMBER: usize = 64;
const LONGEST_WORD: usize = 4 * LONGEST_NUMBER;
/// Enough for the lines that tell the text formats apart.
const BYTES_TO_RECOGNISE: usize = 8 << 10;

/// The start of a file as text, from which its format is recognised.
pub(super) fn start(bytes: &[u8]) -> Cow<'_, str> {
    crate::files::text(&bytes[..bytes.len().min(BYTES_TO_RECOGNISE)])
}

/// The number that a word spells, also as Fortran does: `1.0D+00`, or `1.0-100` without a letter.
#[inline]
pub fn number(word: &str) -> Option<f64> {
    let parsed = with_d_exponent(word).or_else(|| word.parse().ok());
    let value = parsed.or_else(|| respelled(word, '.'))?;
    // `1e999` parses as infinity, which is not what it says.
    (!value.is_infinite() || word.ends_with(char::is_alphabetic)).then_some(value)
}

/// A fast path for `1.0D+00`, since Fortran writes whole files in that form.
#[inline]
fn with_d_exponent(word: &str) -> Option<f64> {
    let letter = word.bytes().rev().take(5).position(|byte| byte == b'D')?;
    let mut plain = [0; LONGEST_NUMBER];
    let plain = plain.get_mut(..word.len())?;
    plain.copy_from_slice(word.as_bytes());
    plain[word.len() - 1 - letter] = b'e';
    str::from_utf8(plain).ok()?.parse().ok()
}

/// Parses a word after putting this decimal mark, Fortran's exponents and a typeset minus sign
/// into Rust's spelling.
pub(super) fn respelled(word: &str, decimal_mark: char) -> Option<f64> {
    let mut plain = [0; LONGEST_NUMBER];
    let (mut len, mut has_mark) = (0, false);
    for (position, character) in word.char_indices() {
        let byte = match character {
            '0'..='9' | '+' | '-' => character as u8,
            'e' | 'E' | 'd' | 'D' | 'q' | 'Q' => b'e',
            '\u{2212}' => b'-',
            _ if character == decimal_mark => b'.',
            _ => return None,
        };
        has_mark |= byte == b'.';
        let is_sign = byte == b'+' || byte == b'-';
        if is_sign && has_mark && word.len() - position == 4 && plain[len - 1] != b'e' {
            *plain.get_mut(len)? = b'e';
            len += 1;
        }
        *plain.get_mut(len)? = byte;
        len += 1;
    }
    str::from_utf8(&plain[..len]).ok()?.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Text from a file as a message shows it: quoted, short, and without control characters.
pub fn excerpt(text: &str) -> String {
    let shown: String = text.chars().take(40).collect();
    let more = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{more}`", printable(&shown))
}

/// Text with its control characters written as escapes.
pub(super) fn printable(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(show).collect()
}

/// The number, from 1, of the line that holds this byte.
pub(super) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// Reads a text by lines or by words, and knows where it is.
pub(super) struct Scanner<'a> {
    text: &'a str,
    position: usize,
    /// Where the last line or word started. Lines are counted only for an error.
    mark: usize,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, position: 0, mark: 0 }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// An error on the line that was read last.
    pub(super) fn error(&self, message: impl Display) -> Error {
        self.locate(Error::new(message))
    }

    /// Puts the line that was read last before an error's message.
    pub(super) fn locate(&self, error: Error) -> Error {
        error.within(format_args!("line {}", line_of(self.text, self.mark)))
    }

    /// The rest of the current line, which should hold `what`.
    pub(super) fn line(&mut self, what: impl Display) -> Result<&'a str> {
        let rest = self.rest();
        if rest.is_empty() {
            return Err(self.error(format_args!("the file is cut short, before {what}")));
        }
        let line = rest.split_once('\n').map_or(rest, |(line, _)| line);
        self.mark = self.position;
        self.position += rest.len().min(line.len() + 1);
        Ok(line)
    }

    /// Moves to the next word, and says whether there is one.
    pub(super) fn skip_blanks(&mut self) -> bool {
        self.position = self.text.len() - self.rest().trim_ascii_start().len();
        self.position < self.text.len()
    }

    /// The next line that is not blank.
    pub(super) fn filled_line(&mut self, what: impl Display) -> Result<&'a str> {
        self.skip_blanks();
        self.line(what)
    }

    /// The `N` numbers that start the next line that is not blank, and the words after them.
    pub(super) fn row<const N: usize>(&mut self, what: &str) -> Result<([f64; N], Vec<&'a str>)> {
        let line = self.filled_line(what)?;
        let mut words = line.split_whitespace();
        let mut row = [0.0; N];
        for value in &mut row {
            let parsed = words.next().and_then(number).filter(|value| value.is_finite());
            *value = parsed.ok_or_else(|| self.unexpected(what, line))?;
        }
        Ok((row, words.collect()))
    }

    pub(super) fn unexpected(&self, what: &str, found: &str) -> Error {
        self.error(format_args!("expected {what}, but found {}", excerpt(found.trim())))
    }

    /// The product of declared lengths, if the rest of the text has room for so many values.
    pub(super) fn room_for(&self, lengths: &[usize], what: &str) -> Result<usize> {
        let count = lengths.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
        count.filter(|&count| count <= self.rest().len().div_ceil(2)).ok_or_else(|| {
            let lengths: Vec<_> = lengths.iter().map(usize::to_string).collect();
            self.error(format_args!(
                "{} {what} are declared, but only {} bytes follow: the file is cut short or corrupt",
                lengths.join(" x "),
                self.rest().len()
            ))
        })
    }

    /// Appends the next `count` numbers, however they are spread over lines.
    pub(super) fn numbers(&mut self, count: usize, values: &mut Vec<f64>) -> Result<()> {
        values.reserve(self.room_for(&[count], "values")?);
        let mut previous = "";
        for done in 0..count {
            if !self.skip_blanks() {
                let message = format!("the file is cut short after {done} of {count} values");
                return Err(self.error(message));
            }
            self.mark = self.position;
            let rest = self.rest();
            // A line of joined numbers must not be searched to its end for each of them.
            let ahead = rest.get(..LONGEST_WORD).unwrap_or(rest);
            let end = ahead.bytes().position(|byte| byte.is_ascii_whitespace());
            let mut word = &ahead[..end.unwrap_or(ahead.len())];
            let value = number(word).filter(|_| word.len() < LONGEST_WORD).or_else(|| {
                word = first_of_joined(word)?;
                number(word)
            });
            let Some(value) = value else {
                let word = excerpt(word);
                let message = format!("{word} is not a number (value {} of {count})", done + 1);
                return Err(self.error(message));
            };
            if word.len() == rest.len() && is_cut(word, previous) {
                return Err(self.error("the file is cut short inside its last number"));
            }
            values.push(value);
            self.position += word.len();
            previous = word;
        }
        Ok(())
    }
}

/// The first number of a word such as `0.1E+01-0.2E+01`: fixed-width output leaves no blank before
/// a minus sign.
fn first_of_joined(word: &str) -> Option<&str> {
    let starts_number = |at: usize| word[at + 1..].bytes().take(2).any(|byte| byte == b'.');
    let (at, _) = word.match_indices('-').find(|&(at, _)| at > 0 && starts_number(at))?;
    Some(&word[..at])
}

/// Whether the word that ends a file lacks the end of an exponent that the one before it has.
fn is_cut(last: &str, previous: &str) -> bool {
    let fraction = |word: &str| word.find('.').map_or(0, |point| word.len() - point);
    previous.contains(['E', 'D']) && fraction(last) < fraction(previous)
}
