//! The choice of a device.

use std::ffi::c_char;

use tritonia::set_device;

use crate::call::{Status, guarded, text};

/// Sends the work of all models and threads to a device from now on: "cpu", "cuda" or "xla". At first
/// it is that of the variable `TRITONIA_DEVICE`, or else the CPU. If it cannot be opened, nothing changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_set_device(name: *const c_char) -> Status {
    // SAFETY: the caller vouches for the text.
    guarded(|| set_device(unsafe { text(name, "name") }?.parse()?))
}
