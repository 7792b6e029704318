//! Sparse tensor products, which read and write their rows by index.

use std::sync::Arc;

use crate::graph::{Op, SparseProduct, Terms};
use crate::trace::{apply, given_length, operation};
use crate::{Dim, Result, Tensor, ensure};

/// A sum of products of components, such as a Clebsch-Gordan product, for each item and channel:
///
/// ```text
/// result[item, c, channel] = Σ coefficient × first[item, a, channel] × second[item, b, channel] × ...
/// ```
///
/// A factor is `[items, components, channels]`, or `[items, components]` if it is the same in all
/// channels. One kernel also gathers the factors' rows and scatters the result's, so that nothing is
/// stored for each item. Every derivative is such a product again.
///
/// ```
/// # use tritonia_core as tritonia;
/// use tritonia::{Factor, Tensor, TensorProduct};
///
/// // The scalar product of two plane vectors.
/// let dot = TensorProduct::new(1, &[2, 2], [(1.0, 0, [0, 0]), (1.0, 0, [1, 1])])?;
/// let on_vertices = Tensor::matrix(&[[1.0, 2.0], [3.0, 4.0]]);
/// let on_edges = Tensor::matrix(&[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]);
/// let (senders, receivers) = (Tensor::vector(&[0i64, 1, 1]), Tensor::vector(&[1i64, 0, 1]));
/// let factors = [Factor::rows(&on_vertices, &senders), Factor::from(&on_edges)];
/// assert_eq!(dot.apply(&factors).to_vec::<f64>()?, [1.0, 4.0, 7.0]);
/// assert_eq!(dot.scatter_add(&factors, &receivers, 2).to_vec::<f64>()?, [4.0, 8.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "segmented_polynomial", alias = "symmetric_contraction")]
#[derive(Clone, Debug)]
pub struct TensorProduct(Arc<Terms>);

/// What a [`TensorProduct`] multiplies: a tensor with a row for each item, or [`Factor::rows`].
#[derive(Clone, Copy, Debug)]
pub struct Factor<'a> {
    values: &'a Tensor,
    indices: Option<&'a Tensor>,
}

impl<'a> Factor<'a> {
    /// For each item, the row of `values` that the i64 vector `indices` names.
    pub fn rows(values: &'a Tensor, indices: &'a Tensor) -> Self {
        Self { values, indices: Some(indices) }
    }
}

impl<'a> From<&'a Tensor> for Factor<'a> {
    fn from(values: &'a Tensor) -> Self {
        Self { values, indices: None }
    }
}

impl TensorProduct {
    /// A product with so many components in its `result`, and in each of 1 to 7 `factors`. A term is
    /// a coefficient, a component of the result, and one of each factor.
    pub fn new(
        result: usize,
        factors: &[usize],
        terms: impl IntoIterator<Item = (f64, usize, impl AsRef<[usize]>)>,
    ) -> Result<Self> {
        let (mut places, mut coefficients) = (Vec::new(), Vec::new());
        for (coefficient, own, of_factors) in terms {
            coefficients.push(coefficient);
            let (number, given, wanted) = (coefficients.len(), of_factors.as_ref(), factors.len());
            ensure!(given.len() == wanted, "term {number} names {given:?} for {wanted} factors");
            places.push(own);
            places.extend(given);
        }
        Ok(Self(Terms::new(&[&[result], factors].concat(), &places, &coefficients)?.into()))
    }

    /// `[items, components, channels]`, without the last axis if no factor has it.
    #[must_use]
    #[track_caller]
    pub fn apply(&self, factors: &[Factor<'_>]) -> Tensor {
        operation("tensor product", || record(&self.0, factors, None, false))
    }

    /// The same, with each item added into the row `indices[item]` of so many `rows` of zeros.
    #[must_use]
    #[track_caller]
    pub fn scatter_add(
        &self,
        factors: &[Factor<'_>],
        indices: &Tensor,
        rows: impl Into<Dim>,
    ) -> Tensor {
        operation("tensor product", || {
            record(&self.0, factors, Some((indices, given_length(rows))), false)
        })
    }
}

fn record(
    terms: &Arc<Terms>,
    factors: &[Factor<'_>],
    scatter: Option<(&Tensor, Dim)>,
    sums_channels: bool,
) -> Tensor {
    let (targets, scatter) = scatter.unzip();
    let indexed = factors.iter().map(|factor| factor.indices.is_some()).collect();
    let spec = SparseProduct { terms: Arc::clone(terms), indexed, scatter, sums_channels };
    let indices = factors.iter().filter_map(|factor| factor.indices).chain(targets);
    let operands = Vec::from_iter(factors.iter().map(|factor| factor.values).chain(indices));
    apply(Op::SparseProduct(spec.into()), &operands)
}

/// The cotangent of one factor: the product in which it and the result have changed places.
pub(crate) fn cotangent(spec: &SparseProduct, x: &[Tensor], factor: usize, dy: &Tensor) -> Tensor {
    let (factors, targets) = spec.split(x);
    let mut factors =
        Vec::from_iter(factors.into_iter().map(|(values, indices)| Factor { values, indices }));
    let own = std::mem::replace(&mut factors[factor], Factor { values: dy, indices: targets });
    let scatter = own.indices.map(|indices| (indices, own.values.dim(0)));
    let terms = spec.terms.transposed(factor).into();
    match record(&terms, &factors, scatter, own.values.rank() == 2) {
        alike if alike.rank() < own.values.rank() => {
            alike.unsqueeze(2).expanded(&own.values.ty.shape)
        }
        cotangent => cotangent,
    }
}

/// The product for a batch of `size`, whose items follow one another. Operands that are `mapped` have
/// the batch as their first axis. The result still has it merged with the rows.
pub(crate) fn batched(spec: &SparseProduct, x: &[Tensor], mapped: &[bool], size: &Dim) -> Tensor {
    let operands = Vec::from_iter(x.iter().zip(mapped.iter().copied()));
    let (factors, targets) = spec.split(&operands);
    let rows = |&(own, is_mapped): &(&Tensor, bool)| own.dim(isize::from(is_mapped));
    let items = rows(factors[0].1.unwrap_or(factors[0].0));
    let members = Tensor::arange(size, crate::DType::I64).unsqueeze(1);
    // With `step` rows in each member of the batch.
    let flat = |indices: Option<&(&Tensor, bool)>, length: Dim, step: Dim| {
        let own = match indices {
            // Looking them up keeps an index out of range from reaching another member.
            Some((indices, _)) => Tensor::arange(length, crate::DType::I64).take(0, indices),
            None => Tensor::arange(&items, crate::DType::I64),
        };
        (&members * step + own).reshape([size * &items])
    };
    let factor = |(whole @ &(values, is_mapped), indices): (&(&Tensor, bool), _)| {
        if !is_mapped {
            return (values.clone(), flat(indices, rows(whole), 0.into()));
        }
        let merged = [&[size * rows(whole)], &values.ty.shape[2..]].concat();
        (values.reshaped(merged.into()), flat(indices, rows(whole), rows(whole)))
    };
    let factors = Vec::from_iter(factors.iter().copied().map(factor));
    let factors = Vec::from_iter(factors.iter().map(|(values, rows)| Factor::rows(values, rows)));
    let targets =
        spec.scatter.as_ref().map(|own| (flat(targets, own.clone(), own.clone()), size * own));
    let scatter = targets.as_ref().map(|(indices, rows)| (indices, rows.clone()));
    record(&spec.terms, &factors, scatter, spec.sums_channels)
}
