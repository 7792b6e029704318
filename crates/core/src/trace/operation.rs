//! The frame around every public tensor operation: eager execution, and naming what failed.

use std::cell::Cell;
use std::panic::Location;

use tritonia_ir::error::raise;
use tritonia_ir::scoped;

use crate::compile::alone;
use crate::tensor::IntoTensor;
use crate::{DType, Dim, Error, Tensor};

/// The operation that the user called, as opposed to those it is made of.
#[derive(Clone, Copy)]
struct Site {
    name: &'static str,
    location: &'static Location<'static>,
    /// Whether it runs at once, and its own body is being recorded rather than one that it calls.
    eager: bool,
}

thread_local! {
    static SITE: Cell<Option<Site>> = const { Cell::new(None) };
}

/// Records `body`, or outside a transform runs it at once, as one compiled function.
#[track_caller]
pub(crate) fn operation(name: &'static str, body: impl FnOnce() -> Tensor) -> Tensor {
    let mut body = Some(body);
    run(name, &mut || body.take().expect("an operation runs once")())
}

#[track_caller]
fn run(name: &'static str, body: &mut dyn FnMut() -> Tensor) -> Tensor {
    let site = Site { name, location: Location::caller(), eager: !super::is_tracing() };
    let mut at_site = || {
        let outermost = Site { eager: site.eager, ..SITE.get().unwrap_or(site) };
        scoped(&SITE, Some(outermost), &mut *body)
    };
    if !site.eager {
        return at_site();
    }
    match alone(at_site) {
        Ok(result) => result,
        Err(error) => raise(error.at(site.location)),
    }
}

fn is_eager() -> bool {
    SITE.get().is_some_and(|site| site.eager)
}

/// A number that the caller gave to the current operation. An eager one takes it as an input, so
/// that one plan serves every value.
pub(crate) fn given_number(value: f64, dtype: DType) -> Tensor {
    let make = || value.beside(dtype);
    if is_eager() { super::untraced(make) } else { make() }
}

/// The same for a position or a count, which an eager operation leaves free.
pub(crate) fn given_position(position: impl Into<Dim>) -> Dim {
    let position = position.into();
    match usize::try_from(position.current) {
        Ok(value) if is_eager() => super::free_dim(value),
        _ => position,
    }
}

/// The same for a length. As in a tensor's shape, 0 and 1 stay fixed, since they decide broadcasts.
pub(crate) fn given_length(length: impl Into<Dim>) -> Dim {
    let length = length.into();
    if length.current > 1 { given_position(length) } else { length }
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
