//! Parts of networks whose features turn with space: spherical harmonics, and the couplings of their
//! degrees.
//!
//! A feature of degree `l` has `2l + 1` real components. Degrees lie one after another from 0, so `l`
//! starts at `l²`. The basis is e3nn's: `y` is the polar axis, and degree 1 is `(x, y, z)`.
//!
//! ```
//! use tritonia::physics::equivariant::{clebsch_gordan, spherical_harmonics};
//! use tritonia::{Tensor, TensorProduct};
//!
//! let harmonics = spherical_harmonics(&Tensor::matrix(&[[0.0, 3.0, 4.0]]), 2)?;
//! let second = harmonics.slice(1, 4..9);
//! // Degree 2 with itself gives an invariant.
//! let terms = clebsch_gordan(2, 2, 0).into_iter().map(|(value, [a, b, c])| (value, c, [a, b]));
//! let invariant = TensorProduct::new(1, &[5, 5], terms)?.apply(&[(&second).into(); 2]);
//! assert!((invariant.item()? - 5f64.sqrt()).abs() < 1e-12);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod coupling;
mod harmonics;
mod symmetric;

pub use coupling::clebsch_gordan;
pub(crate) use coupling::natural_degrees;
pub use harmonics::spherical_harmonics;
pub use symmetric::{Monomial, symmetric_basis};

/// The highest degree of spherical harmonics.
pub const HIGHEST_DEGREE: usize = 12;

/// The number of components of all degrees up to this one.
pub(crate) fn components(degree: usize) -> usize {
    (degree + 1).pow(2)
}
