//! Errors on their way between the library and Python.

use std::error::Error as _;
use std::io;
use std::panic::{self, AssertUnwindSafe};

use pyo3::exceptions::{
    PyFileNotFoundError, PyFloatingPointError, PyIndexError, PyMemoryError, PyOSError,
    PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use tritonia::{Error, ErrorKind, Result, checked};

/// Runs the library's code, whose failures of any sort become exceptions.
pub fn guarded<T>(py: Python<'_>, body: impl FnOnce() -> Result<T>) -> PyResult<T> {
    caught(body).map_err(|error| exception(py, &error))
}

/// The same, while other Python threads run.
pub fn detached<T: Send>(py: Python<'_>, body: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| caught(body)).map_err(|error| exception(py, &error))
}

/// Runs Python from within the library. An exception comes out of [`guarded`] unchanged.
pub fn attached<T>(body: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| body(py).map_err(Error::external))
}

fn caught<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(|| checked(body))).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::of(ErrorKind::Internal, format_args!("a fault in Tritonia: {text}")))
    })
}

fn cause<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    std::iter::successors(error.source(), |&error| error.source()).find_map(|it| it.downcast_ref())
}

fn exception(py: Python<'_>, error: &Error) -> PyErr {
    if let Some(raised) = cause::<PyErr>(error) {
        return raised.clone_ref(py);
    }
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Invalid | ErrorKind::Shape => PyValueError::new_err(message),
        ErrorKind::Argument => PyTypeError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::NotFinite => PyFloatingPointError::new_err(message),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::Io => match cause::<io::Error>(error) {
            // PyO3 knows which kind of `OSError` each is.
            Some(cause) => io::Error::new(cause.kind(), message).into(),
            None => PyOSError::new_err(message),
        },
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
