//! The handle of a model: its life, its threads and its parameters.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use tritonia::data::Batch;
use tritonia::job::{self, Metrics, Training};
use tritonia::{Program, Result, checked, with_threads};
use tritonia_core::internal::untraced;

use crate::array::{Array, Form};
use crate::call::{Status, c_string, failed, guarded, list, text};
use crate::handle::{Handles, LiveHandle, thread_count};
use crate::mode::Mode;
use crate::sharing::{self, Link};
use crate::signature::ensure_samples_fit;
use crate::statistics::StatisticUpdates;
use crate::worker_cache::evict;

pub(crate) static MODELS: Handles<Model> = Handles::new("model");

/// A model, with its loss and optimiser.
pub struct Model {
    state: RwLock<State>,
    /// Counts the changes of state, so that a warm call need not lock it.
    version: Arc<AtomicU64>,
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
    /// To the weights that it shares with other models.
    pub links: Vec<Link>,
    /// Those of the job that has made it.
    pub metrics: Option<Metrics>,
}

/// The batch of the latest single step, and the forms of the arrays that it was copied from.
pub(crate) struct LastBatch {
    pub forms: Vec<Form>,
    pub batch: Batch,
}

impl State {
    pub fn new(program: Program, training: Training) -> Self {
        let (last_batch, links, metrics) = Default::default();
        Self { program, training, threads: 1, mode: Mode::Unstated, last_batch, links, metrics }
    }
}

impl Model {
    pub(crate) fn new(state: State) -> Self {
        let (program, version) = (&state.program, Arc::default());
        state.links.iter().for_each(|link| link.notify(&version));
        Self {
            input_names: program.inputs().iter().map(|input| c_string(input.name())).collect(),
            output_names: program.outputs().iter().map(|name| c_string(name)).collect(),
            state: RwLock::new(state),
            version,
            stamp: AtomicU64::new(0),
            statistic_updates: StatisticUpdates::default(),
            _live: LiveHandle::new(),
        }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// The state, with any weights that another model has changed.
    fn up_to_date(&self) -> RwLockWriteGuard<'_, State> {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        let State { links, program, .. } = &mut *state;
        sharing::fetch(links, program);
        state
    }

    /// Runs `body` on the model's threads, beside any other readers.
    pub(crate) fn read<T>(&self, body: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let lock = || self.state.read().unwrap_or_else(PoisonError::into_inner);
        if lock().links.iter().any(Link::is_behind) {
            drop(self.up_to_date());
        }
        let state = lock();
        with_threads(state.threads, || untraced(|| checked(|| body(&state))))
    }

    /// Runs `body` on the model's threads. Calls that start later see what it has done.
    pub(crate) fn change<T>(&self, body: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.up_to_date();
        self.version.fetch_add(1, Release);
        with_threads(state.threads, || untraced(|| checked(|| body(&mut state))))
    }

    /// [`Model::change`] for new weights. Pending updates of statistics belong to the old ones, and
    /// go.
    pub(crate) fn change_weights(&self, body: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        self.change(|state| {
            let mut links = std::mem::take(&mut state.links);
            let change = |state: &mut State| checked(|| body(state));
            let result = sharing::changing(&mut links, state, |state| &mut state.program, change);
            state.links = links;
            result.map(|()| self.statistic_updates.clear())
        })
    }

    /// The program, and links that between them cover its state.
    pub(crate) fn shared_state(&self) -> (Program, Vec<Link>) {
        let State { program, links, .. } = &mut *self.up_to_date();
        let is_own = |position: &usize| links.iter().all(|link| !link.positions.contains(position));
        let own: Vec<_> = (0..program.state().count()).filter(is_own).collect();
        if !own.is_empty() {
            let link = Link::new(own);
            link.notify(&self.version);
            links.push(link);
        }
        (program.clone(), links.clone())
    }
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
