//! A potential's results for one structure, as plain numbers.

use tritonia_core::{Result, Tensor, compile, ensure};
use tritonia_learn::nn::Context;
use tritonia_neighbours::vector::{Vector, scaled};

use super::Potential;
use crate::atoms::dataset::graph_inputs;
use crate::atoms::{Cell, Domain, Structure};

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
    /// From the values of [`Potential::results`].
    pub(super) fn read(results: &[Tensor]) -> Result<Self> {
        let [virial, energies, forces] = [0, 1, 2].map(|number| results[number].to_vec::<f64>());
        let (virial, atom_energies, forces) = (virial?, energies?, forces?);
        ensure!(
            atom_energies.iter().chain(&forces).chain(&virial).all(|value| value.is_finite()),
            NotFinite: "the potential gives an energy or a force that is not finite"
        );
        let matrices = |values: &[f64]| values.as_chunks().0.as_chunks().0.to_vec();
        let atom_virials = results.get(3).map(Tensor::to_vec::<f64>).transpose()?;
        Ok(Self {
            atom_energies,
            forces: forces.as_chunks().0.to_vec(),
            virial: matrices(&virial)[0],
            atom_virials: atom_virials.as_deref().map(matrices),
            volume: None,
        })
    }

    /// For no atoms, each of which has its virial.
    pub(super) fn empty() -> Self {
        Self { atom_virials: Some(Vec::new()), ..Self::default() }
    }

    pub(super) fn in_cell(self, cell: &Cell) -> Self {
        Self { volume: cell.volume(), ..self }
    }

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
        let prediction = self.predict(self.inputs(structure, edges)?, structure.len())?;
        Ok(prediction.in_cell(structure.cell()))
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
        let mut prediction =
            self.predict(graph_inputs(&numbers, edges.tensors()), domain.local())?;
        let mut forces = vec![[0.0; 3]; domain.numbers.len()];
        atoms.iter().zip(&prediction.forces).for_each(|(&atom, &force)| forces[atom] = force);
        prediction.atom_energies.resize(forces.len(), 0.0);
        Ok(Prediction { forces, ..prediction })
    }

    /// The network's inputs for a structure with these edges.
    pub(super) fn inputs(&self, structure: &Structure, edges: [Tensor; 2]) -> Result<[Tensor; 3]> {
        if edges[1].shape()[0] > 0 {
            self.check_bonded(structure.numbers())?;
        }
        Ok(graph_inputs(structure.numbers(), edges))
    }

    /// Only the first `local` atoms have energies.
    fn predict(&self, inputs: [Tensor; 3], local: usize) -> Result<Prediction> {
        if local == 0 {
            return Ok(Prediction::default());
        }
        let atoms = 0..inputs[0].shape()[0];
        let counted = Tensor::vector(&Vec::from_iter(atoms.map(|atom| atom < local)));
        Prediction::read(&compile(|| self.results(inputs.each_ref(), Some(&counted), false))?)
    }

    /// The virial, the atoms' energies and the forces, and with `by_atom` the atoms' virials.
    pub(super) fn results(
        &self,
        inputs @ [_, edges, vectors]: [&Tensor; 3],
        counted: Option<&Tensor>,
        by_atom: bool,
    ) -> Result<Vec<Tensor>> {
        let response = self.respond(inputs, counted, &mut Context::inference())?;
        let atom_virials = by_atom.then(|| response.atom_virials(edges, vectors));
        let totals = [response.virial(vectors), response.energies, response.forces];
        Ok(totals.into_iter().chain(atom_virials).collect())
    }
}
