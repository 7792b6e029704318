//! Typed reading of a job's tree. A table's keys are whichever its reader asks for, so a key is
//! declared, read and suggested from one line of code.

use std::cell::RefCell;
use std::collections::HashSet;

use tritonia_core::{DType, Error, Result};
use tritonia_io::spelling::{closest, hint};

use super::tree::{Node, SHORTHAND, Value, joined};

/// As a 32-bit integer of C or Fortran. Layers can multiply two such sizes without overflow.
const LARGEST_SIZE: i64 = i32::MAX as i64;

/// A type that a job's value can be read as.
pub trait Read: Sized {
    fn read(node: &Node) -> Result<Self>;
}

/// A name, and what it stands for.
pub type Choice<T> = (&'static str, T);

/// One kind of a part such as a layer, and the reader of its keys.
pub type Kind<T> = Choice<fn(&Table) -> Result<T>>;

/// A table that is being read.
pub struct Table<'a> {
    pub node: &'a Node,
    entries: &'a [(String, Node)],
    known: RefCell<Vec<&'static str>>,
}

impl Node {
    pub fn read<T: Read>(&self) -> Result<T> {
        T::read(self)
    }

    /// Reads a table, and then refuses any key that `read` has not asked for.
    pub fn table<T>(&self, read: impl FnOnce(&Table) -> Result<T>) -> Result<T> {
        let Value::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        let mut seen = HashSet::new();
        for (name, node) in entries {
            if !seen.insert(name.to_ascii_lowercase()) {
                return Err(node.error(format_args!("`{}` is given twice", node.key)));
            }
        }
        let table = Table { node: self, entries, known: RefCell::default() };
        let result = read(&table)?;
        table.only(&[]).map(|()| result)
    }

