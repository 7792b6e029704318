//! One arrangement of atoms.

use tritonia_core::bail;

use super::text::{excerpt, number};
use super::{ReadOptions, elements};
use crate::{DType, Error, Result, Tensor};

/// Atoms with their cell and labels: a frame of an XYZ file, or the atoms of a [`Grid`](super::Grid).
///
/// Keys and columns are found by their exact name, or else in another letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub(super) species: Vec<String>,
    pub(super) positions: Vec<[f64; 3]>,
    pub(super) cell: Option<[[f64; 3]; 3]>,
    pub(super) periodic: [bool; 3],
    pub(super) keys: Vec<(String, String)>,
    pub(super) columns: Vec<(String, Property)>,
}

/// A column of a frame: `width` values for each atom, as numbers or, without a type, as words.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Property {
    pub(super) dtype: Option<DType>,
    pub(super) width: usize,
    pub(super) numbers: Vec<f64>,
    pub(super) words: Vec<String>,
}

impl Frame {
    /// The number of atoms.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are no atoms.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// Each atom's species as the file names it, or `X` if the file does not.
    pub fn species(&self) -> &[String] {
        &self.species
    }

    /// Each atom's atomic number. A species that is not an element's symbol is an error.
    pub fn atomic_numbers(&self) -> Result<Vec<usize>> {
        let of = |(atom, symbol): (usize, &String)| match elements::atomic_number(symbol) {
            Some(number) => Ok(number),
            None => bail!("atom {}: {} is not an element", atom + 1, excerpt(symbol)),
        };
        self.species.iter().enumerate().map(of).collect()
    }

    /// Each atom's Cartesian position.
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// The cell's three vectors, one in each row.
    pub fn cell(&self) -> Option<[[f64; 3]; 3]> {
        self.cell
    }

    /// Whether the atoms repeat along each vector of the cell.
    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    /// The names of the values that belong to the whole frame, such as `energy`.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|(name, _)| name.as_str())
    }

    /// A key's value as it is written, without its quotes.
    pub fn text(&self, key: &str) -> Option<&str> {
        find(&self.keys, key).map(String::as_str)
    }

    /// A key's numbers in the order written, such as the 9 of `stress`. True is 1 and false is 0.
    pub fn numbers(&self, key: &str) -> Result<Vec<f64>> {
        let Some(text) = self.text(key) else { return Err(missing("key", key, self.keys())) };
        let words =
            text.split([' ', '\t', ',', '[', ']', '{', '}']).filter(|word| !word.is_empty());
        let parse = |word| match number(word).or_else(|| logical(word)) {
            Some(value) => Ok(value),
            None => bail!("key `{key}`: {} is not a number", excerpt(word)),
        };
        words.map(parse).collect()
    }

    /// A key's only number, such as `energy`.
    pub fn number(&self, key: &str) -> Result<f64> {
        match self.numbers(key)?[..] {
            [only] => Ok(only),
            ref all => bail!("key `{key}` holds {} numbers, not one", all.len()),
        }
    }

    /// The names of the values that each atom has, such as `pos` and `forces`.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// A column of numbers: `[atoms]` or `[atoms, width]`, in f64, i64 or bool as declared.
    pub fn column(&self, name: &str) -> Result<Tensor> {
        let Property { dtype, width, numbers, .. } = self.property(name)?;
        let Some(dtype) = dtype else { bail!("column `{name}` holds text, not numbers") };
        let shape = [self.len(), *width];
        let values = Tensor::new(numbers, &shape[..if *width == 1 { 1 } else { 2 }])?;
        ReadOptions::new().dtype(*dtype).convert(values)
    }

    /// A column of text, atom by atom.
    pub fn column_text(&self, name: &str) -> Result<&[String]> {
        match self.property(name)? {
            Property { dtype: None, words, .. } => Ok(words),
            _ => bail!("column `{name}` holds numbers, not text"),
        }
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        find(&self.columns, name).is_some()
    }

    fn property(&self, name: &str) -> Result<&Property> {
        find(&self.columns, name).ok_or_else(|| missing("column", name, self.columns()))
    }
}

/// The item of this name, or else of this name in another letter case.
pub(super) fn find<'a, T>(items: &'a [(String, T)], name: &str) -> Option<&'a T> {
    let exact = items.iter().find(|(other, _)| other == name);
    let item = exact.or_else(|| items.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)));
    item.map(|(_, value)| value)
}

pub(super) fn missing<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known: Vec<_> = known.map(excerpt).collect();
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Error::new(format_args!("there is no {kind} `{name}`; the frame has {known}"))
}

/// 1 or 0 for a word that spells true or false.
pub(super) fn logical(word: &str) -> Option<f64> {
    let is_any = |spellings: [&str; 4]| spellings.iter().any(|s| s.eq_ignore_ascii_case(word));
    let is_true = is_any(["t", "true", ".true.", "1"]);
    (is_true || is_any(["f", "false", ".false.", "0"])).then_some(is_true.into())
}
