//! One arrangement of atoms.

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};

use super::elements;
use crate::formats::ReadOptions;
use crate::formats::text::{excerpt, number};

/// Atoms with their cell and labels: a frame of an XYZ file, or the atoms of a [`Grid`](crate::formats::Grid).
///
/// Keys and columns are found by their exact name, or else in another letter case. Of two keys with
/// one name, the last counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub(crate) species: Vec<String>,
    pub(crate) positions: Vec<[f64; 3]>,
    pub(crate) cell: Option<[[f64; 3]; 3]>,
    pub(crate) periodic: [bool; 3],
    pub(crate) keys: Vec<(String, Value)>,
    pub(crate) columns: Vec<(String, Property)>,
    /// How many numbers follow the first atom's position in a frame without `Properties`.
    #[doc(hidden)]
    pub undeclared: usize,
}

/// The value of a key.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    pub(crate) text: String,
    /// As the file spelt it, where another spelling could change what other readers make of it:
    /// they differ on escapes, and tell `[1]` from `"[1]"` and `1` from `"1"`.
    pub(crate) spelling: Option<Box<str>>,
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { text, spelling: None }
    }
}

/// A column of a frame: `width` values for each atom, as numbers or, without a type, as words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Property {
    pub(crate) dtype: Option<DType>,
    pub(crate) width: usize,
    pub(crate) numbers: Vec<f64>,
    pub(crate) words: Vec<String>,
}

impl Frame {
    /// Atoms of these species, such as `"H"`, at these positions, with no cell and no labels.
    ///
    /// ```
    /// let mut frame = tritonia::formats::Frame::new(["H", "H"], &[[0.0; 3], [0.74, 0.0, 0.0]])?;
    /// frame.set_numbers("energy", &[-31.7])?;
    /// assert_eq!(frame.atomic_numbers()?, [1, 1]);
    /// # Ok::<(), tritonia::Error>(())
    /// ```
    pub fn new(
        species: impl IntoIterator<Item: Into<String>>,
        positions: &[[f64; 3]],
    ) -> Result<Self> {
        let species: Vec<String> = species.into_iter().map(Into::into).collect();
        let (named, placed) = (species.len(), positions.len());
        ensure!(named == placed, Shape: "there are {named} species for {placed} positions");
        Ok(Self { species, positions: positions.into(), ..Self::default() })
    }

    /// The same atoms in a cell, whose rows are its vectors, and which repeats along some of them.
    #[must_use]
    pub fn with_cell(self, cell: [[f64; 3]; 3], periodic: [bool; 3]) -> Self {
        Self { cell: Some(cell), periodic, ..self }
    }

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

    /// Each atom's atomic number: from an integer column `Z` or `numbers`, or else from its species,
    /// which must then be an element's symbol. A symbol that contradicts the column is an error.
    pub fn atomic_numbers(&self) -> Result<Vec<usize>> {
        let given = self.number_column();
        let of = |(atom, symbol): (usize, &String)| {
            let (named, place) = (elements::atomic_number(symbol), atom + 1);
            let Some((column, number)) = given.map(|(name, all)| (name, all[atom])) else {
                let unknown = || format!("atom {place}: {} is not an element", excerpt(symbol));
                return named.ok_or_else(|| Error::new(unknown()));
            };
            ensure!(
                (0.0..elements::COUNT as f64).contains(&number),
                "atom {place}: no element has the atomic number {number}"
            );
            // A name in capitals is not checked: in PDB files, `CA` is an alpha carbon and not
            // calcium.
            let is_symbol = symbol.chars().skip(1).all(char::is_lowercase);
            if named.is_some_and(|named| is_symbol && named != 0 && named != number as usize) {
                let other = elements::symbol(number);
                bail!("atom {place} is {symbol}, but its `{column}` is {number}, that of {other}");
            }
            Ok(number as usize)
        };
        self.species.iter().enumerate().map(of).collect()
    }

    /// The name and the values of the column that ASE takes atomic numbers from.
    pub(crate) fn number_column(&self) -> Option<(&str, &[f64])> {
        let (name, column) = self.columns.iter().find(|(name, column)| {
            matches!(&**name, "Z" | "numbers")
                && (column.dtype, column.width) == (Some(DType::I64), 1)
        })?;
        Some((name, &column.numbers))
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
        find(&self.keys, key).map(|value| value.text.as_str())
    }

