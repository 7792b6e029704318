//! Evaluates any number of atoms in blocks, so that memory does not grow with them.
//!
//! A block has the atoms whose energies it gives, its *core*. For a potential of several layers it also
//! has the shells around those whose features reach them. The senders beyond are known by their
//! element alone, so one atom stands in for all of an element.

use std::collections::VecDeque;

use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::elements;
use tritonia_neighbours::vector::{Vector, dot};
use tritonia_neighbours::{Neighbour, check_apart};

use super::plans::{Arrays, Plans};
use super::{Potential, Prediction};

const NONE: u32 = u32::MAX;
/// No lattice has a vector across this.
const SKEW: Vector = [0.323, 0.577, 0.752];

/// Atoms with their neighbours, however those are kept.
#[doc(hidden)]
pub trait Adjacency {
    /// With any ghosts.
    fn atoms(&self) -> usize;

    /// An atom's atomic number, which the potential must know if it has an energy or is a neighbour.
    fn number(&self, atom: usize) -> usize;

    /// Whether its energy counts, which a ghost's does not.
    fn has_energy(&self, _atom: usize) -> bool {
        true
    }

    /// What messages call it, less 1.
    fn label(&self, atom: usize) -> usize {
        atom
    }

    /// Adds all its neighbours within the cut-off to `list`.
    fn extend(&self, atom: usize, list: &mut Vec<Neighbour>) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Waiting,
    Queued,
    Done,
}

/// The buffers of an evaluation, which the next one reuses.
#[derive(Default)]
pub(super) struct Blocks {
    /// The block's atoms, the core first, and where the edges of each end.
    receivers: Vec<(usize, usize)>,
    edges: Vec<Neighbour>,
    /// For each atom of the whole: its place in the block, whether it has been in a core, and a sum over
    /// its pairs that is 0 if each is listed both ways.
    places: Vec<u32>,
    visits: Vec<Visit>,
    balances: Vec<f64>,
    queue: VecDeque<usize>,
    arrays: Arrays,
}

impl Blocks {
    /// Without `plans`, each block is recorded anew, which suits a single call.
    pub fn evaluate(
        &mut self,
        (potential, mut plans): (&Potential, Option<&mut Plans>),
        atoms: &dyn Adjacency,
        found: &mut Prediction,
    ) -> Result<()> {
        fn reset<T: Clone>(list: &mut Vec<T>, length: usize, value: T) {
            list.clear();
            list.resize(length, value);
        }
        let count = atoms.atoms();
        ensure!(count < NONE as usize, "{count} atoms are too many");
        reset(&mut self.places, count, NONE);
        reset(&mut self.visits, count, Visit::Waiting);
        reset(&mut self.balances, count, 0.0);
        self.queue.clear();
        found.reset(count, potential.uncertainty_limit());
        let (budget, mut seed) = (potential.edges_in_block()?, 0);
        loop {
            self.choose_core(atoms, &mut seed, budget, potential.depth > 1)?;
            let core = self.receivers.len();
            if core == 0 {
                break;
            }
            (1..potential.depth).try_fold(0, |start, _| self.add_shell(atoms, start))?;
            self.lay_out(potential, atoms, core)?;
            match plans.as_deref_mut() {
                Some(plans) => plans.run(potential, &mut self.arrays)?,
                None => self.arrays.run(potential)?,
            }
            self.gather(core, found);
        }
        let is_unbalanced = |balance: &f64| balance.abs() > 1e-3 * potential.cutoff;
        if let Some(atom) = self.balances.iter().position(is_unbalanced) {
            let atom = atoms.label(atom).wrapping_add(1);
            bail!("a pair with atom {atom} is listed one way only: give a full list");
        }
        found.finish()
    }

    fn add(&mut self, atoms: &dyn Adjacency, atom: usize) -> Result<()> {
        atoms.extend(atom, &mut self.edges)?;
        self.places[atom] = self.receivers.len() as u32;
        self.receivers.push((atom, self.edges.len()));
        Ok(())
    }

