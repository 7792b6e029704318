//! Passes, each a function from graph to graph.

mod prune;

pub(crate) use prune::prune;
