//! One arrangement of atoms, with what is known of its energy.

use tritonia_core::{bail, ensure};

use super::neighbours::check_apart;
use super::vector::Vector;
use super::{Cell, Neighbours};
use crate::Result;
use crate::formats::{Frame, elements};

/// Atoms in a cell, and any labels to train on. A label that is absent, or NaN, is left out of
/// training; this holds for single components too.
#[derive(Clone, Debug)]
pub struct Structure {
    numbers: Vec<usize>,
    positions: Vec<Vector>,
    cell: Cell,
    pub(super) energy: f64,
    pub(super) forces: Option<Vec<Vector>>,
    pub(super) stress: [Vector; 3],
}

impl Structure {
    /// Atoms in open space, with these atomic numbers and Cartesian positions.
    pub fn new(
        numbers: impl Into<Vec<usize>>,
        positions: impl Into<Vec<[f64; 3]>>,
    ) -> Result<Self> {
        let (numbers, positions) = (numbers.into(), positions.into());
        check_atoms(&numbers, &positions)?;
        let (energy, stress) = (f64::NAN, [[f64::NAN; 3]; 3]);
        Ok(Self { numbers, positions, cell: Cell::OPEN, energy, forces: None, stress })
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
        ensure!(given == atoms, "there are {given} forces for {atoms} atoms");
        check_label("a force", forces.as_flattened())?;
        Ok(Self { forces: Some(forces), ..self })
    }

    /// Sets the known stress. It counts only if the cell has a [volume](Cell::volume).
    pub fn with_stress(self, stress: [[f64; 3]; 3]) -> Result<Self> {
        check_label("the stress", stress.as_flattened())?;
        Ok(Self { stress, ..self })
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

    /// The cell.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The neighbours, of which none may be in the same place as its atom.
    pub(super) fn neighbours(&self, cutoff: f64) -> Result<Neighbours> {
        let found = Neighbours::find(&self.positions, &self.cell, cutoff)?;
        found.iter().try_for_each(|(pair, vector)| check_apart(pair, vector))?;
        Ok(found)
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
    ensure!(atoms == given, "there are {given} positions for {atoms} atoms");
    if let Some(atom) = numbers.iter().position(|&number| number >= elements::COUNT) {
        bail!("atom {}: no element has the atomic number {}", atom + 1, numbers[atom]);
    }
    check_positions(positions)
}

pub(super) fn check_positions(positions: &[Vector]) -> Result<()> {
    ensure!(u32::try_from(positions.len()).is_ok(), "{} atoms are too many", positions.len());
    match positions.as_flattened().iter().position(|value| !value.is_finite()) {
        Some(at) => {
            bail!("atom {}: the position {:?} is not finite", at / 3 + 1, positions[at / 3])
        }
        None => Ok(()),
    }
}
