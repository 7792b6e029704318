//! One layer of MACE: an interaction, and the products of its result.
//!
//! Features are a tensor for each degree, `[atoms, 2l + 1, channels]`.

use tritonia_core::{Factor, Result, Tensor, TensorProduct, ensure};
use tritonia_learn::nn::{Module, Param};

use super::super::silu;
use super::super::weights::{Weights, linear, linear_by_element, share};
use super::{Design, Edges, LayerDesign, SILU_GAIN};
use crate::equivariant::{clebsch_gordan, components, natural_degrees, symmetric_basis};

#[derive(Clone, Debug, Module)]
pub(super) struct Layer {
    /// By degree, as are the lists below.
    up: Vec<Param>,
    /// The hidden layers of the radial network.
    radial: Vec<Param>,
    density: Option<Param>,
    messages: Vec<Message>,
    skip: Vec<Param>,
    products: Vec<Products>,
    #[module(skip)]
    design: LayerDesign,
}

/// The messages of one degree, which come by several paths.
#[derive(Clone, Debug, Module)]
struct Message {
    /// The last layer of the radial network: `[hidden, paths × channels]`.
    radial: Param,
    /// `[paths × channels, channels]`.
    linear: Param,
    /// Of a weight for each path, the sender's features and the harmonics.
    #[module(skip)]
    product: TensorProduct,
}

/// The new features of one degree.
#[derive(Clone, Debug, Module)]
struct Products {
    orders: Vec<Order>,
    linear: Param,
}

#[derive(Clone, Debug, Module)]
struct Order {
    /// `[elements, polynomials, channels]`.
    weights: Param,
    #[module(skip)]
    product: TensorProduct,
}

impl Layer {
    /// For features up to the degree `given`.
    pub fn new(
        whole: &Design,
        design: &LayerDesign,
        given: usize,
        elements: usize,
        weights: &mut Weights,
    ) -> Result<Self> {
        let (&Design { features, degree, .. }, &LayerDesign { result_degree, correlation, .. }) =
            (whole, design);
        ensure!((1..=4).contains(&correlation), "the correlation is 1 to 4, not {correlation}");
        ensure!(
            result_degree <= degree,
            "the features' degree of {result_degree} is above the harmonics' of {degree}"
        );
        let widths = [&[whole.basis_size], &whole.radial_widths[..]].concat();
        let hidden = widths[widths.len() - 1];
        let skipped = if design.is_residual { given.min(result_degree) } else { degree };
        Ok(Self {
            up: (0..=given).map(|_| weights.normal([features; 2])).collect(),
            radial: widths.windows(2).map(|ends| weights.normal([ends[0], ends[1]])).collect(),
            density: design.divisor.is_none().then(|| weights.normal([whole.basis_size, 1])),
            messages: (0..=degree)
                .map(|result| Message::new([given, degree], result, [hidden, features], weights))
                .collect::<Result<_>>()?,
            skip: (0..=skipped).map(|_| weights.normal([elements, features, features])).collect(),
            products: (0..=result_degree)
                .map(|result| Products::new(whole, correlation, result, elements, weights))
                .collect::<Result<_>>()?,
            design: *design,
        })
    }

    pub fn apply(&self, old: &[Tensor], species: &Tensor, edges: &Edges) -> Result<Vec<Tensor>> {
        let own =
            |x: &Tensor, degree: usize| linear_by_element(x, &self.skip[degree], species, 1.0);
        let mut messages = self.receive(old, species, edges);
        if !self.design.is_residual {
            messages = messages.iter().zip(0..).map(|(x, l)| own(x, l)).collect::<Result<_>>()?;
        }
        let expansion = Tensor::concat(&messages, 1);
        let mut new =
            Vec::from_iter(self.products.iter().map(|own| own.apply(&expansion, species)));
        if self.design.is_residual {
            for degree in 0..self.skip.len() {
                new[degree] += own(&old[degree], degree)?;
            }
        }
        Ok(new)
    }

