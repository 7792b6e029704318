//! The library's layers and losses, made from the tables that a job would have for them.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tritonia::graph::Segments;
use tritonia::job::parts;
use tritonia::nn::{AnyLayer, Example, Model, Module, Recurrent, RecurrentState};
use tritonia::{DType, Result, Rng, Tensor};
use tritonia_core::bail;
use tritonia_core::internal::untraced;

use crate::array::{Array, tensor_of};
use crate::error::guarded;
use crate::random::{self, Stream};
use crate::state::{self, Called, Listing};
use crate::{buffer, dim, scope, value};

type Object<'a> = &'a Bound<'a, PyAny>;

fn dtype_of(object: Object) -> PyResult<DType> {
    buffer::dtype_of(object)?.ok_or_else(|| PyTypeError::new_err("needs a NumPy dtype"))
}

/// A layer's arithmetic. Its weights are Python's, and come with each call.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Layer {
    name: String,
    layer: AnyLayer,
}

/// The inputs, with floats in the type of the layer's weights.
fn conformed(layer: &AnyLayer, inputs: Vec<Tensor>) -> Vec<Tensor> {
    let mut dtype = None;
    layer.visit(&mut |_, param| dtype = dtype.or(Some(param.value().dtype())));
    let conform =
        |x: Tensor| dtype.filter(|_| x.dtype().is_float()).map_or(x.clone(), |to| x.cast(to));
    inputs.into_iter().map(conform).collect()
}

#[pymethods]
impl Layer {
    /// A layer for inputs of these shapes and types, and its first weights. They take from the
    /// process's random numbers only if they are `wanted`.
    #[staticmethod]
    fn build(
        name: String,
        table: Object,
        inputs: Vec<(Vec<usize>, Bound<'_, PyAny>)>,
        dtype: Object,
        wanted: bool,
    ) -> PyResult<(Self, Listing)> {
        let inputs = inputs.iter().map(|(shape, dtype)| Ok(Example::new(shape, dtype_of(dtype)?)));
        let inputs = inputs.collect::<PyResult<Vec<_>>>()?;
        let (py, table, dtype) = (table.py(), value::from_python(table)?, dtype_of(dtype)?);
        let mut rng =
            if wanted && !inputs.is_empty() { random::next(Stream::Weights) } else { Rng::new(0) };
        guarded(py, || {
            let mut layer = parts::layer(&name, table, &inputs, dtype, &mut rng)?;
            let weights = state::listing(&layer);
            // Otherwise the first weights would stay in memory beside the trained ones.
            layer.visit_mut(&mut |_, param| param.set(Tensor::scalar(0.0, dtype)));
            Ok((Self { name, layer }, weights))
        })
    }

    fn call(&self, weights: Object, inputs: Object, training: Option<bool>) -> PyResult<Called> {
        state::call(&self.layer, weights, inputs, training, |layer, inputs, cx| {
            self.named(|| layer.call(&conformed(layer, inputs), cx))
        })
    }

    /// For a recurrent layer: from a sequence and any first state, its outputs and its last state.
    fn run(&self, weights: Object, inputs: Object) -> PyResult<Called> {
        state::call(&self.layer, weights, inputs, Some(false), |layer, inputs, _| {
            let inputs = conformed(layer, inputs);
            let (Some(layer), [x, state @ ..]) = (layer.downcast_ref::<Recurrent>(), &inputs[..])
            else {
                bail!(Argument: "only a recurrent layer has a state");
            };
            self.named(|| {
                let (outputs, last) = match state.first().cloned() {
                    Some(hidden) => {
                        layer.run(x, &RecurrentState::new(hidden, state.get(1).cloned()))
                    }
                    None => layer.run(x, &layer.zero_state(x.dim(0))),
                }?;
                Ok([&outputs, last.hidden()].into_iter().chain(last.cell()).cloned().collect())
            })
        })
    }
}

impl Layer {
    fn named<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        tritonia::checked(body).map_err(|error| error.within(&self.name))
    }
}

/// First values for a parameter.
#[pyfunction]
pub fn initialise(table: Object, shape: Vec<usize>, dtype: Object) -> PyResult<Array> {
    let (py, table, dtype) = (table.py(), value::from_python(table)?, dtype_of(dtype)?);
    let rng = &mut random::next(Stream::Weights);
    let param = guarded(py, || {
        untraced(|| parts::initialiser("initialise", table)?.param(shape, dtype, rng))
    })?;
    Ok(Array::new(param.value().clone()))
}

/// The mean of a loss's terms, or all of them.
#[pyfunction]
pub fn loss(
    name: &str,
    table: Object,
    prediction: Object,
    target: Object,
    weights: Option<Bound<'_, PyAny>>,
    mean: bool,
) -> PyResult<Array> {
    let (py, table) = (table.py(), value::from_python(table)?);
    let (prediction, target) = (tensor_of(prediction)?, tensor_of(target)?);
    let weights = weights.as_ref().map(tensor_of).transpose()?;
    let compute = || {
        let loss = parts::loss(name, table)?;
        let terms = match &weights {
            Some(weights) => loss.weighted(&prediction, &target, weights),
            None => loss.terms(&prediction, &target),
        };
        let terms = terms.map_err(|error| error.within(name))?;
        Ok(if mean { terms.mean() } else { terms.values().clone() })
    };
    scope::compiled(py, compute).map(Array::new)
}

/// A reduction of the rows of `values` over each of `count` segments, or a softmax within each.
#[pyfunction]
pub fn segments(kind: &str, values: Object, ids: Object, count: Object) -> PyResult<Array> {
    let (py, values, ids) = (values.py(), tensor_of(values)?, tensor_of(ids)?);
    let count = dim::from_python(count)?;
    let reduce = match kind {
        "sum" => Segments::sum,
        "mean" => Segments::mean,
        "max" => Segments::max,
        _ => Segments::softmax,
    };
    scope::compiled(py, || reduce(&Segments::new(ids, count)?, &values)).map(Array::new)
}
