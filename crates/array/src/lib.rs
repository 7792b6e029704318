//! Array operations by name, with NumPy's rules, for hosts in other languages. Not public API.

mod argument;

pub use argument::Argument;
use tritonia_core::{Result, Tensor, bail};

/// The operation of this name: at once, or recorded if this thread is inside a transform.
pub fn apply(name: &str, arguments: &[Argument]) -> Result<Tensor> {
    bail!(Argument: "there is no operation `{name}` of {} arguments", arguments.len())
}
