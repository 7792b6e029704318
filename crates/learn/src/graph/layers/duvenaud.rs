//! Neural fingerprints.

use std::ops::RangeInclusive;
use std::rc::Rc;

use tritonia_core::{DType, Result, Rng, Tensor, ensure};

use super::{edge_features, on_graph, vertex_features};
use crate::graph::Graph;
use crate::graph::parts::Widths;
use crate::nn::{
    Activation, AnyLayer, Blueprint, Context, Example, Fans, Initialise, Initialiser, Layer, Model,
    Module, Param, drawn,
};

/// A fingerprint after Duvenaud et al. (2015), in athena's form: a graph to `[graphs, outputs]`.
///
/// In each step, a vertex `v` with `n` incoming edges has `d = clamp(n, min, max) - min + 1`, and
/// `hᵥ ← message_activation(W[d - 1] Σ concat(hᵤ, edge) / d)` over those edges. The output is the
/// sum of `readout_activation(R hᵥ)` over the steps and the vertices of each graph. Unlike the
/// paper it divides by `d`, and a vertex sees itself only through a self-loop.
///
/// Parameters of step `t`: `steps.t.weight`, `[max - min + 1, width, previous width + edge
/// features]`, and `steps.t.readout`, `[outputs, width]`.
#[doc(alias = "MFConv")]
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Duvenaud {
    steps: Vec<Step>,
    message_activation: AnyLayer,
    readout_activation: AnyLayer,
    least_degree: usize,
    edge_width: usize,
    self_loops: bool,
}

#[derive(Clone, Debug, Module)]
#[module(pure)]
struct Step {
    weight: Param,
    readout: Param,
}

impl Duvenaud {
    /// Describes a layer with this many outputs, and a step for each of `widths`: the number of
    /// features that the vertices have after it. Each of `degrees` has weights of its own.
    pub fn blueprint(
        outputs: usize,
        widths: impl AsRef<[usize]>,
        degrees: RangeInclusive<usize>,
    ) -> DuvenaudBlueprint {
        DuvenaudBlueprint {
            outputs,
            widths: widths.as_ref().to_vec(),
            degrees,
            message_activation: AnyLayer::new(Activation::Sigmoid),
            readout_activation: AnyLayer::new(Activation::Softmax(1)),
            self_loops: false,
            initialiser: Rc::new(Initialiser::GLOROT_UNIFORM),
        }
    }

    fn fingerprint(&self, graph: &Graph, cx: &mut Context) -> Result<Tensor> {
        let (sources, targets) = (graph.sources()?, graph.targets()?);
        let first = self.steps[0].weight.value();
        let mut h = vertex_features(graph, first.dim(2) - self.edge_width)?.clone();
        let bonds =
            (self.edge_width > 0).then(|| targets.sum(edge_features(graph, self.edge_width)?));
        let bonds = bonds.transpose()?;

        let (vertices, buckets) = (h.dim(0), first.dim(0));
        let bucket = (targets.sizes()? - self.least_degree as f64).clamp(0, &buckets - 1);
        let own_rows = Tensor::arange(&vertices, DType::I64) * &buckets + &bucket;
        let divisor = (bucket + 1).cast(h.dtype()).unsqueeze(1);

        let mut total = Tensor::zeros([1], h.dtype());
        for Step { weight, readout } in &self.steps {
            let received = targets.sum(&sources.gather(&h)?)?;
            let message = Tensor::concat([&received].into_iter().chain(&bonds), 1);
            // One product with the weights of every degree beats a small one for each vertex.
            let (weight, width) = (weight.value(), weight.value().dim(1));
            let all =
                message.matmul(&weight.reshape([&buckets * &width, weight.dim(2)]).transpose());
            let own = all.reshape([&vertices * &buckets, width]).take(0, &own_rows);
            h = activate(&self.message_activation, own / &divisor, cx)?;
            total +=
                activate(&self.readout_activation, h.matmul(&readout.value().transpose()), cx)?;
        }
        graph.members()?.sum(&total)
    }
}

fn activate(activation: &AnyLayer, x: Tensor, cx: &mut Context) -> Result<Tensor> {
    let mut outputs = activation.call(&[x], cx)?;
    ensure!(outputs.len() == 1, "an activation must give 1 output, not {}", outputs.len());
    Ok(outputs.swap_remove(0))
}

impl Model for Duvenaud {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        on_graph(inputs, cx, |graph, cx| {
            self.fingerprint(&if self.self_loops { graph.with_self_loops()? } else { graph }, cx)
        })
    }
}

/// The options of a [`Duvenaud`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct DuvenaudBlueprint {
    outputs: usize,
    widths: Vec<usize>,
    degrees: RangeInclusive<usize>,
    message_activation: AnyLayer,
    readout_activation: AnyLayer,
    self_loops: bool,
    initialiser: Rc<dyn Initialise>,
}

impl DuvenaudBlueprint {
    /// What each step applies to `[vertices, width]`: the sigmoid, unless set.
    pub fn message_activation(self, activation: impl Layer) -> Self {
        Self { message_activation: AnyLayer::new(activation), ..self }
    }

    /// What each readout applies to `[vertices, outputs]`: the softmax of each row, unless set.
    pub fn readout_activation(self, activation: impl Layer) -> Self {
        Self { readout_activation: AnyLayer::new(activation), ..self }
    }

    /// Whether the layer adds an edge, with features 0, from each vertex to itself.
    pub fn self_loops(self, self_loops: bool) -> Self {
        Self { self_loops, ..self }
    }

    /// The first values of the weights.
    pub fn weight_initialiser(self, values: impl Initialise + 'static) -> Self {
        Self { initialiser: Rc::new(values), ..self }
    }
}

impl Blueprint for DuvenaudBlueprint {
    type Layer = Duvenaud;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Duvenaud> {
        let (least, most) = (*self.degrees.start(), *self.degrees.end());
        ensure!(least <= most, "the least degree, {least}, is above the greatest, {most}");
        ensure!(!self.widths.is_empty(), "needs the width of at least 1 step");
        let Widths { vertex: mut previous, edge } = Widths::of(inputs)?;
        let (buckets, edge_width) = ((most - least).saturating_add(1), edge.unwrap_or(0));
        let mut draw = |shape: &[usize]| {
            drawn(&*self.initialiser, shape, Fans::of(&shape[shape.len() - 2..]), dtype, rng)
        };
        let mut steps = Vec::new();
        for &width in &self.widths {
            let weight = draw(&[buckets, width, previous + edge_width])?;
            steps.push(Step { weight, readout: draw(&[self.outputs, width])? });
            previous = width;
        }
        Ok(Duvenaud {
            steps,
            message_activation: self.message_activation.clone(),
            readout_activation: self.readout_activation.clone(),
            least_degree: least,
            edge_width,
            self_loops: self.self_loops,
        })
    }
}
