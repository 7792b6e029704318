//! A simulation's neighbour lists, read where they lie.

use tritonia::Result;
use tritonia::physics::atoms::{self, Adjacency};
use tritonia_core::{bail, ensure};

use super::{POTENTIALS, Potential, wants_atom_virials};
use crate::array::{Array, optional_views};
use crate::call::{Status, guarded, list, non_null};

/// Local atoms and then ghosts, with a full neighbour list for each, as LAMMPS keeps them. Indices
/// count from 0.
#[repr(C)]
pub struct Lists {
    /// The number of atoms whose energies count.
    pub local: usize,
    /// The number of atoms after those.
    pub ghosts: usize,
    /// How many of the first atoms have a list: all local ones, and for a potential of several
    /// layers the ghosts without an owner.
    pub listed: usize,
    /// Each atom's atomic number. An atom with -1 is left out.
    pub numbers: *const i32,
    /// Three for each atom.
    pub positions: *const f64,
    /// The length of each list, which may reach beyond the cut-off.
    pub counts: *const i32,
    /// The start of each list.
    pub neighbours: *const *const i32,
    /// The bits of an entry that are the index, or 0 for all.
    pub mask: i32,
    /// For each ghost, the local atom that it is an image of, or -1. Null if none has one.
    pub owners: *const i32,
    /// What messages call each atom. Null to count them from 1.
    pub labels: *const i64,
}

struct Checked<'a> {
    potential: &'a atoms::Potential,
    local: usize,
    numbers: &'a [i32],
    positions: &'a [[f64; 3]],
    counts: &'a [i32],
    neighbours: &'a [*const i32],
    mask: i32,
    owners: &'a [i32],
    labels: &'a [i64],
}

impl<'a> Checked<'a> {
    /// # Safety
    /// The pointers are as [`Lists`] describes them.
    unsafe fn new(lists: &'a Lists, potential: &'a atoms::Potential) -> Result<Self> {
        let &Lists { local, ghosts, listed, .. } = lists;
        let atoms = local.saturating_add(ghosts);
        ensure!((local..=atoms).contains(&listed), Argument: "`listed` must be from {local} to {atoms}");
        let unless_null = |is_null: bool, count: usize| if is_null { 0 } else { count };
        // SAFETY: the caller vouches for them.
        let checked = unsafe {
            Self {
                potential,
                local,
                numbers: list(lists.numbers, atoms, "numbers")?,
                positions: list(lists.positions.cast(), atoms, "positions")?,
                counts: list(lists.counts, listed, "counts")?,
                neighbours: list(lists.neighbours, listed, "neighbours")?,
                mask: if lists.mask == 0 { -1 } else { lists.mask },
                owners: list(lists.owners, unless_null(lists.owners.is_null(), ghosts), "owners")?,
                labels: list(lists.labels, unless_null(lists.labels.is_null(), atoms), "labels")?,
            }
        };
        let mut last = -1;
        for atom in (0..atoms).filter(|&atom| checked.numbers[atom] != -1) {
            let is_new =
                std::mem::replace(&mut last, checked.numbers[atom]) != checked.numbers[atom];
            let name = checked.label(atom).wrapping_add(1);
            checked
                .check(atom, is_new)
                .map_err(|error| error.within(format_args!("atom {name}")))?;
        }
        Ok(checked)
    }

    fn check(&self, atom: usize, checks_element: bool) -> Result<()> {
        let (number, position) = (self.numbers[atom], self.positions[atom]);
        if checks_element {
            ensure!(number >= 0, "no element has the atomic number {number}");
            self.potential.check_known(number as usize)?;
            self.potential.check_bonded(&[number as usize])?;
        }
        ensure!(
            position.iter().all(|part| part.is_finite()),
            "the position {position:?} is not finite"
        );
        let is_alike = |owner: usize| owner < self.local && self.numbers[owner] == number;
        ensure!(self.owner(atom).is_none_or(is_alike), "its owner is no local atom of its element");
        Ok(())
    }

    fn owner(&self, atom: usize) -> Option<usize> {
        let owner = *self.owners.get(atom.checked_sub(self.local)?)?;
        (owner != -1).then_some(owner as usize)
    }
}

impl Adjacency for Checked<'_> {
    fn atoms(&self) -> usize {
        self.numbers.len()
    }

    fn number(&self, atom: usize) -> usize {
        self.numbers[atom] as usize
    }

    fn has_energy(&self, atom: usize) -> bool {
        atom < self.local && self.numbers[atom] != -1
    }

    fn label(&self, atom: usize) -> usize {
        self.labels.get(atom).map_or(atom, |&label| (label as usize).wrapping_sub(1))
    }

    fn extend(&self, atom: usize, found: &mut Vec<(usize, [f64; 3])>) -> Result<()> {
        let name = self.label(atom).wrapping_add(1);
        let count =
            self.counts.get(atom).filter(|&&count| count > 0 || count == 0 && atom < self.local);
        let Some(&count) = count else {
            bail!(
                "atom {name} has no list, which a local atom needs, and here a ghost with no owner"
            )
        };
        let ([x, y, z], limit) = (self.positions[atom], self.potential.cutoff().powi(2));
        // SAFETY: the caller of `new` has vouched for the lists.
        for &entry in unsafe { list(self.neighbours[atom], count as usize, "a list") }? {
            let other = (entry & self.mask) as usize;
            let Some(&[a, b, c]) = self.positions.get(other) else {
                bail!(Index: "the list of atom {name} holds {entry}, which is no atom")
            };
            let vector @ [a, b, c] = [a - x, b - y, c - z];
            if a * a + b * b + c * c < limit && self.numbers[other] != -1 {
                found.push((self.owner(other).unwrap_or(other), vector));
            }
        }
        Ok(())
    }
}

/// As `tritonia_potential_evaluate_domain`, from lists that it does not copy. It allocates nothing
/// once it has met such numbers of atoms and neighbours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_potential_evaluate_lists(
    potential: *const Potential,
    lists: Option<&Lists>,
    results: *const Array,
    result_count: usize,
) -> Status {
    guarded(|| {
        let (own, lists) = (POTENTIALS.get(potential)?, non_null(lists, "lists")?);
        // SAFETY: the caller vouches for the lists and the arrays.
        let (atoms, results) = unsafe {
            (
                Checked::new(lists, &own.potential)?,
                optional_views(results, result_count, "results")?,
            )
        };
        let by_atom = wants_atom_virials(results);
        if let Some(width) = own.halo(lists.ghosts)? {
            let has_foreign =
                (lists.local..atoms.atoms()).any(|ghost| atoms.owner(ghost).is_none());
            own.potential.check_halo(width, has_foreign)?;
        }
        own.evaluate(results, &|atom| atoms.label(atom), |with| {
            with.evaluate_listed(&atoms, by_atom)
        })
    })
}
