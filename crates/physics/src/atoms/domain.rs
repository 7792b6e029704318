//! Atoms as a simulation holds them: its own, ghosts, and a list of neighbours.

use tritonia_core::{Result, bail, ensure};
use tritonia_neighbours::vector::{Vector, difference, dot};
use tritonia_neighbours::{EdgeList, check_apart};

use super::structure::check_atoms;

/// Local atoms, then ghosts, with a full neighbour list, as LAMMPS has them.
///
/// A ghost is a periodic image of a local atom, its *owner*, or else an atom of another domain.
/// One with an owner needs no neighbours of its own. For a potential of more than one
/// [layer](super::Potential::depth), the others do, if they are fewer than that many edges from a
/// local atom. No list shows that an atom is missing, so ghosts need a [`Domain::halo`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Domain<'a> {
    pub(super) numbers: &'a [usize],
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

    pub(super) fn local(&self) -> usize {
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

    fn check_halo(&self, cutoff: f64, depth: usize) -> Result<()> {
        let Some(width) = self.halo else {
            ensure!(self.owners.is_empty(), "there are ghosts, so state the width of their `halo`");
            return Ok(());
        };
        // An owner has the neighbours that its images lack.
        let layers = if self.owners.contains(&None) { depth } else { 1 };
        let needed = layers as f64 * cutoff;
        ensure!(
            // The caller may have worked it out in single precision.
            width >= needed * (1.0 - 1e-6),
            "a halo of {width} is too thin: ghosts must reach {needed} from the local atoms, \
             which is {layers} times the cut-off"
        );
        Ok(())
    }

    /// For each atom that stands for itself, its neighbours within the cut-off and their vectors.
    fn lists(&self, cutoff: f64) -> Result<Vec<Vec<(usize, Vector)>>> {
        let (mut lists, local) = (vec![Vec::new(); self.numbers.len()], self.local());
        // Among local atoms, a full list names each as often first as second.
        let mut balance = vec![0i64; local];
        for &[atom, neighbour] in self.pairs.iter().filter(|pair| self.original(pair[0]) == pair[0])
        {
            let vector = difference(self.positions[neighbour], self.positions[atom]);
            if dot(vector, vector) >= cutoff * cutoff {
                continue;
            }
            check_apart([atom, neighbour], vector)?;
            lists[atom].push((self.original(neighbour), vector));
            if atom.max(neighbour) < local {
                balance[atom] += 1;
                balance[neighbour] -= 1;
            }
        }
        if let Some(atom) = balance.iter().position(|&excess| excess != 0) {
            bail!("a pair with atom {} is listed one way only: give a full list", atom + 1);
        }
        Ok(lists)
    }

    /// The atoms that the local energies depend on, local ones first, and the edges among them.
    pub(super) fn graph(&self, cutoff: f64, depth: usize) -> Result<(Vec<usize>, EdgeList)> {
        self.check()?;
        self.check_halo(cutoff, depth)?;
        let (lists, local) = (self.lists(cutoff)?, self.local());
        let mut places: Vec<_> =
            (0..lists.len()).map(|atom| (atom < local).then_some(atom)).collect();
        // Each with the number of edges between it and the local atoms.
        let mut atoms: Vec<_> = (0..local).map(|atom| (atom, 0)).collect();
        let (mut edges, mut next) = (EdgeList::default(), 0);
        while let Some(&(atom, steps)) = atoms.get(next) {
            let receives = steps < depth;
            ensure!(
                !(receives && atom >= local && lists[atom].is_empty()),
                "atom {} is a ghost with no owner and no neighbours, but a potential of {depth} \
                 layers needs one or the other",
                atom + 1
            );
            let list = if receives { &lists[atom][..] } else { &[] };
            for &(sender, vector) in list {
                let place = places[sender].get_or_insert_with(|| {
                    atoms.push((sender, steps + 1));
                    atoms.len() - 1
                });
                edges.push([next, *place], vector);
            }
            next += 1;
        }
        Ok((atoms.into_iter().map(|(atom, _)| atom).collect(), edges))
    }
}
