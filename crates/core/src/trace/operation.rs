//! The frame around every public tensor operation: eager execution, and naming what failed.

use std::cell::Cell;
use std::panic::Location;

use tritonia_ir::error::raise;

use crate::{Error, Tensor, compile};

/// The operation that the user called, as opposed to those it is made of.
#[derive(Clone, Copy)]
struct Site {
    name: &'static str,
    location: &'static Location<'static>,
}

thread_local! {
    static SITE: Cell<Option<Site>> = const { Cell::new(None) };
}

struct RestoreSite(Option<Site>);

impl Drop for RestoreSite {
    fn drop(&mut self) {
        SITE.set(self.0);
    }
}

/// Records `body`, or outside a transform runs it at once, as one compiled function.
#[track_caller]
pub(crate) fn operation(name: &'static str, body: impl FnOnce() -> Tensor) -> Tensor {
    let mut body = Some(body);
    run(name, &mut || body.take().expect("an operation runs once")())
}

#[track_caller]
fn run(name: &'static str, body: &mut dyn FnMut() -> Tensor) -> Tensor {
    let site = Site { name, location: Location::caller() };
    let mut at_site = || {
        let _restore = RestoreSite(SITE.replace(SITE.get().or(Some(site))));
        body()
    };
    if super::is_tracing() {
        return at_site();
    }
    match compile(|| Ok(at_site())) {
        Ok(result) => result,
        Err(error) => raise(error.at(site.location)),
    }
}

/// Abandons the current operation.
#[track_caller]
pub(crate) fn fail(error: Error) -> ! {
    match SITE.get() {
        Some(site) => raise(error.within(site.name).at(site.location)),
        None => raise(error),
    }
}

/// Abandons the current operation, with a formatted message, unless the condition holds. The
/// error's kind is `Shape`, unless another comes before the message.
macro_rules! require {
    ($condition:expr, $kind:ident: $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let kind = $crate::ErrorKind::$kind;
            $crate::trace::fail($crate::Error::of(kind, format_args!($($message)+)));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::trace::require!($condition, Shape: $($message)+);
    };
}

pub(crate) use require;
