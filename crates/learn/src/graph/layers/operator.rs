//! The graph neural operator.

use tritonia_core::{DType, Result, Rng, Tensor, bail};

use super::{edge_features, on_graph, plus_bias, vertex_features};
use crate::graph::parts::Widths;
use crate::nn::{
    Activation, Blueprint, Context, Example, Linear, Model, Module, Param, WeightOptions,
    weight_options,
};

/// `yᵥ = W xᵥ + Σ K(edge) xᵤ + b` over the edges from `u` to `v`, after Li et al. (2020): a graph
/// with edge features, such as differences of coordinates, to `[vertices, outputs]`.
///
/// `K(edge) = V relu(U edge + bᵤ) + bᵥ`, read as a row-major matrix `[outputs, inputs]`.
///
/// Parameters: `hidden.weight` (`U`), `[hidden, edge features]`; `hidden.bias`; `kernel_weight`
/// (`V`), `[outputs * inputs, hidden]`; `kernel_bias`; `weight`, `[outputs, inputs]`; and `bias`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
#[doc(alias = "graph_nop", alias = "NNConv")]
pub struct GraphOperator {
    hidden: Linear,
    kernel_weight: Param,
    kernel_bias: Option<Param>,
    weight: Param,
    bias: Option<Param>,
    kernel_activation: Activation,
    mean: bool,
}

impl GraphOperator {
    /// Describes a layer with this many outputs, and as many hidden units in its kernel.
    pub fn blueprint(outputs: usize) -> GraphOperatorBlueprint {
        GraphOperatorBlueprint {
            outputs,
            hidden: outputs,
            kernel_activation: Activation::Relu,
            mean: false,
            weights: WeightOptions::default(),
        }
    }
}

impl Model for GraphOperator {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        on_graph(inputs, cx, |graph, _| {
            let (weight, kernel) = (self.weight.value(), self.kernel_weight.value());
            let x = vertex_features(&graph, weight.dim(1))?;
            let hidden = self.hidden.apply(edge_features(&graph, self.hidden.weight().dim(1))?)?;
            let hidden = self.kernel_activation.apply(&hidden);
            let (sent, targets) = (graph.sources()?.gather(x)?, graph.targets()?);
            let collect =
                |values| if self.mean { targets.mean(values) } else { targets.sum(values) };
            let times = |x: &Tensor, matrix: &Tensor| {
                x.matmul(&matrix.reshape([weight.dim(0), x.dim(1)]).transpose())
            };
            // `K` is linear in the hidden units, so `V` is applied once for each vertex, after the
            // sum, and no edge ever holds a matrix `[outputs, inputs]`.
            let products = sent.outer(&hidden).flatten(1);
            let mut y = times(x, weight) + times(&collect(&products)?, kernel);
            if let Some(bias) = &self.kernel_bias {
                y += times(&collect(&sent)?, bias.value());
            }
            Ok(plus_bias(y, &self.bias))
        })
    }
}

/// The options of a [`GraphOperator`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GraphOperatorBlueprint {
    outputs: usize,
    hidden: usize,
    kernel_activation: Activation,
    mean: bool,
    weights: WeightOptions,
}

impl GraphOperatorBlueprint {
    weight_options!();

    tritonia_core::setters! {
        /// The number of hidden units in the kernel.
        pub fn hidden(hidden: usize) { hidden }
        /// What the kernel applies in place of ReLU.
        pub fn kernel_activation(kernel_activation: Activation) { kernel_activation }
        /// Whether to take the mean over the edges, as Li et al. do, rather than the sum. The result
        /// then does not grow with the resolution of a mesh.
        pub fn mean(mean: bool) { mean }
    }
}

impl Blueprint for GraphOperatorBlueprint {
    type Layer = GraphOperator;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<GraphOperator> {
        let Widths { vertex, edge: Some(edge) } = Widths::of(inputs)? else {
            bail!(Shape: "needs edge features of shape [edges, features] as its third input");
        };
        let Self { outputs, kernel_activation, mean, .. } = *self;
        let (entries, of_kernel) =
            (outputs.saturating_mul(vertex), self.clone().bias(true).weights);
        let hidden = Linear::with_options(edge, self.hidden, &of_kernel, dtype, rng)?;
        let (kernel_weight, kernel_bias) =
            of_kernel.params(&[entries, self.hidden], &[entries], dtype, rng)?;
        let (weight, bias) = self.weights.params(&[outputs, vertex], &[outputs], dtype, rng)?;
        Ok(GraphOperator {
            hidden,
            kernel_weight,
            kernel_bias,
            weight,
            bias,
            kernel_activation,
            mean,
        })
    }
}
