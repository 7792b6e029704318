//! The networks that give each atom an energy.

mod ace;
mod mace;
mod painn;
mod radial;
mod schnet;
mod weights;

pub use ace::Ace;
pub use mace::Mace;
pub use painn::Painn;
pub use radial::{Envelope, RadialBasis};
pub use schnet::SchNet;
use tritonia_core::{Axes, DType, Dim, Result, Rng, Tensor, bail, ensure};
use tritonia_learn::nn::{
    AnyLayer, Blueprint, Context, Embedding, Forward, Initialiser, Linear, Model, Module,
};

type Activation = fn(&Tensor) -> Tensor;

fn silu(x: &Tensor) -> Tensor {
    x * x.sigmoid()
}

/// The design of the network in a [`Potential`](super::Potential).
///
/// The network is a [graph model](tritonia_learn::graph) that gives an energy of order 1 for each atom,
/// `[atoms]`. A second output, `[atoms, features]`, may give the features of its last layer, from which
/// comes the [uncertainty](super::Potential::calibrate). It takes:
///
/// | Input | Type and shape | Meaning |
/// |---|---|---|
/// | species | i64 `[atoms]` | Each atom's place among the potential's elements |
/// | edges | i64 `[2, edges]` | Senders, then receivers |
/// | vectors | `[edges, 3]` | From the receiver to the sender |
pub trait Architecture {
    /// The distance by which an edge's effect has smoothly fallen to 0.
    fn cutoff(&self) -> f64;

    /// How many edges away an atom can be and still change another's energy.
    fn depth(&self) -> usize;

    /// A network for this many elements, and for atoms with about this many neighbours.
    fn build(
        &self,
        elements: usize,
        neighbours: f64,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<AnyLayer>;
}

/// The settings that our architectures share, and the builder methods for them.
macro_rules! architecture {
    ($name:ident, $layers:ident) => {
        impl $name {
            /// A network on this basis, with 3 layers of 64 features.
            pub fn new(basis: RadialBasis) -> Self {
                Self(Design { basis, features: 64, layers: 3 })
            }

            /// The number of features of each atom.
            pub fn features(self, features: usize) -> Self {
                Self(Design { features, ..self.0 })
            }

            /// The number of rounds of messages.
            pub fn layers(self, layers: usize) -> Self {
                Self(Design { layers, ..self.0 })
            }
        }

        impl super::Architecture for $name {
            fn cutoff(&self) -> f64 {
                self.0.basis.cutoff()
            }

            fn depth(&self) -> usize {
                self.0.layers
            }

            fn build(
                &self,
                elements: usize,
                neighbours: f64,
                dtype: tritonia_core::DType,
                rng: &mut tritonia_core::Rng,
            ) -> Result<tritonia_learn::nn::AnyLayer> {
                self.0.build::<$layers>(elements, neighbours, dtype, rng)
            }
        }
    };
}
use architecture;

#[derive(Clone, Copy, Debug)]
struct Design {
    basis: RadialBasis,
    features: usize,
    layers: usize,
}

/// The middle of a network, in which atoms learn of their neighbours.
trait Interactions: Module + Clone + std::fmt::Debug + Send + Sync + 'static {
    fn new(design: &Design, parts: &mut LayerMaker) -> Result<Self>;

    /// New features, `[atoms, features]`, from those of the elements alone.
    fn apply(&self, features: Tensor, edges: &Edges) -> Result<Tensor>;
}

impl Design {
    fn build<I: Interactions>(
        &self,
        elements: usize,
        neighbours: f64,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<AnyLayer> {
        let Self { basis, features, layers } = *self;
        ensure!(features > 0 && layers > 0, "a potential needs at least 1 feature and 1 layer");
        let embedding = Embedding::new(elements, features, dtype, rng)?;
        let mut parts = LayerMaker { dtype, rng };
        Ok(AnyLayer::new(Network {
            embedding,
            layers: I::new(self, &mut parts)?,
            readout: parts.perceptron([features, features.div_ceil(2), 1], silu)?,
            basis,
            share: neighbours.max(1.0).sqrt().recip(),
        }))
    }
}

#[derive(Clone, Debug, Module)]
struct Network<I: Interactions> {
    embedding: Embedding,
    layers: I,
    readout: Perceptron,
    #[module(skip)]
    basis: RadialBasis,
    share: f64,
}

impl<I: Interactions> Model for Network<I> {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let [species, edges, vectors] = inputs else { bail!("takes species, edges and vectors") };
        cx.compile(|cx| {
            let lengths = vectors.square().sum_over(Axes::keep(1)).sqrt();
            let edges = Edges {
                atoms: species.dim(0),
                senders: edges.at(0, 0),
                receivers: edges.at(0, 1),
                directions: vectors / &lengths,
                functions: self.basis.functions(&lengths),
                weights: self.basis.fade(&lengths) * self.share,
            };
            let features = self.layers.apply(self.embedding.forward(species, cx)?, &edges)?;
            let hidden = self.readout.hidden(&features)?;
            Ok(vec![self.readout.output.apply(&hidden)?.squeeze(1), hidden])
        })
    }
}

/// The geometry that all layers share.
struct Edges {
    atoms: Dim,
    senders: Tensor,
    receivers: Tensor,
    /// Unit vectors, `[edges, 3]`.
    directions: Tensor,
    /// The radial basis before its envelope, `[edges, functions]`.
    functions: Tensor,
    /// The envelope, `[edges, 1]`, scaled to keep a sum over neighbours of order 1.
    weights: Tensor,
}

impl Edges {
    fn send(&self, values: &Tensor) -> Tensor {
        values.take(0, &self.senders)
    }

    fn receive(&self, messages: &Tensor) -> Tensor {
        messages.scatter_add(0, &self.receivers, &self.atoms)
    }
}

/// Makes layers that keep the variance of what they are given.
struct LayerMaker<'a> {
    dtype: DType,
    rng: &'a mut Rng,
}

impl LayerMaker<'_> {
    fn linear(&mut self, inputs: usize, outputs: usize, bias: bool) -> Result<Linear> {
        Linear::blueprint(outputs)
            .bias(bias)
            .weight_initialiser(Initialiser::LECUN_UNIFORM)
            .bias_initialiser(Initialiser::ZEROS)
            .build([1, inputs], self.dtype, self.rng)
    }

    fn perceptron(&mut self, widths: [usize; 3], activation: Activation) -> Result<Perceptron> {
        let [inputs, hidden, outputs] = widths;
        let (hidden, output) =
            (self.linear(inputs, hidden, true)?, self.linear(hidden, outputs, true)?);
        Ok(Perceptron { hidden, activation, output })
    }
}

#[derive(Clone, Debug, Module)]
struct Perceptron {
    hidden: Linear,
    #[module(skip)]
    activation: Activation,
    output: Linear,
}

impl Perceptron {
    fn hidden(&self, x: &Tensor) -> Result<Tensor> {
        Ok((self.activation)(&self.hidden.apply(x)?))
    }

    fn apply(&self, x: &Tensor) -> Result<Tensor> {
        self.output.apply(&self.hidden(x)?)
    }
}
