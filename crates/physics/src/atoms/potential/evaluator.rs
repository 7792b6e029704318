//! A potential as a simulation calls it, step after step.

use std::sync::Arc;

use tritonia_core::{Result, Tensor, Traced};
use tritonia_neighbours::VerletList;

use super::{EXAMPLE_ATOMS, EXAMPLE_EDGES, Potential, Prediction};
use crate::atoms::Structure;

/// Gives what [`Potential::evaluate`] does, but traces the potential only once, and keeps its
/// neighbour list.
#[derive(Debug)]
pub struct Evaluator {
    shared: Arc<Shared>,
    list: VerletList,
}

#[derive(Debug)]
struct Shared {
    potential: Potential,
    totals: Traced,
    with_atom_virials: Traced,
}

impl Evaluator {
    /// Its list reaches `skin` beyond the cut-off.
    pub fn new(potential: Potential, skin: f64) -> Result<Self> {
        let list = VerletList::new(skin)?;
        let examples = [
            Tensor::vector(&[0i64; EXAMPLE_ATOMS]),
            Tensor::matrix(&[[0i64; EXAMPLE_EDGES]; 2]),
            Tensor::matrix(&[[0f64; 3]; EXAMPLE_EDGES]),
        ];
        let trace = |by_atom| {
            Traced::new(&examples, |all| {
                potential.results([&all[0], &all[1], &all[2]], None, by_atom)
            })
        };
        let (totals, with_atom_virials) = (trace(false)?, trace(true)?);
        Ok(Self { shared: Arc::new(Shared { potential, totals, with_atom_virials }), list })
    }

    /// Another for the same potential and skin, whose list is empty. It costs next to nothing.
    pub fn fresh(&self) -> Self {
        Self { shared: self.shared.clone(), list: self.list.emptied() }
    }

    /// The potential.
    pub fn potential(&self) -> &Potential {
        &self.shared.potential
    }

    /// How often it has searched for neighbours.
    pub fn searches(&self) -> usize {
        self.list.searches()
    }

    /// Energies, forces and stress, and if asked for, each atom's part of the stress.
    pub fn evaluate(&mut self, structure: &Structure, atom_stresses: bool) -> Result<Prediction> {
        let Shared { potential, totals, with_atom_virials } = &*self.shared;
        potential.check_elements(structure.numbers())?;
        let edges = self.list.edges(structure.positions(), structure.cell(), potential.cutoff)?;
        let inputs = potential.inputs(structure, edges.tensors())?;
        let results = match (structure.is_empty(), atom_stresses) {
            (true, _) => Prediction::empty(),
            (false, true) => Prediction::read(&with_atom_virials.call(&inputs)?)?,
            (false, false) => Prediction::read(&totals.call(&inputs)?)?,
        };
        Ok(results.in_cell(structure.cell()))
    }
}
