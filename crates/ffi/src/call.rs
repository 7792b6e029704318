//! The boundary of every call: turning errors and panics into a status, and reading raw arguments.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};

use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, OnceLock};

use tritonia::{Error, ErrorKind, Result};
use tritonia_core::ensure;

use crate::floating_point::DefaultModes;

/// `TRITONIA_OK` or a kind of failure. Later releases may add kinds.
pub type Status = i32;

/// Success.
pub const TRITONIA_OK: Status = 0;
/// A null pointer, a wrong count or index, or an array that is not well formed.
pub const TRITONIA_BAD_ARGUMENT: Status = 1;
/// An array whose shape does not fit the model.
pub const TRITONIA_BAD_SHAPE: Status = 2;
/// The work itself failed: on a file, a job, an index in the data or a loss that is NaN, say.
pub const TRITONIA_FAILED: Status = 3;
/// A fault in Tritonia.
pub const TRITONIA_INTERNAL_ERROR: Status = 4;

fn status(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::Argument => TRITONIA_BAD_ARGUMENT,
        ErrorKind::Shape => TRITONIA_BAD_SHAPE,
        ErrorKind::Internal => TRITONIA_INTERNAL_ERROR,
        _ => TRITONIA_FAILED,
    }
}

/// For the error of a job, a checkpoint or a training step whose inputs have been checked. Layers
/// that do not fit each other, or a target that does not suit the loss, are [`TRITONIA_FAILED`].
pub(crate) fn failed(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Argument | ErrorKind::Shape => Error::new(&error).caused_by(error),
        _ => error,
    }
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs the body of a call, so that no panic, output or floating-point state reaches the caller.
#[inline]
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> Status {
    static QUIET: Once = Once::new();
    QUIET.call_once(silence_panics);
    let _modes = DefaultModes::enter();
    let is_nested = IN_CALL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| never_inlined(body)));
    IN_CALL.set(is_nested);
    let error = match outcome {
        Ok(Ok(())) => return TRITONIA_OK,
        Ok(Err(error)) => error,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Error::of(ErrorKind::Internal, text).within("a fault in Tritonia")
        }
    };
    // A thread that is ending has no place for a message, but the status still reaches it.
    let _ = MESSAGE.try_with(|message| message.replace(c_string(&error.to_string())));
    status(error.kind())
}

/// Keeps the compiler from moving arithmetic across the change of modes.
#[inline(never)]
fn never_inlined(body: impl FnOnce() -> Result<()>) -> Result<()> {
    body()
}

type Hook = Box<dyn Fn(&PanicHookInfo) + Send + Sync>;

fn silence_panics() {
    // A static, since capturing it would allocate a block that leak checkers report at exit.
    static EARLIER: OnceLock<Hook> = OnceLock::new();
    EARLIER.get_or_init(panic::take_hook);
    panic::set_hook(Box::new(|panic| {
        let in_pool = std::thread::current().name().is_some_and(|it| it.starts_with("tritonia-"));
        if let Some(earlier) = EARLIER.get().filter(|_| !IN_CALL.get() && !in_pool) {
            earlier(panic);
        }
    }));
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no zero is left")
}

fn null(name: &str) -> Error {
    Error::of(ErrorKind::Argument, format_args!("`{name}` is null"))
}

/// A required pointer argument, which arrives as an `Option`.
#[inline]
pub(crate) fn non_null<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

#[inline]
pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if first.is_null() {
        return Err(null(name));
    }
    ensure!(count <= isize::MAX as usize / size_of::<T>(), Argument: "`{name}` cannot hold {count} items");
    // SAFETY: the caller vouches for the count.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str> {
    if start.is_null() {
        return Err(null(name));
    }
    // SAFETY: the caller vouches for the closing zero.
    let text = unsafe { CStr::from_ptr(start) }.to_str();
    text.map_err(|cause| {
        Error::of(ErrorKind::Argument, format_args!("`{name}`: {cause}")).caused_by(cause)
    })
}

/// Writes to an optional output argument.
pub(crate) fn store_if_wanted<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

/// The message of this thread's latest failure, or "". It is valid until that thread fails again.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_last_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
