//! The screened Coulomb repulsion of Ziegler, Biersack and Littmark (1985), in eV and Å.

use tritonia_core::Tensor;

/// The energy of two elementary charges at 1 Å.
pub(super) const COULOMB: f64 = 14.3996;
pub(super) const WEIGHTS: [f64; 4] = [0.1818, 0.5099, 0.2802, 0.02817];
pub(super) const DECAYS: [f64; 4] = [3.2, 0.9423, 0.4028, 0.2016];

/// The length over which two nuclei with these charges are screened.
pub(super) fn screening_length(charges: [f64; 2]) -> f64 {
    0.4685 / (charges[0].powf(0.23) + charges[1].powf(0.23))
}

/// The share of the bare repulsion that is left at a distance of so many screening lengths.
pub(super) fn screening(reduced: &Tensor, weights: [f64; 4]) -> Tensor {
    // The floor keeps far tails from underflowing, which is slow and may be trapped.
    let term = |k: usize| (reduced * -DECAYS[k]).maximum(-60).exp() * weights[k];
    term(0) + term(1) + term(2) + term(3)
}
