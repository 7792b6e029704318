//! The caller's arrays, and their passage to and from tensors.

use std::ffi::c_void;
use std::ops::Range;

use tritonia::nn::Example;
use tritonia::{DType, Result, Tensor};
use tritonia_core::internal::{bytes, filled};
use tritonia_core::{bail, ensure};

use crate::call::list;
use crate::strided::{copy, element_size};

/// The most axes of an array.
pub const TRITONIA_MAX_RANK: usize = 10;

/// No array: a result that is not wanted, or a direction or upstream gradient of zero.
pub const TRITONIA_NONE: i32 = 0;
/// `float`.
pub const TRITONIA_F32: i32 = 1;
/// `double`.
pub const TRITONIA_F64: i32 = 2;
/// `int32_t`.
pub const TRITONIA_I32: i32 = 3;
/// `int64_t`.
pub const TRITONIA_I64: i32 = 4;
/// One byte, which is true unless it is 0.
pub const TRITONIA_BOOL: i32 = 5;

/// Describes memory that the caller owns. Elements are converted to and from the model's types.
///
/// `double x[5][3]` is `{x, TRITONIA_F64, 2, {5, 3}}`, and `{0}` is no array.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Array {
    /// The element whose indices are all 0. It may be null if there are no elements.
    pub data: *mut c_void,
    /// `TRITONIA_F32`, `TRITONIA_F64` and so on.
    pub dtype: i32,
    /// The number of axes.
    pub rank: i32,
    /// The length of each axis, with the batch first.
    pub shape: [i64; TRITONIA_MAX_RANK],
    /// The bytes from one element to the next along each axis. All 0 means dense and row-major.
    pub strides: [i64; TRITONIA_MAX_RANK],
}

/// An array that has been checked. The caller guarantees that its memory is valid.
#[repr(transparent)]
pub(crate) struct View(Array);

/// The type and the shape of a caller's array.
pub(crate) struct Form(i32, Vec<i64>);

fn code(dtype: DType) -> i32 {
    match dtype {
        DType::F32 => TRITONIA_F32,
        DType::F64 => TRITONIA_F64,
        DType::I64 => TRITONIA_I64,
        _ => TRITONIA_BOOL,
    }
}

impl Array {
    /// An array of this type and shape, without data.
    pub(crate) fn describing(
        dtype: DType,
        lengths: impl ExactSizeIterator<Item = i64>,
    ) -> Result<Self> {
        let (rank, mut shape) = (lengths.len(), [0; TRITONIA_MAX_RANK]);
        ensure!(rank <= TRITONIA_MAX_RANK, Argument: "{rank} axes are more than an array can have");
        shape.iter_mut().zip(lengths).for_each(|(axis, length)| *axis = length);
        let (data, strides) = (std::ptr::null_mut(), [0; TRITONIA_MAX_RANK]);
        Ok(Self { data, dtype: code(dtype), rank: rank as i32, shape, strides })
    }

    /// The lengths and the number of elements, once they and the type are known to make sense.
    #[inline]
    fn measured(&self) -> Result<(&[i64], i64)> {
        let Self { dtype, rank, .. } = *self;
        ensure!((TRITONIA_F32..=TRITONIA_BOOL).contains(&dtype), Argument: "{dtype} is not a type");
        let Some(shape) = usize::try_from(rank).ok().and_then(|rank| self.shape.get(..rank)) else {
            bail!(Argument: "the rank must be from 0 to {TRITONIA_MAX_RANK}, not {rank}");
        };
        let (mut count, mut widest) = (1i64, size_of::<f64>() as i64);
        for &length in shape {
            ensure!(length >= 0, Argument: "the shape {shape:?} has a negative length");
            widest = widest.saturating_mul(length.max(1));
            count = count.wrapping_mul(length);
        }
        ensure!(widest < isize::MAX as i64, Argument: "the shape {shape:?} is too large");
        Ok((shape, count))
    }

    /// The type and shape alone, which need no data.
    pub(crate) fn example(&self) -> Result<Example> {
        let shape: Vec<_> = self.measured()?.0.iter().map(|&length| length as usize).collect();
        let dtype = match self.dtype {
            TRITONIA_F32 => DType::F32,
            TRITONIA_F64 => DType::F64,
            TRITONIA_BOOL => DType::Bool,
            _ => DType::I64,
        };
        Ok(Example::new(shape, dtype))
    }

    #[inline]
    fn check(&self, may_be_absent: bool) -> Result<()> {
        if self.dtype == TRITONIA_NONE {
            ensure!(may_be_absent && self.data.is_null(), Argument: "the array has no type");
            return Ok(());
        }
        let (_, count) = self.measured()?;
        ensure!(count == 0 || !self.data.is_null(), Argument: "the data is null");
        Ok(())
    }
}

/// Checks a list of arrays, all of which must be there.
#[inline]
pub(crate) unsafe fn views<'a>(
    first: *const Array,
    count: usize,
    name: &str,
) -> Result<&'a [View]> {
    // SAFETY: the caller's promise is passed on.
    unsafe { checked_list(first, count, name, false) }
}

/// Checks a list of arrays, any of which may be absent.
#[inline]
pub(crate) unsafe fn optional_views<'a>(
    first: *const Array,
    count: usize,
    name: &str,
) -> Result<&'a [View]> {
    // SAFETY: the caller's promise is passed on.
    unsafe { checked_list(first, count, name, true) }
}

/// Checks one array.
pub(crate) unsafe fn view<'a>(array: *const Array, name: &str) -> Result<&'a View> {
    // SAFETY: the caller's promise is passed on.
    Ok(&unsafe { views(array, 1, name) }?[0])
}

