//! Jobs and their reports, on which `tritonia.train` is built.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tritonia::job::{self, Examples, Runner};
use tritonia::{Input, Result};

use crate::array::{Array, arrays};
use crate::buffer::dtype_of;
use crate::error::detached;
use crate::program::Graph;
use crate::progress::Hooks;
use crate::value::{from_python, to_python};

/// Each flag that a message may name, and the argument that stands for it.
const FLAGS: [(&str, &str); 9] = [
    ("--resume", "`resume=True`"),
    ("--overwrite", "`overwrite=True`"),
    ("--out", "`out`"),
    ("--batch-size", "`batch_size`"),
    ("--array", "`array`"),
    ("--columns", "`columns`"),
    ("--header", "`header`"),
    ("--decimal-comma", "`decimal_comma`"),
    ("--expression", "`expressions`"),
];

/// As [`detached`], with Python's arguments in place of the command's flags in an error.
pub fn unflagged<T: Send>(py: Python<'_>, body: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let reworded = |piece: &str| {
        let word = piece.trim_end_matches([' ', ',', ':']);
        let known = FLAGS.iter().find(|(flag, _)| *flag == word);
        known.map_or(piece.into(), |(flag, argument)| piece.replace(flag, argument))
    };
    detached(py, || {
        body().map_err(|error| {
            let message: String = error.to_string().split_inclusive(' ').map(reworded).collect();
            error.reworded(message)
        })
    })
}

/// An input's name, and the name of each of its free axes.
type FreeAxes = (String, BTreeMap<usize, String>);

/// A job, whose keys are checked when it runs.
#[pyclass(module = "tritonia._native")]
pub struct Job(job::Job);

#[pymethods]
impl Job {
    #[new]
    fn new(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let value = from_python(table)?;
        detached(table.py(), || job::Job::from_value(value)).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || job::Job::from_file(path)).map(Self)
    }

    fn set(&mut self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, value) = (value.py(), from_python(value)?);
        detached(py, || self.0.set(key, value))
    }

    /// The free axes of each input by its name, and the first inputs and any targets. They are in
    /// `dtype`, or for `None` in the job's.
    fn examples(
        &self,
        dtype: &Bound<'_, PyAny>,
    ) -> PyResult<(Vec<FreeAxes>, Vec<Array>, Vec<Array>)> {
        let (py, dtype) = (dtype.py(), dtype_of(dtype)?);
        let Examples { signature, inputs, targets } = unflagged(py, || self.0.examples(dtype))?;
        let free_axes = |input: &Input| {
            let free =
                input.axes().enumerate().filter_map(|(axis, (_, name))| Some((axis, name?.into())));
            (input.name().into(), free.collect())
        };
        Ok((signature.iter().map(free_axes).collect(), arrays(inputs), arrays(targets)))
    }

    /// Reads the job and its data. Gives the model before its first step, and its description.
    fn dry_run(&self, py: Python<'_>) -> PyResult<(Graph, String)> {
        unflagged(py, || {
            let runner = Runner::new();
            let (snapshots, summary) = (runner.snapshots(), runner.dry_run(&self.0)?);
            Ok((Graph(snapshots.untrained()?), summary))
        })
    }

    /// Gives the report, and any exception of a hook or of a signal's handler that has stopped it.
    fn run(
        &self,
        out: Option<PathBuf>,
        resume: bool,
        overwrite: bool,
        bar: bool,
        hooks: &Bound<'_, PyAny>,
    ) -> PyResult<(Report, Option<Py<PyAny>>)> {
        let py = hooks.py();
        let runner = Runner::new().resume(resume).overwrite(overwrite).progress_bar(bar);
        let runner = if let Some(folder) = out { runner.folder(folder) } else { runner };
        let (runner, raised) = Hooks::join(hooks, runner)?;
        let report = unflagged(py, || runner.run(&self.0));
        // A signal since the last step must not cost the result either.
        let raised = raised.get().map(|error| error.clone_ref(py)).or(py.check_signals().err());
        match (report, raised) {
            (Ok(report), raised) => Ok((Report(report), raised.map(|it| it.into_value(py).into()))),
            (Err(error), raised) => Err(raised.unwrap_or(error)),
        }
    }
}

/// The results of a job.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Report(job::Report);

#[pymethods]
impl Report {
    fn ending(&self) -> &str {
        self.0.ending().name()
    }

    fn is_usable(&self) -> bool {
        self.0.ending().is_usable()
    }

    fn model(&self) -> Graph {
        Graph(self.0.model().clone())
    }

    fn metrics(&self, py: Python<'_>) -> PyResult<Vec<(&str, Py<PyAny>)>> {
        self.0.metrics().iter().map(|(name, value)| Ok((name, to_python(py, value)?))).collect()
    }

    fn history(&self) -> Vec<(&str, &[f64])> {
        let history = self.0.history();
        history.names().filter_map(|name| Some((name, history.column(name)?))).collect()
    }

    fn design(&self) -> Option<Array> {
        self.0.design().cloned().map(Array::new)
    }

    fn prediction(&self) -> Option<Array> {
        self.0.prediction().cloned().map(Array::new)
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes().into()
    }

    fn folder(&self) -> Option<&Path> {
        self.0.folder()
    }

    fn has_checkpoint(&self) -> bool {
        self.0.has_checkpoint()
    }

    fn pictures<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyBytes>)>> {
        let pictures = detached(py, || self.0.pictures())?;
        Ok(pictures.iter().map(|it| (it.name().into(), PyBytes::new(py, it.png()))).collect())
    }
}
