//! The graph layers.

mod attention;
mod duvenaud;
mod kipf;
mod operator;
mod pool;

pub use attention::{GraphAttention, GraphAttentionBlueprint};
pub use duvenaud::{Duvenaud, DuvenaudBlueprint};
pub use kipf::{Kipf, KipfBlueprint};
pub use operator::{GraphOperator, GraphOperatorBlueprint};
pub use pool::GraphPool;
use tritonia_core::{Dim, Result, Tensor, bail, ensure};

use super::Graph;
use crate::nn::{Context, plus_bias};

/// Calls a layer with one output on the graph that `inputs` describe.
fn on_graph(
    inputs: &[Tensor],
    cx: &mut Context,
    layer: impl FnOnce(Graph, &mut Context) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    cx.compile(|cx| Ok(vec![layer(Graph::from_inputs(inputs)?, cx)?]))
}

/// The vertices of a graph that must have this many features for each.
fn vertex_features(graph: &Graph, width: impl Into<Dim>) -> Result<&Tensor> {
    let (dims, width) = (graph.vertices().dims(), width.into());
    let fits = dims.len() == 2 && dims[1].matches(&width);
    ensure!(fits, Shape: "needs vertices of shape [vertices, {width}], not {dims:?}");
    Ok(graph.vertices())
}

/// The same for the edges.
fn edge_features(graph: &Graph, width: impl Into<Dim>) -> Result<&Tensor> {
    let width = width.into();
    let Some(features) = graph.edge_features() else {
        bail!(Shape: "needs edge features of shape [edges, {width}] as its third input");
    };
    let dims = features.dims();
    ensure!(dims[1].matches(&width), Shape: "needs edge features [edges, {width}], not {dims:?}");
    Ok(features)
}