/// Checks one array, which may be null or absent.
pub(crate) unsafe fn optional_view<'a>(
    array: *const Array,
    name: &str,
) -> Result<Option<&'a View>> {
    // SAFETY: the caller's promise is passed on.
    let all = unsafe { optional_views(array, usize::from(!array.is_null()), name) }?;
    Ok(all.first().filter(|view| view.is_present()))
}

#[inline]
unsafe fn checked_list<'a>(
    first: *const Array,
    count: usize,
    name: &str,
    may_be_absent: bool,
) -> Result<&'a [View]> {
    // SAFETY: the caller vouches for the list, and a view has the layout of an array.
    let views = unsafe { list(first.cast::<View>(), count, name) }?;
    for (index, View(array)) in views.iter().enumerate() {
        array.check(may_be_absent).map_err(|error| match count {
            1 => error.within(format_args!("`{name}`")),
            _ => error.within(format_args!("`{name}`, array {} of {count}", index + 1)),
        })?;
    }
    Ok(views)
}

impl View {
    #[inline]
    pub fn is_present(&self) -> bool {
        self.0.dtype != TRITONIA_NONE
    }

    #[inline]
    pub fn shape(&self) -> &[i64] {
        &self.0.shape[..self.0.rank as usize]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().product::<i64>() as usize
    }

    pub fn example(&self) -> Result<Example> {
        self.0.example()
    }

    pub fn form(&self) -> Form {
        Form(self.0.dtype, self.shape().to_vec())
    }

    #[inline]
    pub fn has_form(&self, Form(dtype, shape): &Form) -> bool {
        self.0.dtype == *dtype && self.shape().iter().eq(shape)
    }

    /// Whether the shapes are equal but for axes of length 1, such as a batch that is left out.
    pub fn fits(&self, shape: &[usize]) -> bool {
        let own = self.shape().iter().map(|&length| length as usize);
        own.filter(|&length| length != 1).eq(shape.iter().copied().filter(|&length| length != 1))
    }

    pub fn ensure_fits(&self, shape: &[usize], name: &str) -> Result<()> {
        ensure!(self.fits(shape), Shape: "{name} must have the shape {shape:?}, not {:?}", self.shape());
        Ok(())
    }

    #[inline]
    fn has_strides(&self) -> bool {
        self.0.strides[..self.0.rank as usize].iter().any(|&stride| stride != 0)
    }

    /// The array's own memory, if it is dense, aligned, not empty and of this type. Bools never
    /// are, since the caller's may hold any byte.
    #[inline]
    pub fn in_place(&self, dtype: DType) -> Option<Range<*mut u8>> {
        let start = self.0.data.cast::<u8>();
        if self.0.dtype != code(dtype) || dtype == DType::Bool {
            return None;
        }
        let (size, has_strides) = (element_size(self.0.dtype), self.has_strides());
        let mut bytes = size as i64;
        for (&length, &stride) in self.shape().iter().zip(&self.0.strides).rev() {
            if has_strides && length > 1 && stride != bytes {
                return None;
            }
            bytes *= length;
        }
        let is_usable = bytes > 0 && start.addr() & (size - 1) == 0;
        is_usable.then(|| start..start.wrapping_add(bytes as usize))
    }

    /// Row-major elements of `dtype` at `data`, in this array's shape.
    fn dense(&self, dtype: DType, data: *mut u8) -> Array {
        let mut dense = Array { data: data.cast(), dtype: code(dtype), ..self.0 };
        fill_strides(&mut dense);
        dense
    }

    fn with_strides(&self) -> Array {
        let mut array = self.0;
        if !self.has_strides() {
            fill_strides(&mut array);
        }
        array
    }

    /// Copies the elements out, in row-major order, as `dtype`.
    pub fn read(&self, dtype: DType, dense: &mut [u8]) {
        assert_eq!(dense.len(), self.len() * dtype.size());
        // SAFETY: the view's memory is vouched for, and `dense` has room for all of it.
        unsafe {
            match self.in_place(dtype) {
                Some(own) => own.start.copy_to_nonoverlapping(dense.as_mut_ptr(), dense.len()),
                None => copy(&self.with_strides(), &self.dense(dtype, dense.as_mut_ptr())),
            }
        }
    }

    /// The inverse of [`View::read`], for an array that was given to be written.
    pub fn write(&self, dtype: DType, dense: &[u8]) {
        assert_eq!(dense.len(), self.len() * dtype.size());
        // SAFETY: as for `read`; `dense` is only read.
        unsafe { copy(&self.dense(dtype, dense.as_ptr().cast_mut()), &self.with_strides()) }
    }

    /// A copy in this form, which has as many elements.
    pub fn tensor(&self, form: &Example) -> Result<Tensor> {
        filled(form.dtype(), form.shape(), |dense| {
            self.read(form.dtype(), dense);
            Ok(())
        })
    }

    /// A copy in its own type and shape.
    pub fn copied(&self) -> Result<Tensor> {
        self.tensor(&self.example()?)
    }

    /// Copies in a tensor whose shape fits.
    pub fn store(&self, tensor: &Tensor) -> Result<()> {
        self.write(tensor.dtype(), bytes(tensor)?);
        Ok(())
    }
}

fn fill_strides(array: &mut Array) {
    let mut bytes = element_size(array.dtype) as i64;
    for axis in (0..array.rank as usize).rev() {
        array.strides[axis] = bytes;
        bytes *= array.shape[axis];
    }
}
