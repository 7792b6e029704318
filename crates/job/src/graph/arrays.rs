//! How a user's files become graphs, for training and for `predict` alike.

use tritonia_core::{Result, Tensor, bail, checked, ensure};
use tritonia_learn::graph::Graph;

use crate::sources::{EdgeList, each_sample};

/// The parts of some graphs. Each is an array for each graph, or one array: shared by all the
/// graphs, or with the graphs on a further first axis.
pub struct GraphArrays {
    pub vertices: Vec<Tensor>,
    pub edges: Vec<Tensor>,
    pub edge_features: Option<Vec<Tensor>>,
    pub edge_weights: Option<Vec<Tensor>>,
}

/// An array of this rank for each graph, or one for all of them.
fn unstacked(arrays: Vec<Tensor>, rank: usize) -> Result<Vec<Tensor>> {
    match arrays.as_slice() {
        [stacked] if stacked.rank() > rank => each_sample(&stacked.clone().into()),
        _ => Ok(arrays),
    }
}

/// A table gives even one column as `[rows, 1]`.
pub fn as_vector(array: Tensor) -> Tensor {
    if matches!(array.shape()[..], [_, 1]) { array.squeeze(1) } else { array }
}

impl GraphArrays {
    pub fn graphs(self, list: EdgeList) -> Result<Vec<Graph>> {
        let weights = self.edge_weights.map(|all| all.into_iter().map(as_vector).collect());
        let parts = [
            ("vertices", Some(unstacked(self.vertices, 2)?)),
            ("edges", Some(unstacked(self.edges, 2)?)),
            ("edge features", self.edge_features.map(|all| unstacked(all, 2)).transpose()?),
            ("edge weights", weights.map(|all| unstacked(all, 1)).transpose()?),
        ];
        let counts = || parts.iter().filter_map(|(name, all)| Some((all.as_ref()?.len(), name)));
        let (count, most) = counts().max().unwrap_or((0, &parts[0].0));
        if let Some((odd, name)) = counts().find(|&(own, _)| own != 1 && own != count) {
            bail!("there are {most} for {count} graphs, but {name} for {odd}");
        }
        let graph = |number: usize| {
            let own = parts
                .each_ref()
                .map(|(_, all)| all.as_ref().map(|all| all[number % all.len()].clone()));
            let graph = checked(|| list.graph(own));
            graph.map_err(|error| {
                if count > 1 { error.within(format_args!("graph {number}")) } else { error }
            })
        };
        (0..count).map(graph).collect()
    }
}

impl EdgeList {
    fn graph(self, parts: [Option<Tensor>; 4]) -> Result<Graph> {
        let [Some(mut vertices), Some(edges), features, weights] = parts else {
            bail!("a graph needs vertices and edges");
        };
        if vertices.rank() == 1 && vertices.dtype().is_float() {
            vertices = vertices.unsqueeze(1);
        }
        let edges = match (self.edge_per_row, edges.shape().as_slice()) {
            (false, [2, _]) => edges,
            (true, [_, 2]) => edges.transpose(),
            (false, shape) => bail!(
                "the edges need the shape [2, edges], not {shape:?}: for [edges, 2], the job \
                 must set `edge_per_row = true`"
            ),
            (true, shape) => {
                bail!("with `edge_per_row` the edges need the shape [edges, 2], not {shape:?}")
            }
        };
        let first = self.first_vertex as i64;
        let mut graph = Graph::new(vertices, edges - first).map_err(|error| match first {
            0 => error,
            _ => error.within(format_args!("after taking off `first_vertex`, {first}")),
        })?;
        if let Some(features) = features {
            graph = graph.with_edge_features(features)?;
        }
        if let Some(weights) = weights {
            graph = graph.with_edge_weights(weights)?;
        }
        if self.undirected { graph.undirected() } else { Ok(graph) }
    }
}

/// The only one of `graphs`, as the graphs of these `sizes` side by side.
pub fn with_sizes(graphs: &[Graph], sizes: &Tensor) -> Result<Graph> {
    let [whole] = graphs else {
        bail!("graph sizes need all graphs in one array of vertices, not in {}", graphs.len());
    };
    let sizes = as_vector(sizes.clone());
    ensure!(sizes.rank() == 1, "the graph sizes need the shape [graphs], not {:?}", sizes.shape());
    Graph::from_inputs(&[whole.inputs(), vec![sizes]].concat())
}
