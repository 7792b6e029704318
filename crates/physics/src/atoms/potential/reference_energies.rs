//! A potential's reference energies: an offset for each element, which may be that of an isolated
//! atom.

use std::collections::{BTreeMap, BTreeSet};

use tritonia_core::{Result, ensure};

use super::Potential;
use crate::atoms::structure::in_structure;
use crate::atoms::{Structure, offsets};

impl Potential {
    /// The energy that each atom of an element adds, by atomic number.
    #[doc(alias = "E0s", alias = "reference_energies")]
    pub fn offsets(&self) -> &BTreeMap<usize, f64> {
        &self.offsets
    }

    /// The atomic numbers of the elements whose offset is exactly the energy of a lone atom.
    pub fn isolated(&self) -> &BTreeSet<usize> {
        &self.isolated
    }

    /// Replaces the offset of an element that it knows. In a new potential, that becomes the energy
    /// of a lone atom. In one that was trained or loaded, each atom's energy shifts by the change.
    pub fn set_offset(&mut self, number: usize, energy: f64) -> Result<()> {
        self.shift_offset(number, energy)?;
        if self.is_new {
            self.isolated.insert(number);
        }
        Ok(())
    }

    /// Replaces an offset, and nothing else.
    #[doc(hidden)]
    pub fn shift_offset(&mut self, number: usize, energy: f64) -> Result<()> {
        ensure!(energy.is_finite(), "an offset must be finite, not {energy}");
        self.check_known(number)?;
        self.offsets.insert(number, energy);
        Ok(())
    }

    /// Prepares it to be trained further on these structures, whose zero of energy may be another.
    ///
    /// The offsets are fitted to the part of the energies that the network does not give. An
    /// [isolated atom](Structure::isolated) sets the offset of an element that is
    /// [isolated](Potential::isolated) here too. Elements that have no energy in the data keep theirs.
    pub fn fit_offsets<'a>(
        &mut self,
        training: impl IntoIterator<Item = &'a Structure>,
    ) -> Result<()> {
        let training = Vec::from_iter(training);
        let mut fitted = self.clone();
        fitted.meet(training.iter().copied())?;
        let mut given = offsets::isolated(training.iter().copied())?;
        given.retain(|number, _| self.isolated.contains(number));
        fitted.offsets.extend(&given);
        let mut errors = Vec::new();
        for (index, &one) in training.iter().enumerate() {
            if !one.is_isolated() && !one.energy.is_nan() && one.weights[0] > 0.0 {
                let prediction = in_structure(index, || fitted.evaluate(one))?;
                errors.push((one, one.energy - prediction.energy()));
            }
        }
        let fixed = given.into_keys().map(|number| (number, 0.0)).collect();
        for (number, change) in offsets::fitted(&errors, &fixed) {
            fitted.shift_offset(number, fitted.offsets[&number] + change)?;
        }
        *self = fitted;
        Ok(())
    }
}
