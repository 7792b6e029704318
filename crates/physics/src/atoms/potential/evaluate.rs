//! A potential on structures and domains, once.

use tritonia_core::Result;
use tritonia_neighbours::{Neighbour, Neighbours};

use super::Domain;
use super::blocks::{Adjacency, Blocks};
use super::{Potential, Prediction};
use crate::atoms::Structure;
use crate::atoms::structure::in_structure;

/// Small structures are evaluated together, until they have so many atoms.
const ATOMS_IN_BATCH: usize = 2048;

/// Structures that are evaluated together.
#[derive(Default)]
#[doc(hidden)]
pub struct Batch {
    numbers: Vec<usize>,
    /// For each structure, its first atom, its neighbours and its volume.
    members: Vec<(usize, Neighbours, Option<f64>)>,
}

impl Batch {
    /// Refuses a structure that the potential cannot take.
    pub fn add(&mut self, structure: &Structure, potential: &Potential) -> Result<()> {
        potential.check_elements(structure.numbers())?;
        let list = Neighbours::find(structure.positions(), structure.cell(), potential.cutoff)?;
        list.check_apart(potential.cutoff)?;
        if !list.is_empty() {
            potential.check_bonded(structure.numbers())?;
        }
        self.members.push((self.numbers.len(), list, structure.cell().volume()));
        self.numbers.extend(structure.numbers());
        Ok(())
    }

    /// Whether more structures would gain nothing.
    pub fn is_full(&self) -> bool {
        self.numbers.len().max(self.members.len()) >= ATOMS_IN_BATCH
    }

    /// The results of each structure.
    pub fn evaluate(&self, potential: &Potential) -> Result<Vec<Prediction>> {
        let found = potential.once(self)?;
        let ends = self.members.iter().skip(1).map(|own| own.0).chain([self.numbers.len()]);
        let parts = self.members.iter().zip(ends);
        Ok(parts.map(|(&(start, _, volume), end)| found.part(start..end, volume)).collect())
    }
}

impl Adjacency for Batch {
    fn atoms(&self) -> usize {
        self.numbers.len()
    }

    fn number(&self, atom: usize) -> usize {
        self.numbers[atom]
    }

    fn extend(&self, atom: usize, list: &mut Vec<Neighbour>) -> Result<()> {
        let member = self.members.partition_point(|(first, ..)| *first <= atom) - 1;
        let (first, neighbours, _) = &self.members[member];
        neighbours.extend(atom - first, *first, list);
        Ok(())
    }
}

impl Potential {
    /// Finds the neighbours in a structure, and gives its energies, forces and stress.
    pub fn evaluate(&self, structure: &Structure) -> Result<Prediction> {
        let mut alone = Batch::default();
        alone.add(structure, self)?;
        Ok(alone.evaluate(self)?.remove(0))
    }

    /// The same for many structures, of which small ones are evaluated together.
    pub fn evaluate_all<'a>(
        &self,
        structures: impl IntoIterator<Item = &'a Structure>,
    ) -> Result<Vec<Prediction>> {
        let mut all = Vec::new();
        self.evaluate_each(&Vec::from_iter(structures), |_, found| {
            all.push(found);
            Ok(())
        })?;
        Ok(all)
    }

    /// Gives `each` the position and the results of one structure after another.
    #[doc(hidden)]
    pub fn evaluate_each(
        &self,
        structures: &[&Structure],
        mut each: impl FnMut(usize, Prediction) -> Result<()>,
    ) -> Result<()> {
        let mut next = 0;
        while next < structures.len() {
            let (mut batch, first) = (Batch::default(), next);
            while next < structures.len() && !batch.is_full() {
                in_structure(next, || batch.add(structures[next], self))?;
                next += 1;
            }
            (first..)
                .zip(batch.evaluate(self)?)
                .try_for_each(|(index, found)| each(index, found))?;
        }
        Ok(())
    }

    /// The energies of the local atoms, and their derivatives, from the caller's neighbour list.
    ///
    /// Results cover the ghosts too. Their energies are 0. The force on a ghost that has an owner
    /// is added to the owner's, and that on any other is for the caller to pass on. With no cell
    /// there is no stress, but the virials of all domains add up to that of the whole.
    pub fn evaluate_domain(&self, domain: &Domain) -> Result<Prediction> {
        self.once(&domain.lists(self)?)
    }

    fn once(&self, atoms: &dyn Adjacency) -> Result<Prediction> {
        let mut found = Prediction::default();
        Blocks::default().evaluate((self, None), atoms, &mut found)?;
        Ok(found)
    }
}
