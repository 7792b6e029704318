//! What a user wrote, and messages that point into it.

use std::fmt::{self, Display};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tritonia_core::Error;

/// How many characters a message shows on each side of a fault.
const CONTEXT: usize = 50;

/// A name or an expression. Any string converts into it.
///
/// [`Text::at`] adds the place where it was written, for a program that reads problems from files.
#[derive(Clone, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub struct Text {
    text: String,
    place: Option<String>,
}

impl Text {
    /// Messages about this text will start with `place`.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { place: Some(place.to_string()), ..self }
    }

    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Other words, from the same place.
    pub(super) fn reworded(&self, text: String) -> Self {
        Self { text, place: self.place.clone() }
    }

    /// Its start, on one line.
    pub(super) fn brief(&self) -> String {
        let mut line = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(CONTEXT) {
            line.replace_range(end.., "...");
        }
        line
    }

    pub(super) fn error(&self, message: impl Display) -> Error {
        self.locate(Error::new(message))
    }

    /// Puts the place of this text, if it has one, before an error's message.
    pub(super) fn locate(&self, error: Error) -> Error {
        match &self.place {
            Some(place) => error.within(place),
            None => error,
        }
    }

    /// An error that shows the text, with carets under the bytes of `span`.
    pub(super) fn error_at(&self, span: Range<usize>, message: impl Display) -> Error {
        let flat = |text: &str| -> Vec<char> {
            text.chars()
                .map(|c| if c.is_whitespace() || c.is_control() { ' ' } else { c })
                .collect()
        };
        let (before, rest) = (flat(&self.text[..span.start]), flat(&self.text[span.start..]));
        let marked = self.text[span].chars().count().clamp(1, CONTEXT);
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let start = before.len().saturating_sub(CONTEXT);
        let end = rest.len().min(marked + CONTEXT);
        let lead = format!("{}{}", dots(start > 0), String::from_iter(&before[start..]));
        let tail = format!("{}{}", String::from_iter(&rest[..end]), dots(end < rest.len()));
        let (indent, carets) = (" ".repeat(lead.chars().count()), "^".repeat(marked));
        self.error(format_args!("{message}\n    {lead}{}\n    {indent}{carets}", tail.trim_end()))
    }

    /// An error about the whole text.
    pub(super) fn error_about(&self, message: impl Display) -> Error {
        self.error_at(0..self.text.len(), message)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self { text, place: None }
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.text
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.escape_debug().fmt(f)
    }
}

/// Leaves out the place, so that moving a line of a job does not make it another problem.
impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
