//! A Python module's arrays as the library's parameters, and a library model's the other way.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tritonia::nn::{Model, Module, Param, Role};
use tritonia::{Result, Tensor, formats};
use tritonia_core::ensure;

use crate::array::{Array, arrays, tensor_of, tensors_of};
use crate::error::detached;
use crate::scope;

/// The path, the value and the role of each array.
pub type Listing = Vec<(String, Array, &'static str)>;

const ROLES: [(&str, Role); 4] = [
    ("trainable", Role::Trainable),
    ("frozen", Role::Trainable),
    ("buffer", Role::Buffer),
    ("constant", Role::Constant),
];

pub fn listing(module: &impl Module) -> Listing {
    let mut all = Vec::new();
    module.visit(&mut |path, param| {
        let role = match param.role() {
            _ if param.is_frozen() => "frozen",
            role => ROLES.iter().find(|known| known.1 == role).map_or("constant", |known| known.0),
        };
        all.push((path.to_owned(), Array::new(param.value().clone()), role));
    });
    all
}

/// Parameters by path.
#[derive(Clone, Default)]
pub struct State(pub Vec<(String, Param)>);

impl State {
    /// From the form of a [`Listing`].
    pub fn of(listing: &Bound<'_, PyAny>) -> PyResult<Self> {
        let read = |item: PyResult<Bound<'_, PyAny>>| {
            let (path, value, name): (String, Bound<'_, PyAny>, String) = item?.extract()?;
            let Some(&(_, role)) = ROLES.iter().find(|known| known.0 == name) else {
                return Err(PyValueError::new_err(format!("there is no role `{name}`")));
            };
            let mut param = Param::with_role(tensor_of(&value)?, role);
            param.set_frozen(name == "frozen");
            Ok((path, param))
        };
        listing.try_iter()?.map(read).collect::<PyResult<_>>().map(Self)
    }

    pub fn values(&self) -> Vec<Tensor> {
        self.0.iter().map(|(_, param)| param.value().clone()).collect()
    }
}

impl Module for State {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.0.iter().for_each(|(path, param)| visitor(path, param));
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.0.iter_mut().for_each(|(path, param)| visitor(path, param));
    }
}

/// A copy of `module` with these values, one for each of its parameters in turn.
fn with_values<M: Module + Clone>(module: &M, values: Vec<Tensor>) -> Result<M> {
    let (mut copy, mut values, mut are_enough) = (module.clone(), values.into_iter(), true);
    copy.visit_mut(&mut |_, param| match values.next() {
        Some(value) => param.set(value),
        None => are_enough = false,
    });
    ensure!(are_enough && values.len() == 0, "the model has gained or lost a parameter");
    Ok(copy)
}

/// The outputs, and the buffers' paths with their new values.
pub type Called = (Vec<Array>, Vec<(String, Array)>);

/// Calls `model` with `values` for its parameters.
pub fn call<M: Model + Clone + Sync>(
    model: &M,
    values: &Bound<'_, PyAny>,
    inputs: &Bound<'_, PyAny>,
    training: Option<bool>,
    run: impl FnOnce(&M, Vec<Tensor>, &mut tritonia::nn::Context) -> Result<Vec<Tensor>> + Send,
) -> PyResult<Called> {
    let (py, values, inputs) = (values.py(), tensors_of(values)?, tensors_of(inputs)?);
    let (outputs, updates) = scope::compiled(py, || {
        let (model, mut cx) = (with_values(model, values)?, scope::context(training));
        Ok((run(&model, inputs, &mut cx)?, cx.updates(&model)))
    })?;
    let updates = updates.iter().map(|(path, value)| (path.into(), Array::new(value.clone())));
    Ok((arrays(outputs), updates.collect()))
}

/// The values that a safetensors file has for this state.
#[pyfunction]
pub fn load_weights(state: &Bound<'_, PyAny>, path: PathBuf) -> PyResult<Vec<Array>> {
    let (py, mut state) = (state.py(), State::of(state)?);
    detached(py, || formats::load_weights(&mut state, path))?;
    Ok(arrays(state.values()))
}
