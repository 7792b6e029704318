//! Operations by name: those of NumPy, and those that a host without its syntax needs besides.

use tritonia::{DType, Dim, Error, Result, Tensor};
use tritonia_array::{Argument, apply_several, within};
use tritonia_core::internal::{check_all, current};
use tritonia_core::{bail, ensure};

use super::procedure::Callback;
use super::session::{self, Value, as_tensor};
use super::{Handle, derivatives, solvers};

pub(super) type Table<T> = &'static [(&'static str, fn(&Operands) -> Result<T>)];

const OPERATIONS: Table<Argument> = &[
    ("cast", |c| Ok(Argument::Array(c.tensor(0)?.cast(dtype(&c.get(1)?)?)))),
    ("from_one", |c| from_one(&c.tensor(0)?, &c.get(1)?.whole()?).map(Argument::Array)),
    ("length", |c| Ok(Argument::Integer(c.tensor(0)?.dim(c.integer(1)? as isize)))),
    ("quotient", quotient),
    ("section", |c| section(c).map(Argument::Array)),
];

pub(super) struct Operands<'a>(&'a [Handle]);

impl Operands<'_> {
    fn get(&self, at: usize) -> Result<Argument> {
        self.0.get(at).map_or(Ok(Argument::None), |&handle| session::argument(handle))
    }

    pub fn has(&self, at: usize) -> bool {
        !matches!(self.get(at), Ok(Argument::None))
    }

    pub fn tensor(&self, at: usize) -> Result<Tensor> {
        as_tensor(&self.get(at)?)
    }

    /// None, one, or a list.
    fn each<T>(&self, at: usize, read: fn(&Argument) -> Result<T>) -> Result<Vec<T>> {
        self.get(at)?.items().iter().filter(|_| self.has(at)).map(read).collect()
    }

    pub fn tensors(&self, at: usize) -> Result<Vec<Tensor>> {
        self.each(at, as_tensor)
    }

    pub fn procedure(&self, at: usize) -> Result<Callback> {
        match self.0.get(at).copied().map(session::value).transpose()? {
            Some(Value::Procedure(callback)) => Ok(callback),
            _ => bail!(Argument: "operand {} must be a procedure", at + 1),
        }
    }

    pub fn number(&self, at: usize) -> Result<Option<f64>> {
        self.has(at).then(|| self.get(at)?.number()).transpose()
    }

    fn integer(&self, at: usize) -> Result<i64> {
        Ok(current(&self.get(at)?.whole()?))
    }

    pub fn count(&self, at: usize) -> Result<usize> {
        count(&self.get(at)?)
    }

    pub fn counts(&self, at: usize) -> Result<Vec<usize>> {
        self.each(at, count)
    }
}

fn count(argument: &Argument) -> Result<usize> {
    let number = argument.whole()?;
    let is_count = (0..=i32::MAX.into()).contains(&current(&number));
    ensure!(is_count, Argument: "expected a count, not {number}");
    Ok(number.get())
}

pub(super) fn one_or_list(mut tensors: Vec<Tensor>) -> Argument {
    match tensors.len() {
        1 => Argument::Array(tensors.remove(0)),
        _ => Argument::List(tensors.into_iter().map(Argument::Array).collect()),
    }
}

pub(super) fn apply(name: &str, handles: &[Handle]) -> Result<Argument> {
    fn run<T>(table: Table<T>, name: &str, handles: &[Handle]) -> Option<Result<T>> {
        let (_, rule) = table.iter().find(|(own, _)| *own == name)?;
        Some(tritonia::checked(|| rule(&Operands(handles))).map_err(|error| within(name, error)))
    }
    run(OPERATIONS, name, handles)
        .or_else(|| Some(run(derivatives::OPERATIONS, name, handles)?.map(Argument::Array)))
        .or_else(|| Some(run(solvers::OPERATIONS, name, handles)?.map(one_or_list)))
        .unwrap_or_else(|| {
            let arguments =
                session::arguments(handles).map_err(|error: Error| within(name, error))?;
            apply_several(name, &arguments).map(one_or_list)
        })
}

fn dtype(word: &Argument) -> Result<DType> {
    let is_named =
        |dtype: &DType| matches!(word, Argument::Text(name) if *name == dtype.to_string());
    match [DType::F32, DType::F64, DType::I64, DType::Bool].into_iter().find(is_named) {
        Some(dtype) => Ok(dtype),
        None => bail!(Argument: "the type is f32, f64, i64 or bool, not {word}"),
    }
}

/// Fortran's `/`, which rounds a quotient of integers towards zero.
fn quotient(c: &Operands) -> Result<Argument> {
    let operands = [c.get(0)?, c.get(1)?];
    let is_whole = |own: &Argument| match own {
        Argument::Array(array) => array.dtype() == DType::I64,
        other => matches!(other, Argument::Integer(_)),
    };
    if !operands.iter().all(is_whole) {
        return apply_several("divide", &operands).map(one_or_list);
    }
    let (a, b) = (c.tensor(0)?, c.tensor(1)?);
    let is_sound = check_all(&b.not_equal(0).flatten(0), "an integer is divided by zero", &[])?;
    Ok(Argument::Array(is_sound.select(a / b, 0)))
}

/// Indices that count from 1, as ones from 0. NumPy would take a 0 for the last position.
fn from_one(indices: &Tensor, length: &Dim) -> Result<Tensor> {
    ensure!(indices.dtype() == DType::I64, Shape: "indices must be integers, not {}", indices.dtype());
    let (all, length) = (indices.flatten(0), Tensor::from_dim(length, DType::I64));
    let are_inside = all.greater(0) & all.less_equal(&length);
    let message = "the index {1} is not from 1 to {2}";
    Ok(check_all(&are_inside, message, &[&all, &length])?.select(indices - 1, &length))
}

/// `x, axis, first, last, step`. It includes the last, and a negative position counts from the end.
fn section(c: &Operands) -> Result<Tensor> {
    let (x, axis) = (c.tensor(0)?, c.integer(1)? as isize);
    let (length, step) = (x.dim(axis), if c.has(4) { c.integer(4)? } else { 1 });
    ensure!(step != 0, Argument: "the step must not be 0");
    let position = |at: usize| {
        let given = c.get(at)?.whole()?;
        let is_inside = (-current(&length)..current(&length)).contains(&current(&given));
        ensure!(is_inside, Shape: "a bound lies outside an axis of length {length}");
        Ok(if current(&given) < 0 { &length + given } else { given })
    };
    let (first, last) = (position(2)?, position(3)?);
    let distance = (last - &first) * step.signum();
    let count =
        if current(&distance) < 0 { 0.into() } else { distance / step.saturating_abs() + 1 };
    Ok(x.slice_by(axis, first, count, step as isize))
}
