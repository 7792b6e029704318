//! The handle of a model: its life, its threads and its parameters.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError, RwLock};

use tritonia::job::{self, Training};
use tritonia::nn::{Example, Module};
use tritonia::{DType, Program, Tensor, checked, with_threads};

use crate::array::{Array, View, view};
use crate::call::{Outcome, Status, c_string, given, guarded, list, text};
use crate::function::Call;
use crate::handle::{Tenancy, free, hand_over, thread_count};
use crate::worker::Worker;

/// With more calling threads than this, some take turns.
const WORKERS: usize = 512;

/// A model, with its loss and optimiser.
pub struct Model {
    state: RwLock<State>,
    /// Counts the changes of state, so that a warm call need not lock it.
    version: AtomicU64,
    workers: Box<[Seat]>,
    pub(crate) input_names: Vec<CString>,
    pub(crate) output_names: Vec<CString>,
    _tenancy: Tenancy,
}

pub(crate) struct State {
    pub program: Program,
    pub training: Training,
    pub threads: usize,
}

/// One thread's place, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Option<Box<Worker>>>);

impl Model {
    fn new(state: State) -> Self {
        let program = &state.program;
        Self {
            input_names: program.inputs().iter().map(|input| c_string(input.name())).collect(),
            output_names: program.outputs().iter().map(|name| c_string(name)).collect(),
            state: RwLock::new(state),
            version: AtomicU64::new(0),
            workers: (0..WORKERS).map(|_| Seat::default()).collect(),
            _tenancy: Tenancy::begin(),
        }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// Runs `body` on the model's threads, beside any other readers.
    pub(crate) fn read<T>(&self, body: impl FnOnce(&State) -> Outcome<T>) -> Outcome<T> {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        with_threads(state.threads, || checked(|| Ok(body(&state))))?
    }

    /// Runs `body` on the model's threads. Calls that start later see what it has done.
    pub(crate) fn change<T>(&self, body: impl FnOnce(&mut State) -> Outcome<T>) -> Outcome<T> {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        self.version.fetch_add(1, Release);
        with_threads(state.threads, || checked(|| Ok(body(&mut state))))?
    }

    #[inline]
    pub(crate) fn evaluate(&self, call: &Call) -> Outcome {
        static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static SEAT: usize = THREADS_SEEN.fetch_add(1, Relaxed) % WORKERS;
        }
        let Seat(worker) = &self.workers[SEAT.with(|&seat| seat)];
        let mut worker = worker.lock().unwrap_or_else(PoisonError::into_inner);
        worker.get_or_insert_default().evaluate(self, call)
    }
}

/// A vector with an element for each trainable element of `program`.
pub(crate) fn flat_vector(program: &Program, vector: &View, name: &str) -> Outcome<Tensor> {
    let shape = [program.parameter_count()];
    vector.ensure_fits(&shape, name)?;
    Ok(vector.tensor(&Example::new(shape, DType::F64))?)
}

/// Reads a model file: Tritonia's own, ONNX, or athena's text or JSON. `*model` is null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_load(
    path: *const c_char,
    model: Option<&mut *mut Model>,
) -> Status {
    hand_over(model, "model", || {
        // SAFETY: the caller vouches for the text.
        let program = Program::load(unsafe { text(path, "path") }?)?;
        let training = Training::read("", &program)?;
        Ok(Model::new(State { program, training, threads: 1 }))
    })
}

/// Makes a model from the text of a job without `[data]`. `*model` is null on failure.
///
/// `inputs` gives the type and shape of each input of `model.layers`, with a batch of any length;
/// their data is not read. `model.file` needs none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_build(
    job: *const c_char,
    inputs: *const Array,
    input_count: usize,
    model: Option<&mut *mut Model>,
) -> Status {
    hand_over(model, "model", || {
        // SAFETY: the caller vouches for the text and the list.
        let (job, inputs) = unsafe { (text(job, "job")?, list(inputs, input_count, "inputs")?) };
        let inputs = inputs.iter().map(Array::example).collect::<Outcome<Vec<_>>>();
        let (program, training) = job::build(job, &inputs.map_err(|it| it.within("`inputs`"))?)?;
        Ok(Model::new(State { program, training, threads: 1 }))
    })
}

/// Makes a model that starts equal to `model`, optimiser included, and then trains on its own.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_copy(
    model: Option<&Model>,
    copy: Option<&mut *mut Model>,
) -> Status {
    hand_over(copy, "copy", || {
        given(model, "model")?.read(|State { program, training, threads }| {
            let training = training.copy(program)?;
            Ok(Model::new(State { program: program.clone(), training, threads: *threads }))
        })
    })
}

/// Writes a model file, which is ONNX if `path` ends in `.onnx`. The optimiser is left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_save(model: Option<&Model>, path: *const c_char) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let path = Path::new(unsafe { text(path, "path") }?);
        given(model, "model")?.read(|State { program, .. }| Ok(program.save(path)?))
    })
}

/// Frees a model, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_free(model: *mut Model) {
    // SAFETY: the caller vouches that it is a handle, and is no longer used.
    unsafe { free(model) }
}

/// Spreads each later call over `count` threads, the caller's included. At first that is 1, and no
/// thread is started. Results have the same bits for any count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_set_threads(model: *mut Model, count: i32) -> Status {
    // SAFETY: the caller vouches for the handle.
    let model = unsafe { model.as_ref() };
    guarded(|| {
        let threads = thread_count(count)?;
        given(model, "model")?.change(|state| {
            state.threads = threads;
            Ok(())
        })
    })
}

/// Copies all trainable parameters to a vector, whose length `tritonia_model_counts` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_get_parameters(
    model: Option<&Model>,
    parameters: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        given(model, "model")?.read(|State { program, .. }| {
            parameters.ensure_fits(&[program.parameter_count()], "the parameters")?;
            Ok(parameters.store(&program.flat_parameters()?)?)
        })
    })
}

/// The inverse of `tritonia_get_parameters`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_set_parameters(
    model: *mut Model,
    parameters: *const Array,
) -> Status {
    // SAFETY: the caller vouches for the handle.
    let model = unsafe { model.as_ref() };
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        given(model, "model")?.change(|State { program, .. }| {
            let flat = flat_vector(program, parameters, "the parameters")?;
            Ok(program.set_flat_parameters(&flat)?)
        })
    })
}
