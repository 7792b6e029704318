//! Expressions and equations: from text, to a tree, to tensors.

mod evaluate;
mod functions;
mod interfaces;
mod names;
mod parser;
mod structure;
mod tokens;
mod tree;

pub(super) use evaluate::{Bindings, Evaluator, column};
pub(super) use interfaces::{Sides, Switch};
pub(super) use names::{NETWORK, Names};
pub(super) use tree::{Node, Tree};
