//! Named arrays in memory, which stand for a table or an `.npz` file.

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};
use tritonia_io::formats::column_names::{candidates, exact, loose};
use tritonia_io::formats::{Column, ReadOptions};

use super::names::{has_names, listed};
use super::{Family, Named, Reading};
use crate::settings::{Content, Entry};

#[derive(Clone)]
pub struct MemoryTable {
    /// What messages call it.
    pub name: String,
    header: Vec<String>,
    columns: Vec<Cells>,
}

#[derive(Clone)]
enum Cells {
    Numbers(Tensor),
    Words(Vec<String>),
}

impl Cells {
    fn read(entry: &Entry) -> Result<Self> {
        let number = |item: &Entry| match item.value {
            // NaN is a missing value here.
            Content::Float(number) => Ok(number),
            _ => item.read(),
        };
        match (&entry.value, entry.items()) {
            (Content::Array(array), _) => Ok(Self::Numbers(array.clone())),
            (Content::List(_), [Entry { value: Content::Text(_), .. }, ..]) => {
                entry.read().map(Self::Words)
            }
            (_, items) => {
                let numbers = items.iter().map(number).collect::<Result<Vec<_>>>()?;
                Ok(Self::Numbers(Tensor::vector(&numbers)))
            }
        }
    }
}

impl MemoryTable {
    /// Reads a table of arrays and lists, or a list as one column without a name.
    pub fn read(entry: &Entry, name: String) -> Result<Self> {
        let (header, columns) = match &entry.value {
            Content::Table(entries) => {
                entries.iter().map(|(name, own)| (name.clone(), own)).unzip()
            }
            _ => (vec![String::new()], vec![entry]),
        };
        let columns = columns.into_iter().map(Cells::read).collect::<Result<_>>()?;
        Ok(Self { name, header, columns })
    }

    /// It stands for a table if it holds only vectors.
    pub fn family(&self) -> Family {
        let is_vector = |cells: &Cells| !matches!(cells, Cells::Numbers(all) if all.rank() != 1);
        if self.columns.iter().all(is_vector) { Family::Other } else { Family::Npz }
    }

    /// The array or the columns that `reading` picks.
    pub fn values(&self, reading: &Reading, dtype: DType) -> Result<Named<Tensor>> {
        let options = reading.options(Some(dtype));
        if let Some(name) = &reading.array {
            let array = self.numbers(self.position(&name.as_str().into())?)?;
            return Ok((options.convert(options.pick_columns(array)?)?, Vec::new()));
        }
        let (positions, names) = self.choose(reading)?;
        if !reading.categories.is_empty() {
            let one_hot = reading.one_hot_of(&self.words(&positions)?)?;
            return Ok((one_hot.cast(dtype), names));
        }
        let column = |&position: &usize| options.convert(self.numbers(position)?);
        let columns = positions.iter().map(column).collect::<Result<Vec<_>>>()?;
        let Some(rows) = columns.first().map(Tensor::shape) else { bail!("it has no columns") };
        for (column, &position) in columns.iter().zip(&positions) {
            let (name, shape) = (&self.header[position], column.shape());
            ensure!(
                shape.len() == 1,
                "{} must be one array, or columns, but its `{name}` has the shape {shape:?}: pick \
                 that with `array`",
                self.name
            );
            let (own, first) = (shape[0], rows[0]);
            ensure!(own == first, "column `{name}` has {own} rows, but the first has {first}");
        }
        Ok((Tensor::stack(&columns, 1), names))
    }

    /// The one array or column that `reading` picks, as text.
    pub fn labels(&self, reading: &Reading) -> Result<Vec<String>> {
        match &reading.array {
            Some(name) => self.words(&[self.position(&name.as_str().into())?]),
            None => self.words(&self.choose(reading)?.0),
        }
    }

    /// Where the columns to read are, and their names.
    fn choose(&self, reading: &Reading) -> Result<Named<Vec<usize>>> {
        let own = match &reading.columns[..] {
            [] => Ok(Vec::from_iter(0..self.header.len())),
            picked => picked.iter().map(|column| self.position(column)).collect(),
        };
        if !has_names(&self.header) {
            return Ok((own?, Vec::new()));
        }
        reading.check_numbers(&self.header)?;
        let positions = reading.positions(&self.header, own)?;
        let names = positions.iter().map(|&position| self.header[position].clone()).collect();
        Ok((positions, names))
    }

    fn position(&self, column: &Column) -> Result<usize> {
        let found = match column {
            Column::Number(number) => Vec::from_iter(number.checked_sub(1)),
            _ => candidates(&self.header, &column.to_string(), &[exact, loose]),
        };
        match found[..] {
            [only] if only < self.header.len() => Ok(only),
            _ => bail!("there is no single column `{column}` among {}", listed(&self.header)),
        }
    }

    fn numbers(&self, position: usize) -> Result<Tensor> {
        let Cells::Numbers(numbers) = &self.columns[position] else {
            return Err(Error::new(format_args!(
                "column `{}` holds words: leave it out with `columns`, or list its `categories`",
                self.header[position]
            )));
        };
        Ok(numbers.clone())
    }

    fn words(&self, positions: &[usize]) -> Result<Vec<String>> {
        let [position] = *positions else {
            bail!("labels need one column in `columns`, not {}", positions.len())
        };
        match &self.columns[position] {
            Cells::Words(words) => Ok(words.clone()),
            Cells::Numbers(numbers) => as_words(numbers),
        }
    }
}

/// Numbers that serve as labels.
pub fn as_words(numbers: &Tensor) -> Result<Vec<String>> {
    let numbers = ReadOptions::new().dtype(DType::F64).convert(numbers.clone())?;
    Ok(numbers.to_vec::<f64>()?.iter().map(f64::to_string).collect())
}
