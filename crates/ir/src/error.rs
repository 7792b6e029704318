//! The one error type, and how a failed tensor operation reaches the caller.

use std::cell::Cell;
use std::fmt;
use std::io;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Arc;

/// A result whose error is an [`Error`] unless stated.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
///
/// `Display` gives the message. `Debug` adds the source line of a failed tensor operation.
/// [`Error::kind`] is for programs, and `source` gives the error that caused this one, if any.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    location: Option<&'static Location<'static>>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The sort of an [`Error`]. The wording of a message may change, and its kind stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value, a setting or a file's content that cannot be used, where no other kind says more.
    Invalid,
    /// A call that is wrong whatever the data: a null pointer, a freed handle or a wrong count.
    Argument,
    /// Arrays whose shapes or types do not fit an operation or a model.
    Shape,
    /// An index outside its axis.
    Index,
    /// A loss, a gradient or a parameter that is NaN or infinite.
    NotFinite,
    /// A file or folder that does not exist.
    NotFound,
    /// Any other failure to read or write.
    Io,
    /// More memory than there is.
    OutOfMemory,
    /// The caller's own error, made by [`Error::external`].
    External,
    /// A fault in Tritonia.
    Internal,
}

impl Error {
    /// An error of the kind [`ErrorKind::Invalid`] with this message.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Invalid, message)
    }

    /// An error of this kind.
    #[cold]
    pub fn of(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), location: None, source: None }
    }

    /// Carries an error of your own out of a callback, a data set or a traced function. It comes
    /// back as the `source` of what the call returns, where `downcast_ref` finds it.
    #[cold]
    pub fn external(source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::of(ErrorKind::External, &source).caused_by(source)
    }

    /// The same error, with `source` as its cause.
    #[cold]
    #[must_use]
    pub fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// The same kind and source with another message.
    #[cold]
    #[must_use]
    pub fn reworded(self, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), ..self }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts a place, such as a file or a layer, before the message.
    #[cold]
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    #[doc(hidden)]
    pub fn at(mut self, location: &'static Location<'static>) -> Self {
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            // What decoders say of a damaged file.
            io::ErrorKind::InvalidData
            | io::ErrorKind::InvalidInput
            | io::ErrorKind::UnexpectedEof => ErrorKind::Invalid,
            _ => ErrorKind::Io,
        };
        Self::of(kind, &error).caused_by(error)
    }
}

/// Returns an [`Error`] with a formatted message. A kind may come first: `bail!(Shape: "..")`.
#[macro_export]
macro_rules! bail {
    ($kind:ident: $($message:tt)+) => {
        return Err($crate::Error::of($crate::ErrorKind::$kind, format_args!($($message)+)))
    };
    ($($message:tt)+) => {
        $crate::bail!(Invalid: $($message)+)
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
pub fn raise(error: Error) -> ! {
    if cfg!(panic = "unwind") && INSIDE_CHECKED.get() {
        panic::resume_unwind(Box::new(error));
    }
    panic!("{error}")
}
