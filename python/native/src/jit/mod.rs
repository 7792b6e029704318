//! The calls of a compiled function. `tritonia._jit` traces it whenever no trace holds.

mod pattern;
mod trace;

use pattern::{Found, Pattern};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};
pub use trace::Trace;
use tritonia::Tensor;
use tritonia_core::internal::is_tracing;

use crate::array::{Array, arrays, tensors_of};

/// A trace, with the patterns that the positional and the named arguments and the function must match.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Entry {
    trace: Py<Trace>,
    patterns: Vec<Pattern>,
    /// Gives the result from the arrays and the kept objects. Without it, that is the only array.
    finish: Option<Py<PyAny>>,
}

#[pymethods]
impl Entry {
    #[new]
    fn new(
        trace: Py<Trace>,
        patterns: [Bound<'_, PyAny>; 3],
        finish: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        Ok(Self {
            trace,
            patterns: patterns.iter().map(Pattern::read).collect::<PyResult<_>>()?,
            finish,
        })
    }

    /// The result for what it has just been traced on, which no pattern need confirm.
    fn first_run<'py>(
        &self,
        arguments: &Bound<'py, PyAny>,
        followed: Vec<Bound<'py, Array>>,
        kept: Vec<Option<Bound<'py, PyAny>>>,
    ) -> PyResult<Py<PyAny>> {
        let followed = followed.into_iter().enumerate().collect();
        let found = Found { arguments: tensors_of(arguments)?.into(), followed, kept: kept.into() };
        Ok(self.run(arguments.py(), &found)?.expect("a trace holds for its own examples"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.patterns.iter().try_for_each(|pattern| pattern.traverse(&visit))?;
        visit.call(&self.finish)
    }
}

impl Entry {
    fn matches<'py>(
        &self,
        roots: [&Bound<'py, PyAny>; 3],
        found: &mut Found<'py>,
    ) -> PyResult<bool> {
        pattern::all(self.patterns.iter().zip(roots), |(pattern, root)| {
            pattern.matches(root, found)
        })
    }

    fn run(&self, py: Python<'_>, found: &Found<'_>) -> PyResult<Option<Py<PyAny>>> {
        let finish = |mut results: Vec<Tensor>| match &self.finish {
            Some(finish) => finish.call1(py, (arrays(results), &found.kept[..])),
            None => Array::new(results.swap_remove(0)).into_py_any(py),
        };
        self.trace.get().run(py, &found.arguments, &found.followed)?.map(finish).transpose()
    }
}

type Inputs<'py> = (Bound<'py, Entry>, Vec<Bound<'py, Array>>);

/// Runs the first of its entries that holds, or else its subclass's `_trace`.
#[pyclass(frozen, subclass, module = "tritonia._native")]
pub struct Dispatcher {
    function: Py<PyAny>,
    #[pyo3(get, name = "_entries")]
    entries: Py<PyList>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(function: Bound<'_, PyAny>) -> Self {
        Self { entries: PyList::empty(function.py()).unbind(), function: function.unbind() }
    }

    #[getter]
    fn __wrapped__(&self) -> &Py<PyAny> {
        &self.function
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let (py, own) = (slf.py(), slf.get());
        if is_tracing() {
            return own.function.call(py, args, kwargs);
        }
        let none = py.None().into_bound(py);
        let named = kwargs.filter(|named| !named.is_empty()).map_or(&none, Bound::as_any);
        let roots = [args.as_any(), named, own.function.bind(py)];
        for entry in own.entries.bind(py) {
            let (entry, mut found) = (entry.cast_into::<Entry>()?, Found::default());
            if entry.get().matches(roots, &mut found)?
                && let Some(result) = entry.get().run(py, &found)?
            {
                return Ok(result);
            }
        }
        slf.call_method1(intern!(py, "_trace"), (args, named)).map(Bound::unbind)
    }

    /// The first entry whose patterns these arguments match, and all the arrays that it would take.
    #[pyo3(name = "_inputs")]
    fn inputs<'py>(&self, args: &Bound<'py, PyAny>) -> PyResult<Option<Inputs<'py>>> {
        let py = args.py();
        for entry in self.entries.bind(py) {
            let (entry, mut found) = (entry.cast_into::<Entry>()?, Found::default());
            if entry
                .get()
                .matches([args, py.None().bind(py), self.function.bind(py)], &mut found)?
            {
                let arguments =
                    found.arguments.into_iter().map(|it| Bound::new(py, Array::new(it)));
                let followed = found.followed.into_iter().map(|(_, array)| Ok(array));
                return Ok(Some((entry, arguments.chain(followed).collect::<PyResult<_>>()?)));
            }
        }
        Ok(None)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function).and_then(|()| visit.call(&self.entries))
    }
}
