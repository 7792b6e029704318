//! Programs from the graphs that `tritonia.from_torch` exports.

use pyo3::prelude::*;
use tritonia::Input;
use tritonia_models::ModuleGraphs;

use crate::array::values_of;
use crate::error::detached;
use crate::program::Graph;
use crate::state::State;

/// A name, an example, and for each axis its name if it is free.
type Declared<'py> = (String, Bound<'py, PyAny>, Vec<Option<String>>);

#[pyfunction]
pub fn import_module(
    py: Python<'_>,
    inference: &[u8],
    training: Option<(Vec<u8>, Vec<usize>)>,
    inputs: Vec<Declared<'_>>,
    outputs: Vec<String>,
    state: &Bound<'_, PyAny>,
) -> PyResult<Graph> {
    let inputs = inputs.into_iter().map(input).collect::<PyResult<Vec<_>>>()?;
    let state = State::of(state)?.0;
    let graphs = ModuleGraphs { inference: inference.to_vec(), training };
    detached(py, || graphs.program(&inputs, outputs, state)).map(Graph)
}

fn input((name, example, axes): Declared) -> PyResult<Input> {
    let free = axes.into_iter().enumerate().filter_map(|(axis, name)| Some((axis, name?)));
    let fixed = Input::like(name, &values_of(&example)?);
    Ok(free.fold(fixed, |input, (axis, name)| input.free(axis, name)))
}
