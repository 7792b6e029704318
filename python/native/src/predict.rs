//! Using a model on data as the command does, and reading or describing a file.

use std::num::NonZero;
use std::path::PathBuf;

use pyo3::prelude::*;
use tritonia::formats::{self, Column, ReadOptions};
use tritonia::job::{self, Picks, Predictor};

use crate::array::{Array, arrays};
use crate::buffer::dtype_of;
use crate::frames::Frame;
use crate::job::unflagged;
use crate::program::Graph;
use crate::value::from_python;

/// Which parts of the files to read: `tritonia._predict.Picks`.
#[derive(FromPyObject)]
pub struct Picked {
    arrays: Vec<String>,
    /// For each input.
    columns: Vec<Vec<Name>>,
    header: Option<bool>,
    decimal_comma: Option<bool>,
}

#[derive(FromPyObject)]
enum Name {
    Number(usize),
    Text(String),
}

impl From<Name> for Column {
    fn from(name: Name) -> Self {
        match name {
            Name::Number(number) => number.into(),
            Name::Text(text) => text.into(),
        }
    }
}

impl Picked {
    fn picks(self) -> Picks {
        let picks = Picks::new().header(self.header).decimal_comma(self.decimal_comma);
        let picks = self.arrays.into_iter().fold(picks, Picks::array);
        self.columns.into_iter().fold(picks, Picks::column_list)
    }
}

/// Gives the arrays, a potential's frames, and the warnings.
#[pyfunction]
pub fn predict(
    model: &Bound<'_, Graph>,
    inputs: Vec<Bound<'_, PyAny>>,
    picked: Picked,
    batch_size: usize,
    expressions: Vec<String>,
    rollout: Option<(NonZero<usize>, usize)>,
) -> PyResult<(Vec<Array>, Vec<Frame>, Vec<String>)> {
    let inputs = inputs.iter().map(from_python).collect::<PyResult<Vec<_>>>()?;
    let predictor = Predictor::new(model.get().0.clone()).picks(picked.picks());
    let predictor = predictor.batch_size(batch_size).expressions(expressions);
    let predictor =
        rollout.iter().fold(predictor, |own, &(steps, start)| own.rollout(steps, start));
    let found = unflagged(model.py(), || predictor.predict(inputs))?;
    let frames = found.frames().iter().cloned().map(Frame).collect();
    Ok((arrays(found.arrays().to_vec()), frames, found.warnings().into()))
}

/// Gives the description as text and as JSON.
#[pyfunction]
pub fn inspect(py: Python<'_>, path: PathBuf, picked: Picked) -> PyResult<(String, String)> {
    unflagged(py, || {
        let found = job::inspect(path, &picked.picks())?;
        Ok((found.text()?, found.to_json()))
    })
}

#[pyfunction]
pub fn read_array(
    path: PathBuf,
    picked: Picked,
    channels: Vec<String>,
    dtype: &Bound<'_, PyAny>,
) -> PyResult<Array> {
    let mut options =
        ReadOptions::new().columns(picked.columns.into_iter().flatten()).channels(channels);
    options = picked.arrays.into_iter().fold(options, ReadOptions::array);
    if let Some(header) = picked.header {
        options = options.header(header);
    }
    if let Some(decimal_comma) = picked.decimal_comma {
        options = options.decimal_comma(decimal_comma);
    }
    if let Some(dtype) = dtype_of(dtype)? {
        options = options.dtype(dtype);
    }
    unflagged(dtype.py(), || formats::read_array(path, &options)).map(Array::new)
}
