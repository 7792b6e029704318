//! Typed reading of a job's tree. A table's keys are whichever its reader asks for, so a key is
//! declared, read and suggested from one line of code.

use std::cell::RefCell;
use std::collections::HashSet;

use tritonia_core::{DType, Error, Result};
use tritonia_io::spelling::{closest, hint};

use super::tree::{Content, Entry, SHORTHAND, joined};

/// As a 32-bit integer of C or Fortran. Layers can multiply two such sizes without overflow.
const LARGEST_SIZE: i64 = i32::MAX as i64;

/// A type that a job's value can be read as.
pub trait Read: Sized {
    fn read(entry: &Entry) -> Result<Self>;
}

/// A name, and what it stands for.
pub type Choice<T> = (&'static str, T);

/// One kind of a part such as a layer, and the reader of its keys.
pub type Kind<T> = Choice<fn(&Section) -> Result<T>>;

/// A table of the job that is being read.
pub struct Section<'a> {
    pub entry: &'a Entry,
    entries: &'a [(String, Entry)],
    known: RefCell<Vec<&'static str>>,
}

impl Entry {
    pub fn read<T: Read>(&self) -> Result<T> {
        T::read(self)
    }

    /// Reads a table, and then refuses any key that `read` has not asked for.
    pub fn table<T>(&self, read: impl FnOnce(&Section) -> Result<T>) -> Result<T> {
        let Content::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        let mut seen = HashSet::new();
        for (name, entry) in entries {
            if !seen.insert(name.to_ascii_lowercase()) {
                return Err(entry.error(format_args!("`{}` is given twice", entry.key)));
            }
        }
        let table = Section { entry: self, entries, known: RefCell::default() };
        let result = read(&table)?;
        table.only(&[]).map(|()| result)
    }

    /// As [`Entry::table`], where a string is short for a table with only the key `main`.
    /// So is a model, and so is data in memory if that key is `file`.
    pub fn table_or<T>(&self, main: &str, read: impl FnOnce(&Section) -> Result<T>) -> Result<T> {
        let is_short = matches!(self.value, Content::Text(_) | Content::Model(_))
            || main == "file" && (self.is_data() || self.is_arrays());
        let mut table = if is_short { self.as_table() } else { self.clone() };
        let Content::Table(entries) = &mut table.value else {
            let short = if main == "file" { "a file's name, an array" } else { "a string" };
            return Err(self.expected(format_args!("{short}, or a table with `{main}`")));
        };
        if let Some(position) = entries.iter().position(|(name, _)| name == SHORTHAND) {
            let (_, value) = entries.remove(position);
            // A `--set` of the key itself replaces it.
            if !entries.iter().any(|(name, _)| name.eq_ignore_ascii_case(main)) {
                entries.push((main.into(), value));
            }
        }
        table.table(read)
    }

    /// Reads `"relu"` or `{ kind = "linear", outputs = 3 }`.
    pub fn of_kind<T>(&self, kinds: &[Kind<T>]) -> Result<T> {
        self.table_or("kind", |table| table.of_kind(kinds))
    }

