//! The handle of a model: its life, its threads and its parameters.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{PoisonError, RwLock};

use tritonia::data::Batch;
use tritonia::job::{self, Training};
use tritonia::nn::{Example, Module};
use tritonia::{DType, Program, Result, Tensor, checked, with_threads};

use crate::array::{Array, Form, View, view};
use crate::call::{Status, c_string, failed, guarded, list, text};
use crate::handle::{Handles, LiveHandle, thread_count};
use crate::mode::Mode;
use crate::signature::ensure_samples_fit;
use crate::statistics::StatisticUpdates;
use crate::worker_cache::evict;

pub(crate) static MODELS: Handles<Model> = Handles::new("model");

/// A model, with its loss and optimiser.
pub struct Model {
    state: RwLock<State>,
    /// Counts the changes of state, so that a warm call need not lock it.
    version: AtomicU64,
    /// The stamp of the latest change through the Fortran module.
    pub(crate) stamp: AtomicU64,
    pub(crate) statistic_updates: StatisticUpdates,
    pub(crate) input_names: Vec<CString>,
    pub(crate) output_names: Vec<CString>,
    _live: LiveHandle,
}

pub(crate) struct State {
    pub program: Program,
    pub training: Training,
    pub threads: usize,
    pub mode: Mode,
    pub last_batch: Option<LastBatch>,
}

/// The batch of the latest single step, and the forms of the arrays that it was copied from.
pub(crate) struct LastBatch {
    pub forms: Vec<Form>,
    pub batch: Batch,
}

impl State {
    fn new(program: Program, training: Training) -> Self {
        Self { program, training, threads: 1, mode: Mode::Unstated, last_batch: None }
    }
}

impl Model {
    fn new(state: State) -> Self {
        let program = &state.program;
        Self {
            input_names: program.inputs().iter().map(|input| c_string(input.name())).collect(),
            output_names: program.outputs().iter().map(|name| c_string(name)).collect(),
            state: RwLock::new(state),
            version: AtomicU64::new(0),
            stamp: AtomicU64::new(0),
            statistic_updates: StatisticUpdates::default(),
            _live: LiveHandle::new(),
        }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// Runs `body` on the model's threads, beside any other readers.
    pub(crate) fn read<T>(&self, body: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        with_threads(state.threads, || checked(|| body(&state)))
    }

    /// Runs `body` on the model's threads. Calls that start later see what it has done.
    pub(crate) fn change<T>(&self, body: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        self.version.fetch_add(1, Release);
        with_threads(state.threads, || checked(|| body(&mut state)))
    }

    /// [`Model::change`] for new weights. Pending updates of statistics belong to the old ones, and
    /// go.
    pub(crate) fn change_weights(&self, body: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        self.change(|state| body(state).map(|()| self.statistic_updates.clear()))
    }
}

/// A vector with an element for each trainable element of `program`.
pub(crate) fn flat_vector(program: &Program, vector: &View, name: &str) -> Result<Tensor> {
    let shape = [program.parameter_count()];
    vector.ensure_fits(&shape, name)?;
    vector.tensor(&Example::new(shape, DType::F64))
}

/// Reads a model file: Tritonia's own, ONNX, or athena's text or JSON. `*model` is null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_load(
    path: *const c_char,
    model: Option<&mut *mut Model>,
) -> Status {
    MODELS.create(model, "model", || {
        // SAFETY: the caller vouches for the text.
        let program = Program::load(unsafe { text(path, "path") }?)?;
        let training = Training::read("", &program).map_err(failed)?;
        Ok(Model::new(State::new(program, training)))
    })
}

/// Makes a model from the text of a job without `[data]`. `*model` is null on failure.
///
/// `inputs` gives the type and shape of each input of `model.layers`, with a batch of any length;
/// their data is not read. `model.file` needs none, and must fit any that are given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_build(
    job: *const c_char,
    inputs: *const Array,
    input_count: usize,
    model: Option<&mut *mut Model>,
) -> Status {
    MODELS.create(model, "model", || {
        // SAFETY: the caller vouches for the text and the list.
        let (job, inputs) = unsafe { (text(job, "job")?, list(inputs, input_count, "inputs")?) };
        let inputs = inputs.iter().map(Array::example).collect::<Result<Vec<_>>>();
        let inputs = inputs.map_err(|it| it.within("`inputs`"))?;
        let (program, training) = job::build(job, &inputs).map_err(failed)?;
        if !inputs.is_empty() {
            ensure_samples_fit(&program, &inputs)?;
        }
        Ok(Model::new(State::new(program, training)))
    })
}

/// Makes a model that starts equal to `model`, optimiser included, and then trains on its own.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_copy(
    model: *const Model,
    copy: Option<&mut *mut Model>,
) -> Status {
    MODELS.create(copy, "copy", || {
        let model = MODELS.get(model)?;
        model.read(|&State { ref program, ref training, threads, mode, .. }| {
            let training = training.copy(program)?;
            let copy = Model::new(State { threads, mode, ..State::new(program.clone(), training) });
            Ok(Model { statistic_updates: model.statistic_updates.clone(), ..copy })
        })
    })
}

/// Writes a model file, which is ONNX if `path` ends in `.onnx`. The optimiser is left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_save(model: *const Model, path: *const c_char) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let path = Path::new(unsafe { text(path, "path") }?);
        MODELS.get(model)?.read(|State { program, .. }| program.save(path).map_err(failed))
    })
}

/// Frees a model. Null, or one that has been freed, is left alone.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_free(model: *mut Model) {
    guarded(|| {
        if let Some(_last_to_go) = MODELS.remove(model) {
            evict(model);
        }
        Ok(())
    });
}

/// Spreads each later call over `count` threads, the caller's included. At first that is 1, and no
/// thread is started. Results have the same bits for any count.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_set_threads(model: *mut Model, count: i32) -> Status {
    guarded(|| {
        let threads = thread_count(count)?;
        MODELS.get(model)?.change(|state| {
            state.threads = threads;
            Ok(())
        })
    })
}

/// Copies all trainable parameters to a vector, whose length `tritonia_model_counts` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_get_parameters(
    model: *const Model,
    parameters: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        MODELS.get(model)?.read(|State { program, .. }| {
            parameters.ensure_fits(&[program.parameter_count()], "the parameters")?;
            parameters.store(&program.flat_parameters()?)
        })
    })
}

/// The inverse of `tritonia_get_parameters`. In `TRITONIA_TRAINING`, it is taken for a step of the
/// caller's own optimiser, and moves running statistics as `tritonia_apply_gradient` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_set_parameters(
    model: *mut Model,
    parameters: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        let model = MODELS.get(model)?;
        model.change_weights(|State { program, mode, .. }| {
            let flat = flat_vector(program, parameters, "the parameters")?;
            let mut changed = match mode {
                Mode::Training => model.statistic_updates.applied_to(program)?,
                _ => program.clone(),
            };
            changed.set_flat_parameters(&flat)?;
            *program = changed;
            Ok(())
        })
    })
}
