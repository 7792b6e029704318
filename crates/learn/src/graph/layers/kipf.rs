//! Graph convolution.

use tritonia_core::{DType, Result, Rng, Tensor};

use super::{on_graph, plus_bias, vertex_features};
use crate::graph::parts::Widths;
use crate::nn::{
    Blueprint, Context, Example, Initialiser, Model, Module, Param, WeightOptions, weight_options,
};

/// `yᵥ = W Σ w xᵤ / sqrt(nᵥ nᵤ) + b`, with the sum of [`Graph::propagate`](crate::graph::Graph::propagate):
/// a graph to `[vertices, outputs]`. With self-loops, it is the layer of Kipf and Welling (2017).
///
/// Parameters: `weight`, `[outputs, inputs]`, and if asked for `bias`, `[outputs]`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
#[doc(alias = "GCNConv")]
pub struct Kipf {
    weight: Param,
    bias: Option<Param>,
    self_loops: bool,
}

impl Kipf {
    /// Describes a layer with this many outputs, without a bias or self-loops.
    pub fn blueprint(outputs: usize) -> KipfBlueprint {
        let weights = WeightOptions::new(Initialiser::GLOROT_UNIFORM, Initialiser::ZEROS);
        KipfBlueprint { outputs, self_loops: false, weights }.bias(false)
    }
}

impl Model for Kipf {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        on_graph(inputs, cx, |graph, _| {
            let graph = if self.self_loops { graph.with_self_loops()? } else { graph };
            let weight = self.weight.value().transpose();
            let x = vertex_features(&graph, weight.dim(0))?;
            // The product commutes with the propagation, so the narrower side is sent along the
            // edges.
            let y = if weight.dim(0).get() < weight.dim(1).get() {
                graph.propagate(x)?.matmul(&weight)
            } else {
                graph.propagate(&x.matmul(&weight))?
            };
            Ok(plus_bias(y, &self.bias))
        })
    }
}

/// The options of a [`Kipf`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct KipfBlueprint {
    outputs: usize,
    self_loops: bool,
    weights: WeightOptions,
}

impl KipfBlueprint {
    weight_options!();

    /// Whether the layer adds an edge of weight 1 from each vertex to itself.
    pub fn self_loops(self, self_loops: bool) -> Self {
        Self { self_loops, ..self }
    }
}

impl Blueprint for KipfBlueprint {
    type Layer = Kipf;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Kipf> {
        let shape = [self.outputs, Widths::of(inputs)?.vertex];
        let (weight, bias) = self.weights.params(&shape, &[self.outputs], dtype, rng)?;
        Ok(Kipf { weight, bias, self_loops: self.self_loops })
    }
}
