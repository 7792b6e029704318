//! The transforms, over flat lists of arrays. The Python side adds the trees.

use pyo3::prelude::*;
use tritonia::nn::{self, Context};
use tritonia::{Result, Tensor};
use tritonia_core::ensure;

use crate::array::{Array, arrays, call_back, tensor_of, tensors_of};
use crate::error::{attached, detached};
use crate::{dim, scope};

type Object<'a> = &'a Bound<'a, PyAny>;
type Pair = (Vec<Array>, Vec<Array>);

fn pair((first, second): (Vec<Tensor>, Vec<Tensor>)) -> Pair {
    (arrays(first), arrays(second))
}

/// Runs all that `f()` computes as one plan.
#[pyfunction]
pub fn compile(py: Python<'_>, f: Py<PyAny>) -> PyResult<Vec<Array>> {
    scope::compiled(py, || call_back(&f, &[])).map(arrays)
}

/// The gradient at `x` of the first result of `f(x)`.
#[pyfunction]
pub fn grad(f: Py<PyAny>, x: Object) -> PyResult<Vec<Array>> {
    let (py, x) = (x.py(), tensors_of(x)?);
    scope::compiled(py, || Ok(tritonia::value_and_grad(&x, |x| call_back(&f, &[x]))?.1)).map(arrays)
}

/// The gradient of `y` at values that it was computed from.
#[pyfunction]
pub fn grad_of(y: Object, at: Object) -> PyResult<Vec<Array>> {
    let (py, y, at) = (y.py(), tensor_of(y)?, tensors_of(at)?);
    scope::open(py, || tritonia::grad_of(&y, &at)).map(arrays)
}

/// `f(x)`, and its derivative along `direction`.
#[pyfunction]
pub fn jvp(f: Py<PyAny>, x: Object, direction: Object) -> PyResult<Pair> {
    let (py, x, direction) = (x.py(), tensors_of(x)?, tensors_of(direction)?);
    scope::open(py, || tritonia::jvp(&x, &direction, |x| call_back(&f, &[x]))).map(pair)
}

/// The map from gradients at a function's results to gradients at its arguments.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Pullback(tritonia::Pullback<Vec<Tensor>>);

#[pymethods]
impl Pullback {
    fn __call__(&self, upstream: Object) -> PyResult<Vec<Array>> {
        let (py, upstream) = (upstream.py(), tensors_of(upstream)?);
        scope::open(py, || self.0.apply(&upstream)).map(arrays)
    }
}

/// `f(x)`, and its pullback.
#[pyfunction]
pub fn vjp(f: Py<PyAny>, x: Object) -> PyResult<(Vec<Array>, Pullback)> {
    let (py, x) = (x.py(), tensors_of(x)?);
    let (y, pullback) = scope::open(py, || tritonia::vjp(&x, |x| call_back(&f, &[x])))?;
    Ok((arrays(y), Pullback(pullback)))
}

/// For an `f` from one array to one.
pub fn call_on_one(f: &Py<PyAny>, x: &Tensor) -> Result<Tensor> {
    attached(|py| tensor_of(&f.bind(py).call1((Array::new(x.clone()),))?))
}

/// All first derivatives of a function from one array to one.
#[pyfunction]
pub fn jacobian(f: Py<PyAny>, x: Object) -> PyResult<Array> {
    let (py, x) = (x.py(), tensor_of(x)?);
    scope::open(py, || tritonia::jacobian(&x, |x| call_on_one(&f, x))).map(Array::new)
}

/// A function of `[points, variables]`, ready to be differentiated point by point.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Derivatives(tritonia::Derivatives);

#[pymethods]
impl Derivatives {
    #[new]
    fn new(f: Py<PyAny>, points: Object) -> PyResult<Self> {
        let (py, points) = (points.py(), tensor_of(points)?);
        scope::open(py, || tritonia::derivatives(&points, |x| call_on_one(&f, x))).map(Self)
    }

    fn partial(&self, py: Python<'_>, variables: Vec<usize>) -> PyResult<Array> {
        scope::open(py, || self.0.partial(&variables)).map(Array::new)
    }

