//! Real spherical harmonics, as products of those of half the degree.

use tritonia_core::{Axes, Result, Tensor, TensorProduct, compile, ensure};

use super::{HIGHEST_DEGREE, clebsch_gordan, components};

/// The real spherical harmonics of the directions of `vectors`, up to `degree`: `[n, 3]` gives
/// `[n, (degree + 1)²]`. Each has a mean square of 1 on the sphere. A vector of length 0 gives NaN.
pub fn spherical_harmonics(vectors: &Tensor, degree: usize) -> Result<Tensor> {
    ensure!(degree <= HIGHEST_DEGREE, "the degree is at most {HIGHEST_DEGREE}, not {degree}");
    compile(|| {
        let fits = vectors.dtype().is_float() && vectors.rank() == 2;
        ensure!(
            fits && vectors.dim(1).matches(&3.into()),
            Shape: "the vectors must be floats, [n, 3], not {}{:?}",
            vectors.dtype(),
            vectors.dims()
        );
        let scale = 3f64.sqrt() / vectors.square().sum_over(Axes::keep(1)).sqrt();
        // The points are the channels, along which a product has its vectors.
        let first =
            Tensor::concat([&scale.ones_like().transpose(), &(vectors * scale).transpose()], 0);
        let (mut all, mut reached) = (first.unsqueeze(0), 1);
        while reached < degree {
            let next = degree.min(2 * reached);
            (all, reached) = (doubling(reached, next)?.apply(&[(&all).into(); 2]), next);
        }
        Ok(all.squeeze(0).slice(0, ..components(degree) as isize).transpose())
    })
}

/// From the harmonics up to one degree, twice, to those up to another.
fn doubling(from: usize, to: usize) -> Result<TensorProduct> {
    let mut terms = Vec::new();
    for degree in 0..=to {
        let (first, second) = (degree.min(from), degree.saturating_sub(from));
        let coupling = clebsch_gordan(first, second, degree);
        // At the pole only the middle components are not 0, and each is the root of its degree's number.
        let middle = coupling.iter().find(|(_, places)| *places == [first, second, degree]);
        let at_pole = |degree: usize| ((2 * degree + 1) as f64).sqrt();
        let found = middle.map_or(1.0, |(value, _)| *value) * at_pole(first) * at_pole(second);
        terms.extend(coupling.iter().map(|&(value, [a, b, c])| {
            let places = [first * first + a, second * second + b];
            (value * at_pole(degree) / found, degree * degree + c, places)
        }));
    }
    TensorProduct::new(components(to), &[components(from); 2], terms)
}
