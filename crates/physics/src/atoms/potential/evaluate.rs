//! A potential's results for one structure, as plain numbers.

use tritonia_core::{Result, Tensor, compile, ensure};
use tritonia_learn::nn::Context;
use tritonia_neighbours::vector::{Vector, scaled};

use super::Potential;
use crate::atoms::dataset::graph_inputs;
use crate::atoms::{Domain, Structure};

/// Energies, forces and stress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    atom_energies: Vec<f64>,
    forces: Vec<Vector>,
    virial: [Vector; 3],
    volume: Option<f64>,
}

impl Prediction {
    /// The total energy.
    pub fn energy(&self) -> f64 {
        self.atom_energies.iter().sum()
    }

    /// Each atom's part of the energy, with its offset.
    pub fn atom_energies(&self) -> &[f64] {
        &self.atom_energies
    }

    /// The force on each atom, `-dE/dr`.
    pub fn forces(&self) -> &[[f64; 3]] {
        &self.forces
    }

    /// `-dE/dε` for a strain `ε` of the cell and the atoms: an energy, with LAMMPS's sign.
    pub fn virial(&self) -> [[f64; 3]; 3] {
        self.virial
    }

    /// `dE/dε` over the [volume](crate::atoms::Cell::volume), if there is one. It is
    /// positive under tension, as in ASE.
    pub fn stress(&self) -> Option<[[f64; 3]; 3]> {
        self.volume.map(|volume| self.virial.map(|row| scaled(row, -1.0 / volume)))
    }
}

impl Potential {
    /// Finds the neighbours in a structure, and gives its energies, forces and stress.
    pub fn evaluate(&self, structure: &Structure) -> Result<Prediction> {
        self.check_elements(structure.numbers())?;
        let neighbours = structure.neighbours(self.cutoff)?;
        if !neighbours.is_empty() {
            self.check_bonded(structure.numbers())?;
        }
        let edges = neighbours.tensors();
        drop(neighbours);
        let prediction = self.predict(structure.numbers(), structure.len(), edges)?;
        Ok(Prediction { volume: structure.cell().volume(), ..prediction })
    }

    /// The energies of the local atoms, and their derivatives, from the caller's neighbour list.
    ///
    /// Results cover the ghosts too. Their energies are 0. The force on a ghost that has an owner
    /// is added to the owner's, and that on any other is for the caller to pass on. With no cell
    /// there is no stress, but the virials of all domains add up to that of the whole.
    pub fn evaluate_domain(&self, domain: &Domain) -> Result<Prediction> {
        let (atoms, edges) = domain.graph(self.cutoff, self.depth)?;
        self.check_elements(domain.numbers)?;
        let numbers: Vec<_> = atoms.iter().map(|&atom| domain.numbers[atom]).collect();
        let mut prediction = self.predict(&numbers, domain.local(), edges.tensors())?;
        let mut forces = vec![[0.0; 3]; domain.numbers.len()];
        atoms.iter().zip(&prediction.forces).for_each(|(&atom, &force)| forces[atom] = force);
        prediction.atom_energies.resize(forces.len(), 0.0);
        Ok(Prediction { forces, ..prediction })
    }

    /// Only the first `local` atoms have energies.
    fn predict(&self, numbers: &[usize], local: usize, edges: [Tensor; 2]) -> Result<Prediction> {
        if local == 0 {
            return Ok(Prediction::default());
        }
        let counted = Tensor::vector(&Vec::from_iter((0..numbers.len()).map(|atom| atom < local)));
        let inputs = graph_inputs(numbers, edges);
        let [virial, energies, forces] = compile(|| {
            let response =
                self.respond(inputs.each_ref(), Some(&counted), &mut Context::inference())?;
            Ok([response.virial(&inputs[2]), response.energies, response.forces])
        })?
        .map(|values| values.to_vec::<f64>());
        let (virial, atom_energies, forces) = (virial?, energies?, forces?);
        ensure!(
            atom_energies.iter().chain(&forces).chain(&virial).all(|value| value.is_finite()),
            NotFinite: "the potential gives an energy or a force that is not finite"
        );
        let forces = forces.as_chunks().0.to_vec();
        let mut prediction = Prediction { atom_energies, forces, ..Prediction::default() };
        prediction.virial.as_flattened_mut().copy_from_slice(&virial);
        Ok(prediction)
    }
}