    fn laplacian(&self, py: Python<'_>, variables: Vec<usize>) -> PyResult<Array> {
        scope::open(py, || self.0.laplacian(variables)).map(Array::new)
    }
}

/// `f` on each item along the first axis of `batch`.
#[pyfunction]
pub fn vmap(f: Py<PyAny>, batch: Object) -> PyResult<Vec<Array>> {
    let (py, batch) = (batch.py(), tensors_of(batch)?);
    scope::open(py, || tritonia::vmap(&batch, |item| call_back(&f, &[item]))).map(arrays)
}

/// The next state and the results, which `step` gives in one list.
fn advance(step: &Py<PyAny>, state: &[Tensor], item: &[Tensor]) -> Result<[Vec<Tensor>; 2]> {
    let mut next = call_back(step, &[state, item])?;
    ensure!(next.len() >= state.len(), Shape: "the state changes its number of arrays");
    let results = next.split_off(state.len());
    Ok([next, results])
}

/// A loop over the first axis of `sequence`, or of `length` steps if that is empty.
#[pyfunction]
pub fn scan(step: Py<PyAny>, first: Object, sequence: Object, length: Object) -> PyResult<Pair> {
    let (py, first, sequence) = (first.py(), tensors_of(first)?, tensors_of(sequence)?);
    let length = dim::from_python(length)?;
    let step = |state: &Vec<_>, item: &Vec<_>| advance(&step, state, item).map(Into::into);
    let run = || match sequence.is_empty() {
        true => tritonia::repeat(length, &first, |state| step(state, &sequence)),
        false => tritonia::scan(&first, &sequence, step),
    };
    scope::open(py, run).map(pair)
}

/// A loop whose gradient stores few states. The item of each step is its number.
#[pyfunction]
pub fn rollout(step: Py<PyAny>, first: Object, steps: usize) -> PyResult<Pair> {
    let (py, first) = (first.py(), tensors_of(first)?);
    let step = |state: &Vec<_>, number: &Tensor, _: &mut Context| {
        advance(&step, state, std::slice::from_ref(number)).map(Into::into)
    };
    scope::open(py, || nn::rollout(steps, &first, &mut Context::inference(), step)).map(pair)
}

/// `f(x)`, whose intermediate values a gradient recomputes.
#[pyfunction]
pub fn checkpoint(f: Py<PyAny>, x: Object) -> PyResult<Vec<Array>> {
    let (py, x) = (x.py(), tensors_of(x)?);
    scope::open(py, || tritonia::checkpoint(&x, |x| call_back(&f, &[x]))).map(arrays)
}

/// `f(x)`, differentiated by `rule(x, y, dx)`.
#[pyfunction]
pub fn custom_jvp(f: Py<PyAny>, rule: Py<PyAny>, x: Object) -> PyResult<Vec<Array>> {
    let (py, x) = (x.py(), tensors_of(x)?);
    let rule = |x: &Vec<_>, y: &Vec<_>, dx: &Vec<_>| call_back(&rule, &[x, y, dx]);
    scope::open(py, || tritonia::custom_jvp(&x, |x| call_back(&f, &[x]), rule)).map(arrays)
}

/// `f()`, computed on this many threads.
#[pyfunction]
pub fn with_threads(py: Python<'_>, count: usize, f: Py<PyAny>) -> PyResult<Py<PyAny>> {
    detached(py, || tritonia::with_threads(count, || attached(|py| f.call0(py))))
}

/// The number of threads that this thread's work is shared among.
#[pyfunction]
pub fn threads(py: Python<'_>) -> PyResult<usize> {
    detached(py, tritonia::threads)
}

/// A table of the time that each kernel takes in `f()`.
#[pyfunction]
pub fn profile(py: Python<'_>, f: Py<PyAny>) -> PyResult<String> {
    detached(py, || Ok(tritonia::profile(|| attached(|py| f.call0(py).map(drop)))?.to_string()))
}

/// Gives back the memory that this thread keeps for intermediate values.
#[pyfunction]
pub fn release_memory() {
    tritonia::release_memory();
}
