//! Expressions and equations: from text, to a tree, to tensors.

mod compound;
mod evaluate;
mod functions;
mod integral;
mod interfaces;
mod names;
mod operators;
mod parser;
mod structure;
mod table;
mod tokens;
mod tree;

pub(super) use evaluate::{Bindings, Evaluator, column};
pub(super) use integral::Rule;
pub(super) use interfaces::{Sides, Switch};
pub(super) use names::{NETWORK, Names, Output};
pub(super) use operators::Geometry;
pub use table::Table;
pub(super) use tree::{Node, Tree};
