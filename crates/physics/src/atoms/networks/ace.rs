//! The local model: many-body terms of one shell of neighbours, and a small network on their invariants.

use tritonia_core::{Axes, DType, Factor, Result, Rng, Tensor, TensorProduct, bail, ensure};
use tritonia_learn::nn::{AnyLayer, Context, Model, Module, Param};

use super::weights::{Weights, linear_by_element, share};
use super::{Architecture, RadialBasis, silu};
use crate::equivariant::{clebsch_gordan, components, natural_degrees, spherical_harmonics};

#[doc(hidden)]
pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// An atomic cluster expansion (Drautz, 2019) with a network as its readout. An atom feels only the
/// neighbours within one cut-off, which makes it the fastest kind.
///
/// The neighbours' density is expanded in learned radial functions and spherical harmonics. Products
/// of two, three and four expansions, whose channels are mixed before each, give the invariants.
#[doc(alias = "MTP", alias = "NEP", alias = "GRACE")]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ace {
    basis: RadialBasis,
    features: usize,
    degree: usize,
}

impl Ace {
    /// A model on this basis, with 16 features and harmonics up to degree 4.
    pub fn new(basis: RadialBasis) -> Self {
        Self { basis, features: knob("C", 16.0) as usize, degree: knob("L", 4.0) as usize }
    }

    tritonia_core::setters! {
        /// The number of channels of each expansion.
        pub fn features(features: usize) { features }
        /// The highest degree of the spherical harmonics, up to 8.
        pub fn degree(degree: usize) { degree }
    }
}

impl Architecture for Ace {
    fn cutoff(&self) -> f64 {
        self.basis.cutoff()
    }

    fn depth(&self) -> usize {
        1
    }

    fn build(
        &self,
        elements: usize,
        neighbours: f64,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<AnyLayer> {
        let Self { basis, features, degree } = *self;
        ensure!(features > 0, "a potential needs at least 1 feature");
        ensure!(degree <= 8, "the degree of an ACE is at most 8, not {degree}");
        let mut weights = Weights { dtype, rng };
        let (raw, hidden) = (knob("RAW", 16.0) as usize, knob("H", 32.0) as usize);
        let inner = degree.min(knob("L2", 4.0) as usize);
        let (product, paths) = weighted_product([degree; 2], inner)?;
        let (second, more) = weighted_product([inner; 2], inner.min(knob("L3", 2.0) as usize))?;
        let deep = knob("DEEP", 0.0) > 0.0;
        let groups = 1 + (degree + 1) + 2 * (inner + 1) + if deep { inner.min(knob("L3", 2.0) as usize) + 1 } else { 0 };
        Ok(AnyLayer::new(Network {
            radial: weights.normal([elements, if knob("RMLP", 0.0) > 0.0 { knob("RMLP", 0.0) as usize } else { basis.size() }, raw]),
            gains: weights.full([elements, degree + 1, raw], 1.0),
            expansions: (0..3).map(|_| weights.normal([degree + 1, raw, features])).collect(),
            paths: weights.normal([elements, paths, features]),
            mixing: weights.normal([inner + 1, features, features]),
            deeper: deep.then(|| vec![weights.normal([elements, more, features]), weights.normal([inner + 1, features, features])]),
            hidden: weights.normal([groups * features, hidden]),
            bias: weights.full([elements, hidden], 0.0),
            middle: (knob("MID", 0.0) > 0.0).then(|| weights.normal([hidden, hidden])),
            skip: (knob("SKIP", 0.0) > 0.0).then(|| weights.full([groups * features, 1], 0.0)),
            inner: (knob("RMLP", 0.0) > 0.0).then(|| weights.normal([basis.size(), knob("RMLP", 0.0) as usize])),
            gate: (knob("GATE", 0.0) > 0.0).then(|| vec![weights.normal([(degree + 2) * features, 16]), weights.full([16, (inner + 1) * features], 0.0)]),
            output: Param::new(weights.normal([elements, hidden]).value() * knob("OUT", 0.3)),
            basis,
            product,
            second,
            degree,
            share: knob("GAIN", 2.0) / neighbours.max(1.0).sqrt(),
        }))
    }
}

#[derive(Clone, Debug, Module)]
struct Network {
    /// By the sender's element.
    radial: Param,
    /// By the receiver's, as are all later tables.
    gains: Param,
    expansions: Vec<Param>,
    paths: Param,
    mixing: Param,
    deeper: Option<Vec<Param>>,
    hidden: Param,
    bias: Param,
    middle: Option<Param>,
    skip: Option<Param>,
    inner: Option<Param>,
    gate: Option<Vec<Param>>,
    output: Param,
    #[module(skip)]
    basis: RadialBasis,
    #[module(skip)]
    product: TensorProduct,
    #[module(skip)]
    second: TensorProduct,
    #[module(skip)]
    degree: usize,
    share: f64,
}

impl Model for Network {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let [species, edges, vectors] = inputs else { bail!("takes species, edges and vectors") };
        cx.compile(|_| {
            let density = self.density(species, edges, vectors)?;
            let [a, b, c] = [0, 1, 2].map(|number| mixed(&density, &self.expansions[number]));
            let paths = Factor::rows(self.paths.value(), species);
            let pairs = self.product.apply(&[paths, (&a).into(), (&b).into()]);
            let mut turned = mixed(&pairs, &self.mixing);
            if let Some(gate) = &self.gate {
                let low = Tensor::concat([&c.slice(1, ..1), &dots(&a, &b)?], 1).flatten(1);
                let gates = super::weights::linear(&silu(&super::weights::linear(&low, &gate[0], 1.0)), &gate[1], 1.0) + 1;
                let size = turned.dim(1).get();
                let gates = gates.reshape([species.dim(0), size.isqrt().into(), turned.dim(2)]);
                turned = TensorProduct::new(size, &[size, size.isqrt()], (0..size).map(|m| (1.0, m, [m, m.isqrt()])))?.apply(&[(&turned).into(), (&gates).into()]);
            }
            let mut invariants =
                vec![c.slice(1, ..1), dots(&a, &b)?, dots(&turned, &c)?, dots(&turned, &pairs)?];
            if let Some(deeper) = &self.deeper {
                let c = c.slice(1, ..turned.dim(1).get() as isize);
                let triples = self.second.apply(&[Factor::rows(deeper[0].value(), species), (&turned).into(), (&c).into()]);
                invariants.push(dots(&mixed(&triples, &deeper[1]), &pairs)?);
            }
            let invariants = Tensor::concat(&invariants, 1).flatten(1);
            let sums = super::weights::linear(&invariants, &self.hidden, 1.0);
            let mut hidden = silu(&(sums + self.bias.value().take(0, species)));
            if let Some(middle) = &self.middle {
                hidden = &hidden + silu(&super::weights::linear(&hidden, middle, 1.0));
            }
            let output = self.output.value().take(0, species);
            let mut energies = hidden.dot(&output) * share(hidden.dim(1).get());
            if let Some(skip) = &self.skip {
                energies += super::weights::linear(&invariants, skip, 0.3).squeeze(1);
            }
            Ok(vec![energies, hidden])
        })
    }
}

