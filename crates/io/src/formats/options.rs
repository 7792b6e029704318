//! Which part of a data file to read, and how.

use std::fmt;

use tritonia_core::{DType, Result, Tensor, bail, checked, ensure};

use super::binary;

/// A column of a table: a name from its header, or a number that counts from 1.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(untagged, expecting = "a column's name, or its number from 1")]
#[non_exhaustive]
pub enum Column {
    /// The position, where the first column is 1.
    Number(usize),
    /// The name. If no column has exactly this one, letter case and a unit in brackets are ignored.
    Name(String),
}

impl From<usize> for Column {
    fn from(number: usize) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// The position from 0 of the column with this `number` among `width` columns.
pub(super) fn column_position(number: usize, width: usize) -> Result<usize> {
    ensure!((1..=width).contains(&number), "there is no column {number}: they are 1 to {width}");
    Ok(number - 1)
}

/// Choices for [`read_array`](super::read_array). By default it reads everything, as stored.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    #[doc(hidden)]
    pub dtype: Option<DType>,
    pub(super) array: Option<String>,
    pub(super) arrays: Vec<String>,
    /// Whether a file is one sample, whose variables have no axis for the samples.
    #[doc(hidden)]
    pub is_one_sample: bool,
    pub(super) columns: Vec<Column>,
    pub(super) header: Option<bool>,
    pub(super) decimal_comma: Option<bool>,
}

impl ReadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// Converts to this type while reading. Floats round; any other loss, such as 1.5 as an
        /// integer, is an error.
        pub fn dtype(dtype: DType) { dtype: Some(dtype) }
        /// Picks a variable of a NetCDF, HDF5 or MATLAB file by its name or path, an array of an
        /// `.npz` archive, or a column or key of an XYZ file.
        pub fn array(name: impl Into<String>) { array: Some(name.into()) }
        /// Says whether a table has a header, where the file cannot show it. That is its first full
        /// row, unless a comment names the columns.
        pub fn header(header: bool) { header: Some(header) }
        /// Says whether a table's decimal mark is the comma or the point, where the file cannot show it.
        pub fn decimal_comma(decimal_comma: bool) { decimal_comma: Some(decimal_comma) }
    }

    /// Picks variables of a NetCDF, HDF5 or MATLAB file, which become the channels on axis 1. One
    /// that has an axis more than the others gives a channel for each position of its own axis 1.
    #[must_use]
    pub fn channels(self, variables: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { arrays: variables.into_iter().map(Into::into).collect(), ..self }
    }

    /// Picks columns of a table, in this order. Numbers also pick columns of any other matrix.
    #[must_use]
    pub fn columns(self, columns: impl IntoIterator<Item: Into<Column>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Gives values the type that was asked for.
    #[doc(hidden)]
    pub fn convert(&self, values: Tensor) -> Result<Tensor> {
        match self.dtype {
            Some(dtype) if dtype != values.dtype() => binary::convert(&values, dtype),
            _ => Ok(values),
        }
    }

    /// Picks the columns that were asked for from an array, which has no names for them.
    #[doc(hidden)]
    pub fn pick_columns(&self, values: Tensor) -> Result<Tensor> {
        if self.columns.is_empty() {
            return Ok(values);
        }
        let shape = values.shape();
        let [_, width] = shape[..] else { bail!("columns need a matrix, not the shape {shape:?}") };
        let position = |column: &Column| match column {
            Column::Number(number) => Ok(column_position(*number, width)? as i64),
            Column::Name(name) => bail!("its columns have no names such as `{name}`: use numbers"),
        };
        let positions = self.columns.iter().map(position).collect::<Result<Vec<_>>>()?;
        checked(|| Ok(values.take(1, &Tensor::vector(&positions))))
    }
}