    /// Takes atoms from `seed` on. A core that `has_shells` grows along its edges, to stay compact.
    fn choose_core(
        &mut self,
        atoms: &dyn Adjacency,
        seed: &mut usize,
        budget: usize,
        has_shells: bool,
    ) -> Result<()> {
        self.receivers.drain(..).for_each(|(atom, _)| self.places[atom] = NONE);
        self.queue.drain(..).for_each(|atom| self.visits[atom] = Visit::Waiting);
        self.edges.clear();
        // An atom costs about as much as this many edges.
        while self.edges.len() + 24 * self.receivers.len() < budget {
            let is_waiting =
                |visits: &[Visit], atom| visits[atom] == Visit::Waiting && atoms.has_energy(atom);
            let next = self.queue.pop_front().or_else(|| {
                *seed = (*seed..self.visits.len()).find(|&atom| is_waiting(&self.visits, atom))?;
                Some(*seed)
            });
            let Some(atom) = next else { break };
            let first = self.edges.len();
            self.visits[atom] = Visit::Done;
            self.add(atoms, atom)?;
            for &(sender, _) in self.edges[first..].iter().filter(|_| has_shells) {
                if is_waiting(&self.visits, sender) {
                    self.visits[sender] = Visit::Queued;
                    self.queue.push_back(sender);
                }
            }
        }
        Ok(())
    }

    /// Adds the senders of the edges from `start` on, and gives where their own edges start.
    fn add_shell(&mut self, atoms: &dyn Adjacency, start: usize) -> Result<usize> {
        let end = self.edges.len();
        for edge in start..end {
            let (sender, _) = self.edges[edge];
            if self.places[sender] == NONE {
                self.add(atoms, sender)?;
            }
        }
        Ok(end)
    }

    /// Checks the pairs, and fills in the network's inputs.
    fn lay_out(&mut self, potential: &Potential, atoms: &dyn Adjacency, core: usize) -> Result<()> {
        let (cutoff, arrays) = (potential.cutoff, &mut self.arrays);
        arrays.clear();
        let numbers = self.receivers.iter().map(|&(atom, _)| atoms.number(atom) as i64);
        arrays.numbers.extend(numbers);
        let (mut stand_ins, mut start) = ([NONE; elements::COUNT], 0);
        for (place, &(atom, end)) in self.receivers.iter().enumerate() {
            for &(sender, vector) in &self.edges[start..end] {
                let nearness = 1.0 - dot(vector, vector) / (cutoff * cutoff);
                if nearness > 0.999 {
                    check_apart([atom, sender].map(|own| atoms.label(own)), vector, cutoff)?;
                }
                // Rounding may list a pair at the cut-off one way only, so that counts for nothing.
                if place < core && atoms.has_energy(sender) {
                    self.balances[atom] += nearness * (dot(vector, SKEW) + cutoff);
                    self.balances[sender] += nearness * (dot(vector, SKEW) - cutoff);
                }
                let mut from = self.places[sender];
                if from == NONE {
                    let number = atoms.number(sender);
                    if stand_ins[number] == NONE {
                        stand_ins[number] = arrays.numbers.len() as u32;
                        arrays.numbers.push(number as i64);
                    }
                    from = stand_ins[number];
                }
                arrays.edges.push(from.into());
                arrays.receivers.push(place as i64);
                arrays.vectors.push(vector);
            }
            start = end;
        }
        arrays.counted.resize(core, true);
        Ok(())
    }

    fn gather(&self, core: usize, found: &mut Prediction) {
        let (arrays, mut start) = (&self.arrays, 0);
        for (place, &(atom, end)) in self.receivers.iter().enumerate() {
            if place < core {
                found.set_atom(atom, arrays.energies[place], arrays.uncertainties[place]);
            }
            found.add_edges(atom, &self.edges[start..end], &arrays.slopes[start..end]);
            start = end;
        }
    }
}
