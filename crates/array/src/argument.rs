//! What a host passes to an operation.

use std::{fmt, slice};

use tritonia_core::internal::{current, elements};
use tritonia_core::{DType, Dim, Result, Tensor, bail};

/// One operand or option of an operation.
#[derive(Clone, Debug)]
pub enum Argument {
    /// An option that is left out. In an index, a new axis.
    None,
    /// True or false.
    Flag(bool),
    /// A whole number, which may be a free length.
    Integer(Dim),
    /// Any other number.
    Float(f64),
    /// A word.
    Text(String),
    /// The type of an array's elements.
    DType(DType),
    /// An array.
    Array(Tensor),
    /// A shape, axes, arrays to join, or nested numbers.
    List(Vec<Argument>),
    /// In an index: the start, the stop and the step.
    Slice(Box<[Option<Dim>; 3]>),
    /// In an index: all the axes that the rest leaves.
    Ellipsis,
}

/// As the cause of an error.
impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Flag(_) => f.write_str("a bool"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::DType(_) => f.write_str("a type"),
            Self::Array(array) if array.is_traced() => f.write_str("a traced array"),
            Self::Array(array) => write!(f, "an array of {}", array.dtype()),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Slice(_) => f.write_str("a slice"),
            Self::Ellipsis => f.write_str("an ellipsis"),
        }
    }
}

impl Argument {
    /// The items of a list, or else the argument alone.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => slice::from_ref(self),
        }
    }

    /// A whole number, also from an array of rank 0 that holds one.
    pub fn whole(&self) -> Result<Dim> {
        match self {
            Self::Integer(number) => Ok(number.clone()),
            Self::Array(array) if array.rank() == 0 && holds_integers(array) => {
                Ok(elements::<i64>(array)?[0].into())
            }
            _ => bail!(Argument: "expected an integer, not {self}"),
        }
    }

    /// Whole numbers: one, a list, or a vector that holds them.
    pub(crate) fn wholes(&self) -> Result<Vec<Dim>> {
        match self {
            Self::Array(array) if array.rank() == 1 && holds_integers(array) => {
                Ok(elements::<i64>(array)?.iter().map(Dim::from).collect())
            }
            _ => self.items().iter().map(Self::whole).collect(),
        }
    }

    /// A number that is known while recording. Reading a free length fixes it.
    pub fn number(&self) -> Result<f64> {
        match self {
            Self::Float(number) => Ok(*number),
            Self::Integer(number) => Ok(read(number) as f64),
            Self::Array(array) if array.rank() == 0 && !array.is_traced() => array.item(),
            _ => bail!(Argument: "expected a number, not {self}"),
        }
    }
}

fn holds_integers(array: &Tensor) -> bool {
    array.dtype() == DType::I64 && !array.is_traced()
}

/// As [`Dim::get`], for a number that may be negative.
pub(crate) fn read(number: &Dim) -> i64 {
    number.get();
    current(number)
}
