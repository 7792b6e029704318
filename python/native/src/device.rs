//! The choice of a device.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tritonia_core::internal::search_for_plugins_in;

use crate::array::tensor_of;
use crate::error::{attached, detached};

/// Names the folders in which Python finds packages.
#[pyfunction]
pub fn find_plugins_in(folders: Vec<PathBuf>) {
    search_for_plugins_in(folders);
}

/// The name of the device that this thread's work goes to.
#[pyfunction]
pub fn device(py: Python<'_>) -> PyResult<String> {
    detached(py, || tritonia::device().map(|own| own.to_string()))
}

fn named(name: &str) -> PyResult<tritonia::Device> {
    name.parse().map_err(|error: tritonia::Error| PyValueError::new_err(error.to_string()))
}

/// Sends the work of all threads to a device.
#[pyfunction]
pub fn set_device(py: Python<'_>, name: &str) -> PyResult<()> {
    let device = named(name)?;
    detached(py, || tritonia::set_device(device))
}

/// `f()`, computed on a device.
#[pyfunction]
pub fn with_device(py: Python<'_>, name: &str, f: Py<PyAny>) -> PyResult<Py<PyAny>> {
    let device = named(name)?;
    detached(py, || tritonia::with_device(device, || attached(|py| f.call0(py))))
}

/// Waits until a device has computed the array.
#[pyfunction]
pub fn wait(array: &Bound<'_, PyAny>) -> PyResult<()> {
    let tensor = tensor_of(array)?;
    detached(array.py(), || tensor.wait())
}
