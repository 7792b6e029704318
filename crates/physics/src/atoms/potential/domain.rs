//! Atoms as a simulation holds them: its own, ghosts, and a list of neighbours.

use tritonia_core::{Result, bail, ensure};
use tritonia_neighbours::Neighbour;
use tritonia_neighbours::vector::{Vector, difference, dot};

use super::{Adjacency, Potential};
use crate::atoms::structure::check_atoms;

/// Local atoms, then ghosts, with a full neighbour list, as LAMMPS has them.
///
/// A ghost is a periodic image of a local atom, its *owner*, or else an atom of another domain.
/// One with an owner needs no neighbours of its own. For a potential of more than one
/// [layer](super::Potential::depth), the others do, if they are fewer than that many edges from a
/// local atom. No list shows that an atom is missing, so ghosts need a [`Domain::halo`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Domain<'a> {
    numbers: &'a [usize],
    positions: &'a [Vector],
    pairs: &'a [[usize; 2]],
    owners: &'a [Option<usize>],
    halo: Option<f64>,
}

impl<'a> Domain<'a> {
    /// The atomic numbers and positions of all atoms, ghosts included, and the indices of each atom
    /// and its neighbour, from 0. The pairs may come in any order and reach beyond the cut-off.
    pub fn new(numbers: &'a [usize], positions: &'a [[f64; 3]], pairs: &'a [[usize; 2]]) -> Self {
        Self { numbers, positions, pairs, owners: &[], halo: None }
    }

    tritonia_core::setters! {
        /// Makes the last atoms ghosts, one for each of `owners`.
        pub fn ghosts(owners: &'a [Option<usize>]) { owners }
        /// States that the ghosts cover all atoms within `width` of a local one. That must be a cut-off,
        /// or where a ghost has no owner, a cut-off for each layer.
        pub fn halo(width: f64) { halo: Some(width) }
    }

    fn local(&self) -> usize {
        self.numbers.len() - self.owners.len()
    }

    /// The atom that stands for this one: its owner, or itself.
    fn original(&self, atom: usize) -> usize {
        atom.checked_sub(self.local()).and_then(|ghost| self.owners[ghost]).unwrap_or(atom)
    }

    fn check(&self) -> Result<()> {
        check_atoms(self.numbers, self.positions)?;
        let (atoms, ghosts) = (self.numbers.len(), self.owners.len());
        ensure!(ghosts <= atoms, "there are {ghosts} ghosts among {atoms} atoms");
        for (owner, ghost) in self.owners.iter().zip(self.local()..) {
            let Some(owner) = *owner else { continue };
            let (local, atom) = (self.local(), ghost + 1);
            ensure!(
                owner < local,
                Index: "the owner of atom {atom} is not one of the {local} local atoms"
            );
            let is_alike = self.numbers[owner] == self.numbers[ghost];
            ensure!(is_alike, "atom {atom} and its owner, atom {}, differ in element", owner + 1);
        }
        match self.pairs.iter().position(|pair| pair.iter().any(|&atom| atom >= atoms)) {
            Some(pair) => {
                bail!(Index: "pair {} names an atom that is not one of the {atoms}", pair + 1)
            }
            None => Ok(()),
        }
    }

    /// The pairs within the cut-off, by receiver.
    pub(super) fn lists(&self, potential: &Potential) -> Result<Lists<'a>> {
        self.check()?;
        match self.halo {
            Some(width) => potential.check_halo(width, self.owners.contains(&None))?,
            None => {
                ensure!(
                    self.owners.is_empty(),
                    "there are ghosts, so state the width of their `halo`"
                );
            }
        }
        potential.check_elements(self.numbers)?;
        let (mut lists, cutoff) = (vec![Vec::new(); self.numbers.len()], potential.cutoff());
        for &[atom, neighbour] in self.pairs.iter().filter(|pair| self.original(pair[0]) == pair[0])
        {
            let vector = difference(self.positions[neighbour], self.positions[atom]);
            if dot(vector, vector) < cutoff * cutoff {
                lists[atom].push((self.original(neighbour), vector));
            }
        }
        Ok(Lists { numbers: self.numbers, local: self.local(), depth: potential.depth(), lists })
    }
}

pub(super) struct Lists<'a> {
    numbers: &'a [usize],
    local: usize,
    depth: usize,
    lists: Vec<Vec<Neighbour>>,
}

impl Adjacency for Lists<'_> {
    fn atoms(&self) -> usize {
        self.numbers.len()
    }

    fn number(&self, atom: usize) -> usize {
        self.numbers[atom]
    }

    fn has_energy(&self, atom: usize) -> bool {
        atom < self.local
    }

    fn extend(&self, atom: usize, list: &mut Vec<Neighbour>) -> Result<()> {
        ensure!(
            atom < self.local || !self.lists[atom].is_empty(),
            "atom {} is a ghost with no owner and no neighbours, but a potential of {} layers needs \
             one or the other",
            atom + 1,
            self.depth
        );
        list.extend(&self.lists[atom]);
        Ok(())
    }
}

impl Potential {
    /// Refuses ghosts that reach too short a way. `has_foreign` is whether any has no owner.
    #[doc(hidden)]
    pub fn check_halo(&self, width: f64, has_foreign: bool) -> Result<()> {
        // An owner has the neighbours that its images lack.
        let layers = if has_foreign { self.depth() } else { 1 };
        let needed = layers as f64 * self.cutoff();
        ensure!(
            // The caller may have worked it out in single precision.
            width >= needed * (1.0 - 1e-6),
            "a halo of {width} is too thin: ghosts must reach {needed} from the local atoms, \
             which is {layers} times the cut-off"
        );
        Ok(())
    }
}
