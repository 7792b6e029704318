//! Array operations by name, with NumPy's rules, for hosts in other languages. Not public API.
//!
//! An operation takes its [`Argument`]s by position, in the order that the comment on its rule
//! gives. Options at the end may be left out.

mod argument;
mod call;
mod operations;
mod promotion;
mod rule;

pub use argument::Argument;
use call::Call;
pub use call::NoSuchAxis;
use rule::Rule;
use tritonia_core::{Error, Result, Tensor, bail, checked, compile};

/// The operation of this name: at once, or recorded if this thread is inside a transform.
pub fn apply(name: &str, arguments: &[Argument]) -> Result<Tensor> {
    let call = Call::new(arguments);
    let named = |result: Result<_>| result.map_err(|error| within(name, error));
    match operations::find(name)? {
        Rule::Direct(rule) => checked(|| named(rule(&call))),
        Rule::One(rule) => compile(|| named(rule(&call))),
        Rule::Several(_) => bail!(Argument: "`{name}` gives several arrays"),
    }
}

/// The same for an operation that gives any number of arrays, such as `split`.
pub fn apply_several(name: &str, arguments: &[Argument]) -> Result<Vec<Tensor>> {
    let call = Call::new(arguments);
    match operations::find(name)? {
        Rule::Several(rule) => checked(|| rule(&call).map_err(|error| within(name, error))),
        _ => apply(name, arguments).map(|result| vec![result]),
    }
}

/// Heads the message with `name`, unless the operation has named itself.
pub fn within(name: &str, error: Error) -> Error {
    let is_named = error.to_string().strip_prefix(name).is_some_and(|rest| rest.starts_with(':'));
    if is_named { error } else { error.within(name) }
}
