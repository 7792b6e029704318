//! Interatomic potentials: energies of atoms, with forces and stress as their derivatives.
//!
//! A [`Potential`] works in the units of its data, and takes elements as atomic numbers. Forces are
//! `-dE/dr`. Stress is `dE/dε / volume`, positive under tension, and the virial is `-dE/dε`.
//! Messages count atoms and structures from 1.
//!
//! ```
//! use tritonia::optim::{Adam, Optimiser};
//! use tritonia::physics::atoms::{Objective, Painn, Potential, RadialBasis, Structure};
//! use tritonia::{DType, Result, Rng, loss};
//!
//! // Hydrogen molecules, whose bond is a spring.
//! let molecule = |length: f64| {
//!     let stretch = length - 0.74;
//!     Structure::new([1, 1], [[0.0; 3], [length, 0.0, 0.0]])?
//!         .with_energy(-31.7 + 18.0 * stretch * stretch)?
//!         .with_forces([[36.0 * stretch, 0.0, 0.0], [-36.0 * stretch, 0.0, 0.0]])
//! };
//! let known = (60..90).map(|at| molecule(f64::from(at) / 100.0)).collect::<Result<Vec<_>>>()?;
//!
//! let painn = Painn::new(RadialBasis::bessel(3.0, 8)?).features(8).layers(1);
//! let mut potential = Potential::new(&painn, &known, DType::F32, &mut Rng::new(0))?;
//! let data = potential.dataset(known)?;
//! let objective = Objective::new().energy(1.0, loss::Mse).forces(1.0, loss::Mse);
//! objective.trainer(Optimiser::new(Adam::new(), 0.02)).epochs(100).fit(&mut potential, &data)?;
//! assert!(potential.evaluate(&molecule(0.855)?)?.forces()[0][0] > 0.0);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod dataset;
mod labels;
mod networks;
mod objective;
mod offsets;
mod potential;
mod scales;
mod structure;
mod zbl;

pub use dataset::Structures;
pub use labels::Labels;
pub use labels::{Census, Quantity, check_stresses};
pub use networks::{Ace, Architecture, Envelope, Mace, Painn, RadialBasis, SchNet};
pub use objective::Objective;
pub use offsets::isolated as isolated_energies;
#[doc(hidden)]
pub use potential::{Adjacency, Batch};
pub use potential::{Domain, Evaluator, Potential, Prediction, Units};
pub use scales::Scales;
pub use structure::Structure;
#[doc(inline)]
pub use tritonia_neighbours::{Cell, Neighbours};