impl Network {
    /// The expansion of each atom's neighbours, `[atoms, components, channels]`.
    fn density(&self, species: &Tensor, edges: &Tensor, vectors: &Tensor) -> Result<Tensor> {
        let lengths = vectors.square().sum_over(Axes::keep(1)).sqrt();
        let mut fade = self.basis.fade(&lengths);
        if knob("FADE", 0.0) > 0.0 {
            fade = (1.0 - &lengths / self.basis.cutoff()).relu().pow(knob("FADE", 0.0)) * knob("FADE", 0.0).exp2();
        }
        let mut seen = lengths.clone();
        if knob("WARP", 0.0) > 0.0 {
            let (k, c) = (knob("WARP", 0.0), self.basis.cutoff());
            seen = (1.0 - (&lengths * (-k / c)).exp()) * (c / (1.0 - (-k).exp()));
        }
        let mut functions = self.basis.functions(&seen);
        if knob("COS", 0.0) > 0.0 {
            functions = (&seen * (std::f64::consts::PI / self.basis.cutoff()) * Tensor::arange(self.basis.size(), seen.dtype())).cos() * 0.5;
        }
        if let Some(inner) = &self.inner {
            functions = silu(&super::weights::linear(&functions, inner, 2.0));
        }
        let functions = functions * fade;
        let senders = species.take(0, &edges.at(0, 0));
        let radial = linear_by_element(&functions.unsqueeze(1), &self.radial, &senders, 1.0)?;
        let harmonics = spherical_harmonics(vectors, self.degree)?;
        let size = components(self.degree);
        let outer = TensorProduct::new(size, &[size, 1], (0..size).map(|m| (self.share, m, [m, 0])))?;
        let factors = [(&harmonics).into(), (&radial).into()];
        let sums = outer.scatter_add(&factors, &edges.at(0, 1), species.dim(0));
        let by_degree = (0..size).map(|m| (1.0, m, [m, m.isqrt()]));
        let scaling = TensorProduct::new(size, &[size, self.degree + 1], by_degree)?;
        Ok(scaling.apply(&[(&sums).into(), Factor::rows(self.gains.value(), species)]))
    }
}

/// Mixes the channels of each degree with its own matrix of `[degrees, inputs, outputs]`.
fn mixed(x: &Tensor, weights: &Param) -> Tensor {
    let degrees = Vec::from_iter((0..x.dim(1).get()).map(|m| m.isqrt() as i64));
    let matrices = weights.value() * share(x.dim(2).get());
    x.swap_axes(0, 1).matmul(&matrices.take(0, &Tensor::vector(&degrees))).swap_axes(0, 1)
}

/// The scalar product within each degree that both have.
fn dots(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let sizes = [a, b].map(|x| x.dim(1).get());
    let size = sizes[0].min(sizes[1]);
    let terms = (0..size).map(|m| (share(2 * m.isqrt() + 1), m.isqrt(), [m, m]));
    Ok(TensorProduct::new(size.isqrt(), &sizes, terms)?.apply(&[a.into(), b.into()]))
}

/// The product of a weight for each path and two expansions, and its number of paths. The expansions
/// are alike, so each pair of degrees is taken in one order.
fn weighted_product(degrees: [usize; 2], highest: usize) -> Result<(TensorProduct, usize)> {
    let (mut terms, mut paths) = (Vec::new(), 0);
    for result in 0..=highest {
        let mut pairs = natural_degrees(degrees, result);
        pairs.retain(|[first, second]| first <= second);
        for &[first, second] in &pairs {
            terms.extend(clebsch_gordan(first, second, result).into_iter().map(|(value, [a, b, c])| {
                let places = [paths, first * first + a, second * second + b];
                (value * share(pairs.len()), result * result + c, places)
            }));
            paths += 1;
        }
    }
    let sizes = [paths, components(degrees[0]), components(degrees[1])];
    Ok((TensorProduct::new(components(highest), &sizes, terms)?, paths))
}
