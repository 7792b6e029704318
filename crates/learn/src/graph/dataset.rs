//! Graphs as a data set.

use tritonia_core::internal::{bytes, from_bytes};
use tritonia_core::{Result, Tensor, ensure};

use super::Graph;
use super::join::{check_alike, check_rows_alike, end_to_end};
use super::parts::GraphInput;
use crate::data::{Batch, Dataset, check_samples};
use crate::input::Input;
use crate::nn::Example;

/// A data set with a graph for each sample. A batch is [one disjoint graph](Graph::join), so the
/// graphs may be of any sizes.
///
/// Each call that adds targets adds those of one output of the model.
#[derive(Clone, Debug)]
pub struct Graphs {
    graphs: Vec<Graph>,
    targets: Vec<Rows>,
    weights: Option<Rows>,
    sizes: Option<bool>,
}

/// What a target has a row for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Item {
    Vertex,
    Edge,
    Graph,
}

/// One tensor for each graph, with a row for each of its items.
#[derive(Clone, Debug)]
struct Rows {
    item: Item,
    by_graph: Vec<Tensor>,
}

impl Rows {
    fn take(&self, samples: &[usize]) -> Result<Tensor> {
        end_to_end(samples.iter().map(|&sample| &self.by_graph[sample]))
    }
}

impl Graphs {
    /// One or more graphs, whose features have the same types and widths.
    pub fn new(graphs: impl IntoIterator<Item = Graph>) -> Result<Self> {
        let graphs: Vec<_> = graphs.into_iter().collect();
        check_alike(&graphs.iter().collect::<Vec<_>>())?;
        // A sample is one graph, even if it was put together from several.
        let graphs = graphs.into_iter().map(|graph| Graph { sizes: None, ..graph }).collect();
        Ok(Self { graphs, targets: Vec::new(), weights: None, sizes: None })
    }

    /// Adds targets for the vertices: `[vertices, ..]` for each graph.
    pub fn with_vertex_targets(self, targets: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        self.with_targets(Item::Vertex, targets)
    }

    /// Adds targets for the edges: `[edges, ..]` for each graph.
    pub fn with_edge_targets(self, targets: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        self.with_targets(Item::Edge, targets)
    }

    /// Adds targets for whole graphs, `[graphs, ..]`.
    pub fn with_graph_targets(self, targets: Tensor) -> Result<Self> {
        let mut shape = targets.shape();
        let (given, count) = (shape.first().copied().unwrap_or(0), self.len());
        ensure!(given == count, Shape: "there are {given} targets for {count} graphs");
        shape[0] = 1;
        let all = bytes(&targets)?;
        let each = all.len() / count;
        let row = |graph: usize| from_bytes(targets.dtype(), &shape, &all[graph * each..][..each]);
        self.with_targets(Item::Graph, (0..count).map(row).collect::<Result<Vec<_>>>()?)
    }

    fn with_targets(mut self, item: Item, all: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        self.targets.push(self.rows("targets", item, all)?);
        Ok(self)
    }

    /// Sets weights for the loss, after the targets: a tensor for each graph, with a row for each
    /// row of its targets. A mask leaves out the vertices where it is false.
    pub fn with_weights(self, weights: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        let item = self.targets.first().map_or(Item::Vertex, |targets| targets.item);
        Ok(Self { weights: Some(self.rows("weights", item, weights)?), ..self })
    }

    /// Whether the model's last input is the graph sizes. Unless set, it is if there are targets
    /// for whole graphs. Without sizes, such graphs are given to the model one at a time.
    #[must_use]
    pub fn graph_sizes(self, given: bool) -> Self {
        Self { sizes: Some(given), ..self }
    }

    fn rows(&self, what: &str, item: Item, all: impl IntoIterator<Item = Tensor>) -> Result<Rows> {
        let by_graph: Vec<_> = all.into_iter().collect();
        let (given, count) = (by_graph.len(), self.len());
        ensure!(given == count, Shape: "there are {what} for {given} graphs, but {count} graphs");
        for (number, (graph, values)) in self.graphs.iter().zip(&by_graph).enumerate() {
            let (rows, name) = match item {
                Item::Vertex => (graph.vertices.shape()[0], "vertex"),
                Item::Edge => (graph.edges.shape()[1], "edge"),
                Item::Graph => (1, "graph"),
            };
            let shape = values.shape();
            ensure!(
                shape.first() == Some(&rows),
                Shape: "the {what} of graph {number} need a row for each {name}, {rows} in all, not the \
                 shape {shape:?}"
            );
        }
        check_rows_alike(what, by_graph.iter().map(Some))?;
        Ok(Rows { item, by_graph })
    }

    fn has_graph_targets(&self) -> bool {
        self.targets.iter().any(|targets| targets.item == Item::Graph)
    }

    fn gives_sizes(&self) -> bool {
        self.sizes.unwrap_or(self.has_graph_targets())
    }

    /// The graphs, in order.
    pub fn graphs(&self) -> &[Graph] {
        &self.graphs
    }

    /// The shapes of a batch's inputs, to build a model for.
    pub fn examples(&self) -> Vec<Example> {
        self.typical().examples()
    }

    /// The signature of a `Program` that takes any batch of such graphs.
    pub fn signature(&self) -> Vec<Input> {
        self.typical().signature()
    }

    fn typical(&self) -> Graph {
        let first = self.graphs[0].clone();
        let size = || Tensor::vector(&[first.vertices.shape()[0] as i64]);
        Graph { sizes: self.gives_sizes().then(size), ..first }
    }
}

impl Dataset for Graphs {
    fn len(&self) -> usize {
        self.graphs.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        check_samples(samples, self.len())?;
        let joined = Graph::join(samples.iter().map(|&sample| &self.graphs[sample]))?;
        let given =
            joined.parts().filter(|(part, _)| *part != GraphInput::Sizes || self.gives_sizes());
        Ok(Batch {
            inputs: given.map(|(_, tensor)| tensor.clone()).collect(),
            targets: self.targets.iter().map(|rows| rows.take(samples)).collect::<Result<_>>()?,
            weights: self.weights.as_ref().map(|rows| rows.take(samples)).transpose()?,
        })
    }

    fn shape_class(&self, sample: usize) -> usize {
        if self.has_graph_targets() && !self.gives_sizes() { sample } else { 0 }
    }
}
