//! What a trace on this thread has beside its graph: a context for layers, and for `jit` a record of
//! the arrays that it has taken from outside.

use std::cell::RefCell;

use pyo3::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use tritonia::nn::Context;
use tritonia::{Result, Tensor, Tensors, compile};
use tritonia_core::internal::{self, Replaced};

use crate::array::Array;
use crate::error::{detached, guarded};
use crate::random;

thread_local! {
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
    static OUTSIDE: RefCell<Option<Outside>> = const { RefCell::new(None) };
}

/// The arrays that are older than a trace, by their serial numbers.
#[derive(Default)]
pub struct Outside {
    first_inside: u64,
    stand_ins: FxHashMap<u64, Tensor>,
    /// Those that were computed with or read.
    pub used: FxHashSet<u64>,
    /// Those whose values Python has read.
    pub read: FxHashSet<u64>,
    /// Whether one without a stand-in was used, whose changes would then go unseen.
    pub has_strangers: bool,
}

/// Runs `body` with these traced tensors in place of the arrays with their serial numbers.
pub fn following<T>(
    stand_ins: impl IntoIterator<Item = (u64, Tensor)>,
    body: impl FnOnce() -> T,
) -> (T, Outside) {
    let (first_inside, stand_ins) = (Array::next_serial(), stand_ins.into_iter().collect());
    let outside = Outside { first_inside, stand_ins, ..Outside::default() };
    let outside = Replaced::new(&OUTSIDE, Some(outside));
    (body(), outside.finish())
}

fn if_outside<T>(array: &Array, act: impl FnOnce(&mut Outside) -> Option<T>) -> Option<T> {
    OUTSIDE.with_borrow_mut(|outside| {
        let outside = outside.as_mut().filter(|outside| array.serial < outside.first_inside)?;
        outside.has_strangers |=
            !outside.stand_ins.contains_key(&array.serial) && !array.own.is_traced();
        outside.used.insert(array.serial);
        act(outside)
    })
}

pub fn stand_in(array: &Array) -> Option<Tensor> {
    if_outside(array, |outside| {
        let stand_in = outside.stand_ins.get(&array.serial)?;
        // The values of a mask may decide a shape.
        if array.own.dtype() == tritonia::DType::Bool {
            outside.read.insert(array.serial);
            return None;
        }
        Some(stand_in.clone())
    })
}

pub fn note_reading(array: &Array) {
    if_outside(array, |outside| Some(outside.read.insert(array.serial)));
}

/// Runs `body`, which records, with this context for its layers and its draws.
pub fn within<T>(context: Context, body: impl FnOnce() -> T) -> T {
    let _restore = Replaced::new(&CONTEXT, Some(context));
    body()
}

/// Runs `body`, which opens a trace unless one is open.
pub fn open<T: Send>(py: Python<'_>, body: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    match internal::is_tracing() {
        true => guarded(py, body),
        false => detached(py, || within(Context::of_step(random::step_key()?), body)),
    }
}

/// Records `body`, and runs it unless an outer trace is open.
pub fn compiled<T: Tensors + Send>(
    py: Python<'_>,
    body: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    open(py, || compile(body))
}

/// The context of one layer, inside [`compiled`]. Without a mode it takes that of the program that
/// is being traced.
pub fn context(training: Option<bool>) -> Context {
    CONTEXT.with_borrow_mut(|context| context.as_mut().expect("a trace is open").branch(training))
}

/// Whether operations on this thread are being recorded.
#[pyfunction]
pub fn is_tracing() -> bool {
    internal::is_tracing()
}
