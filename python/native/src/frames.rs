//! Frames of atoms, which `tritonia._atoms` makes from ASE's.

use pyo3::prelude::*;
use tritonia::formats;

use crate::array::{Array, values_of};
use crate::error::guarded;

/// What one frame of an extended XYZ file holds.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Frame(pub formats::Frame);

#[pymethods]
impl Frame {
    #[new]
    fn new(
        symbols: Vec<String>,
        positions: &Bound<'_, PyAny>,
        cell: Option<[[f64; 3]; 3]>,
        periodic: [bool; 3],
        keys: Vec<(String, String)>,
        columns: Vec<(String, Bound<'_, PyAny>)>,
    ) -> PyResult<Self> {
        let (py, positions) = (positions.py(), values_of(positions)?);
        let columns = columns.into_iter().map(|(name, values)| Ok((name, values_of(&values)?)));
        let columns = columns.collect::<PyResult<Vec<_>>>()?;
        guarded(py, || {
            let mut frame = formats::Frame::new(symbols, positions.to_vec()?.as_chunks().0)?;
            if let Some(cell) = cell {
                frame = frame.with_cell(cell, periodic);
            }
            keys.into_iter().try_for_each(|(key, text)| frame.set_text(&key, text))?;
            columns.iter().try_for_each(|(name, values)| frame.set_column(name, values))?;
            Ok(Self(frame))
        })
    }

    /// The numbers of a key, which are none if the frame lacks it.
    fn numbers(&self, py: Python<'_>, key: &str) -> PyResult<Vec<f64>> {
        guarded(py, || self.0.text(key).map_or(Ok(Vec::new()), |_| self.0.numbers(key)))
    }

    fn column(&self, py: Python<'_>, name: &str) -> PyResult<Array> {
        guarded(py, || self.0.column(name)).map(Array::new)
    }
}
