//! The library's optimisers, on parameters that Python holds.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tritonia::job::parts;
use tritonia::nn::{Gradients, Role};
use tritonia::optim;
use tritonia::train::Checkpoint;
use tritonia::{Result, Tensor};
use tritonia_core::bail;
use tritonia_core::internal::{are_alike, bytes, with_fixed_shape};

use crate::array::{Array, arrays, call_back, tensors_of};
use crate::error::{detached, guarded};
use crate::random::{self, Stream};
use crate::state::State;
use crate::value;

type Object<'a> = &'a Bound<'a, PyAny>;

/// An optimiser's settings, clocks and memory.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Optimiser {
    own: Mutex<optim::Optimiser>,
    /// The state that the last step has left. The optimiser knows how large those values can be,
    /// which spares the next step a pass over them if they come back.
    left: Mutex<State>,
}

fn gradients_for(state: &State, tensors: Vec<Tensor>) -> Gradients {
    let trainable = state.0.iter().filter(|(_, param)| param.is_trainable());
    Gradients::by_path(trainable.map(|(path, _)| path.clone()).zip(tensors))
}

fn are_one(a: &Tensor, b: &Tensor) -> bool {
    are_alike(a, b) && matches!((bytes(a), bytes(b)), (Ok(a), Ok(b)) if std::ptr::eq(a, b))
}

impl Optimiser {
    /// Waiting could be for ever: a step calls Python, which may come back here.
    fn lock(&self) -> PyResult<MutexGuard<'_, optim::Optimiser>> {
        match self.own.try_lock() {
            Ok(own) => Ok(own),
            Err(TryLockError::Poisoned(own)) => Ok(own.into_inner()),
            Err(_) => Err(PyRuntimeError::new_err("the optimiser is in the middle of a step")),
        }
    }

    fn take_left(&self) -> State {
        self.left.try_lock().map(|mut left| std::mem::take(&mut *left)).unwrap_or_default()
    }

    /// The state, with the very parameters of the last step wherever it has their values.
    fn recognised(&self, listing: Object) -> PyResult<State> {
        let mut state = State::of(listing)?;
        for ((_, param), (_, known)) in state.0.iter_mut().zip(self.take_left().0) {
            if param.role() == known.role() && are_one(param.value(), known.value()) {
                *param = known;
            }
        }
        Ok(state)
    }

    /// The values of the state that a step has ended in.
    fn leave(&self, state: State) -> Vec<Array> {
        let values = arrays(state.values());
        if let Ok(mut left) = self.left.try_lock() {
            *left = state;
        }
        values
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&mut optim::Optimiser) -> Result<T> + Send,
    ) -> PyResult<T> {
        let own = &mut *self.lock()?;
        detached(py, || body(own))
    }
}

#[pymethods]
impl Optimiser {
    #[new]
    fn new(name: &str, table: Object, seed: u64) -> PyResult<Self> {
        let (py, table) = (table.py(), value::from_python(table)?);
        guarded(py, || parts::optimiser(name, table, seed))
            .map(|own| Self { own: own.into(), left: Mutex::default() })
    }

    /// One from the process's random numbers, for the draws of an optimiser's steps.
    #[staticmethod]
    fn draw_seed() -> u64 {
        random::next(Stream::Steps).bits()
    }

    /// The state after one step, and the number of the call of `evaluate` that it has ended at.
    ///
    /// `evaluate(values)` gives the loss, the gradients, and the values with any new buffers. Without
    /// a `state` the step goes on from the last one's, and no values are passed either way.
    fn step(
        &self,
        py: Python<'_>,
        state: Option<Bound<'_, PyAny>>,
        evaluate: Py<PyAny>,
    ) -> PyResult<(Vec<Array>, usize)> {
        let passes_values = state.is_some();
        let state = state.map_or_else(|| Ok(self.take_left()), |it| self.recognised(&it))?;
        let mut calls = 0;
        let mut trial = |draft: &mut State| {
            let passed = if passes_values { draft.values() } else { Vec::new() };
            let mut results = call_back(&evaluate, &[&passed])?;
            let values = results.split_off(results.len().saturating_sub(passed.len()));
            let Some((loss, gradients)) = results.split_first() else { bail!("there is no loss") };
            for ((_, param), value) in draft.0.iter_mut().zip(values) {
                if param.role() == Role::Buffer {
                    param.set(value);
                }
            }
            calls += 1;
            Ok((loss.item()?, gradients_for(draft, gradients.to_vec()), calls - 1))
        };
        let (state, chosen) = self.with(py, |own| {
            // Each trial of a line search, and a resumed run, must draw the same.
            let (key, step) = (own.epoch_rng().stream(own.steps()).bits(), own.steps() + 1);
            let residuals = || bail!("a loss from Python has no residuals");
            let outcome = random::with_key(key, || own.step_by(&state, &mut trial, residuals));
            outcome.map_err(|error| error.within(format_args!("step {step}")))
        })?;
        Ok((self.leave(state), chosen))
    }

    /// The state after one step along these gradients.
    fn apply(&self, state: Object, gradients: Object) -> PyResult<Vec<Array>> {
        let (py, mut state) = (state.py(), self.recognised(state)?);
        let gradients = tensors_of(gradients)?.into_iter().map(with_fixed_shape).collect();
        let gradients = gradients_for(&state, gradients);
        self.with(py, |own| own.apply(&mut state, &gradients))?;
        Ok(self.leave(state))
    }

    fn save(&self, state: Object, path: PathBuf) -> PyResult<()> {
        let (py, state) = (state.py(), State::of(state)?);
        self.with(py, |own| Checkpoint::new(&state, own).save(path))
    }

    /// Goes on from a checkpoint, and gives its values for this state.
    fn restore(&self, state: Object, path: PathBuf) -> PyResult<Vec<Array>> {
        let (py, mut state) = (state.py(), State::of(state)?);
        self.with(py, |own| match Checkpoint::load(&path)? {
            Some(saved) => saved.restore(&mut state, own).map_err(|e| e.within(path.display())),
            None => bail!(NotFound: "{}: there is no such file", path.display()),
        })?;
        Ok(arrays(state.values()))
    }

    fn end_epoch(&self, loss: f64) -> PyResult<()> {
        self.lock().map(|mut own| own.end_epoch(loss))
    }

    fn objective_changed(&self) -> PyResult<()> {
        self.lock().map(|mut own| own.objective_changed())
    }

    fn learning_rate(&self) -> PyResult<f64> {
        self.lock().map(|own| own.learning_rate())
    }

    fn set_learning_rate(&self, rate: f64) -> PyResult<()> {
        self.lock().map(|mut own| own.set_learning_rate(rate))
    }

    fn steps(&self) -> PyResult<u64> {
        self.lock().map(|own| own.steps())
    }

    fn stall(&self) -> PyResult<Option<String>> {
        self.lock().map(|own| own.stall().map(|stall| stall.to_string()))
    }
}