    /// Every key with its value, repeated ones too.
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter().map(|(name, value)| (name.as_str(), value.text.as_str()))
    }

    /// [`Frame::text`], with an error that lists the keys.
    #[doc(hidden)]
    pub fn required_text(&self, key: &str) -> Result<&str> {
        self.text(key).ok_or_else(|| missing("key", key, self.keys()))
    }

    /// A key's numbers in the order written, such as the 9 of `stress`. True is 1 and false is 0.
    pub fn numbers(&self, key: &str) -> Result<Vec<f64>> {
        Self::numbers_in(key, self.required_text(key)?)
    }

    /// The numbers in a value of `key`. ASE writes matrices and lists as `_JSON [..]`.
    #[doc(hidden)]
    pub fn numbers_in(key: &str, text: &str) -> Result<Vec<f64>> {
        let text = text.strip_prefix("_JSON ").unwrap_or(text);
        let words =
            text.split([' ', '\t', ',', ';', '[', ']', '{', '}']).filter(|word| !word.is_empty());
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

    /// Every column of numbers, with its width.
    #[doc(hidden)]
    pub fn numeric_columns(&self) -> impl Iterator<Item = (&str, usize, &[f64])> {
        let numeric = self.columns.iter().filter(|(_, column)| column.dtype.is_some());
        numeric.map(|(name, column)| (name.as_str(), column.width, &column.numbers[..]))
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

    /// Sets a key to these numbers.
    pub fn set_numbers(&mut self, key: &str, values: &[f64]) -> Result<()> {
        self.set_text(key, spaced(values))
    }

    /// Sets a key to this text.
    #[doc(hidden)]
    pub fn set_text(&mut self, key: &str, text: String) -> Result<()> {
        check_name(key)?;
        let value = Value::from(text);
        if let Some((_, old)) = self.keys.iter_mut().rfind(|(other, _)| other == key) {
            *old = value;
        } else {
            // ASE takes a key that follows an empty value for that value.
            let last = self.keys.iter().rposition(|(_, value)| !value.text.is_empty());
            self.keys.insert(last.map_or(0, |last| last + 1), (key.into(), value));
        }
        Ok(())
    }

    /// Sets a column to `[atoms]` or `[atoms, width]` numbers.
    pub fn set_column(&mut self, name: &str, values: &Tensor) -> Result<()> {
        check_name(name)?;
        let (atoms, shape) = (self.len(), values.shape());
        let width = match shape[..] {
            [rows] if rows == atoms => 1,
            [rows, width] if rows == atoms && width > 0 => width,
            _ => {
                bail!(Shape: "column `{name}` needs a row for each of {atoms} atoms, not {shape:?}")
            }
        };
        let dtype = Some(if values.dtype().is_float() { DType::F64 } else { values.dtype() });
        let numbers = values.cast(DType::F64).to_vec()?;
        let column = Property { dtype, width, numbers, words: Vec::new() };
        match self.columns.iter_mut().rfind(|(other, _)| other == name) {
            Some((_, old)) => *old = column,
            None => self.columns.push((name.into(), column)),
        }
        Ok(())
    }

    /// Renames the key or the column of this name, if there is one, in place of any named `new`.
    pub fn rename(&mut self, name: &str, new: &str) -> Result<()> {
        fn among<T>(items: &mut Vec<(String, T)>, name: &str, new: &str) {
            if name != new && items.iter().any(|(other, _)| other == name) {
                items.retain(|(other, _)| other != new);
                for (old, _) in items.iter_mut().filter(|(other, _)| other == name) {
                    *old = new.into();
                }
            }
        }
        check_name(name).and(check_name(new))?;
        among(&mut self.keys, name, new);
        among(&mut self.columns, name, new);
        Ok(())
    }

    /// Only the keys, and the names of the columns.
    #[doc(hidden)]
    pub fn without_atoms(&self) -> Self {
        let empty = |(name, column): &(String, Property)| {
            (name.clone(), Property { numbers: Vec::new(), words: Vec::new(), ..*column })
        };
        let columns = self.columns.iter().map(empty).collect();
        Self { keys: self.keys.clone(), columns, ..Self::default() }
    }

    /// Whether there is a column of this name.
    #[doc(hidden)]
    pub fn has_column(&self, name: &str) -> bool {
        find(&self.columns, name).is_some()
    }

    fn property(&self, name: &str) -> Result<&Property> {
        find(&self.columns, name).ok_or_else(|| missing("column", name, self.columns()))
    }
}

/// Refuses a name that a file cannot hold, or that stands for the atoms or the cell.
fn check_name(name: &str) -> Result<()> {
    let is_word = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == ':');
    ensure!(is_word, "{} cannot name a key or a column: it must be one word", excerpt(name));
    let reserved = ["Lattice", "Properties", "pbc", "species", "pos"];
    ensure!(
        !reserved.iter().any(|own| own.eq_ignore_ascii_case(name)),
        "`{name}` cannot be changed"
    );
    Ok(())
}

/// Numbers with the fewest digits that read back exactly.
pub(crate) fn spaced(numbers: &[f64]) -> String {
    numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(" ")
}

/// The item of this name, or else of this name in another letter case.
pub(crate) fn find<'a, T>(items: &'a [(String, T)], name: &str) -> Option<&'a T> {
    let exact = items.iter().rfind(|(other, _)| other == name);
    let item = exact.or_else(|| items.iter().rfind(|(other, _)| other.eq_ignore_ascii_case(name)));
    item.map(|(_, value)| value)
}

pub(crate) fn missing<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known: Vec<_> = known.map(excerpt).collect();
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Error::new(format_args!("there is no {kind} `{name}`; the frame has {known}"))
}

/// 1 or 0 for a word that spells true or false.
pub(crate) fn logical(word: &str) -> Option<f64> {
    let is_any = |spellings: [&str; 4]| spellings.iter().any(|s| s.eq_ignore_ascii_case(word));
    let is_true = is_any(["t", "true", ".true.", "1"]);
    (is_true || is_any(["f", "false", ".false.", "0"])).then_some(is_true.into())
}
