//! A neighbour list that is kept from one step of a simulation to the next.

use tritonia_core::{Result, ensure};

use crate::vector::{Vector, combination, difference, dot, length, sum};
use crate::{Cell, Neighbour, Neighbours, between, check_cutoff, check_positions};

/// The pairs within a cut-off plus a skin (Verlet, 1967). It searches again only once a pair that
/// it lacks may have come within the cut-off, whether by the atoms' moves or by a strain of the cell.
#[derive(Clone, Debug)]
pub struct VerletList {
    skin: f64,
    searches: usize,
    last: Option<Search>,
}

/// What a search was given, and what it found.
#[derive(Clone, Debug)]
struct Search {
    positions: Vec<Vector>,
    cell: Cell,
    radius: f64,
    found: Neighbours,
    /// As of the last update: the cut-off, each atom's place within the cell, and the images' shifts.
    cutoff: f64,
    wrapped: Vec<Vector>,
    shifts: Vec<Vector>,
}

impl VerletList {
    /// An empty list.
    pub fn new(skin: f64) -> Result<Self> {
        ensure!(
            skin >= 0.0 && skin.is_finite(),
            "the skin must be finite and 0 or more, not {skin}"
        );
        Ok(Self { skin, searches: 0, last: None })
    }

    /// An empty list with the same skin.
    pub fn emptied(&self) -> Self {
        Self { skin: self.skin, searches: 0, last: None }
    }

    /// How often it has searched.
    pub fn searches(&self) -> usize {
        self.searches
    }

    /// Follows the atoms and the cell. It allocates only when it searches.
    pub fn update(&mut self, positions: &[Vector], cell: &Cell, cutoff: f64) -> Result<()> {
        check_cutoff(cutoff)?;
        check_positions(positions)?;
        let search = match self.last.take().filter(|last| last.covers(positions, cell, cutoff)) {
            Some(last) => last,
            None => {
                self.searches += 1;
                Search::new(positions, cell, cutoff + self.skin)?
            }
        };
        self.last.insert(search).follow(positions, cell, cutoff);
        Ok(())
    }

    /// Adds the senders that [`Neighbours::find`] gives an atom to `list`.
    pub fn extend(&self, receiver: usize, list: &mut Vec<Neighbour>) {
        let Some(Search { found, cutoff, wrapped, shifts, .. }) = &self.last else { return };
        for &[sender, image] in &found.senders[found.receivers[receiver].1.clone()] {
            let vector =
                between(wrapped[receiver], wrapped[sender as usize], shifts[image as usize]);
            if dot(vector, vector) < cutoff * cutoff {
                list.push((sender as usize, vector));
            }
        }
    }
}

impl Search {
    fn new(positions: &[Vector], cell: &Cell, radius: f64) -> Result<Self> {
        let mut found = Neighbours::find(positions, cell, radius)?;
        // The order of the edges decides how sums round, so it must not follow the bins of a search.
        for (_, part) in &found.receivers {
            found.senders[part.clone()].sort_unstable();
        }
        let (positions, wrapped, shifts) = (positions.to_vec(), Vec::new(), Vec::new());
        Ok(Self { positions, cell: *cell, radius, found, cutoff: 0.0, wrapped, shifts })
    }

    /// A pair that was not found was at least `radius` long. The strain has shortened it by at most
    /// its norm times that, and each of its atoms by how far it has moved beyond the strain.
    fn covers(&self, positions: &[Vector], cell: &Cell, cutoff: f64) -> bool {
        if positions.len() != self.positions.len() || cell.periodic() != self.cell.periodic() {
            return false;
        }
        let strain = self.cell.displacement_gradient(cell);
        let slack = self.radius * (1.0 - length(strain.map(length))) - cutoff;
        let is_near = |(&old, &new)| 2.0 * length(difference(new, strained(old, &strain))) <= slack;
        self.positions.iter().zip(positions).all(is_near)
    }

    fn follow(&mut self, positions: &[Vector], cell: &Cell, cutoff: f64) {
        let strain = self.cell.displacement_gradient(cell);
        self.cutoff = cutoff;
        self.shifts.clear();
        self.shifts.extend(self.found.shifts.iter().map(|&shift| strained(shift, &strain)));
        // Each atom is taken back by as many cells as in the search.
        self.wrapped.clear();
        self.wrapped.extend(positions.iter().zip(&self.positions).zip(&self.found.receivers).map(
            |((&new, &old), &(inside, _))| {
                difference(new, strained(difference(old, inside), &strain))
            },
        ));
    }
}

fn strained(vector: Vector, gradient: &[Vector; 3]) -> Vector {
    sum(vector, combination(vector, gradient))
}
