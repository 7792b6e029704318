//! Copies between arrays of one shape, whatever their types and strides.

use crate::array::{
    Array, TRITONIA_F32, TRITONIA_F64, TRITONIA_I32, TRITONIA_I64, TRITONIA_MAX_RANK,
};

/// A bool as a caller may have it.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Flag(u8);

/// Passes through f64 or i64, either of which holds any value of its kind exactly.
trait Number: Copy {
    fn from_float(value: f64) -> Self;
    fn from_integer(value: i64) -> Self;
    fn convert<T: Number>(self) -> T;
}

macro_rules! numbers {
    ($($type:ty => $from:ident),*) => {$(
        impl Number for $type {
            fn from_float(value: f64) -> Self {
                value as Self
            }

            fn from_integer(value: i64) -> Self {
                value as Self
            }

            fn convert<T: Number>(self) -> T {
                T::$from(self as _)
            }
        }
    )*};
}

numbers!(f32 => from_float, f64 => from_float, i32 => from_integer, i64 => from_integer);

impl Number for Flag {
    fn from_float(value: f64) -> Self {
        Self((value != 0.0).into())
    }

    fn from_integer(value: i64) -> Self {
        Self((value != 0).into())
    }

    fn convert<T: Number>(self) -> T {
        T::from_integer((self.0 != 0).into())
    }
}

/// Evaluates `body` with `T` as the Rust type of a code that has been checked.
macro_rules! with_type {
    ($code:expr, $T:ident => $body:expr) => {
        with_type!($code, $T, $body, TRITONIA_F32 => f32, TRITONIA_F64 => f64,
            TRITONIA_I32 => i32, TRITONIA_I64 => i64, _ => Flag)
    };
    ($code:expr, $T:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $code {
            $($pattern => {
                type $T = $type;
                $body
            })*
        }
    };
}

#[inline]
pub fn element_size(code: i32) -> usize {
    with_type!(code, T => size_of::<T>())
}

/// A length, and the bytes of one step in the source and in the destination.
#[derive(Clone, Copy, Default)]
struct Axis {
    length: isize,
    from: isize,
    to: isize,
}

/// # Safety
/// The arrays are valid, have one shape and explicit strides, and do not overlap.
pub unsafe fn copy(from: &Array, to: &Array) {
    let (mut axes, mut rank) = ([Axis::default(); TRITONIA_MAX_RANK], 0);
    for axis in 0..from.rank as usize {
        let [length, from, to] =
            [from.shape[axis], from.strides[axis], to.strides[axis]].map(|number| number as isize);
        match length {
            0 => return,
            1 => {}
            _ => (axes[rank], rank) = (Axis { length, from, to }, rank + 1),
        }
    }
    let walk = with_type!(from.dtype, A => with_type!(to.dtype, B => walk::<A, B> as Walk));
    // SAFETY: the axes are those of the arrays.
    unsafe { walk(&axes[..rank], from.data.cast(), to.data.cast()) }
}

type Walk = unsafe fn(&[Axis], *const u8, *mut u8);

unsafe fn walk<A: Number, B: Number>(axes: &[Axis], from: *const u8, to: *mut u8) {
    let transfer = |from: *const u8, to: *mut u8| {
        // SAFETY: both point at elements, as the caller vouches.
        unsafe { to.cast::<B>().write_unaligned(from.cast::<A>().read_unaligned().convert()) }
    };
    let Some((axis, inner)) = axes.split_first() else { return transfer(from, to) };
    let (from_size, to_size) = (size_of::<A>() as isize, size_of::<B>() as isize);
    let steps = |from_step: isize, to_step: isize| {
        (0..axis.length)
            .map(move |i| (from.wrapping_offset(i * from_step), to.wrapping_offset(i * to_step)))
    };
    if !inner.is_empty() {
        // SAFETY: each step leads to a part of the arrays that has the inner axes.
        steps(axis.from, axis.to).for_each(|(from, to)| unsafe { walk::<A, B>(inner, from, to) });
    } else if (axis.from, axis.to) == (from_size, to_size) {
        // With constant steps, the loop becomes vector code.
        steps(from_size, to_size).for_each(|(from, to)| transfer(from, to));
    } else {
        steps(axis.from, axis.to).for_each(|(from, to)| transfer(from, to));
    }
}
