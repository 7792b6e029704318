//! Lengths that stay free while a function is traced, as Python's numbers.

use std::cell::Cell;

use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyType};
use tritonia::Dim;
use tritonia_core::dim::expr::Expr;
use tritonia_core::internal::{current, scoped};

use crate::array::Array;

thread_local! {
    static IS_FOR_A_FILE: Cell<bool> = const { Cell::new(false) };
}

/// The length of an axis inside a transform. It acts as an integer.
///
/// Sums, products and floor quotients of lengths stay free, so one trace serves every batch size.
/// Any other use reads the number, and the trace then holds for that length alone.
#[pyclass(frozen, module = "tritonia")]
pub struct Length(pub Dim);

/// An `int` unless the length is free.
pub fn to_python(py: Python<'_>, dim: Dim) -> PyResult<Py<PyAny>> {
    match dim.known() {
        Some(length) => length.into_py_any(py),
        None => Length(dim).into_py_any(py),
    }
}

/// Of a length, or of anything that serves as an index.
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Dim> {
    match object.cast::<Length>() {
        Ok(length) => Ok(length.get().0.clone()),
        Err(_) => object.extract::<i64>().map(Dim::from),
    }
}

fn whole(object: &Bound<'_, PyAny>) -> Option<Dim> {
    let is_whole = object.is_instance_of::<Length>() || object.is_instance_of::<PyInt>();
    is_whole.then(|| from_python(object).ok()).flatten()
}

/// The trace comes to rely on the answer, but not on the numbers. A model file cannot hold such a
/// condition, so for one the lengths are fixed, unless the answer is the same for all.
fn is_at_least(a: &Dim, b: &Dim) -> bool {
    let is_axis = |dim: &Dim| matches!(dim.expr, Expr::Symbol(_));
    let is_below = |dim: &Dim, limit| dim.known().is_some_and(|value| value < limit);
    let is_settled =
        (a - b).known().is_some() || is_axis(a) && is_below(b, 2) || is_axis(b) && is_below(a, 1);
    if IS_FOR_A_FILE.get() && !is_settled {
        a.get();
        b.get();
    }
    a.is_at_least(b)
}

/// Runs `body`, which traces a program.
pub fn for_a_file<T>(body: impl FnOnce() -> T) -> T {
    scoped(&IS_FOR_A_FILE, true, body)
}

type Number<'py> = Bound<'py, PyAny>;

impl Length {
    fn read(&self) -> i64 {
        self.0.get();
        current(&self.0)
    }

    /// `free` of two lengths if that has a formula, and otherwise `plain` of the number.
    fn combine<'py>(
        &self,
        other: &Number<'py>,
        free: impl FnOnce(&Dim, Dim) -> Option<Dim>,
        plain: impl FnOnce(Number<'py>) -> PyResult<Number<'py>>,
    ) -> PyResult<Py<PyAny>> {
        let py = other.py();
        if other.is_instance_of::<Array>() {
            return Ok(py.NotImplemented());
        }
        match whole(other).and_then(|other| free(&self.0, other)) {
            Some(dim) => to_python(py, dim),
            None => plain(self.read().into_bound_py_any(py)?).map(Bound::unbind),
        }
    }
}

/// The floor quotient, where it has a formula.
fn quotient(a: &Dim, b: Dim) -> Option<Dim> {
    (current(&b) > 0).then(|| a / b)
}

#[pymethods]
impl Length {
    fn __index__(&self) -> i64 {
        self.read()
    }

    fn __int__(&self) -> i64 {
        self.read()
    }

    fn __float__(&self) -> f64 {
        self.read() as f64
    }

    /// Without this, NumPy would make an array of objects.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Number<'py>>,
        copy: Option<bool>,
    ) -> PyResult<Number<'py>> {
        let _ = copy;
        py.import("numpy")?.call_method1("array", (self.read(), dtype))
    }

    fn __bool__(&self) -> bool {
        is_at_least(&self.0, &1.into()) || self.read() != 0
    }

    fn __hash__(&self) -> isize {
        self.read() as isize
    }

    /// So that `isinstance(length, int)` holds, as it does outside a transform.
    #[getter]
    fn __class__<'py>(&self, py: Python<'py>) -> Bound<'py, PyType> {
        py.get_type::<PyInt>()
    }

    fn __str__(&self) -> String {
        self.read().to_string()
    }

    /// For a look at a shape, which leaves the length free.
    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    fn __format__(&self, py: Python<'_>, spec: &str) -> PyResult<String> {
        self.read().into_bound_py_any(py)?.call_method1("__format__", (spec,))?.extract()
    }

    fn __richcmp__(&self, other: &Number<'_>, op: CompareOp) -> PyResult<Py<PyAny>> {
        let (a, Some(b)) = (&self.0, whole(other)) else {
            return self.combine(other, |_, _| None, |own| own.rich_compare(other, op));
        };
        let is_equal = || is_at_least(a, &b) && is_at_least(&b, a);
        match op {
            CompareOp::Eq => is_equal(),
            CompareOp::Ne => !is_equal(),
            CompareOp::Ge => is_at_least(a, &b),
            CompareOp::Le => is_at_least(&b, a),
            CompareOp::Gt => !is_at_least(&b, a),
            CompareOp::Lt => !is_at_least(a, &b),
        }
        .into_py_any(other.py())
    }

    fn __neg__(&self) -> Self {
        Self(&self.0 * -1)
    }

    fn __add__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| Some(a + b), |own| own.add(other))
    }

    fn __radd__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.__add__(other)
    }

    fn __sub__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| Some(a - b), |own| own.sub(other))
    }

    fn __rsub__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| Some(b - a), |own| other.sub(own))
    }

    fn __mul__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| Some(a * b), |own| own.mul(other))
    }

    fn __rmul__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.__mul__(other)
    }

    fn __floordiv__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, quotient, |own| own.floor_div(other))
    }

    fn __rfloordiv__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| quotient(&b, a.clone()), |own| other.floor_div(own))
    }

    fn __mod__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |a, b| Some(a - quotient(a, b.clone())? * b), |own| own.rem(other))
    }

    fn __rmod__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |_, _| None, |own| other.rem(own))
    }

    fn __truediv__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |_, _| None, |own| own.div(other))
    }

    fn __rtruediv__(&self, other: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |_, _| None, |own| other.div(own))
    }

    fn __pow__(&self, other: &Number<'_>, modulus: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |_, _| None, |own| own.pow(other, modulus))
    }

    fn __rpow__(&self, other: &Number<'_>, modulus: &Number<'_>) -> PyResult<Py<PyAny>> {
        self.combine(other, |_, _| None, |own| other.pow(own, modulus))
    }
}
