//! A job as a tree of values, each of which knows where the user wrote it.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};
use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};
use tritonia_io::formats::Frame;
use tritonia_models::Program;

use super::Value;

/// The key of a value that is short for a table, until its reader says which key it stands for.
pub const SHORTHAND: &str = "";

const LONGEST_BYTES: usize = 1_000_000;
/// Of one list or table. Names are looked up in time that grows with the square of their number.
const MOST_ITEMS: usize = 10_000;
/// Each value holds its whole key, and this also bounds how deep values nest.
const LONGEST_KEY: usize = 256;

/// One value of a job, with its key and the place where it was given.
#[derive(Clone, Debug)]
pub struct Entry {
    pub value: Content,
    /// The dotted key, as `--set` takes it. It is empty for the whole job.
    pub key: String,
    /// A line of the file, or an argument.
    origin: String,
}

/// A [`Value`] whose parts are entries.
#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    Integer(i64),
    Float(f64),
    Flag(bool),
    List(Vec<Entry>),
    /// In the order of the file, with keys as they were written.
    Table(Vec<(String, Entry)>),
    Array(Tensor),
    Frames(Arc<[Frame]>),
    Model(Box<Program>),
}

impl Entry {
    /// A table without keys, in its place.
    pub fn emptied(&self) -> Self {
        Self { value: Content::Table(Vec::new()), ..self.clone() }
    }

