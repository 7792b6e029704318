//! The graph type.

use tritonia_core::internal::{check_all, elements};
use tritonia_core::{DType, Result, Tensor, checked, compile, ensure};

use super::parts::GraphInput;
use crate::input::Input;
use crate::nn::Example;

/// Vertices with features, and directed edges that may have features and weights.
///
/// Several graphs side by side are one graph too: see [`Graph::join`]. Inside a model,
/// [`Graph::from_inputs`] gives the graph whose edges its messages follow.
///
/// ```
/// use tritonia::Tensor;
/// use tritonia::graph::Graph;
///
/// let heights = Tensor::matrix(&[[1.0], [2.0], [4.0]]);
/// let path = Graph::new(heights, Tensor::matrix(&[[0i64, 1], [1, 2]]))?.undirected()?;
/// let (from, to) = (path.sources()?, path.targets()?);
/// let drops = from.gather(path.vertices())? - to.gather(path.vertices())?;
/// assert_eq!(to.sum(&drops)?.to_vec::<f64>()?, [1.0, 1.0, -2.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph {
    pub(super) vertices: Tensor,
    pub(super) edges: Tensor,
    pub(super) edge_features: Option<Tensor>,
    pub(super) edge_weights: Option<Tensor>,
    pub(super) sizes: Option<Tensor>,
}

impl Graph {
    /// `vertices` is `[vertices, ..]`. `edges` is i64 `[2, edges]`: the sources above the targets.
    ///
    /// # Errors
    /// An edge that points at no vertex is named. In a compiled step or a saved program, that
    /// happens each time it runs.
    pub fn new(vertices: Tensor, edges: Tensor) -> Result<Self> {
        ensure!(vertices.rank() > 0, Shape: "the vertices need shape [vertices, features], not []");
        let (dtype, dims) = (edges.dtype(), edges.dims());
        ensure!(
            dtype == DType::I64 && dims.len() == 2 && dims[0].matches(&2.into()),
            Shape: "the edges need to be i64 [2, edges], sources above targets, not {dtype} {dims:?}"
        );
        let edges = compile(|| {
            let count = Tensor::from_dim(vertices.dim(0), DType::I64);
            let (from, to) = (edges.at(0, 0), edges.at(0, 1));
            let inside = from.minimum(&to).greater_equal(0) & from.maximum(&to).less(&count);
            let message = "edge {0} goes from vertex {1} to vertex {2}, but there are {3} \
                           vertices (edges and vertices count from 0)";
            // An export drops the check, so a bad edge is also pointed beyond the last vertex,
            // where any runtime fails on it.
            Ok(check_all(&inside, message, &[&from, &to, &count])?.select(&edges, &count))
        })?;
        Ok(Self { vertices, edges, edge_features: None, edge_weights: None, sizes: None })
    }

    /// The graph that a model's [inputs](super) describe.
    pub fn from_inputs(inputs: &[Tensor]) -> Result<Self> {
        let parts = GraphInput::of_each(inputs.iter().map(|input| (input.dtype(), input.rank())))?;
        let mut graph = Self::new(inputs[0].clone(), inputs[1].clone())?;
        for (part, input) in parts.into_iter().zip(inputs.iter().cloned()) {
            graph = match part {
                GraphInput::Vertices | GraphInput::Edges => graph,
                GraphInput::EdgeFeatures => graph.with_edge_features(input)?,
                GraphInput::EdgeWeights => graph.with_edge_weights(input)?,
                GraphInput::Sizes => Self { sizes: Some(input.cast(DType::I64)), ..graph },
            };
        }
        Ok(graph)
    }

    /// Sets the features of the edges: f32 or f64, `[edges, features]`, or `[edges]` for one.
    pub fn with_edge_features(self, features: Tensor) -> Result<Self> {
        let features =
            checked(|| Ok(if features.rank() == 1 { features.unsqueeze(1) } else { features }))?;
        self.expect_per_edge(&features, 2, "features need shape [edges, features]")?;
        Ok(Self { edge_features: Some(features), ..self })
    }

    /// Sets the weights of the edges: f32 or f64, `[edges]`.
    pub fn with_edge_weights(self, weights: Tensor) -> Result<Self> {
        self.expect_per_edge(&weights, 1, "weights need shape [edges]")?;
        Ok(Self { edge_weights: Some(weights), ..self })
    }

    fn expect_per_edge(&self, values: &Tensor, rank: usize, need: &str) -> Result<()> {
        let (dtype, dims, edges) = (values.dtype(), values.dims(), self.edges.dim(1));
        let fits = dtype.is_float() && dims.len() == rank && dims[0].matches(&edges);
        ensure!(fits, Shape: "the edge {need} for {edges} edges, in f32 or f64, not {dtype} {dims:?}");
        Ok(())
    }

