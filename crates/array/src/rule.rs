//! How an operation is defined.

use tritonia_core::{Result, Tensor};

use crate::call::Call;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Eagerly it runs as one plan.
    One(fn(&Call) -> Result<Tensor>),
    /// Eagerly it needs no plan, since it shares or reads the elements.
    Direct(fn(&Call) -> Result<Tensor>),
    /// It gives a list of arrays, and compiles what it needs to.
    Several(fn(&Call) -> Result<Vec<Tensor>>),
}

/// Operations by name.
pub(crate) type Table = &'static [(&'static str, Rule)];