    /// As [`Node::table`], where a string is short for a table with only the key `main`.
    pub fn table_or<T>(&self, main: &str, read: impl FnOnce(&Table) -> Result<T>) -> Result<T> {
        let mut table =
            if let Value::Text(_) = self.value { self.as_table() } else { self.clone() };
        let Value::Table(entries) = &mut table.value else {
            return Err(self.expected(format_args!("a string, or a table with `{main}`")));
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
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl<'a> Table<'a> {
    pub fn child(&self, key: &'static str) -> Option<&'a Node> {
        let mut known = self.known.borrow_mut();
        if !known.contains(&key) {
            known.push(key);
        }
        self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, node)| node)
    }

    /// Refuses any key but these and the ones already asked for. Called first, it lets a misspelt
    /// key be reported before the faults that follow from it.
    pub fn only(&self, keys: &[&'static str]) -> Result<()> {
        for key in keys {
            self.child(key);
        }
        self.unread().next().map_or(Ok(()), |(name, node)| Err(self.unknown(name, node)))
    }

    /// Refuses keys that have no meaning in this `circumstance`.
    pub fn exclude(&self, keys: &[&'static str], circumstance: &str) -> Result<()> {
        match keys.iter().find_map(|key| self.child(key)) {
            Some(node) => {
                Err(node.error(format_args!("`{}` cannot be used {circumstance}", node.key)))
            }
            None => Ok(()),
        }
    }

    /// [`Table::exclude`], if the `circumstance` holds.
    pub fn exclude_if(&self, holds: bool, keys: &[&'static str], circumstance: &str) -> Result<()> {
        if holds { self.exclude(keys, circumstance) } else { Ok(()) }
    }

    /// Reads the table under `key`, which is empty if it is absent.
    pub fn section<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Table) -> Result<T>,
    ) -> Result<T> {
        match self.child(key) {
            Some(node) => node.table(read),
            None => read(&Table { node: self.node, entries: &[], known: RefCell::default() }),
        }
    }

    /// The items under `key`, which are none if it is absent.
    pub fn items(&self, key: &'static str) -> &'a [Node] {
        self.child(key).map_or(&[], Node::items)
    }

    pub fn get<T: Read>(&self, key: &'static str) -> Result<Option<T>> {
        self.child(key).map(T::read).transpose()
    }

    pub fn get_or<T: Read>(&self, key: &'static str, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    pub fn required_child(&self, key: &'static str) -> Result<&'a Node> {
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
        self.node.check(result)
    }

    /// The error for an absent key. If it is there but misspelt, that is the better message.
    pub fn missing(&self, key: &'static str) -> Error {
        match self.unread().find(|(name, _)| closest(&name.to_lowercase(), &[key]).is_some()) {
            Some((name, node)) => self.unknown(name, node),
            None => self.node.error(format_args!("`{}` is missing", joined(&self.node.key, key))),
        }
    }

    fn unread(&self) -> impl Iterator<Item = &'a (String, Node)> {
        self.entries
            .iter()
            .filter(|(name, _)| !self.known.borrow().contains(&&*name.to_ascii_lowercase()))
    }

    fn unknown(&self, name: &str, node: &Node) -> Error {
        let hint = hint(&name.to_lowercase(), &self.known.borrow(), "keys here");
        node.error(format_args!("unknown key `{}`: {hint}", node.key))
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
    fn read(node: &Node) -> Result<Self> {
        let Value::Text(text) = &node.value else { return Err(node.expected("a string")) };
        Ok(text.clone())
    }
}

impl Read for bool {
    fn read(node: &Node) -> Result<Self> {
        let Value::Flag(flag) = node.value else { return Err(node.expected("true or false")) };
        Ok(flag)
    }
}

impl Read for f64 {
    fn read(node: &Node) -> Result<Self> {
        match node.value {
            Value::Float(number) if !number.is_nan() => Ok(number),
            Value::Integer(number) => Ok(number as f64),
            _ => Err(node.expected("a number")),
        }
    }
}

impl Read for i64 {
    fn read(node: &Node) -> Result<Self> {
        match node.value {
            Value::Integer(number) => Ok(number),
            // People write 1e4 for a count.
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                Ok(number as i64)
            }
            _ => Err(node.expected("a whole number")),
        }
    }
}

impl Read for u64 {
    fn read(node: &Node) -> Result<Self> {
        i64::read(node)?.try_into().map_err(|_| node.expected("0 or more"))
    }
}

impl Read for isize {
    fn read(node: &Node) -> Result<Self> {
        match i64::read(node)? {
            number if (-LARGEST_SIZE..=LARGEST_SIZE).contains(&number) => Ok(number as isize),
            _ => Err(node.expected(format_args!("at most {LARGEST_SIZE} in size"))),
        }
    }
}

impl Read for usize {
    fn read(node: &Node) -> Result<Self> {
        isize::read(node)?.try_into().map_err(|_| node.expected("0 or more"))
    }
}

/// A whole number from 1 up.
#[derive(Clone, Copy)]
pub struct Count(pub usize);

impl Read for Count {
    fn read(node: &Node) -> Result<Self> {
        let count = usize::try_from(isize::read(node)?).ok().filter(|&count| count > 0);
        count.map(Self).ok_or_else(|| node.expected("1 or more"))
    }
}

/// A finite number from 0 up, such as a rate.
#[derive(Clone, Copy)]
pub struct Size(pub f64);

impl Read for Size {
    fn read(node: &Node) -> Result<Self> {
        let size = Some(f64::read(node)?).filter(|size| (0.0..f64::INFINITY).contains(size));
        size.map(Self).ok_or_else(|| node.expected("a finite number from 0 up"))
    }
}

impl Read for DType {
    fn read(node: &Node) -> Result<Self> {
        let types =
            [("f32", Self::F32), ("f64", Self::F64), ("i64", Self::I64), ("bool", Self::Bool)];
        node.choose(&types).copied()
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(node: &Node) -> Result<Self> {
        node.items().iter().map(T::read).collect()
    }
}

impl<T: Read> Read for (T, T) {
    fn read(node: &Node) -> Result<Self> {
        let [first, second] = node.items() else { return Err(node.expected("a list of 2")) };
        Ok((first.read()?, second.read()?))
    }
}
