//! The repulsive core, which takes over below the distances of the training data.
//!
//! For a pair at a distance `r`, the network sees a distance `p >= r` instead, and the energy gains
//! `ZBL(r) - ZBL(p)`. The two are equal down to the closest such pair in training, so the core changes
//! nothing that was learnt. Below that `p` levels off, and then the force is ZBL's alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{Result, Tensor, ensure};
use tritonia_neighbours::vector::length;

use super::Potential;
use crate::atoms::Structure;
use crate::atoms::structure::in_structure;
use crate::atoms::zbl::{COULOMB, WEIGHTS, screening, screening_length};

/// The share of the closest distance over which ZBL takes over.
const HANDOVER: f64 = 0.15;
/// A pair that is closer than any in training by this share is, on its own, far outside the data.
const FAR_BELOW: f64 = 0.1;

/// The size of the data's units, which ZBL needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Units {
    length: f64,
    energy: f64,
}

impl Units {
    /// Å and eV.
    pub const ASE: Self = Self { length: 1.0, energy: 1.0 };

    /// The unit of length in Å, and that of energy in eV.
    pub fn new(length: f64, energy: f64) -> Result<Self> {
        let are_sizes = [length, energy].iter().all(|size| size.is_normal() && *size > 0.0);
        ensure!(are_sizes, "units must be positive and finite, not {length} and {energy}");
        Ok(Self { length, energy })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Repulsion {
    units: Units,
    /// By the lower atomic number and then the higher. A pair that is missing never came within the cut-off.
    closest: BTreeMap<usize, BTreeMap<usize, f64>>,
}

/// What the core does to each edge.
pub(super) struct Core {
    /// The vectors that the network sees, `[edges, 3]`.
    pub vectors: Tensor,
    /// Half of each pair's energy, `[edges]`.
    pub energies: Tensor,
    /// How far each pair is outside the data, where 1 is far.
    pub strangeness: Tensor,
}

impl Repulsion {
    pub fn new(units: Units) -> Self {
        Self { units, closest: BTreeMap::new() }
    }

    pub fn check(&self) -> Result<()> {
        let mut distances = self.closest.values().flat_map(BTreeMap::values);
        ensure!(distances.all(|own| own.is_normal() && *own > 0.0), "a distance is not positive");
        Units::new(self.units.length, self.units.energy).map(drop)
    }

    fn closest(&self, [a, b]: [usize; 2]) -> Option<f64> {
        self.closest.get(&a.min(b))?.get(&a.max(b)).copied()
    }

    /// `elements` are the atomic numbers that `species` count.
    pub fn apply(
        &self,
        (elements, cutoff): (&[usize], f64),
        [species, edges, vectors]: [&Tensor; 3],
    ) -> Core {
        let row = |pair: [usize; 2]| {
            // A ghost atom repels as hydrogen does.
            let charges = pair.map(|number| number.max(1) as f64);
            let Units { length, energy } = self.units;
            let strength = 0.5 * COULOMB * charges[0] * charges[1] / (length * energy);
            [self.closest(pair).unwrap_or(cutoff), length / screening_length(charges), strength]
        };
        let rows = elements.iter().flat_map(|&a| elements.iter().map(move |&b| row([a, b])));
        let rows = Vec::from_iter(rows);
        let end = |row| species.take(0, &edges.at(0, row));
        let pairs = end(0) * elements.len() as i64 + end(1);
        let [closest, rate, strength] = [0, 1, 2].map(|column| {
            let table = Vec::from_iter(rows.iter().map(|row| row[column]));
            with_fixed_shape(Tensor::vector(&table)).take(0, &pairs)
        });
        let distances = vectors.square().sum_over(1).sqrt();
        let depth = (1.0 - &distances / &closest).relu() / HANDOVER;
        // The slope of what is seen falls from 1 to 0 by a smooth step.
        let within = depth.minimum(1);
        let rise = within.square() * &within * (1.0 - &within * 0.5) + (&depth - &within);
        let push = rise * (closest * HANDOVER);
        let zbl = |at: &Tensor| screening(&(at * &rate), WEIGHTS) / at;
        let energies = (zbl(&distances) - zbl(&(&distances + &push))) * strength;
        Core {
            vectors: vectors + vectors * (push / &distances).unsqueeze(1),
            energies: depth.greater(0).select(energies, 0),
            strangeness: (depth * (HANDOVER / FAR_BELOW)).square(),
        }
    }
}

impl Potential {
    /// The distance below which the repulsive core takes over, for a pair of atomic numbers: the
    /// shortest in training, or the cut-off if they never came within it. `None` without a core.
    pub fn closest_distance(&self, pair: [usize; 2]) -> Option<f64> {
        Some(self.repulsion.as_ref()?.closest(pair).unwrap_or(self.cutoff))
    }

    /// Gives it a repulsive core in these `units`, which takes over below the distances that it has met
    /// and those in `training`. A new potential has one in Å and eV.
    pub fn set_repulsion<'a>(
        &mut self,
        units: Units,
        training: impl IntoIterator<Item = &'a Structure>,
    ) -> Result<()> {
        self.repulsion.get_or_insert_with(|| Repulsion::new(units)).units = units;
        self.meet(training)
    }

    /// Leaves all distances to the network.
    pub fn remove_repulsion(&mut self) {
        self.repulsion = None;
    }

    /// Notes what these structures show training: which elements are bonded, and how close they come.
    #[doc(hidden)]
    pub fn meet<'a>(&mut self, training: impl IntoIterator<Item = &'a Structure>) -> Result<()> {
        for (index, one) in training.into_iter().enumerate().filter(|(_, one)| one.is_bonded()) {
            self.unbonded.retain(|number| !one.numbers().contains(number));
            let Some(Repulsion { closest, .. }) = &mut self.repulsion else { continue };
            for (pair, vector) in in_structure(index, || one.neighbours(self.cutoff))?.iter() {
                let ([a, b], distance) = (pair.map(|atom| one.numbers()[atom]), length(vector));
                if a <= b {
                    // Just below, since a plan may round the same distance down.
                    let own = closest.entry(a).or_default().entry(b).or_insert(f64::INFINITY);
                    *own = own.min(distance * (1.0 - 1e-12));
                }
            }
        }
        Ok(())
    }
}
