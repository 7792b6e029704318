//! Pooling per graph.

use tritonia_core::{Result, Tensor};

use super::on_graph;
use crate::nn::{Context, Model, Module};

/// Pools the vertices of each graph: `[vertices, ..]` to `[graphs, ..]`. An empty graph gives 0.
#[doc(alias = "readout", alias = "global_pool")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Module)]
#[module(pure)]
#[non_exhaustive]
pub enum GraphPool {
    /// The sum, for what grows with the graph, such as an energy.
    Sum,
    /// The mean.
    Mean,
    /// The largest value of each feature.
    Max,
}

impl Model for GraphPool {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        on_graph(inputs, cx, |graph, _| match self {
            Self::Sum => graph.members()?.sum(graph.vertices()),
            Self::Mean => graph.members()?.mean(graph.vertices()),
            Self::Max => graph.members()?.max(graph.vertices()),
        })
    }
}