    /// Parses a job file that messages call `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let size = text.len();
        ensure!(size <= LONGEST_BYTES, "{name}: a job may have {LONGEST_BYTES} bytes, not {size}");
        let line_ends: Vec<_> = text.match_indices('\n').map(|(end, _)| end).collect();
        let origin = |offset: usize| {
            let line = line_ends.partition_point(|&end| end < offset) + 1;
            format!("{name}, line {line}")
        };
        let table = DeTable::parse(text).map_err(|error| match error.span() {
            Some(span) => {
                let start = text.as_bytes()[..span.start]
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .map_or(0, |end| end + 1);
                let line = text[start..].lines().next().unwrap_or_default().trim();
                // A no-break space or a curly quote from a word processor looks like the plain one.
                let odd = line.chars().find(|character| !character.is_ascii());
                let odd = odd.map(|odd| {
                    format!(" (the line holds U+{:04X}, which is not ASCII)", u32::from(odd))
                });
                let message = format!(
                    "not valid TOML at `{line}`: {}{}",
                    error.message(),
                    odd.unwrap_or_default()
                );
                Error::new(message).within(origin(span.start))
            }
            None => Error::new(error.message()).within(name),
        })?;
        let value = Content::Table(entries(table.into_inner(), "", &origin)?);
        Ok(Self { value, key: String::new(), origin: name.into() })
    }

    /// The entry for a program's `value`, which messages say is from `origin`.
    pub fn of_value(value: Value, key: String, origin: &str) -> Result<Self> {
        check_key(&key).map_err(|error| error.within(origin))?;
        let part = |name: &dyn Display, value| Self::of_value(value, joined(&key, name), origin);
        let value = match value {
            Value::Text(text) => Content::Text(text),
            Value::Path(path) => match path.to_str() {
                Some(text) => Content::Text(text.into()),
                None => bail!("{origin}: `{key}`: the name {} is not Unicode", path.display()),
            },
            Value::Integer(number) => Content::Integer(number),
            Value::Float(number) => Content::Float(number),
            Value::Flag(flag) => Content::Flag(flag),
            Value::List(items) => {
                let items = items.into_iter().enumerate().map(|(place, item)| part(&place, item));
                Content::List(items.collect::<Result<_>>()?)
            }
            Value::Table(entries) => {
                let entry = |(name, value)| part(&name, value).map(|entry| (name, entry));
                Content::Table(entries.into_iter().map(entry).collect::<Result<_>>()?)
            }
            Value::Array(array) => Content::Array(array),
            Value::Frames(frames) => Content::Frames(frames),
            Value::Model(program) => Content::Model(Box::new(program)),
        };
        Ok(Self { value, key, origin: origin.into() })
    }

    /// Replaces or adds the value at a dotted `key`.
    pub fn set(&mut self, key: &str, value: Value, origin: &str) -> Result<()> {
        check_key(key).map_err(|error| error.within(origin))?;
        let entry = self.descendant(key, origin)?;
        *entry = Self::of_value(value, entry.key.clone(), origin)?;
        Ok(())
    }

    /// Applies one `KEY=VALUE`, as if the file said so. A value that is not TOML is a word.
    pub fn set_from_text(&mut self, setting: &str) -> Result<()> {
        let origin = format!("--set {setting}");
        let Some((key, text)) = setting.split_once('=') else {
            bail!("{origin}: write KEY=VALUE, as in train.epochs=5");
        };
        check_key(key).map_err(|error| error.within("--set"))?;
        let entry = self.descendant(key, &origin)?;
        let key = entry.key.clone();
        *entry = match DeValue::parse(text.trim()) {
            Ok(value) if !value.get_ref().is_datetime() => {
                convert(value, key, &|_| origin.clone())?
            }
            Err(error) if text.trim().starts_with(['[', '{', '"']) => {
                bail!("{origin}: not a TOML value: {}", error.message())
            }
            _ => Self { value: Content::Text(text.trim().into()), key, origin },
        };
        Ok(())
    }

    fn descendant(&mut self, key: &str, origin: &str) -> Result<&mut Self> {
        key.split('.').try_fold(self, |entry, part| entry.child(part.trim(), origin))
    }

    /// A key of this table, for a look ahead at what its reader will find.
    pub fn peek(&self, key: &str) -> Option<&Self> {
        let Content::Table(entries) = &self.value else { return None };
        entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, entry)| entry)
    }

    /// Whether it is an array, or a table of only arrays and lists, which stands for a file.
    pub fn is_data(&self) -> bool {
        let Content::Table(entries) = &self.value else {
            return matches!(self.value, Content::Array(_));
        };
        let is_array = |entry: &Self| matches!(entry.value, Content::Array(_));
        let is_column = |(name, entry): &(String, Self)| {
            let is_file = name == SHORTHAND || name.eq_ignore_ascii_case("file");
            !is_file && (is_array(entry) || matches!(entry.value, Content::List(_)))
        };
        entries.iter().all(is_column) && entries.iter().any(|(_, entry)| is_array(entry))
    }

    /// Whether it is a list that starts with an array, and so may have one for each sample.
    pub fn is_arrays(&self) -> bool {
        let Content::List(items) = &self.value else { return false };
        items.first().is_some_and(|first| matches!(first.value, Content::Array(_)))
    }

    /// This value, with lists of numbers in place of an array: for a key that takes no file.
    pub fn listed(&self) -> Result<Cow<'_, Self>> {
        let Content::Array(array) = &self.value else { return Ok(Cow::Borrowed(self)) };
        let mut items: Vec<_> = match array.dtype() {
            _ if array.shape().iter().product::<usize>() > MOST_ITEMS => {
                return Err(self.expected(format_args!("{MOST_ITEMS} numbers at most")));
            }
            DType::I64 => array.to_vec()?.into_iter().map(Value::Integer).collect(),
            DType::Bool => array.to_vec()?.into_iter().map(Value::Flag).collect(),
            _ => array.cast(DType::F64).to_vec()?.into_iter().map(Value::Float).collect(),
        };
        for &length in array.shape().iter().rev() {
            items = items.chunks(length.max(1)).map(|row| row.to_vec().into()).collect();
        }
        let whole = items.pop().unwrap_or(Value::List(Vec::new()));
        Self::of_value(whole, self.key.clone(), &self.origin).map(Cow::Owned)
    }

    /// The table that this value is short for.
    pub fn as_table(&self) -> Self {
        Self { value: Content::Table(vec![(SHORTHAND.into(), self.clone())]), ..self.clone() }
    }

    /// The source whose file is a table with this list as its only column.
    pub fn as_column(&self) -> Self {
        self.as_table().as_table()
    }

    /// The item of a list or the entry of a table, which is made if it is missing.
    fn child(&mut self, part: &str, origin: &str) -> Result<&mut Self> {
        if let Content::Text(_) | Content::Array(_) | Content::Model(_) = self.value {
            *self = self.as_table();
        }
        let key = &self.key;
        ensure!(!part.is_empty(), "{origin}: a part of the key is empty");
        match &mut self.value {
            Content::Table(entries) => {
                let exact = entries.iter().position(|(name, _)| name == part);
                let alike = || entries.iter().position(|(name, _)| name.eq_ignore_ascii_case(part));
                let position = exact.or_else(alike).unwrap_or_else(|| {
                    let (value, key) = (Content::Table(Vec::new()), joined(key, part));
                    entries.push((part.into(), Self { value, key, origin: origin.into() }));
                    entries.len() - 1
                });
                Ok(&mut entries[position].1)
            }
            Content::List(items) => {
                let count = items.len();
                match part.parse().ok().and_then(|position: usize| items.get_mut(position)) {
                    Some(item) => Ok(item),
                    None => bail!("{origin}: `{key}` has {count} items, numbered from 0"),
                }
            }
            _ => bail!("{origin}: `{key}` is one value, and has no key `{part}`"),
        }
    }

    /// Where this value was written, and its key.
    pub fn place(&self) -> String {
        format!("{}: `{}`", self.origin, self.key)
    }

    /// Puts the place of this value before `error`.
    pub fn locate(&self, error: Error) -> Error {
        error.within(&self.origin)
    }

    /// Puts this value's place and key before an error of the library.
    pub fn check<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.within(self.place()))
    }

    /// An error at this value.
    pub fn error(&self, message: impl Display) -> Error {
        self.locate(Error::new(message))
    }

    /// The error for a key that has no meaning in this `circumstance`.
    pub fn excluded(&self, circumstance: &str) -> Error {
        self.error(format_args!("`{}` cannot be used {circumstance}", self.key))
    }

    /// The error for a value that is not what its key takes.
    pub fn expected(&self, what: impl Display) -> Error {
        self.error(format_args!("`{}` must be {what}, not {}", self.key, self.value))
    }

    /// Refuses this value as [`Entry::expected`] does, unless the condition `holds`.
    pub fn must_be(&self, holds: bool, what: impl Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.expected(what)) }
    }
}

