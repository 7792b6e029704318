//! Graph attention.

use tritonia_core::{DType, Dim, Result, Rng, Tensor, ensure};

use super::{edge_features, on_graph, plus_bias, vertex_features};
use crate::graph::parts::Widths;
use crate::nn::{
    Activation, Blueprint, Context, Dropout, Example, Forward, Initialiser, Model, Module, Param,
    WeightOptions, weight_options,
};

/// The layer of Veličković et al. (2018): a graph to `[vertices, heads * outputs]`.
///
/// Each head has `z = W x` and gives `yᵥ = Σ α zᵤ + b` over the edges from `u` to `v`, where `α` is
/// the softmax over those edges of `leaky_relu(source · zᵤ + target · zᵥ + edge · features)`.
///
/// Parameters: `weight`, `[heads * outputs, inputs]`; `source` and `target`, `[heads, outputs]`;
/// if it is built for edge features `edge`, `[heads, edge features]`; and `bias`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
#[doc(alias = "GATConv")]
pub struct GraphAttention {
    weight: Param,
    source: Param,
    target: Param,
    edge: Option<Param>,
    bias: Option<Param>,
    dropout: Option<Dropout>,
    slope: f64,
    average: bool,
    self_loops: bool,
}

impl GraphAttention {
    /// Describes a layer with one head of this many outputs, without self-loops.
    pub fn blueprint(outputs: usize) -> GraphAttentionBlueprint {
        GraphAttentionBlueprint {
            outputs,
            heads: 1,
            dropout: 0.0,
            slope: 0.2,
            average: false,
            self_loops: false,
            weights: WeightOptions::new(Initialiser::GLOROT_UNIFORM, Initialiser::ZEROS),
        }
    }

    /// Dropout on the attention weights. Self-loops, which follow the `given` edges, get random
    /// draws of their own, so that an edge's draw is the same however ranks share the graphs.
    fn dropped(&self, shares: Tensor, given: Dim, cx: &mut Context) -> Result<Tensor> {
        let Some(dropout) = &self.dropout else { return Ok(shares) };
        if !self.self_loops {
            return dropout.forward(&shares, cx);
        }
        let edges = dropout.forward(&shares.slice_by(0, 0, &given, 1), cx)?;
        let loops = dropout.forward(&shares.slice_by(0, &given, shares.dim(0) - &given, 1), cx)?;
        Ok(Tensor::concat([&edges, &loops], 0))
    }
}

impl Model for GraphAttention {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        on_graph(inputs, cx, |graph, cx| {
            let given = graph.edges().dim(1);
            let graph = if self.self_loops { graph.with_self_loops()? } else { graph };
            let (sources, targets) = (graph.sources()?, graph.targets()?);
            let (weight, source) = (self.weight.value(), self.source.value());
            let x = vertex_features(&graph, weight.dim(1))?;
            let z = x.matmul(&weight.transpose()).reshape([x.dim(0), source.dim(0), source.dim(1)]);

            let mut scores =
                sources.gather(&z.dot(source))? + targets.gather(&z.dot(self.target.value()))?;
            if let Some(edge) = self.edge.as_ref().map(Param::value) {
                scores += edge_features(&graph, edge.dim(1))?.matmul(&edge.transpose());
            }
            let shares = targets.softmax(&Activation::LeakyRelu(self.slope).apply(&scores))?;
            let shares = self.dropped(shares, given, cx)?;
            let y = targets.sum(&(sources.gather(&z)? * shares.unsqueeze(2)))?;
            Ok(plus_bias(if self.average { y.mean_over(1) } else { y.flatten(1) }, &self.bias))
        })
    }
}

/// The options of a [`GraphAttention`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct GraphAttentionBlueprint {
    outputs: usize,
    heads: usize,
    dropout: f64,
    slope: f64,
    average: bool,
    self_loops: bool,
    weights: WeightOptions,
}

impl GraphAttentionBlueprint {
    weight_options!();

    tritonia_core::setters! {
        /// The number of heads.
        pub fn heads(heads: usize) { heads }
        /// Whether to give the mean of the heads, `[vertices, outputs]`, and not each side by side.
        pub fn average(average: bool) { average }
        /// The rate at which training drops the attention to an edge.
        pub fn dropout(dropout: f64) { dropout }
        /// The slope of the leaky ReLU below 0: 0.2, unless set.
        pub fn slope(slope: f64) { slope }
        /// Whether each vertex also attends to itself, as in the paper, by an edge with features 0.
        pub fn self_loops(self_loops: bool) { self_loops }
    }
}

impl Blueprint for GraphAttentionBlueprint {
    type Layer = GraphAttention;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<GraphAttention> {
        let Self { outputs, heads, slope, average, self_loops, ref weights, .. } = *self;
        ensure!(heads > 0, "needs at least 1 head");
        let (widths, all) = (Widths::of(inputs)?, heads.saturating_mul(outputs));
        let given = if average { outputs } else { all };
        let (weight, bias) = weights.params(&[all, widths.vertex], &[given], dtype, rng)?;
        let mut per_head = |width| weights.weight(&[heads, width], dtype, rng);
        Ok(GraphAttention {
            weight,
            source: per_head(outputs)?,
            target: per_head(outputs)?,
            edge: widths.edge.map(per_head).transpose()?,
            bias,
            dropout: (self.dropout != 0.0).then(|| Dropout::new(self.dropout)).transpose()?,
            slope,
            average,
            self_loops,
        })
    }
}
