//! Calls the operations that all hosts share, on Python's values.

use std::error::Error as _;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyFloat, PyInt, PyList, PySlice, PyString, PyTuple};
use tritonia::{Error, Result};
use tritonia_array::{Argument, NoSuchAxis};
use tritonia_core::internal::is_tracing;

use crate::array::{Array, arrays};
use crate::buffer;
use crate::dim::{self, Length};
use crate::error::{detached, guarded};

pyo3::import_exception!(numpy.exceptions, AxisError);

/// No array has more axes, and a list that holds itself must not be followed for ever.
const DEEPEST_LIST: usize = 64;

pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Argument> {
    nested(object, 0)
}

fn nested(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Argument> {
    let is_list = object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>();
    Ok(if let Ok(array) = object.cast::<Array>() {
        Argument::Array(array.get().tensor())
    } else if let Ok(number) = object.cast_exact::<PyFloat>() {
        Argument::Float(number.value())
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Argument::Flag(flag.is_true())
    } else if object.is_instance_of::<PyInt>() {
        match object.extract::<i64>() {
            Ok(number) => Argument::Integer(number.into()),
            Err(_) => Argument::Float(object.extract()?),
        }
    } else if object.is_none() {
        Argument::None
    } else if is_list && depth < DEEPEST_LIST {
        let items = object.try_iter()?.map(|item| nested(&item?, depth + 1));
        Argument::List(items.collect::<PyResult<_>>()?)
    } else if let Ok(text) = object.cast::<PyString>() {
        Argument::Text(text.to_str()?.into())
    } else if object.is_instance_of::<PySlice>() {
        let part = |name| {
            let part = object.getattr(name)?;
            (!part.is_none()).then(|| dim::from_python(&part)).transpose()
        };
        Argument::Slice(Box::new([part("start")?, part("stop")?, part("step")?]))
    } else if object.is_instance_of::<PyEllipsis>() {
        Argument::Ellipsis
    } else if object.is_instance_of::<Length>() {
        Argument::Integer(dim::from_python(object)?)
    } else if let Some(dtype) = buffer::dtype_of(object)? {
        Argument::DType(dtype)
    } else {
        Argument::Array(buffer::read(object)?)
    })
}

/// Runs an operation on a tuple of Python's values.
fn call<T: Send>(
    arguments: &Bound<'_, PyTuple>,
    operation: impl FnOnce(&[Argument]) -> Result<T> + Send,
) -> PyResult<T> {
    let py = arguments.py();
    let converted = arguments.iter().map(|it| from_python(&it)).collect::<PyResult<Vec<_>>>()?;
    let operation = || {
        operation(&converted).map_err(|error| match error.source() {
            Some(source) if source.is::<NoSuchAxis>() => {
                Error::external(AxisError::new_err(error.to_string()))
            }
            _ => error,
        })
    };
    // Recording is too brief to hand the interpreter to another thread.
    if is_tracing() { guarded(py, operation) } else { detached(py, operation) }
}

/// The operation of this name.
#[pyfunction]
#[pyo3(signature = (name, /, *arguments))]
pub fn apply(name: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<Array> {
    call(arguments, |arguments| tritonia_array::apply(name, arguments)).map(Array::new)
}

/// The same for an operation that gives any number of arrays.
#[pyfunction]
#[pyo3(signature = (name, /, *arguments))]
pub fn apply_several(name: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<Vec<Array>> {
    call(arguments, |arguments| tritonia_array::apply_several(name, arguments)).map(arrays)
}
