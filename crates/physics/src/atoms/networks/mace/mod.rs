//! MACE, in a form that also holds the models of `mace-torch` exactly.

mod import;
mod layer;
mod radial;

use layer::Layer;
use radial::Radial;
use serde::Deserialize;
use tritonia_core::{Axes, DType, Result, Rng, Tensor, bail, ensure};
use tritonia_learn::nn::{AnyLayer, Context, Model, Module, Param};
use tritonia_neighbours::check_cutoff;

use super::weights::{Weights, linear};
use super::{Architecture, silu};
use crate::equivariant::spherical_harmonics;

/// What restores a mean square of 1 after SiLU.
const SILU_GAIN: f64 = 1.679;

/// MACE (Batatia et al., 2022): each layer expands an atom's neighbours and their features in
/// spherical harmonics, and takes products of up to three such expansions.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mace {
    cutoff: f64,
    basis_size: usize,
    features: usize,
    layers: usize,
    degree: usize,
    feature_degree: usize,
    correlation: usize,
}

impl Mace {
    /// Two layers of 32 scalars and 32 vectors, with 8 Bessel functions, harmonics up to degree 3
    /// and products of three.
    pub fn new(cutoff: f64) -> Self {
        let (basis_size, features, layers) = (8, 32, 2);
        Self { cutoff, basis_size, features, layers, degree: 3, feature_degree: 1, correlation: 3 }
    }

    tritonia_core::setters! {
        /// The number of Bessel functions.
        pub fn basis_size(basis_size: usize) { basis_size }
        /// The number of channels.
        pub fn features(features: usize) { features }
        /// The number of rounds of messages.
        pub fn layers(layers: usize) { layers }
        /// The highest degree of the spherical harmonics, up to 4: `max_ell`.
        pub fn degree(degree: usize) { degree }
        /// The highest degree of the features between layers: `max_L`.
        pub fn feature_degree(feature_degree: usize) { feature_degree }
        /// The most expansions in one product, up to 4.
        pub fn correlation(correlation: usize) { correlation }
    }
}

impl Architecture for Mace {
    fn cutoff(&self) -> f64 {
        self.cutoff
    }

    fn depth(&self) -> usize {
        self.layers
    }

    fn build(
        &self,
        elements: usize,
        neighbours: f64,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<AnyLayer> {
        ensure!(self.layers <= 16, "MACE has at most 16 layers, not {}", self.layers);
        let layer = |number: usize| {
            let is_last = number + 1 == self.layers;
            LayerDesign {
                result_degree: if is_last { 0 } else { self.feature_degree },
                correlation: self.correlation,
                is_residual: number > 0,
                divisor: Some(neighbours.max(1.0).sqrt()),
                readout: Some(if is_last { 16 } else { 0 }),
            }
        };
        let design = Design {
            cutoff: self.cutoff,
            basis_size: self.basis_size,
            envelope_power: 5,
            fades_basis: true,
            radial_widths: vec![64; 3],
            features: self.features,
            degree: self.degree,
            layers: (0..self.layers).map(layer).collect(),
            agnesi: None,
            zbl: None,
        };
        Ok(AnyLayer::new(Network::new(&design, elements, &mut Weights { dtype, rng })?))
    }
}

/// All that `mace-torch`'s usual models differ in, beside their weights.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Design {
    cutoff: f64,
    basis_size: usize,
    envelope_power: u8,
    /// Whether the envelope comes before the radial network, and not after it.
    fades_basis: bool,
    radial_widths: Vec<usize>,
    features: usize,
    degree: usize,
    layers: Vec<LayerDesign>,
    agnesi: Option<radial::Agnesi>,
    zbl: Option<radial::Zbl>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerDesign {
    result_degree: usize,
    correlation: usize,
    /// Whether the element's own matrix passes the old features on, and not the messages.
    is_residual: bool,
    /// What messages are divided by. Without one, by a learned density plus 1.
    divisor: Option<f64>,
    /// The hidden features of its energy, which is linear if there are 0.
    readout: Option<usize>,
}

#[derive(Clone, Debug, Module)]
struct Network {
    embedding: Param,
    radial: Radial,
    layers: Vec<Layer>,
    /// For each layer, no matrix, one, or two.
    readouts: Vec<Vec<Param>>,
    #[module(skip)]
    degree: usize,
}

/// What all layers share.
struct Edges {
    senders: Tensor,
    receivers: Tensor,
    harmonics: Tensor,
    /// `[edges, functions]`.
    basis: Tensor,
    /// The envelope, `[edges, 1]`, unless the basis has it.
    fade: Option<Tensor>,
}

impl Network {
    fn new(design: &Design, elements: usize, weights: &mut Weights) -> Result<Self> {
        let &Design { features, degree, basis_size, .. } = design;
        check_cutoff(design.cutoff)?;
        let has_parts = features > 0 && basis_size > 0 && !design.radial_widths.contains(&0);
        ensure!(
            has_parts && design.layers.iter().any(|layer| layer.readout.is_some()),
            "a potential needs at least 1 feature, 1 radial function and 1 layer"
        );
        ensure!(degree <= 4, "the degree of MACE is at most 4, not {degree}");
        let (mut layers, mut readouts, mut given) = (Vec::new(), Vec::new(), 0);
        for own in &design.layers {
            layers.push(Layer::new(design, own, given, elements, weights)?);
            given = own.result_degree;
            readouts.push(match own.readout {
                None => Vec::new(),
                Some(0) => vec![weights.normal([features, 1])],
                Some(hidden) => {
                    vec![weights.normal([features, hidden]), weights.normal([hidden, 1])]
                }
            });
        }
        let (embedding, radial) =
            (weights.normal([elements, features]), Radial::new(design, elements, weights.dtype));
        Ok(Self { embedding, radial, layers, readouts, degree })
    }
}

impl Model for Network {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let [species, edges, vectors] = inputs else { bail!("takes species, edges and vectors") };
        cx.compile(|_| {
            let [senders, receivers] = [0, 1].map(|row| edges.at(0, row));
            let ends = [&senders, &receivers].map(|atoms| species.take(0, atoms));
            let lengths = vectors.square().sum_over(Axes::keep(1)).sqrt();
            let (basis, fade) = self.radial.basis(&lengths, &ends);
            let repulsion = self.radial.repulsion(&lengths, &ends);
            let mut parts =
                Vec::from_iter(repulsion.map(|own| own.scatter_add(0, &receivers, species.dim(0))));
            let harmonics = spherical_harmonics(vectors, self.degree)?;
            let edges = Edges { senders, receivers, harmonics, basis, fade };
            let mut features = vec![self.embedding.value().take(0, species).unsqueeze(1)];
            let mut last_layer = Vec::new();
            for (layer, readout) in self.layers.iter().zip(&self.readouts) {
                features = layer.apply(&features, species, &edges)?;
                let Some(first) = readout.first() else { continue };
                let mut own = linear(&features[0].squeeze(1), first, 1.0);
                if let Some(second) = readout.get(1) {
                    last_layer.push(silu(&own));
                    own = linear(&silu(&own), second, SILU_GAIN);
                } else {
                    last_layer.push(own.clone());
                }
                parts.push(own);
            }
            Ok(vec![Tensor::concat(&parts, 1).sum_over(1), Tensor::concat(&last_layer, 1)])
        })
    }
}