    /// Appends the reverse of each edge, with its features and weight. A self-loop stays single.
    ///
    /// The edges' values decide the result's size, so call it on data, not inside a model.
    pub fn undirected(&self) -> Result<Self> {
        let ends = elements::<i64>(&self.edges)?;
        let (from, to) = ends.split_at(ends.len() / 2);
        let proper = (0..).zip(from.iter().zip(to)).filter(|(_, (from, to))| from != to);
        let proper = Tensor::vector(&proper.map(|(edge, _)| edge).collect::<Vec<i64>>());
        self.extended(|| self.edges.take(1, &proper).flip(0), |_, values| values.take(0, &proper))
    }

    /// Appends an edge from each vertex to itself, with features 0 and weight 1. A vertex that has
    /// a self-loop gets a second one.
    pub fn with_self_loops(&self) -> Result<Self> {
        let count = || self.vertices.dim(0);
        let loops = || Tensor::arange(count(), DType::I64).broadcast_to([2.into(), count()]);
        self.extended(loops, |part, values| {
            let shape = [count()].into_iter().chain(values.dims().split_off(1));
            Tensor::full(shape, f64::from(part == GraphInput::EdgeWeights), values.dtype())
        })
    }

    /// With more edges, for which `values` makes features and weights from the present ones.
    fn extended(
        &self,
        edges: impl FnOnce() -> Tensor,
        values: impl Fn(GraphInput, &Tensor) -> Tensor,
    ) -> Result<Self> {
        let longer = |part, old: &Option<Tensor>| {
            old.as_ref().map(|old| Tensor::concat([old, &values(part, old)], 0))
        };
        let (edges, edge_features, edge_weights) = compile(|| {
            Ok((
                Tensor::concat([&self.edges, &edges()], 1),
                longer(GraphInput::EdgeFeatures, &self.edge_features),
                longer(GraphInput::EdgeWeights, &self.edge_weights),
            ))
        })?;
        Ok(Self { edges, edge_features, edge_weights, ..self.clone() })
    }

    /// The features of the vertices, `[vertices, ..]`.
    pub fn vertices(&self) -> &Tensor {
        &self.vertices
    }

    /// The sources above the targets, i64 `[2, edges]`.
    pub fn edges(&self) -> &Tensor {
        &self.edges
    }

    /// The features of the edges, `[edges, features]`.
    pub fn edge_features(&self) -> Option<&Tensor> {
        self.edge_features.as_ref()
    }

    /// The weights of the edges, `[edges]`.
    pub fn edge_weights(&self) -> Option<&Tensor> {
        self.edge_weights.as_ref()
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (GraphInput, &Tensor)> {
        let all = [
            (GraphInput::Vertices, Some(&self.vertices)),
            (GraphInput::Edges, Some(&self.edges)),
            (GraphInput::EdgeFeatures, self.edge_features()),
            (GraphInput::EdgeWeights, self.edge_weights()),
            (GraphInput::Sizes, self.sizes.as_ref()),
        ];
        all.into_iter().filter_map(|(part, tensor)| Some((part, tensor?)))
    }

    /// The graph as a model's [inputs](super).
    pub fn inputs(&self) -> Vec<Tensor> {
        self.parts().map(|(_, tensor)| tensor.clone()).collect()
    }

    /// The shapes of [`Graph::inputs`], to build layers for.
    pub fn examples(&self) -> Vec<Example> {
        self.parts().map(|(_, tensor)| tensor.into()).collect()
    }

    /// [`Graph::signature`], from the types and shapes of the inputs alone.
    #[doc(hidden)]
    pub fn signature_for(inputs: &[Example]) -> Result<Vec<Input>> {
        let parts = GraphInput::of_examples(inputs)?;
        let (vertices, edges) = (&inputs[0], &inputs[1]);
        let fit = !vertices.shape().is_empty() && edges.dtype() == DType::I64;
        ensure!(
            fit && matches!(edges.shape(), [2, _]),
            Shape: "needs vertices [vertices, features] and integer edges [2, edges], not {vertices} and {edges}"
        );
        Ok(parts.into_iter().zip(inputs).map(|(part, example)| part.input(example)).collect())
    }

    /// The signature of a `Program` for graphs like this one, with any numbers
    /// of vertices, edges and graphs.
    pub fn signature(&self) -> Vec<Input> {
        self.parts().map(|(part, tensor)| part.input(&tensor.into())).collect()
    }
}
