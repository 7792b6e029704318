//! The local model: many-body terms of one shell of neighbours, and a small network on their invariants.

use tritonia_core::{Axes, DType, Factor, Result, Rng, Tensor, TensorProduct, bail, ensure};
use tritonia_learn::nn::{AnyLayer, Context, Model, Module, Param};

use super::weights::{Weights, linear, linear_by_element, share};
use super::{Architecture, RadialBasis, silu};
use crate::equivariant::{clebsch_gordan, components, natural_degrees, spherical_harmonics};

/// Products beyond this degree cost much and gain nothing.
const PRODUCT_DEGREE: usize = 3;
/// Brings the density to somewhat under 1, so that products of many neighbours start as corrections.
const DENSITY_GAIN: f64 = 3.0;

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
    /// A model on this basis, with 16 features and harmonics up to degree 5. It does best with 8 Bessel
    /// functions and a [quadratic envelope](super::Envelope::Quadratic).
    pub fn new(basis: RadialBasis) -> Self {
        Self { basis, features: 16, degree: 5 }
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
        // The radial functions must also tell the neighbours' elements apart.
        let (channels, hidden) =
            (features.saturating_mul(elements.min(2)), features.saturating_mul(2));
        let inner = degree.min(PRODUCT_DEGREE);
        let (product, paths) = weighted_product(degree, inner)?;
        let invariants = (1 + (degree + 1) + 2 * (inner + 1)).saturating_mul(features);
        Ok(AnyLayer::new(Network {
            radial: weights.normal([elements, basis.size(), channels]),
            gains: weights.full([elements, degree + 1, channels], 1.0),
            expansions: (0..3).map(|_| weights.normal([degree + 1, channels, features])).collect(),
            paths: weights.normal([elements, paths, features]),
            mixing: weights.normal([inner + 1, features, features]),
            hidden: weights.normal([invariants, hidden]),
            bias: weights.full([elements, hidden], 0.0),
            output: Param::new(weights.normal([elements, hidden]).value() * 0.3),
            basis,
            product,
            degree,
            share: DENSITY_GAIN / neighbours.max(1.0).sqrt(),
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
    hidden: Param,
    bias: Param,
    output: Param,
    #[module(skip)]
    basis: RadialBasis,
    #[module(skip)]
    product: TensorProduct,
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
            let others = mixed(&pairs, &self.mixing);
            // Of one, two, three and four neighbours.
            let invariants =
                [c.slice(1, ..1), dots(&a, &b)?, dots(&others, &c)?, dots(&others, &pairs)?];
            let sums = linear(&Tensor::concat(&invariants, 1).flatten(1), &self.hidden, 1.0);
            let hidden = silu(&(sums + self.bias.value().take(0, species)));
            let output = self.output.value().take(0, species);
            Ok(vec![hidden.dot(&output) * share(hidden.dim(1).get()), hidden])
        })
    }
}

impl Network {
    /// The expansion of each atom's neighbours, `[atoms, components, channels]`.
    fn density(&self, species: &Tensor, edges: &Tensor, vectors: &Tensor) -> Result<Tensor> {
        let lengths = vectors.square().sum_over(Axes::keep(1)).sqrt();
        let functions = self.basis.functions(&lengths) * self.basis.fade(&lengths);
        let senders = species.take(0, &edges.at(0, 0));
        let radial = linear_by_element(&functions.unsqueeze(1), &self.radial, &senders, 1.0)?;
        let harmonics = spherical_harmonics(vectors, self.degree)?;
        let size = components(self.degree);
        let outer =
            TensorProduct::new(size, &[size, 1], (0..size).map(|m| (self.share, m, [m, 0])))?;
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
fn weighted_product(degree: usize, highest: usize) -> Result<(TensorProduct, usize)> {
    let (mut terms, mut paths) = (Vec::new(), 0);
    for result in 0..=highest {
        let mut pairs = natural_degrees([degree; 2], result);
        pairs.retain(|[first, second]| first <= second);
        for &[first, second] in &pairs {
            terms.extend(clebsch_gordan(first, second, result).into_iter().map(
                |(value, [a, b, c])| {
                    let places = [paths, first * first + a, second * second + b];
                    (value * share(pairs.len()), result * result + c, places)
                },
            ));
            paths += 1;
        }
    }
    let sizes = [paths, components(degree), components(degree)];
    Ok((TensorProduct::new(components(highest), &sizes, terms)?, paths))
}
