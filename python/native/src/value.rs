//! Python's values as those of a job.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use tritonia::job::Value;

use crate::array::values_of;
use crate::frames::Frame;
use crate::program::Graph;

/// A dict that holds itself must not be followed for ever.
const DEEPEST: usize = 64;

/// A key whose value is `None` is left out.
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    nested(object, 0)
}

fn nested(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    if depth > DEEPEST {
        return Err(PyValueError::new_err(format!("settings may nest {DEEPEST} deep at most")));
    }
    Ok(if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(flag) = object.cast::<PyBool>() {
        flag.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        object.extract::<i64>()?.into()
    } else if object.is_instance_of::<PyFloat>() {
        object.extract::<f64>()?.into()
    } else if let Ok(table) = object.cast::<PyDict>() {
        let given = table.iter().filter(|(_, value)| !value.is_none());
        let entries = given.map(|(key, value)| Ok((key.extract()?, nested(&value, depth + 1)?)));
        Value::Table(entries.collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        let items: Vec<_> = object.try_iter()?.collect::<PyResult<_>>()?;
        let frames = items.iter().map(|item| Some(item.cast::<Frame>().ok()?.get().0.clone()));
        match frames.collect::<Option<Vec<_>>>().filter(|frames| !frames.is_empty()) {
            Some(frames) => frames.into(),
            None => items.iter().map(|item| nested(item, depth + 1)).collect::<PyResult<_>>()?,
        }
    } else if let Ok(frame) = object.cast::<Frame>() {
        vec![frame.get().0.clone()].into()
    } else if let Ok(graph) = object.cast::<Graph>() {
        graph.get().0.clone().into()
    } else {
        values_of(object)?.into()
    })
}

/// Of a metric: a count, a number, a flag or words.
pub fn to_python(py: Python<'_>, value: &Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Text(text) => text.into_py_any(py),
        Value::Integer(count) => count.into_py_any(py),
        Value::Float(number) => number.into_py_any(py),
        Value::Flag(flag) => flag.into_py_any(py),
        _ => Ok(py.None()),
    }
}
