//! Reading data files, and logging for TensorBoard.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::path::{self, PathBuf};
use std::sync::{Mutex, PoisonError};

use tritonia::formats::{ReadOptions, read_array};
use tritonia::train::TensorBoard;
use tritonia::{Result, Tensor, with_threads};

use crate::array::{Array, view};
use crate::call::{Status, failed, guarded, non_null, text};
use crate::handle::LiveHandle;

unsafe fn read(path: *const c_char, name: *const c_char) -> Result<Tensor> {
    let mut options = ReadOptions::new();
    if !name.is_null() {
        // SAFETY: the caller vouches for the text.
        let name = unsafe { text(name, "name") }?;
        options = match name.contains(',') {
            true => options.channels(name.split(',').map(str::trim)),
            false => options.array(name),
        };
    }
    // SAFETY: as above.
    let (path, _live) = (unsafe { text(path, "path") }?, LiveHandle::new());
    with_threads(1, || tritonia_core::internal::untraced(|| read_array(path, &options)))
        .map_err(failed)
}

/// Gives the type and shape of the array in a data file. `name` picks a variable, or with commas
/// several as channels, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_array_in_file(
    path: *const c_char,
    name: *const c_char,
    form: Option<&mut Array>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let (form, found) = (non_null(form, "form")?, unsafe { read(path, name) }?);
        *form =
            Array::describing(found.dtype(), found.shape().iter().map(|&length| length as i64))?;
        Ok(())
    })
}

/// Copies that array to `array`, which has its shape but for axes of length 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_read_array(
    path: *const c_char,
    name: *const c_char,
    array: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text and the array.
        let (array, found) = unsafe { (view(array, "array")?, read(path, name)?) };
        array.ensure_fits(&found.shape(), "the array")?;
        array.store(&found)
    })
}

/// Adds a point to the curve `name` of the TensorBoard run in `folder`. A process's first call for a
/// folder replaces the events that an earlier one has written there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_log_scalar(
    folder: *const c_char,
    name: *const c_char,
    value: f64,
    step: i64,
) -> Status {
    static RUNS: Mutex<BTreeMap<PathBuf, TensorBoard>> = Mutex::new(BTreeMap::new());
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let (folder, name) =
            unsafe { (path::absolute(text(folder, "folder")?)?, text(name, "name")?) };
        let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        runs.entry(folder.clone())
            .or_insert_with(|| TensorBoard::new(folder))
            .add(name, value, step)
    })
}
