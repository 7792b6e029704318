//! Loops that end on a condition, implicit solves and ODEs.

use pyo3::prelude::*;
use tritonia::{Iteration, StepControl, Tensor, fixed_point, linear_solve};

use crate::array::{Array, arrays, call_back, tensor_of, tensors_of};
use crate::error::attached;
use crate::scope;
use crate::transform::call_on_one;

type Object<'a> = &'a Bound<'a, PyAny>;

/// Steps a flat state for as long as `condition` gives true.
#[pyfunction]
pub fn while_loop(
    condition: Py<PyAny>,
    step: Py<PyAny>,
    first: Object,
    most_steps: usize,
) -> PyResult<Vec<Array>> {
    let (py, first) = (first.py(), tensors_of(first)?);
    let condition = |state: &Vec<_>| Ok(call_back(&condition, &[state])?.remove(0));
    let step = |state: &Vec<_>| call_back(&step, &[state]);
    scope::open(py, || tritonia::while_loop(most_steps, &first, condition, step)).map(arrays)
}

/// The solver of this `name`, from its right side or its guess.
#[pyfunction]
pub fn implicit(
    name: &str,
    f: Py<PyAny>,
    given: Object,
    tolerance: Option<f64>,
    steps: usize,
    positive_definite: bool,
) -> PyResult<Array> {
    let (py, given) = (given.py(), tensor_of(given)?);
    let options = Iteration::new().steps(steps).positive_definite(positive_definite);
    let options = tolerance.map_or(options, |tolerance| options.tolerance(tolerance));
    let solver = if name == "fixed_point" { fixed_point } else { linear_solve };
    scope::open(py, || solver(&given, options, |x: &Tensor| call_on_one(&f, x))).map(Array::new)
}

/// The solution of `y' = f(t, y)` at `times`. The tolerances are the relative and the absolute one.
#[pyfunction]
pub fn odeint(
    f: Py<PyAny>,
    first: Object,
    times: Object,
    tolerances: (Option<f64>, Option<f64>),
    steps: usize,
    largest_step: f64,
) -> PyResult<Array> {
    let (py, first, times) = (first.py(), tensor_of(first)?, tensor_of(times)?);
    let control = StepControl::new().steps(steps).largest_step(largest_step);
    let control = tolerances.0.map_or(control, |relative| control.relative(relative));
    let control = tolerances.1.map_or(control, |absolute| control.absolute(absolute));
    let slope = |t: &Tensor, y: &Tensor| {
        attached(|py| tensor_of(&f.bind(py).call1((Array::new(t.clone()), Array::new(y.clone())))?))
    };
    scope::open(py, || tritonia::odeint(&first, &times, control, slope)).map(Array::new)
}
