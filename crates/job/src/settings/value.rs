//! The values that a program states a job in, and gets its metrics as.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tritonia_core::Tensor;
use tritonia_io::formats::Frame;
use tritonia_models::Program;

/// What a key of a job holds: any value of TOML, or data in memory in place of a file.
///
/// Most are made with `into`.
///
/// ```
/// use tritonia::job::Value;
///
/// let layer = Value::table([("kind", "linear".into()), ("outputs", 8.into())]);
/// let layers = Value::from([layer, "relu".into()]);
/// assert!(matches!(layers, Value::List(items) if items.len() == 2));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A word, an expression or a file's name.
    Text(String),
    /// A file's name.
    Path(PathBuf),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// True or false.
    Flag(bool),
    /// Values in order. As a source's `file`, a list has one array for each sample or graph.
    List(Vec<Value>),
    /// Keys in order, with their values. A table of arrays stands for an `.npz` file, or for columns.
    Table(Vec<(String, Value)>),
    /// Stands for an `.npy` file.
    Array(Tensor),
    /// Stands for an XYZ file.
    Frames(Arc<[Frame]>),
    /// Stands for a model file. One that takes a prediction and its target can be a loss.
    Model(Program),
}

impl Value {
    /// A table with these keys.
    pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Table(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

macro_rules! conversions {
    ($($variant:ident: $($type:ty),+;)+) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

conversions! {
    Text: &str, String;
    Path: &Path, &PathBuf, PathBuf;
    Integer: i32, i64;
    Float: f64;
    Flag: bool;
    List: Vec<Value>;
    Array: Tensor;
    Frames: Vec<Frame>;
    Model: Program;
}

impl From<u64> for Value {
    fn from(count: u64) -> Self {
        count.try_into().map_or(Self::Float(count as f64), Self::Integer)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        (count as u64).into()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
