//! Sparse tensor products: the operation, its shape rule, and its transposes.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Type;
use crate::{DType, Dim, Result, ensure};

/// The most factors of one product.
const MOST_FACTORS: usize = 7;
/// The most components of a factor or a result.
const MOST_COMPONENTS: usize = 1 << 20;

/// The entries of a multilinear map that are not zero, sorted by their components.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Terms {
    sizes: Vec<usize>,
    places: Vec<u32>,
    coefficients: Vec<u64>,
}

impl Terms {
    /// `sizes` counts the components of the result, and then of each factor. Each of the `terms` has
    /// one component for each of those, in `places`, and a coefficient. Like terms are added.
    pub fn new(sizes: &[usize], places: &[usize], coefficients: &[f64]) -> Result<Self> {
        let (width, factors) = (sizes.len(), sizes.len().saturating_sub(1));
        ensure!(
            (1..=MOST_FACTORS).contains(&factors),
            "a product has 1 to {MOST_FACTORS} factors, not {factors}"
        );
        let fit = sizes.iter().all(|size| (1..=MOST_COMPONENTS).contains(size));
        ensure!(fit, "a product's arrays have 1 to {MOST_COMPONENTS} components, not {sizes:?}");
        ensure!(places.len() == width * coefficients.len(), "each term needs {width} components");
        let mut terms = Vec::from_iter(places.chunks(width).zip(coefficients.iter().copied()));
        for ((own, coefficient), number) in terms.iter().zip(1..) {
            let is_inside = own.iter().zip(sizes).all(|(place, size)| place < size);
            ensure!(is_inside, Index: "term {number} names {own:?}, but the sizes are {sizes:?}");
            ensure!(coefficient.is_finite(), "term {number} has the coefficient {coefficient}");
        }
        terms.sort_by_key(|&(own, _)| own);
        let mut sorted = Self { sizes: sizes.into(), places: Vec::new(), coefficients: Vec::new() };
        for alike in terms.chunk_by(|one, other| one.0 == other.0) {
            let coefficient: f64 = alike.iter().map(|(_, coefficient)| coefficient).sum();
            if coefficient != 0.0 {
                sorted.places.extend(alike[0].0.iter().map(|&place| place as u32));
                sorted.coefficients.push(coefficient.to_bits());
            }
        }
        Ok(sorted)
    }

    /// The components of the result, and then of each factor.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The components of all terms in a row, and the bits of the coefficients.
    pub fn parts(&self) -> (&[u32], &[u64]) {
        (&self.places, &self.coefficients)
    }

    /// Each term's components and its coefficient.
    pub fn iter(&self) -> impl Iterator<Item = (&[u32], f64)> {
        let coefficients = self.coefficients.iter().map(|&bits| f64::from_bits(bits));
        self.places.chunks(self.sizes.len()).zip(coefficients)
    }

    /// The same form, in which the result and a factor have changed places.
    pub fn transposed(&self, factor: usize) -> Self {
        let mut sizes = self.sizes.clone();
        let mut places = Vec::from_iter(self.places.iter().map(|&place| place as usize));
        sizes.swap(0, factor + 1);
        places.chunks_mut(sizes.len()).for_each(|term| term.swap(0, factor + 1));
        let coefficients = Vec::from_iter(self.iter().map(|(_, coefficient)| coefficient));
        Self::new(&sizes, &places, &coefficients).expect("the terms were sound")
    }
}

impl fmt::Debug for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} terms of {:?}", self.coefficients.len(), self.sizes)
    }
}

/// For each item and channel, a sum of products of one component of each factor.
///
/// Factors are `[rows, components, channels]`, or `[rows, components]` and the same in all channels.
/// After them come the indices of each indexed one, and then those of a scatter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SparseProduct {
    /// What is multiplied with what.
    pub terms: Arc<Terms>,
    /// For each factor, whether indices choose each item's row. Otherwise its rows are the items.
    pub indexed: SmallVec<[bool; 8]>,
    /// The number of rows that the items are added into, if they are.
    pub scatter: Option<Dim>,
    /// Whether the result is summed over the channels, and so lacks their axis.
    pub sums_channels: bool,
}

impl SparseProduct {
    /// Each factor with its indices, and the indices of the scatter.
    pub fn split<'a, T>(&self, operands: &'a [T]) -> (Vec<(&'a T, Option<&'a T>)>, Option<&'a T>) {
        let (factors, indices) = operands.split_at(self.indexed.len());
        let mut indices = indices.iter();
        let pair = |(factor, &is_indexed): (&'a T, &bool)| {
            (factor, if is_indexed { indices.next() } else { None })
        };
        (factors.iter().zip(&self.indexed).map(pair).collect(), indices.next())
    }

    pub(super) fn result(&self, operands: &[&Type]) -> Result<Type> {
        let (sizes, count) = (self.terms.sizes(), self.indexed.len());
        let lists = self.indexed.iter().filter(|&&own| own).count() + self.scatter.iter().len();
        ensure!(count + 1 == sizes.len(), "takes {} factors, not {count}", sizes.len() - 1);
        ensure!(operands.len() == count + lists, "needs {lists} lists of indices");
        let (dtype, (factors, targets)) = (operands[0].dtype, self.split(operands));
        ensure!(dtype.is_float(), "needs f32 or f64, not {dtype}: use `cast`");
        for indices in &operands[count..] {
            let is_list = indices.dtype == DType::I64 && indices.rank() == 1;
            ensure!(is_list, "indices must be a vector of i64, not {indices}");
        }
        let (mut items, mut channels) = (targets.map(|targets| &targets.shape[0]), None::<&Dim>);
        for (((factor, indices), &size), number) in factors.into_iter().zip(&sizes[1..]).zip(1..) {
            ensure!(
                factor.dtype == dtype
                    && (2..=3).contains(&factor.rank())
                    && factor.shape[1].matches(&size.into()),
                "factor {number} must be {dtype}[rows, {size}] or {dtype}[rows, {size}, channels], \
                 not {factor}"
            );
            let own = &indices.unwrap_or(factor).shape[0];
            let all = *items.get_or_insert(own);
            ensure!(all.matches(own), "factor {number} has {own} items, where there are {all}");
            if let Some(own) = factor.shape.get(2) {
                let all = *channels.get_or_insert(own);
                ensure!(all.matches(own), "factor {number} has {own} channels, and another {all}");
            }
        }
        let rows = self.scatter.as_ref().or(items).cloned();
        let channels = channels.filter(|_| !self.sums_channels).cloned();
        Ok(Type::new(dtype, rows.into_iter().chain([sizes[0].into()]).chain(channels)))
    }
}
