//! The arguments of one operation, read as arrays, lengths, axes and options.

use std::fmt;

use tritonia_core::dim::assumptions::free_dim;
use tritonia_core::internal::{current, is_tracing};
use tritonia_core::{DType, Dim, Error, ErrorKind, Result, Tensor, bail, ensure};

use crate::argument::Argument;
use crate::argument::read;
use crate::promotion::{Kind, common_type, to_tensor};

/// No array has more elements, and sums of such numbers cannot overflow.
pub(crate) const LONGEST_AXIS: i64 = 1 << 48;

pub(crate) struct Call<'a> {
    arguments: &'a [Argument],
    /// Whether it runs at once. Its numbers are then inputs and its lengths free, so that one plan
    /// serves every value.
    pub is_eager: bool,
}

impl<'a> Call<'a> {
    pub fn new(arguments: &'a [Argument]) -> Self {
        Self { arguments, is_eager: !is_tracing() }
    }

    pub fn get(&self, at: usize) -> &'a Argument {
        self.arguments.get(at).unwrap_or(&Argument::None)
    }

    /// The arguments from this one on.
    pub fn rest(&self, first: usize) -> &'a [Argument] {
        self.arguments.get(first..).unwrap_or_default()
    }

    pub fn has(&self, at: usize) -> bool {
        !matches!(self.get(at), Argument::None)
    }

    /// As an array of this type.
    pub fn cast(&self, argument: &Argument, dtype: DType) -> Result<Tensor> {
        to_tensor(argument, dtype, self.is_eager)
    }

    /// As arrays of their common type, which is of the kind `least` or above.
    pub fn promote<'b>(
        &self,
        arguments: impl IntoIterator<Item = &'b Argument, IntoIter: Clone>,
        least: Kind,
    ) -> Result<Vec<Tensor>> {
        let arguments = arguments.into_iter();
        let dtype = common_type(arguments.clone(), least)?;
        arguments.map(|argument| self.cast(argument, dtype)).collect()
    }

    /// The same for the arguments at these positions.
    pub fn operands<const N: usize>(&self, at: [usize; N], least: Kind) -> Result<[Tensor; N]> {
        let operands = self.promote(at.map(|at| self.get(at)), least)?;
        Ok(operands.try_into().expect("one array for each position"))
    }

    pub fn operand(&self, at: usize, least: Kind) -> Result<Tensor> {
        self.cast(self.get(at), common_type([self.get(at)], least)?)
    }

    /// In its own type.
    pub fn array(&self, at: usize) -> Result<Tensor> {
        self.operand(at, Kind::Bool)
    }

    /// True where it is not 0.
    pub fn mask(&self, at: usize) -> Result<Tensor> {
        self.cast(self.get(at), DType::Bool)
    }

    /// An array of positions, which must not be floats.
    pub fn indices(&self, at: usize) -> Result<Tensor> {
        let indices = self.operand(at, Kind::Integer)?;
        // An empty list has no type of its own.
        let are_whole = indices.dtype() == DType::I64 || indices.count().is(0);
        ensure!(are_whole, Argument: "indices must be integers, not {}", indices.dtype());
        Ok(indices.cast(DType::I64))
    }

    /// A list of arrays, or the items of an array's first axis, in their common type.
    pub fn arrays(&self, at: usize) -> Result<Vec<Tensor>> {
        let arrays = match self.get(at) {
            Argument::List(items) => self.promote(items, Kind::Bool)?,
            Argument::Array(x) if x.rank() > 0 => {
                (0..x.dim(0).get()).map(|item| x.at(0, item as isize)).collect()
            }
            other => bail!(Argument: "expected a list of arrays, not {other}"),
        };
        ensure!(!arrays.is_empty(), "needs at least one array");
        Ok(arrays)
    }

    /// The same number, which an eager operation leaves free. As in a tensor's shape, 0 and 1 stay
    /// fixed, since they decide broadcasts.
    pub fn freed(&self, number: Dim) -> Dim {
        let value = current(&number).clamp(-LONGEST_AXIS, LONGEST_AXIS);
        match self.is_eager && is_tracing() && value.abs() > 1 {
            true => free_dim(value.unsigned_abs() as usize) * value.signum(),
            false => number,
        }
    }

    /// A position, an offset or a shift.
    pub fn position(&self, at: usize) -> Result<Dim> {
        Ok(if self.has(at) { self.freed(self.get(at).whole()?) } else { 0.into() })
    }

    pub fn length(&self, at: usize) -> Result<Dim> {
        self.checked_length(self.get(at).whole()?)
    }

    pub fn shape(&self, at: usize) -> Result<Vec<Dim>> {
        self.get(at).wholes()?.into_iter().map(|length| self.checked_length(length)).collect()
    }

    pub fn checked_length(&self, length: Dim) -> Result<Dim> {
        ensure!(current(&length) >= 0, Shape: "a length cannot be negative, as {length} is");
        ensure!(current(&length) <= LONGEST_AXIS, Shape: "a length of {length} is too large");
        Ok(self.freed(length))
    }

    /// An integer that becomes part of the recording.
    pub fn integer(&self, at: usize, default: i64) -> Result<i64> {
        Ok(if self.has(at) { read(&self.get(at).whole()?) } else { default })
    }

    /// Counted from the start.
    pub fn axis(&self, at: usize, rank: usize) -> Result<isize> {
        axis_among(read(&self.get(at).whole()?), rank)
    }

    /// One or several distinct axes, or all if there is no argument.
    pub fn axes(&self, at: usize, rank: usize) -> Result<Vec<isize>> {
        if self.has(at) { axes_among(self.get(at), rank) } else { Ok((0..rank as isize).collect()) }
    }

    /// The first argument and an axis of it. With no axis, it is flattened.
    pub fn along(&self, at: usize) -> Result<(Tensor, isize)> {
        let x = self.array(0)?;
        let x = if self.has(at) && x.rank() > 0 { x } else { x.flatten(0) };
        let axis = if self.has(at) { self.axis(at, x.rank())? } else { 0 };
        Ok((x, axis))
    }

    /// False if there is no argument.
    pub fn flag(&self, at: usize) -> Result<bool> {
        match self.get(at) {
            Argument::None => Ok(false),
            Argument::Flag(flag) => Ok(*flag),
            other => Ok(other.number()? != 0.0),
        }
    }

    pub fn text(&self, at: usize) -> Result<&'a str> {
        match self.get(at) {
            Argument::Text(text) => Ok(text),
            other => bail!(Argument: "expected a string, not {other}"),
        }
    }

    pub fn dtype(&self, at: usize) -> Result<Option<DType>> {
        match self.get(at) {
            Argument::None => Ok(None),
            Argument::DType(dtype) => Ok(Some(*dtype)),
            other => bail!(Argument: "expected a type, not {other}"),
        }
    }

    /// `x` in the type that this argument names, if there is one.
    pub fn typed(&self, x: Tensor, at: usize) -> Result<Tensor> {
        Ok(x.cast(self.dtype(at)?.unwrap_or(x.dtype())))
    }
}

/// The source of an error about an axis, which a host may tell from other errors of shape.
#[derive(Debug)]
pub struct NoSuchAxis {
    axis: i64,
    rank: usize,
}

impl fmt::Display for NoSuchAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "axis {} is out of bounds for an array of rank {}", self.axis, self.rank)
    }
}

impl std::error::Error for NoSuchAxis {}

/// An axis counted from the start.
pub(crate) fn axis_among(axis: i64, rank: usize) -> Result<isize> {
    let count = rank as i64;
    if !(-count..count).contains(&axis) {
        let cause = NoSuchAxis { axis, rank };
        return Err(Error::of(ErrorKind::Shape, &cause).caused_by(cause));
    }
    Ok(axis.rem_euclid(count) as isize)
}

pub(crate) fn axes_among(argument: &Argument, rank: usize) -> Result<Vec<isize>> {
    let mut axes = Vec::new();
    for given in argument.wholes()? {
        let axis = axis_among(read(&given), rank)?;
        ensure!(!axes.contains(&axis), Shape: "axis {axis} is named twice");
        axes.push(axis);
    }
    Ok(axes)
}
