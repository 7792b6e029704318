//! A potential as a simulation calls it, step after step.

use std::sync::Arc;

use tritonia_core::Result;
use tritonia_neighbours::{Neighbour, VerletList};

use super::Domain;
use super::blocks::{Adjacency, Blocks};
use super::plans::Plans;
use super::{Potential, Prediction};
use crate::atoms::Structure;

/// Gives what [`Potential::evaluate`] does, to rounding, but keeps its plans, its neighbour list and its memory.
/// Between two searches for neighbours, it allocates nothing once it has met the sizes of its blocks.
pub struct Evaluator {
    potential: Arc<Potential>,
    list: VerletList,
    plans: Plans,
    blocks: Blocks,
    found: Prediction,
}

struct Listed<'a>(&'a [usize], &'a VerletList);

impl Adjacency for Listed<'_> {
    fn atoms(&self) -> usize {
        self.0.len()
    }

    fn number(&self, atom: usize) -> usize {
        self.0[atom]
    }

    fn extend(&self, atom: usize, list: &mut Vec<Neighbour>) -> Result<()> {
        self.1.extend(atom, list);
        Ok(())
    }
}

impl Evaluator {
    /// Its list reaches `skin` beyond the cut-off.
    pub fn new(potential: impl Into<Arc<Potential>>, skin: f64) -> Result<Self> {
        Ok(Self::with_list(potential.into(), VerletList::new(skin)?))
    }

    fn with_list(potential: Arc<Potential>, list: VerletList) -> Self {
        let (plans, blocks, found) = Default::default();
        Self { potential, list, plans, blocks, found }
    }

    /// Another for the same potential and skin, whose list is empty. It costs next to nothing.
    #[doc(hidden)]
    pub fn fresh(&self) -> Self {
        Self::with_list(self.potential.clone(), self.list.emptied())
    }

    /// The potential.
    pub fn potential(&self) -> &Potential {
        &self.potential
    }

    /// How often it has searched for neighbours.
    pub fn searches(&self) -> usize {
        self.list.searches()
    }

    /// Energies, forces and stress, and with `by_atom` each atom's part of the stress.
    pub fn evaluate(&mut self, structure: &Structure, by_atom: bool) -> Result<&Prediction> {
        let (potential, numbers) = (&*self.potential, structure.numbers());
        potential.check_elements(numbers)?;
        self.list.update(structure.positions(), structure.cell(), potential.cutoff)?;
        let atoms = Listed(numbers, &self.list);
        if let Err(error) = potential.check_bonded(numbers) {
            // There is one atom, which may have images of itself as neighbours.
            let mut images = Vec::new();
            atoms.extend(0, &mut images)?;
            images.first().map_or(Ok(()), |_| Err(error))?;
        }
        ask_for_virials(&mut self.found, by_atom);
        self.blocks.evaluate((potential, Some(&mut self.plans)), &atoms, &mut self.found)?;
        self.found.volume = structure.cell().volume();
        Ok(&self.found)
    }

    /// As [`Potential::evaluate_domain`].
    pub fn evaluate_domain(&mut self, domain: &Domain, by_atom: bool) -> Result<&Prediction> {
        self.evaluate_listed(&domain.lists(&self.potential)?, by_atom)
    }

    /// The same for atoms whose elements have been checked.
    #[doc(hidden)]
    pub fn evaluate_listed(&mut self, atoms: &dyn Adjacency, by_atom: bool) -> Result<&Prediction> {
        ask_for_virials(&mut self.found, by_atom);
        self.blocks.evaluate((&self.potential, Some(&mut self.plans)), atoms, &mut self.found)?;
        Ok(&self.found)
    }
}

fn ask_for_virials(found: &mut Prediction, by_atom: bool) {
    found.atom_virials = by_atom.then(|| found.atom_virials.take().unwrap_or_default());
}
