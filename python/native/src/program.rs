//! Programs, which `tritonia.Program` shows as modules.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tritonia::nn::{Model, Module};
use tritonia::{DType, Input, Program, Result, Tensor};
use tritonia_core::dim::expr::Expr;
use tritonia_core::ensure;
use tritonia_core::internal::{lengths, untraced};
use tritonia_models::program::Body;

use crate::array::{Array, arrays, tensors_of, values_of};
use crate::error::{attached, detached, guarded};
use crate::state::{self, Called, Listing, State};
use crate::{buffer, dim, scope};

type Object<'a> = &'a Bound<'a, PyAny>;
/// An input's name, type, example shape, and the names of its free axes.
type Signature = (String, Py<PyAny>, Vec<usize>, Vec<Option<String>>);

/// A program with the weights that it was made with.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Graph(pub Program);

#[pymethods]
impl Graph {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || untraced(|| Program::load(path))).map(Self)
    }

    /// Records `f(values, inputs)`, which gives the outputs, and the values with any new buffers.
    /// Each input is a name, an example, and the names of its free axes.
    #[staticmethod]
    fn trace(
        f: Py<PyAny>,
        state: Object,
        inputs: Vec<(String, Bound<'_, PyAny>, BTreeMap<usize, String>)>,
    ) -> PyResult<Self> {
        let (py, state) = (state.py(), State::of(state)?);
        let input = |(name, example, free): (String, _, BTreeMap<_, String>)| {
            let example = values_of(&example)?;
            // A length of 1 could be taken for one that broadcasts.
            let length =
                |(axis, n): (_, usize)| if free.contains_key(&axis) { n.max(2) } else { n };
            let shape: Vec<_> = lengths(&example).enumerate().map(length).collect();
            let fixed = Input::new(name, shape, example.dtype());
            Ok(free.into_iter().fold(fixed, |input, (axis, name)| input.free(axis, name)))
        };
        let inputs = inputs.into_iter().map(input).collect::<PyResult<Vec<_>>>()?;
        let record = |state: &State, inputs: &[Tensor], cx: &mut tritonia::nn::Context| {
            let (outputs, updates) = scope::within(cx.branch(None), || {
                attached(|py| {
                    let given = (arrays(state.values()), arrays(inputs.to_vec()));
                    let (outputs, updates): (Bound<'_, PyAny>, BTreeMap<usize, Bound<'_, PyAny>>) =
                        f.bind(py).call1(given)?.extract()?;
                    let updates =
                        updates.iter().map(|(&n, it)| Ok((n, crate::array::tensor_of(it)?)));
                    Ok((tensors_of(&outputs)?, updates.collect::<PyResult<Vec<_>>>()?))
                })
            })?;
            updates.into_iter().for_each(|(number, value)| cx.update(&state.0[number].1, value));
            Ok(outputs)
        };
        detached(py, || dim::for_a_file(|| Program::trace_with(&state, &inputs, record))).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn call(&self, weights: Object, inputs: Object, training: Option<bool>) -> PyResult<Called> {
        state::call(&self.0, weights, inputs, training, |own, inputs, cx| own.call(&inputs, cx))
    }

    fn state(&self) -> Listing {
        state::listing(&self.0)
    }

    /// The same graph with this state, these names for its outputs, and this metadata.
    fn revised(
        &self,
        state: Object,
        outputs: Vec<String>,
        metadata: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let (py, state) = (state.py(), State::of(state)?);
        guarded(py, || {
            let mut program = self.0.clone().name_outputs(outputs)?;
            *program.metadata_mut() = metadata;
            adopt(&mut program, &state).map(|()| Self(program))
        })
    }

    fn cast(&self, dtype: Object) -> PyResult<Self> {
        let (py, dtype) = (dtype.py(), buffer::dtype_of(dtype)?.unwrap_or(DType::Bool));
        let mut program = self.0.clone();
        detached(py, || program.set_dtype(dtype).map(|()| Self(program)))
    }

    fn inputs(&self, py: Python<'_>) -> PyResult<Vec<Signature>> {
        let describe = |input: &Input| {
            let free = input.axes().map(|(_, name)| name.map(Into::into)).collect();
            let dtype = buffer::numpy_dtype(py, input.dtype())?;
            Ok((input.name().into(), dtype, input.shape().into(), free))
        };
        self.0.inputs().iter().map(describe).collect()
    }

    /// Whether it computes an array with two axes as long as the first free one.
    fn pairs_samples(&self) -> bool {
        let Body::Recorded(recording) = self.0.body() else { return false };
        let mut types = recording.function().graph().nodes.iter().flat_map(|node| &node.types);
        types.any(|ty| ty.shape.iter().filter(|length| length.expr == Expr::Symbol(0)).count() > 1)
    }

    fn outputs(&self) -> Vec<String> {
        self.0.outputs().into()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata().clone()
    }
}

/// Takes the values of `state`, and which of them are frozen.
fn adopt(program: &mut Program, state: &State) -> Result<()> {
    let paths = state.0.iter().map(|(path, _)| path.as_str());
    ensure!(program.state().map(|(path, _)| path).eq(paths), "the model's paths have changed");
    for ((path, own), (_, given)) in program.state().zip(&state.0) {
        let [own, given] = [own, given].map(|it| (it.value().dtype(), it.value().shape()));
        ensure!(own == given, Shape: "parameter `{path}` must be {}{:?}, not {}{:?}", own.0, own.1, given.0, given.1);
    }
    let mut given = state.0.iter();
    program.visit_mut(&mut |_, own| {
        if let Some((_, given)) = given.next() {
            own.set(given.value().clone());
            own.set_frozen(!given.is_trainable());
        }
    });
    Ok(())
}

/// In a program that is being traced, whether it is being trained.
#[pyfunction]
pub fn mode(py: Python<'_>) -> PyResult<Array> {
    let [mode, ..] = scope::compiled(py, || Ok(scope::context(None).as_inputs()))?;
    Ok(Array::new(mode))
}
