//! The one error type, and how a failed tensor operation reaches the caller.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};

/// A result whose error is an [`Error`] unless stated.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
///
/// `Display` gives the message. `Debug` adds the source line of a failed tensor operation.
#[derive(Clone)]
pub struct Error {
    message: String,
    location: Option<&'static Location<'static>>,
}

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), location: None }
    }

    /// Puts a place, such as a file or a layer, before the message.
    #[cold]
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub(crate) fn at(mut self, location: &'static Location<'static>) -> Self {
        self.location = Some(location);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.location.map_or(Ok(()), |location| write!(f, " (at {location})"))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::Error::new(format_args!($($message)+)))
    };
}

/// Returns an [`Error`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($message)+);
        }
    };
}

thread_local! {
    static INSIDE_CHECKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, and returns the error of any tensor operation that would have panicked in it.
///
/// Every transform does this for its own closure. It relies on unwinding, so a program built with
/// `panic = "abort"` stops with the message instead.
pub fn checked<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let (mut body, mut result) = (Some(body), None);
    catch(&mut || result = body.take().map(|body| body()))?;
    result.expect("the closure has run")
}

/// Not generic, since hundreds of closures would each get a copy.
fn catch(body: &mut dyn FnMut()) -> Result<()> {
    let outer = INSIDE_CHECKED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    INSIDE_CHECKED.set(outer);
    outcome.map_err(|payload| match payload.downcast::<Error>() {
        Ok(error) => *error,
        Err(other) => panic::resume_unwind(other),
    })
}

/// Hands `error` to the nearest [`checked`], or panics with it if there is none.
#[track_caller]
pub(crate) fn raise(error: Error) -> ! {
    if cfg!(panic = "unwind") && INSIDE_CHECKED.get() {
        panic::resume_unwind(Box::new(error));
    }
    panic!("{error}")
}
