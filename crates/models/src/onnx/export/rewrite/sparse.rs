//! A sparse product, as gathers, products and scatters. It stores every term of every item.

use tritonia_core::Tensor;
use tritonia_core::graph::SparseProduct;
use tritonia_core::internal::with_fixed_shape;

pub(super) fn product(spec: &SparseProduct, x: &[Tensor]) -> Tensor {
    let (factors, targets) = spec.split(x);
    let places = |array: usize| {
        let own = spec.terms.iter().map(|(places, _)| i64::from(places[array]));
        with_fixed_shape(Tensor::vector(&Vec::from_iter(own)))
    };
    let coefficients = Vec::from_iter(spec.terms.iter().map(|(_, coefficient)| coefficient));
    let mut terms = with_fixed_shape(Tensor::vector(&coefficients)).cast(x[0].dtype()).unsqueeze(1);
    for ((factor, indices), array) in factors.iter().zip(1..) {
        let rows = indices.map_or_else(|| Tensor::clone(factor), |own| factor.take(0, own));
        let own = rows.take(1, &places(array));
        terms *= if own.rank() == 2 { own.unsqueeze(2) } else { own };
    }
    if spec.sums_channels || factors.iter().all(|(factor, _)| factor.rank() == 2) {
        terms = terms.sum_over(2);
    }
    let items = terms.scatter_add(1, &places(0), spec.terms.sizes()[0]);
    match targets.zip(spec.scatter.as_ref()) {
        Some((targets, rows)) => items.scatter_add(0, targets, rows),
        None => items,
    }
}
