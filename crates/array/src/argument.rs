//! What a host passes to an operation.

use tritonia_core::{DType, Dim, Tensor};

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