    fn receive(&self, old: &[Tensor], species: &Tensor, edges: &Edges) -> Vec<Tensor> {
        let faded = |x: Tensor| edges.fade.iter().fold(x, |x, fade| x * fade);
        let (mut hidden, mut gain) = (edges.basis.clone(), 1.0);
        for weights in &self.radial {
            (hidden, gain) = (silu(&linear(&hidden, weights, gain)), SILU_GAIN);
        }
        let (hidden, atoms) = (faded(hidden), species.dim(0));
        let density = self.density.as_ref().map(|weights| {
            let each = faded(linear(&edges.basis, weights, 1.0).square().tanh());
            1.0 / (each.scatter_add(0, &edges.receivers, &atoms).unsqueeze(2) + 1)
        });
        let sent = Vec::from_iter(old.iter().zip(&self.up).map(|(x, up)| linear(x, up, 1.0)));
        let sent = Tensor::concat(&sent, 1);
        let message = |(own, degree): (&Message, usize)| {
            let [width, channels] = [0, 1].map(|axis| own.linear.value().shape()[axis]);
            let by_path = [hidden.dim(0), (width / channels).into(), channels.into()];
            let weights = linear(&hidden, &own.radial, gain).reshape(by_path);
            let senders = Factor::rows(&sent, &edges.senders);
            let factors = [(&weights).into(), senders, (&edges.harmonics).into()];
            let sums = own.product.scatter_add(&factors, &edges.receivers, &atoms);
            let sums = sums.reshape([atoms.clone(), (2 * degree + 1).into(), width.into()]);
            let mixed = linear(&sums, &own.linear, self.design.divisor.map_or(1.0, f64::recip));
            density.iter().fold(mixed, |mixed, share| mixed * share)
        };
        self.messages.iter().zip(0..).map(message).collect()
    }
}

impl Message {
    fn new(
        highest: [usize; 2],
        result: usize,
        [hidden, channels]: [usize; 2],
        weights: &mut Weights,
    ) -> Result<Self> {
        let (pairs, mut terms) = (natural_degrees(highest, result), Vec::new());
        let paths = pairs.len();
        for (path, [first, second]) in pairs.into_iter().enumerate() {
            terms.extend(clebsch_gordan(first, second, result).into_iter().map(
                |(x, [a, b, c])| {
                    (x, c * paths + path, [path, first * first + a, second * second + b])
                },
            ));
        }
        let sizes = [paths, components(highest[0]), components(highest[1])];
        Ok(Self {
            radial: weights.normal([hidden, paths * channels]),
            linear: weights.normal([paths * channels, channels]),
            product: TensorProduct::new((2 * result + 1) * paths, &sizes, terms)?,
        })
    }
}

impl Products {
    fn new(
        &Design { features, degree, .. }: &Design,
        correlation: usize,
        result: usize,
        elements: usize,
        weights: &mut Weights,
    ) -> Result<Self> {
        let mut orders = Vec::new();
        for order in 1..=correlation {
            let basis = symmetric_basis(degree, order, result);
            // Higher orders start small, so that a dense neighbourhood does not overflow them.
            let scale = share(basis.len()).powi(2);
            let terms = basis.iter().enumerate().flat_map(|(number, polynomial)| {
                polynomial
                    .iter()
                    .map(move |(x, own, at)| (x * scale, *own, [&[number], &at[..]].concat()))
            });
            let sizes = [vec![basis.len()], vec![components(degree); order]].concat();
            let product = TensorProduct::new(2 * result + 1, &sizes, terms)?;
            orders.push(Order {
                weights: weights.normal([elements, basis.len(), features]),
                product,
            });
        }
        Ok(Self { orders, linear: weights.normal([features; 2]) })
    }

    fn apply(&self, expansion: &Tensor, species: &Tensor) -> Tensor {
        let term = |(own, order): (&Order, usize)| {
            let weights = Factor::rows(own.weights.value(), species);
            own.product.apply(&[vec![weights], vec![expansion.into(); order]].concat())
        };
        let sum = self.orders.iter().zip(1..).map(term).reduce(|sum, term| sum + term);
        linear(&sum.expect("the correlation is at least 1"), &self.linear, 1.0)
    }
}
