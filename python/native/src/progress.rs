//! Calls Python between the steps of a job: its callbacks, its display and its signal handlers.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tritonia::Result;
use tritonia::job::{Event, Runner, Snapshots};
use tritonia::train::{Callback, Progress};

use crate::error::{attached, guarded};
use crate::program::Graph;

/// Between two looks at the signals. Each may wait 5 ms for another thread to give up the GIL.
const TICK: Duration = Duration::from_millis(100);

/// The first exception of a hook or of a signal's handler. It stops the run, which still reports.
pub type Raised = Arc<OnceLock<PyErr>>;

/// Functions of a [`Position`] and of [`Controls`].
pub struct Hooks {
    after_step: Option<Py<PyAny>>,
    after_epoch: Option<Py<PyAny>>,
    /// Is called every [`TICK`].
    display: Option<Py<PyAny>>,
    last_tick: Instant,
    snapshots: Snapshots,
    raised: Raised,
}

impl Hooks {
    /// Adds to `runner` the three of `functions`, any of which may be `None`.
    pub fn join(functions: &Bound<'_, PyAny>, runner: Runner) -> PyResult<(Runner, Raised)> {
        let (after_step, after_epoch, display) = functions.extract()?;
        let (last_tick, snapshots, raised) =
            (Instant::now(), runner.snapshots(), Raised::default());
        let hooks =
            Self { after_step, after_epoch, display, last_tick, snapshots, raised: raised.clone() };
        let runner = runner.callback(hooks).observer(|event| match event {
            // Until now there is nothing to save, so an earlier run need not be touched.
            Event::Started => attached(|py| py.check_signals()),
            _ => Ok(()),
        });
        Ok((runner, raised))
    }

    /// Looks at the signals, and then calls any `hook`.
    fn call(&self, hook: Option<&Py<PyAny>>, progress: &mut Progress) {
        if self.raised.get().is_some() {
            return;
        }
        let called = Python::attach(|py| {
            py.check_signals()?;
            let Some(hook) = hook else { return Ok(()) };
            let position = Position::of(progress);
            let loan = Loan(NonNull::from(&mut *progress).cast(), thread::current().id());
            let controls = Controls { loan: Some(loan).into(), snapshots: self.snapshots.clone() };
            let controls = Bound::new(py, controls)?;
            let called = hook.call1(py, (position, &controls));
            controls.get().replace_loan(None);
            called.map(drop)
        });
        if let Err(error) = called {
            self.raised.get_or_init(|| error);
            progress.stop();
        }
    }
}

impl Callback for Hooks {
    fn after_step(&mut self, progress: &mut Progress) -> Result<()> {
        if let Some(hook) = &self.after_step {
            self.call(Some(hook), progress);
        }
        if self.last_tick.elapsed() >= TICK {
            self.call(self.display.as_ref(), progress);
            self.last_tick = Instant::now();
        }
        Ok(())
    }

    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        if let Some(hook) = &self.after_epoch {
            self.call(Some(hook), progress);
        }
        Ok(())
    }
}

/// How far a run has come. Python gets it as a dict.
#[derive(IntoPyObject)]
struct Position {
    step: u64,
    epoch: usize,
    stage: usize,
    loss: f64,
    row: Vec<(String, f64)>,
    fraction: f64,
    time_left: Option<f64>,
    learning_rate: f64,
}

impl Position {
    fn of(progress: &mut Progress) -> Self {
        let history = progress.history();
        let row = history.len().checked_sub(1).into_iter().flat_map(|last| history.row(last));
        Self {
            row: row.map(|(name, value)| (name.into(), value)).collect(),
            step: progress.step(),
            epoch: progress.epoch(),
            stage: progress.stage(),
            loss: progress.loss(),
            fraction: progress.fraction(),
            time_left: progress.time_left().map(|left| left.as_secs_f64()),
            learning_rate: progress.optimiser().learning_rate(),
        }
    }
}

/// A `&mut Progress` for as long as a hook is being called, and the thread that calls it.
struct Loan(NonNull<()>, ThreadId);

// SAFETY: the pointer is followed only on the thread that is named beside it.
unsafe impl Send for Loan {}

/// Reaches into a run, from within one call of a hook.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Controls {
    loan: Mutex<Option<Loan>>,
    snapshots: Snapshots,
}

impl Controls {
    fn replace_loan(&self, loan: Option<Loan>) {
        *self.loan.lock().unwrap_or_else(PoisonError::into_inner) = loan;
    }

    fn with<T>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&mut Progress) -> Result<T>,
    ) -> PyResult<T> {
        let is_own = |loan: &mut Loan| loan.1 == thread::current().id();
        let loan = self.loan.lock().unwrap_or_else(PoisonError::into_inner).take_if(is_own);
        let Some(loan) = loan else {
            return Err(PyRuntimeError::new_err(
                "a run can be reached only from within its callback, and on that thread",
            ));
        };
        // SAFETY: this thread is within `Hooks::call`, which ends the loan before it uses the
        // reference again. Taking the loan out has made this the only use of it.
        let result = guarded(py, || body(unsafe { loan.0.cast().as_mut() }));
        self.replace_loan(Some(loan));
        result
    }
}

#[pymethods]
impl Controls {
    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |progress| {
            progress.stop();
            Ok(())
        })
    }

    /// Gives the rate of the next step, after the schedules.
    fn set_learning_rate(&self, py: Python<'_>, rate: f64) -> PyResult<f64> {
        self.with(py, |progress| {
            progress.optimiser().set_learning_rate(rate);
            Ok(progress.optimiser().learning_rate())
        })
    }

    fn model(&self, py: Python<'_>) -> PyResult<Graph> {
        self.with(py, |progress| self.snapshots.take(progress)).map(Graph)
    }
}
