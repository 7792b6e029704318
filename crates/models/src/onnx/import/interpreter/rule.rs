//! How an operator is computed. The files of `ops` list a rule for each.

use tritonia_core::{Result, Tensor, bail};

use super::Interpreter;
use super::call::Call;
use super::value::Value;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// A function of one tensor.
    Map(fn(&Tensor) -> Tensor),
    /// A function of its inputs and attributes, with one result.
    One(fn(&Call) -> Result<Tensor>),
    /// The same, with several.
    Many(fn(&Call) -> Result<Vec<Tensor>>),
    /// Needs the mode, the state or a sub-graph, or gives what is not a plain tensor.
    Special(fn(&Call, &mut Interpreter) -> Result<Vec<Value>>),
}

/// Rules by the name of their operator.
pub(crate) type OperatorTable = &'static [(&'static str, Rule)];

impl Rule {
    pub(crate) fn trace(self, call: &Call) -> Result<Vec<Tensor>> {
        match self {
            Self::Map(rule) => Ok(vec![rule(&call.input(0)?)]),
            Self::One(rule) => Ok(vec![rule(call)?]),
            Self::Many(rule) => rule(call),
            Self::Special(_) => bail!("the operator needs the interpreter"),
        }
    }
}