impl Display for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Table(_) => f.write_str("a table"),
            Self::Array(array) => write!(f, "an array of shape {:?}", array.shape()),
            Self::Frames(frames) => write!(f, "{} frames", frames.len()),
            Self::Model(_) => f.write_str("a model"),
        }
    }
}

pub fn joined(parent: &str, part: impl Display) -> String {
    if parent.is_empty() { part.to_string() } else { format!("{parent}.{part}") }
}

fn check_key(key: &str) -> Result<()> {
    let size = key.len();
    ensure!(
        size <= LONGEST_KEY,
        "a key may have {LONGEST_KEY} bytes with those above it, not {size}"
    );
    Ok(())
}

type Origin<'a> = &'a dyn Fn(usize) -> String;

fn entries(table: DeTable, parent: &str, origin: Origin) -> Result<Vec<(String, Entry)>> {
    let mut written: Vec<_> = table.into_iter().collect();
    written.sort_by_key(|(name, _)| name.span().start);
    if let Some((name, _)) = written.get(MOST_ITEMS) {
        bail!("{}: a table may have {MOST_ITEMS} keys", origin(name.span().start));
    }
    let entry = |(name, value): (Spanned<DeString>, _)| {
        let name = name.into_inner().into_owned();
        convert(value, joined(parent, &name), origin).map(|entry| (name, entry))
    };
    written.into_iter().map(entry).collect()
}

fn convert(value: Spanned<DeValue>, key: String, origin: Origin) -> Result<Entry> {
    let place = origin(value.span().start);
    check_key(&key).map_err(|error| error.within(&place))?;
    let too_large = || Error::new(format_args!("{place}: `{key}` is too large"));
    let value = match value.into_inner() {
        DeValue::String(text) => Content::Text(text.into()),
        DeValue::Datetime(date) => Content::Text(date.to_string()),
        DeValue::Boolean(flag) => Content::Flag(flag),
        DeValue::Integer(number) => Content::Integer(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(number) => Content::Float(number.as_str().parse().map_err(|_| too_large())?),
        DeValue::Array(items) => {
            let count = items.len();
            ensure!(
                count <= MOST_ITEMS,
                "{place}: `{key}` may have {MOST_ITEMS} items, not {count}"
            );
            let item = |(position, item)| convert(item, joined(&key, position), origin);
            Content::List(items.into_iter().enumerate().map(item).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => Content::Table(entries(table, &key, origin)?),
    };
    Ok(Entry { value, key, origin: place })
}
