//! A potential's results for one structure, as plain numbers.

use std::ops::Range;

use tritonia_core::{Result, ensure};
use tritonia_neighbours::Neighbour;
use tritonia_neighbours::vector::{Vector, scaled};

type Matrix = [Vector; 3];

/// Energies, forces and stress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    atom_energies: Vec<f64>,
    forces: Vec<Vector>,
    virial: Matrix,
    /// By the receiver of each edge. Summed in this order, a structure has the same bits in any batch.
    received: Vec<Matrix>,
    pub(super) atom_virials: Option<Vec<Matrix>>,
    uncertainties: Vec<f64>,
    uncertainty_limit: Option<f64>,
    pub(super) volume: Option<f64>,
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

    /// For a [calibrated](super::Potential::calibrate) potential, the size that the error of each
    /// atom's force is likely to have. It is infinite for an element that the calibration lacked.
    pub fn uncertainties(&self) -> Option<&[f64]> {
        self.uncertainty_limit.map(|_| &self.uncertainties[..])
    }

    /// The most uncertain atom, counted from 0, if it is far outside the training data.
    pub fn outlier(&self) -> Option<usize> {
        let limit = self.uncertainty_limit?;
        let beyond = self.uncertainties.iter().enumerate().filter(|&(_, &own)| own > limit);
        beyond.max_by(|a, b| a.1.total_cmp(b.1)).map(|(atom, _)| atom)
    }

    /// What to tell a user of the [outlier](Prediction::outlier), whose `label` counts from 0.
    #[doc(hidden)]
    pub fn warning(&self, label: impl Fn(usize) -> usize) -> Option<String> {
        let (atom, limit) = self.outlier().zip(self.uncertainty_limit)?;
        let cause = match self.uncertainties[atom] / limit {
            f64::INFINITY => "the data of its last training lacked that element".into(),
            times => format!("its uncertainty is {times:.1} times the limit of {limit:.2e}"),
        };
        Some(format!(
            "atom {} is far outside the potential's training data, so its forces may be wrong: {cause}",
            label(atom) + 1
        ))
    }

    /// Each atom's part of the virial, if an [`Evaluator`](super::Evaluator) was asked for them: half of every pair that it is in.
    pub fn atom_virials(&self) -> Option<&[[[f64; 3]; 3]]> {
        self.atom_virials.as_deref()
    }

    /// Each atom's part of the stress, if there is one and they were asked for.
    pub fn atom_stresses(&self) -> Option<Vec<[[f64; 3]; 3]>> {
        let (virials, volume) = (self.atom_virials.as_ref()?, self.volume?);
        Some(virials.iter().map(|&virial| stress_of(virial, volume)).collect())
    }
}

fn stress_of(virial: Matrix, volume: f64) -> Matrix {
    virial.map(|row| scaled(row, -1.0 / volume))
}

#[inline(always)]
fn add(total: &mut [f64], term: &[f64], factor: f64) {
    total.iter_mut().zip(term).for_each(|(total, term)| *total += factor * term);
}

/// The part of a derivative by a deformation that belongs to the strain. The rest is a torque,
/// which only rounding makes.
fn symmetrise(matrix: &mut Matrix) {
    let whole = *matrix;
    *matrix = [0, 1, 2].map(|a| [0, 1, 2].map(|b| 0.5 * (whole[a][b] + whole[b][a])));
}

fn total(virials: &[Matrix]) -> Matrix {
    let mut sum = Matrix::default();
    virials.iter().for_each(|own| add(sum.as_flattened_mut(), own.as_flattened(), 1.0));
    symmetrise(&mut sum);
    sum
}

impl Prediction {
    /// Zeros for so many atoms, in the memory that it has.
    pub(super) fn reset(&mut self, atoms: usize, uncertainty_limit: Option<f64>) {
        fn zeros<T: Clone + Default>(list: &mut Vec<T>, length: usize) {
            list.clear();
            list.resize(length, T::default());
        }
        zeros(&mut self.atom_energies, atoms);
        zeros(&mut self.forces, atoms);
        zeros(&mut self.received, atoms);
        zeros(&mut self.uncertainties, atoms);
        self.atom_virials.iter_mut().for_each(|own| zeros(own, atoms));
        (self.virial, self.uncertainty_limit, self.volume) =
            ([[0.0; 3]; 3], uncertainty_limit, None);
    }

    pub(super) fn set_atom(&mut self, atom: usize, energy: f64, uncertainty: f64) {
        (self.atom_energies[atom], self.uncertainties[atom]) = (energy, uncertainty);
    }

    /// `slopes` are the derivatives of the energy by the vectors of an atom's edges.
    pub(super) fn add_edges(&mut self, atom: usize, edges: &[Neighbour], slopes: &[Vector]) {
        for (&(sender, [x, y, z]), &slope @ [a, b, c]) in edges.iter().zip(slopes) {
            let outer = [x * a, x * b, x * c, y * a, y * b, y * c, z * a, z * b, z * c];
            add(&mut self.forces[atom], &slope, 1.0);
            add(&mut self.forces[sender], &slope, -1.0);
            add(self.received[atom].as_flattened_mut(), &outer, -1.0);
            if let Some(all) = &mut self.atom_virials {
                add(all[atom].as_flattened_mut(), &outer, -0.5);
                add(all[sender].as_flattened_mut(), &outer, -0.5);
            }
        }
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.virial = total(&self.received);
        self.atom_virials.iter_mut().flatten().for_each(symmetrise);
        let all = [&self.atom_energies[..], self.forces.as_flattened(), self.virial.as_flattened()];
        ensure!(
            all.iter().all(|values| values.iter().all(|value| value.is_finite())),
            NotFinite: "the potential gives an energy or a force that is not finite"
        );
        Ok(())
    }

    /// The results of some `atoms` that have no neighbour among the others.
    pub(super) fn part(&self, atoms: Range<usize>, volume: Option<f64>) -> Self {
        Self {
            atom_energies: self.atom_energies[atoms.clone()].into(),
            forces: self.forces[atoms.clone()].into(),
            virial: total(&self.received[atoms.clone()]),
            received: self.received[atoms.clone()].into(),
            atom_virials: None,
            uncertainties: self.uncertainties[atoms].into(),
            uncertainty_limit: self.uncertainty_limit,
            volume,
        }
    }
}