    /// What this word, in any letter case, stands for.
    pub fn choose<'c, T>(&self, choices: &'c [Choice<T>]) -> Result<&'c T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Ok(&choices[self.position_among(&names)?].1)
    }

    /// Which of `names` this word is, in any letter case.
    pub fn position_among(&self, names: &[&str]) -> Result<usize> {
        let word = self.read::<String>()?.to_lowercase();
        names.iter().position(|name| *name == word).ok_or_else(|| {
            let hint = hint(&word, names, "choices");
            self.error(format_args!("`{}` cannot be {}: {hint}", self.key, self.value))
        })
    }

    /// The items of a list. Any other value is short for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl<'a> Section<'a> {
    pub fn child(&self, key: &'static str) -> Option<&'a Entry> {
        let mut known = self.known.borrow_mut();
        if !known.contains(&key) {
            known.push(key);
        }
        self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, entry)| entry)
    }

    /// Refuses any key but these and the ones already asked for. Called first, it lets a misspelt
    /// key be reported before the faults that follow from it.
    pub fn only(&self, keys: &[&'static str]) -> Result<()> {
        for key in keys {
            self.child(key);
        }
        self.unread().next().map_or(Ok(()), |(name, entry)| Err(self.unknown(name, entry)))
    }

    /// Refuses keys that have no meaning in this `circumstance`.
    pub fn exclude(&self, keys: &[&'static str], circumstance: &str) -> Result<()> {
        let given = keys.iter().find_map(|key| self.child(key));
        given.map_or(Ok(()), |entry| Err(entry.excluded(circumstance)))
    }

    /// [`Section::exclude`], if the `circumstance` holds.
    pub fn exclude_if(&self, holds: bool, keys: &[&'static str], circumstance: &str) -> Result<()> {
        if holds { self.exclude(keys, circumstance) } else { Ok(()) }
    }

    /// Reads the table under `key`, which is empty if it is absent.
    pub fn section<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Section) -> Result<T>,
    ) -> Result<T> {
        match self.child(key) {
            Some(entry) => entry.table(read),
            None => read(&Section { entry: self.entry, entries: &[], known: RefCell::default() }),
        }
    }

    /// The items under `key`, which are none if it is absent.
    pub fn items(&self, key: &'static str) -> &'a [Entry] {
        self.child(key).map_or(&[], Entry::items)
    }

    pub fn get<T: Read>(&self, key: &'static str) -> Result<Option<T>> {
        self.child(key).map(T::read).transpose()
    }

    pub fn get_or<T: Read>(&self, key: &'static str, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    /// What the word under `key` stands for, if there is one.
    pub fn choice<T: Clone>(&self, key: &'static str, choices: &[Choice<T>]) -> Result<Option<T>> {
        self.child(key).map(|entry| entry.choose(choices).cloned()).transpose()
    }

    pub fn required_child(&self, key: &'static str) -> Result<&'a Entry> {
        self.child(key).ok_or_else(|| self.missing(key))
    }

    pub fn require<T: Read>(&self, key: &'static str) -> Result<T> {
        self.required_child(key)?.read()
    }

    /// Passes the value of `key`, if there is one, to a builder's method. The library's defaults
    /// are then the job's too.
    pub fn option<B, T: Read>(
        &self,
        builder: B,
        key: &'static str,
        set: impl FnOnce(B, T) -> B,
    ) -> Result<B> {
        Ok(match self.get(key)? {
            Some(value) => set(builder, value),
            None => builder,
        })
    }

    /// Reads the keys of the kind that the key `kind` names.
    pub fn of_kind<T>(&self, kinds: &[Kind<T>]) -> Result<T> {
        self.required_child("kind")?.choose(kinds)?(self)
    }

    pub fn check<T>(&self, result: Result<T>) -> Result<T> {
        self.entry.check(result)
    }

    /// The error for an absent key. If it is there but misspelt, that is the better message.
    pub fn missing(&self, key: &'static str) -> Error {
        match self.unread().find(|(name, _)| closest(&name.to_lowercase(), &[key]).is_some()) {
            Some((name, entry)) => self.unknown(name, entry),
            None => self.entry.error(format_args!("`{}` is missing", joined(&self.entry.key, key))),
        }
    }

    fn unread(&self) -> impl Iterator<Item = &'a (String, Entry)> {
        self.entries
            .iter()
            .filter(|(name, _)| !self.known.borrow().contains(&&*name.to_ascii_lowercase()))
    }

    fn unknown(&self, name: &str, entry: &Entry) -> Error {
        // PyTorch's `lr` is nearer to `l1`, which would be a harmful guess.
        let meant = if name == "lr" { "learning_rate".into() } else { name.to_lowercase() };
        let hint = hint(&meant, &self.known.borrow(), "keys here");
        entry.error(format_args!("unknown key `{}`: {hint}", entry.key))
    }
}

/// Sets each key that a table has on a builder, through the method of the same name.
macro_rules! options {
    ($table:expr, $builder:expr $(, $key:ident: $type:ty)* $(,)?) => {{
        let builder = $builder;
        $(let builder =
            $table.option(builder, stringify!($key), |builder, value: $type| builder.$key(value))?;)*
        builder
    }};
}
pub(crate) use options;

impl Read for String {
    fn read(entry: &Entry) -> Result<Self> {
        let Content::Text(text) = &entry.value else { return Err(entry.expected("a string")) };
        Ok(text.clone())
    }
}

impl Read for bool {
    fn read(entry: &Entry) -> Result<Self> {
        let Content::Flag(flag) = entry.value else { return Err(entry.expected("true or false")) };
        Ok(flag)
    }
}

impl Read for f64 {
    fn read(entry: &Entry) -> Result<Self> {
        match entry.value {
            Content::Float(number) if !number.is_nan() => Ok(number),
            Content::Integer(number) => Ok(number as f64),
            _ => Err(entry.expected("a number")),
        }
    }
}

impl Read for i64 {
    fn read(entry: &Entry) -> Result<Self> {
        match entry.value {
            Content::Integer(number) => Ok(number),
            // People write 1e4 for a count.
            Content::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                Ok(number as i64)
            }
            _ => Err(entry.expected("a whole number")),
        }
    }
}

impl Read for u64 {
    fn read(entry: &Entry) -> Result<Self> {
        i64::read(entry)?.try_into().map_err(|_| entry.expected("0 or more"))
    }
}

impl Read for isize {
    fn read(entry: &Entry) -> Result<Self> {
        match i64::read(entry)? {
            number if (-LARGEST_SIZE..=LARGEST_SIZE).contains(&number) => Ok(number as isize),
            _ => Err(entry.expected(format_args!("at most {LARGEST_SIZE} in size"))),
        }
    }
}

impl Read for usize {
    fn read(entry: &Entry) -> Result<Self> {
        isize::read(entry)?.try_into().map_err(|_| entry.expected("0 or more"))
    }
}

/// A whole number from 1 up.
#[derive(Clone, Copy)]
pub struct Count(pub usize);

impl Read for Count {
    fn read(entry: &Entry) -> Result<Self> {
        let count = usize::try_from(isize::read(entry)?).ok().filter(|&count| count > 0);
        count.map(Self).ok_or_else(|| entry.expected("1 or more"))
    }
}

/// A finite number from 0 up, such as a rate.
#[derive(Clone, Copy)]
pub struct Size(pub f64);

impl Read for Size {
    fn read(entry: &Entry) -> Result<Self> {
        let size = Some(f64::read(entry)?).filter(|size| (0.0..f64::INFINITY).contains(size));
        size.map(Self).ok_or_else(|| entry.expected("a finite number from 0 up"))
    }
}

impl Read for DType {
    fn read(entry: &Entry) -> Result<Self> {
        let types =
            [("f32", Self::F32), ("f64", Self::F64), ("i64", Self::I64), ("bool", Self::Bool)];
        entry.choose(&types).copied()
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(entry: &Entry) -> Result<Self> {
        entry.listed()?.items().iter().map(T::read).collect()
    }
}

/// With the entry, for an error that only the use of the value can show.
impl Read for (Entry, String) {
    fn read(entry: &Entry) -> Result<Self> {
        Ok((entry.clone(), entry.read()?))
    }
}

impl<T: Read> Read for (T, T) {
    fn read(entry: &Entry) -> Result<Self> {
        let entry = entry.listed()?;
        let [first, second] = entry.items() else { return Err(entry.expected("a list of 2")) };
        Ok((first.read()?, second.read()?))
    }
}
