//! A potential's results for one structure, as plain numbers.

use tritonia_core::{Result, Tensor, compile, ensure};
use tritonia_learn::nn::Context;
use tritonia_neighbours::vector::{Vector, scaled};

use super::Potential;
use crate::atoms::dataset::graph_inputs;
use crate::atoms::{Domain, Structure, VerletList};

/// Energies, forces and stress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    atom_energies: Vec<f64>,
    forces: Vec<Vector>,
    virial: [Vector; 3],
    atom_virials: Option<Vec<[Vector; 3]>>,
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
        self.volume.map(|volume| stress_of(self.virial, volume))
    }

    /// Each atom's part of the stress, if there is one and they were asked for.
    #[doc(hidden)]
    pub fn atom_stresses(&self) -> Option<Vec<[[f64; 3]; 3]>> {
        let (virials, volume) = (self.atom_virials.as_ref()?, self.volume?);
        Some(virials.iter().map(|&virial| stress_of(virial, volume)).collect())
    }
}

fn stress_of(virial: [Vector; 3], volume: f64) -> [Vector; 3] {
    virial.map(|row| scaled(row, -1.0 / volume))
}

impl Potential {
    /// Finds the neighbours in a structure, and gives its energies, forces and stress.
    pub fn evaluate(&self, structure: &Structure) -> Result<Prediction> {
        self.check_elements(structure.numbers())?;
        let edges = structure.neighbours(self.cutoff)?.tensors();
        self.evaluate_edges(structure, edges, false)
    }

    /// The same, with a neighbour list that is kept between calls.
    #[doc(hidden)]
    pub fn evaluate_with(
        &self,
        structure: &Structure,
        list: &mut VerletList,
        atom_stresses: bool,
    ) -> Result<Prediction> {
        self.check_elements(structure.numbers())?;
        let edges = list.edges(structure.positions(), structure.cell(), self.cutoff)?;
        self.evaluate_edges(structure, edges.tensors(), atom_stresses)
    }

    fn evaluate_edges(
        &self,
        structure: &Structure,
        edges: [Tensor; 2],
        by_atom: bool,
    ) -> Result<Prediction> {
        if edges[1].shape()[0] > 0 {
            self.check_bonded(structure.numbers())?;
        }
        let prediction = self.predict(structure.numbers(), structure.len(), edges, by_atom)?;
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
        let mut prediction = self.predict(&numbers, domain.local(), edges.tensors(), false)?;
        let mut forces = vec![[0.0; 3]; domain.numbers.len()];
        atoms.iter().zip(&prediction.forces).for_each(|(&atom, &force)| forces[atom] = force);
        prediction.atom_energies.resize(forces.len(), 0.0);
        Ok(Prediction { forces, ..prediction })
    }

    /// Only the first `local` atoms have energies. With `by_atom`, each atom gets its virial.
    fn predict(
        &self,
        numbers: &[usize],
        local: usize,
        edges: [Tensor; 2],
        by_atom: bool,
    ) -> Result<Prediction> {
        if local == 0 {
            return Ok(Prediction {
                atom_virials: by_atom.then(Vec::new),
                ..Prediction::default()
            });
        }
        let counted = Tensor::vector(&Vec::from_iter((0..numbers.len()).map(|atom| atom < local)));
        let inputs = graph_inputs(numbers, edges);
        let (totals, atom_virials) = compile(|| {
            let response =
                self.respond(inputs.each_ref(), Some(&counted), &mut Context::inference())?;
            let atom_virials = by_atom.then(|| response.atom_virials(&inputs[1], &inputs[2]));
            Ok(([response.virial(&inputs[2]), response.energies, response.forces], atom_virials))
        })?;
        let [virial, energies, forces] = totals.map(|values| values.to_vec::<f64>());
        let (virial, atom_energies, forces) = (virial?, energies?, forces?);
        ensure!(
            atom_energies.iter().chain(&forces).chain(&virial).all(|value| value.is_finite()),
            NotFinite: "the potential gives an energy or a force that is not finite"
        );
        let forces = forces.as_chunks().0.to_vec();
        let atom_virials = atom_virials.map(|all| all.to_vec::<f64>()).transpose()?;
        let atom_virials = atom_virials.map(|all| all.as_chunks().0.as_chunks().0.to_vec());
        let mut prediction =
            Prediction { atom_energies, forces, atom_virials, ..Prediction::default() };
        prediction.virial.as_flattened_mut().copy_from_slice(&virial);
        Ok(prediction)
    }
}
