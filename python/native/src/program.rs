//! Programs, which `tritonia.Program` shows as modules.

use std::path::PathBuf;

use pyo3::prelude::*;
use tritonia::Program;

use crate::array::{Array, arrays, tensors_of};
use crate::error::detached;

/// A program with the weights that it was made with.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Graph(pub Program);

#[pymethods]
impl Graph {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || Program::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn run(&self, inputs: &Bound<'_, PyAny>) -> PyResult<Vec<Array>> {
        let tensors = tensors_of(inputs)?;
        detached(inputs.py(), || self.0.run(&tensors)).map(arrays)
    }
}
