//! Elements to and from NumPy, through Python's buffer protocol.

use std::ffi::{CStr, c_int};
use std::{ptr, slice};

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use tritonia::{DType, Tensor};
use tritonia_core::internal::{bytes, filled, lengths};

use crate::error::guarded;

/// Each type with NumPy's name for it, and its code in a buffer's format.
const DTYPES: [(DType, &str, &CStr); 4] = [
    (DType::F32, "float32", c"f"),
    (DType::F64, "float64", c"d"),
    (DType::I64, "int64", if size_of::<std::ffi::c_long>() == 8 { c"l" } else { c"q" }),
    (DType::Bool, "bool", c"?"),
];

fn position(dtype: DType) -> usize {
    DTYPES.iter().position(|known| known.0 == dtype).expect("all types are listed")
}

fn numpy_dtypes(py: Python<'_>) -> PyResult<&Vec<Py<PyAny>>> {
    static ALL: PyOnceLock<Vec<Py<PyAny>>> = PyOnceLock::new();
    ALL.get_or_try_init(py, || {
        let dtype = py.import("numpy")?.getattr("dtype")?;
        DTYPES.iter().map(|(_, name, _)| Ok(dtype.call1((name,))?.unbind())).collect()
    })
}

/// NumPy's `dtype` for this type.
pub fn numpy_dtype(py: Python<'_>, dtype: DType) -> PyResult<Py<PyAny>> {
    Ok(numpy_dtypes(py)?[position(dtype)].clone_ref(py))
}

/// The type that a NumPy `dtype` stands for, if `object` is one.
pub fn dtype_of(object: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
    static DTYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if !object.is_instance(DTYPE.import(object.py(), "numpy", "dtype")?)? {
        return Ok(None);
    }
    for (known, (dtype, ..)) in numpy_dtypes(object.py())?.iter().zip(DTYPES) {
        if object.eq(known)? {
            return Ok(Some(dtype));
        }
    }
    Err(PyTypeError::new_err(format!("arrays hold float32, float64, int64 or bool, not {object}")))
}

/// Whether this is a NumPy array itself, and not one of a subclass.
pub fn is_ndarray(object: &Bound<'_, PyAny>) -> bool {
    static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let ndarray = NDARRAY.import(object.py(), "numpy", "ndarray");
    ndarray.is_ok_and(|ndarray| ndarray.as_type_ptr() == object.get_type_ptr())
}

/// A copy of anything that NumPy takes for an array of real numbers.
pub fn read(object: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if is_ndarray(object)
        && let Some(tensor) = read_plain(object)?
    {
        return Ok(tensor);
    }
    let plain = PLAIN.import(object.py(), "tritonia._exchange", "plain")?.call1((object,))?;
    read_plain(&plain)?.ok_or_else(|| PyTypeError::new_err("this array's elements cannot be read"))
}

/// `None` unless the elements are dense, row-major and of one of our types.
fn read_plain(object: &Bound<'_, PyAny>) -> PyResult<Option<Tensor>> {
    let py = object.py();
    let (buffer, has_axes) = match PyUntypedBuffer::get(object) {
        Ok(buffer) => (buffer, true),
        // PyO3 takes no buffer without axes.
        Err(_) if object.getattr("ndim")?.eq(0)? => {
            let Ok(buffer) = PyUntypedBuffer::get(&object.call_method0("ravel")?) else {
                return Ok(None);
            };
            (buffer, false)
        }
        Err(_) => return Ok(None),
    };
    let format = if buffer.format() == c"q" { DTYPES[2].2 } else { buffer.format() };
    let dtype = DTYPES.iter().find(|known| known.2 == format).map(|known| known.0);
    let Some(dtype) = dtype.filter(|_| buffer.is_c_contiguous()) else { return Ok(None) };
    let copy = |room: &mut [u8]| {
        // SAFETY: a contiguous buffer holds this many bytes until it is released.
        room.copy_from_slice(unsafe {
            slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes())
        });
        if dtype == DType::Bool {
            room.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
        Ok(())
    };
    let shape = if has_axes { buffer.shape() } else { &[] };
    let tensor = guarded(py, || filled(dtype, shape, copy));
    buffer.release(py);
    tensor.map(Some)
}

/// Fills `view` with the elements of `tensor`, read-only.
///
/// # Safety
/// `view` is a buffer to be filled, and `owner` holds `tensor` unchanged for as long as it lives.
pub unsafe fn export(
    owner: &Bound<'_, PyAny>,
    tensor: &Tensor,
    view: *mut ffi::Py_buffer,
    flags: c_int,
) -> PyResult<()> {
    let asks = |flag| flags & flag == flag;
    if asks(ffi::PyBUF_WRITABLE) || asks(ffi::PyBUF_F_CONTIGUOUS) && tensor.rank() > 1 {
        return Err(PyBufferError::new_err("an array is read-only and row-major"));
    }
    // `torch.asarray` would take the bare bytes for float32.
    if !asks(ffi::PyBUF_FORMAT) {
        return Err(PyBufferError::new_err("an array's elements go only with their type"));
    }
    let (elements, rank) = (guarded(owner.py(), || bytes(tensor))?, tensor.rank());
    let size = tensor.dtype().size() as isize;
    // The shape, and then the strides.
    let mut layout: Vec<_> = lengths(tensor).map(|length| length as isize).collect();
    layout.resize(2 * rank, size);
    for axis in (1..rank).rev() {
        layout[rank + axis - 1] = layout[rank + axis] * layout[axis];
    }
    let start = layout.as_mut_ptr();
    let part = |flag, offset| if asks(flag) { start.wrapping_add(offset) } else { ptr::null_mut() };
    let format = DTYPES[position(tensor.dtype())].2.as_ptr().cast_mut();
    let filled = ffi::Py_buffer {
        buf: elements.as_ptr().cast_mut().cast(),
        obj: owner.clone().into_ptr(),
        len: elements.len() as isize,
        itemsize: size,
        readonly: 1,
        ndim: if asks(ffi::PyBUF_ND) { rank as c_int } else { 1 },
        format,
        shape: part(ffi::PyBUF_ND, 0),
        strides: part(ffi::PyBUF_STRIDES, rank),
        suboffsets: ptr::null_mut(),
        internal: Box::into_raw(Box::new(layout)).cast(),
    };
    // SAFETY: the caller vouches for the pointer.
    unsafe { view.write(filled) };
    Ok(())
}

/// Frees what [`export`] has allocated.
///
/// # Safety
/// `export` has filled `view`, which is released only once.
pub unsafe fn release(view: *mut ffi::Py_buffer) {
    // SAFETY: `export` has left this box there.
    drop(unsafe { Box::from_raw((*view).internal.cast::<Vec<isize>>()) });
}
