//! One arrangement of atoms, with what is known of its energy.

use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::{Frame, elements};
use tritonia_neighbours::check_positions;
use tritonia_neighbours::vector::Vector;

use super::{Cell, Neighbours};

/// Atoms in a cell, and any labels to train on. A label that is absent, or NaN, is left out of
/// training; this holds for single components too.
#[doc(alias = "Atoms", alias = "configuration")]
#[derive(Clone, Debug)]
pub struct Structure {
    numbers: Vec<usize>,
    positions: Vec<Vector>,
    cell: Cell,
    pub(super) energy: f64,
    pub(super) forces: Option<Vec<Vector>>,
    pub(super) stress: [Vector; 3],
    /// Of the energy, the forces and the stress.
    pub(super) weights: [f64; 3],
    is_isolated: bool,
}

impl Structure {
    /// Atoms in open space, with these atomic numbers and Cartesian positions.
    pub fn new(
        numbers: impl Into<Vec<usize>>,
        positions: impl Into<Vec<[f64; 3]>>,
    ) -> Result<Self> {
        let (numbers, positions) = (numbers.into(), positions.into());
        check_atoms(&numbers, &positions)?;
        Ok(Self {
            numbers,
            positions,
            cell: Cell::OPEN,
            energy: f64::NAN,
            forces: None,
            stress: [[f64::NAN; 3]; 3],
            weights: [1.0; 3],
            is_isolated: false,
        })
    }

    /// One atom on its own. Among the structures of [`Potential::new`](super::Potential::new), its
    /// energy becomes its element's offset, and exactly that of a lone atom.
    pub fn isolated(number: usize, energy: f64) -> Result<Self> {
        ensure!(energy.is_finite(), "the energy of an isolated atom must be finite, not {energy}");
        Ok(Self { energy, is_isolated: true, ..Self::new([number], [[0.0; 3]])? })
    }

    /// The atoms and the cell of a frame. [`Labels`](super::Labels) reads its labels too.
    pub fn from_frame(frame: &Frame) -> Result<Self> {
        let cell = match frame.cell() {
            Some(vectors) => Cell::new(vectors, frame.periodic())?,
            None if frame.periodic().contains(&true) => bail!("`pbc` is true, without a `Lattice`"),
            None => Cell::OPEN,
        };
        Ok(Self::new(frame.atomic_numbers()?, frame.positions())?.with_cell(cell))
    }

    /// Puts the atoms in a cell. They may lie outside it.
    #[must_use]
    pub fn with_cell(self, cell: Cell) -> Self {
        Self { cell, ..self }
    }

    /// Sets the known total energy.
    pub fn with_energy(self, energy: f64) -> Result<Self> {
        check_label("the energy", &[energy])?;
        Ok(Self { energy, ..self })
    }

    /// Sets the known force on each atom.
    pub fn with_forces(self, forces: impl Into<Vec<[f64; 3]>>) -> Result<Self> {
        let forces = forces.into();
        let (given, atoms) = (forces.len(), self.len());
        ensure!(given == atoms, Shape: "there are {given} forces for {atoms} atoms");
        check_label("a force", forces.as_flattened())?;
        Ok(Self { forces: Some(forces), ..self })
    }

    /// Sets the known stress. It counts only if the cell has a [volume](Cell::volume).
    pub fn with_stress(self, stress: [[f64; 3]; 3]) -> Result<Self> {
        check_label("the stress", stress.as_flattened())?;
        Ok(Self { stress, ..self })
    }

    /// Sets the factors of its terms in the losses, which are 1 at first. A label of weight 0 is left
    /// out, as an absent one is.
    pub fn with_weights(self, energy: f64, forces: f64, stress: f64) -> Result<Self> {
        let weights = [energy, forces, stress];
        let are_sound = weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0);
        ensure!(are_sound, "weights must be finite and not negative, but are {weights:?}");
        Ok(Self { weights, ..self })
    }

    /// Whether it is a lone atom that sets the offset of its element.
    #[doc(hidden)]
    pub fn is_isolated(&self) -> bool {
        self.is_isolated
    }

    /// Whether it shows training how its elements bind.
    pub(super) fn is_bonded(&self) -> bool {
        self.counts() && !self.is_isolated
    }

    pub(super) fn has_stress(&self) -> bool {
        self.stress.as_flattened().iter().any(|part| !part.is_nan())
    }

    /// Each component of each force, with NaN for one that is not known.
    pub(super) fn force_parts(&self) -> impl Iterator<Item = f64> {
        self.forces.iter().flatten().flatten().copied()
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weights != [1.0; 3]
    }

    /// Whether its weights leave it any part in training.
    #[doc(hidden)]
    pub fn counts(&self) -> bool {
        let known = [!self.energy.is_nan(), self.forces.is_some(), self.has_stress()];
        let is_kept = |(weight, is_known): (&f64, bool)| is_known && *weight > 0.0;
        !self.weights.contains(&0.0) || self.weights.iter().zip(known).any(is_kept)
    }

    /// Its approximate memory in bytes, with the spare capacity of the vector that holds it.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        let vectors = self.len() + self.forces.as_ref().map_or(0, Vec::len);
        2 * size_of::<Self>() + size_of_val(&self.numbers[..]) + vectors * size_of::<Vector>()
    }

    /// The number of atoms.
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// Whether there are no atoms.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// Each atom's atomic number.
    pub fn numbers(&self) -> &[usize] {
        &self.numbers
    }

    /// Each atom's Cartesian position.
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// The labels: the energy, the forces and the stress. What is not known, or has no weight, is NaN.
    #[doc(hidden)]
    pub fn labels(&self) -> (f64, Vec<Vector>, [Vector; 3]) {
        let (unknown, [energy, forces, stress]) =
            ([f64::NAN; 3], self.weights.map(|own| own > 0.0));
        let known = self.forces.clone().filter(|_| forces);
        (
            if energy { self.energy } else { f64::NAN },
            known.unwrap_or_else(|| vec![unknown; self.len()]),
            if stress && self.cell.volume().is_some() { self.stress } else { [unknown; 3] },
        )
    }

    /// The cell.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The neighbours, of which none may be in the same place as its atom.
    pub(super) fn neighbours(&self, cutoff: f64) -> Result<Neighbours> {
        let found = Neighbours::for_network(self.positions(), self.cell(), cutoff, 0)?;
        found.check_apart(cutoff).map(|()| found)
    }
}

/// Runs `body`, and puts the structure at `index` before the message of its error.
pub(super) fn in_structure<T>(index: usize, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.within(format_args!("structure {}", index + 1)))
}

fn check_label(what: &str, values: &[f64]) -> Result<()> {
    ensure!(!values.iter().any(|value| value.is_infinite()), "{what} is infinite");
    Ok(())
}

pub(super) fn check_atoms(numbers: &[usize], positions: &[Vector]) -> Result<()> {
    let (atoms, given) = (numbers.len(), positions.len());
    ensure!(atoms == given, Shape: "there are {given} positions for {atoms} atoms");
    if let Some(atom) = numbers.iter().position(|&number| number >= elements::COUNT) {
        bail!("atom {}: no element has the atomic number {}", atom + 1, numbers[atom]);
    }
    check_positions(positions)
}
