//! A job as a tree of values, each of which knows where the user wrote it.

use std::fmt::Display;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};
use tritonia_core::{Error, Result, bail, ensure};

/// The key of a string that is short for a table, until its reader says which key it stands for.
pub const SHORTHAND: &str = "";

const LONGEST_BYTES: usize = 1_000_000;
/// Of one list or table. Names are looked up in time that grows with the square of their number.
const MOST_ITEMS: usize = 10_000;
/// Each value holds its whole key, and this also bounds how deep values nest.
const LONGEST_KEY: usize = 256;

/// One value of a job.
#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// The dotted key, as `--set` takes it. It is empty for the whole job.
    pub key: String,
    /// A line of the file, or an argument.
    origin: String,
}

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Flag(bool),
    List(Vec<Node>),
    /// In the order of the file, with keys as they were written.
    Table(Vec<(String, Node)>),
}

impl Node {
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
        let value = Value::Table(entries(table.into_inner(), "", &origin)?);
        Ok(Self { value, key: String::new(), origin: name.into() })
    }

    /// Applies one `KEY=VALUE`, as if the file said so. A value that is not TOML is a word.
    pub fn set(&mut self, setting: &str) -> Result<()> {
        let origin = format!("--set {setting}");
        let Some((key, text)) = setting.split_once('=') else {
            bail!("{origin}: write KEY=VALUE, as in train.epochs=5");
        };
        check_key(key).map_err(|error| error.within("--set"))?;
        let mut node = self;
        for part in key.split('.') {
            node = node.child(part.trim(), &origin)?;
        }
        let key = node.key.clone();
        *node = match DeValue::parse(text.trim()) {
            Ok(value) if !value.get_ref().is_datetime() => {
                convert(value, key, &|_| origin.clone())?
            }
            Err(error) if text.trim().starts_with(['[', '{', '"']) => {
                bail!("{origin}: not a TOML value: {}", error.message())
            }
            _ => Self { value: Value::Text(text.trim().into()), key, origin },
        };
        Ok(())
    }

    /// The table that this string is short for.
    pub fn as_table(&self) -> Self {
        Self { value: Value::Table(vec![(SHORTHAND.into(), self.clone())]), ..self.clone() }
    }

    /// The item of a list or the entry of a table, which is made if it is missing.
    fn child(&mut self, part: &str, origin: &str) -> Result<&mut Self> {
        if let Value::Text(_) = self.value {
            *self = self.as_table();
        }
        let key = &self.key;
        ensure!(!part.is_empty(), "{origin}: a part of the key is empty");
        match &mut self.value {
            Value::Table(entries) => {
                let exact = entries.iter().position(|(name, _)| name == part);
                let alike = || entries.iter().position(|(name, _)| name.eq_ignore_ascii_case(part));
                let position = exact.or_else(alike).unwrap_or_else(|| {
                    let (value, key) = (Value::Table(Vec::new()), joined(key, part));
                    entries.push((part.into(), Self { value, key, origin: origin.into() }));
                    entries.len() - 1
                });
                Ok(&mut entries[position].1)
            }
            Value::List(items) => {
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

    /// The error for a value that is not what its key takes.
    pub fn expected(&self, what: impl Display) -> Error {
        self.error(format_args!("`{}` must be {what}, not {}", self.key, self.value))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Table(_) => f.write_str("a table"),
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

fn entries(table: DeTable, parent: &str, origin: Origin) -> Result<Vec<(String, Node)>> {
    let mut written: Vec<_> = table.into_iter().collect();
    written.sort_by_key(|(name, _)| name.span().start);
    if let Some((name, _)) = written.get(MOST_ITEMS) {
        bail!("{}: a table may have {MOST_ITEMS} keys", origin(name.span().start));
    }
    let entry = |(name, value): (Spanned<DeString>, _)| {
        let name = name.into_inner().into_owned();
        convert(value, joined(parent, &name), origin).map(|node| (name, node))
    };
    written.into_iter().map(entry).collect()
}

fn convert(value: Spanned<DeValue>, key: String, origin: Origin) -> Result<Node> {
    let place = origin(value.span().start);
    check_key(&key).map_err(|error| error.within(&place))?;
    let too_large = || Error::new(format_args!("{place}: `{key}` is too large"));
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text.into()),
        DeValue::Datetime(date) => Value::Text(date.to_string()),
        DeValue::Boolean(flag) => Value::Flag(flag),
        DeValue::Integer(number) => Value::Integer(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(number) => Value::Float(number.as_str().parse().map_err(|_| too_large())?),
        DeValue::Array(items) => {
            let count = items.len();
            ensure!(
                count <= MOST_ITEMS,
                "{place}: `{key}` may have {MOST_ITEMS} items, not {count}"
            );
            let item = |(position, item)| convert(item, joined(&key, position), origin);
            Value::List(items.into_iter().enumerate().map(item).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => Value::Table(entries(table, &key, origin)?),
    };
    Ok(Node { value, key, origin: place })
}
