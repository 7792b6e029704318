//! The array type. `tritonia._methods` adds the methods that are written in Python.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tritonia::Tensor;

use crate::error::{attached, guarded};
use crate::{buffer, dim, scope};

static SERIAL: AtomicU64 = AtomicU64::new(0);

/// An immutable array of float32, float64, int64 or bool. `tritonia.asarray` makes one.
///
/// Inside a transform an array is traced: it has a type and a shape, but no values to read.
#[pyclass(frozen, weakref, module = "tritonia")]
pub struct Array {
    /// As it was made. To compute with it, use [`Array::tensor`].
    pub own: Tensor,
    /// Tells it from all other arrays, and rises with the time when it was made.
    pub serial: u64,
}

impl Array {
    pub fn new(own: Tensor) -> Self {
        Self { own, serial: Self::next_serial() }
    }

    pub fn next_serial() -> u64 {
        SERIAL.fetch_add(1, Ordering::Relaxed)
    }

    /// What stands for it in the current trace.
    pub fn tensor(&self) -> Tensor {
        scope::stand_in(self).unwrap_or_else(|| self.own.clone())
    }

    /// Its values, on which the current trace then depends.
    pub fn values(&self) -> PyResult<&Tensor> {
        if self.own.is_traced() {
            return Err(PyTypeError::new_err(
                "a traced array has no values to read: inside `jit` or another transform, compute \
                 with Tritonia's functions, choose with `where`, and return what you want to see",
            ));
        }
        scope::note_reading(self);
        Ok(&self.own)
    }
}

/// Of an array, or of anything that NumPy takes for one, to compute with.
pub fn tensor_of(object: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    match object.cast::<Array>() {
        Ok(array) => Ok(array.get().tensor()),
        Err(_) => buffer::read(object),
    }
}

/// The same, where the values themselves are needed.
pub fn values_of(object: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    match object.cast::<Array>() {
        Ok(array) => array.get().values().cloned(),
        Err(_) => buffer::read(object),
    }
}

pub fn tensors_of(objects: &Bound<'_, PyAny>) -> PyResult<Vec<Tensor>> {
    objects.try_iter()?.map(|object| tensor_of(&object?)).collect()
}

/// Calls Python with lists of arrays, from within the library, for a list of arrays.
pub fn call_back(f: &Py<PyAny>, lists: &[&[Tensor]]) -> tritonia::Result<Vec<Tensor>> {
    attached(|py| {
        let lists = PyTuple::new(py, lists.iter().map(|list| arrays(list.iter().cloned())))?;
        tensors_of(&f.bind(py).call1(lists)?)
    })
}

pub fn arrays(tensors: impl IntoIterator<Item = Tensor>) -> Vec<Array> {
    tensors.into_iter().map(Array::new).collect()
}

#[pymethods]
impl Array {
    #[new]
    fn of(values: &Bound<'_, PyAny>) -> PyResult<Self> {
        tensor_of(values).map(Self::new)
    }

    /// The lengths of the axes. Inside a transform, one that is free is a `Length`.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let dims = guarded(py, || Ok(self.tensor().dims()))?.into_iter();
        PyTuple::new(py, dims.map(|it| dim::to_python(py, it)).collect::<PyResult<Vec<_>>>()?)
    }

    /// The number of elements.
    #[getter]
    fn size(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        dim::to_python(py, guarded(py, || Ok(self.tensor().count()))?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.own.rank()
    }

    /// The type of the elements, as NumPy's `dtype`.
    #[getter]
    fn dtype(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        buffer::numpy_dtype(py, self.own.dtype())
    }

    /// Whether it was recorded inside a transform, and so has no values to read.
    #[getter]
    fn is_traced(&self) -> bool {
        self.own.is_traced()
    }

    unsafe fn __getbuffer__(
        slf: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        // SAFETY: Python passes a buffer to fill, and an array never changes.
        unsafe { buffer::export(slf.as_any(), slf.get().values()?, view, flags) }
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: Python releases each buffer once.
        unsafe { buffer::release(view) }
    }
}
