//! Entry points for the Fortran module alone, which the header leaves out.
//!
//! A pure Fortran function may not write to its arguments, so what a pure procedure calls must be a
//! subroutine, with its status as an argument.

use std::ffi::CStr;

use crate::array::Array;
use crate::call::{Status, guarded, tritonia_last_error};
use crate::inference::{jacobian_in_order, tritonia_jvp, tritonia_predict, tritonia_vjp};
use crate::model::{MODELS, Model};

macro_rules! subroutines {
    ($($name:ident($($argument:ident: $type:ty),*) = $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type,)* status: &mut Status) {
            // SAFETY: the caller's promises are passed on.
            *status = unsafe { $call };
        }
    )*};
}

type Arrays = *const Array;

subroutines! {
    tritonia_fortran_predict(model: *const Model, x: Arrays, n: usize, y: Arrays, m: usize) =
        tritonia_predict(model, x, n, y, m);
    tritonia_fortran_vjp(
        model: *const Model, x: Arrays, n: usize, dy: Arrays, m: usize, dx: Arrays, dp: Arrays
    ) = tritonia_vjp(model, x, n, dy, m, dx, dp);
    tritonia_fortran_jvp(
        model: *const Model, x: Arrays, dx: Arrays, n: usize, dy: Arrays, m: usize
    ) = tritonia_jvp(model, x, dx, n, dy, m);
    tritonia_fortran_jacobian(
        model: *const Model, x: Arrays, n: usize, output: usize, input: usize, matrix: Arrays
    ) = jacobian_in_order(model, x, n, [output, input], matrix, true);
}

/// Copies as much of the latest message as fits in `room` bytes, and gives its whole length.
#[unsafe(no_mangle)]
unsafe extern "C" fn tritonia_fortran_error(buffer: *mut u8, room: usize, length: &mut usize) {
    // SAFETY: the message is valid until this thread fails again, and the buffer has that room.
    unsafe {
        let message = CStr::from_ptr(tritonia_last_error()).to_bytes();
        *length = message.len();
        message.as_ptr().copy_to(buffer, room.min(message.len()));
    }
}

/// Gives the bytes of one weight, or 0 for a model that has none.
#[unsafe(no_mangle)]
extern "C" fn tritonia_fortran_weight_size(model: *const Model, bytes: &mut usize) -> Status {
    guarded(|| {
        MODELS.get(model)?.read(|state| {
            let weight = state.program.state().find(|(_, param)| param.is_trainable());
            *bytes = weight.map_or(0, |(_, param)| param.value().dtype().size());
            Ok(())
        })
    })
}
