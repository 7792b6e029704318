//! The process's random numbers.
//!
//! First weights, plain draws and the draws of traces have a stream each, so that a call of a model
//! changes neither the next model's weights nor the next batch.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tritonia::nn::Context;
use tritonia::{DType, Dim, Result, Rng, Tensor, compile};
use tritonia_core::internal::{is_tracing, scoped};

use crate::array::Array;
use crate::error::{detached, guarded};
use crate::{buffer, dim, scope};

#[derive(Clone, Copy)]
pub enum Stream {
    Weights,
    Draws,
    Steps,
}

// Atomics, since a lock that is held at a fork would stay so in the child.
static SEED: AtomicU64 = AtomicU64::new(0);
static USES: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

thread_local! {
    static FIXED_KEY: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn next(stream: Stream) -> Rng {
    let uses = USES[stream as usize].fetch_add(1, Relaxed);
    Rng::new(SEED.load(Relaxed)).stream(stream as u64).stream(uses)
}

fn key(bits: u64) -> Result<Tensor> {
    Tensor::new(&[bits as i64], [])
}

/// What decides the draws of the next trace or compiled call.
pub fn step_key() -> Result<Tensor> {
    key(FIXED_KEY.get().unwrap_or_else(|| next(Stream::Steps).bits()))
}

/// Runs `body` with the same draws in each of its traces and compiled calls.
pub fn with_key<T>(bits: u64, body: impl FnOnce() -> T) -> T {
    scoped(&FIXED_KEY, Some(bits), body)
}

/// Starts all streams anew.
#[pyfunction]
pub fn seed(seed: u64) {
    SEED.store(seed, Relaxed);
    USES.iter().for_each(|uses| uses.store(0, Relaxed));
}

/// Draws from the standard normal distribution, or else from the uniform one between 0 and 1.
#[pyfunction]
pub fn draw(shape: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>, normal: bool) -> PyResult<Array> {
    let py = shape.py();
    let shape: Vec<Dim> =
        shape.try_iter()?.map(|n| dim::from_python(&n?)).collect::<PyResult<_>>()?;
    let Some(dtype) = buffer::dtype_of(dtype)?.filter(|dtype| dtype.is_float()) else {
        return Err(PyValueError::new_err(format!("draws are float32 or float64, not {dtype}")));
    };
    let draw = |mut cx: Context| {
        Ok(match (normal, dtype) {
            (true, _) => cx.random_normal(&shape, dtype),
            // Rounding may give 1, which the range leaves out.
            (_, DType::F32) => {
                cx.random_uniform(&shape, dtype).minimum(f64::from(1f32.next_down()))
            }
            _ => cx.random_uniform(&shape, dtype).minimum(1f64.next_down()),
        })
    };
    match is_tracing() {
        true => guarded(py, || draw(scope::context(None))),
        false => {
            detached(py, || compile(|| draw(Context::of_step(key(next(Stream::Draws).bits())?))))
        }
    }
    .map(Array::new)
}

/// The numbers below `count`, in a random order.
#[pyfunction]
pub fn permutation(py: Python<'_>, count: usize) -> PyResult<Array> {
    let order = guarded(py, || {
        tritonia_core::ensure!(!is_tracing(), Argument: "draw a permutation outside the transform");
        let mut order = Tensor::arange(count, DType::I64).to_vec::<i64>()?;
        next(Stream::Draws).shuffle(&mut order);
        Tensor::new(&order, [count])
    });
    order.map(Array::new)
}
