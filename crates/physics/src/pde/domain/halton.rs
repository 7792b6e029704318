//! Low-discrepancy points in the unit cube.

use tritonia_core::Rng;

/// Halton's sequence, with a random shift of each coordinate (Cranley and Patterson, 1976).
///
/// Any start of it covers the cube evenly, and so does what is left of it inside any region.
pub(in crate::pde) struct Halton {
    /// A prime and a shift for each coordinate.
    axes: Vec<(u64, f64)>,
}

impl Halton {
    pub fn new(dimensions: usize, rng: &mut Rng) -> Self {
        let primes = (2u64..).filter(|&n| (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor)));
        Self { axes: primes.take(dimensions).map(|prime| (prime, rng.fraction())).collect() }
    }

    /// Gives the next coordinate of this point at each call.
    pub fn point(&self, index: usize) -> impl FnMut() -> f64 {
        let mut axes = self.axes.iter();
        move || {
            let &(base, shift) = axes.next().expect("the sequence has enough dimensions");
            let (mut rest, mut digit_size, mut sum) = (index as u64, 1.0, shift);
            while rest > 0 {
                digit_size /= base as f64;
                sum += (rest % base) as f64 * digit_size;
                rest /= base;
            }
            sum.fract()
        }
    }
}
