//! A neighbour list that is kept from one step of a simulation to the next.

use tritonia_core::{Result, ensure};

use crate::vector::{Vector, combination, difference, dot, length, sum};
use crate::{Cell, EdgeList, Neighbours, between, check_apart, check_cutoff, check_positions};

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

    /// The edges that [`Neighbours::find`] gives, of which none may have a length of 0.
    pub fn edges(&mut self, positions: &[Vector], cell: &Cell, cutoff: f64) -> Result<EdgeList> {
        check_cutoff(cutoff)?;
        check_positions(positions)?;
        let search = match self.last.take().filter(|last| last.covers(positions, cell, cutoff)) {
            Some(last) => last,
            None => {
                self.searches += 1;
                Search::new(positions, cell, cutoff + self.skin)?
            }
        };
        self.last.insert(search).edges(positions, cell, cutoff)
    }
}

impl Search {
    fn new(positions: &[Vector], cell: &Cell, radius: f64) -> Result<Self> {
        let mut found = Neighbours::for_network(positions, cell, radius, 0)?;
        // The order of the edges decides how sums round, so it must not follow the bins of a search.
        for (_, part) in &found.receivers {
            found.senders[part.clone()].sort_unstable();
        }
        Ok(Self { positions: positions.to_vec(), cell: *cell, radius, found })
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

    fn edges(&self, positions: &[Vector], cell: &Cell, cutoff: f64) -> Result<EdgeList> {
        let Neighbours { receivers, senders, shifts } = &self.found;
        let strain = self.cell.displacement_gradient(cell);
        let shifts = Vec::from_iter(shifts.iter().map(|&shift| strained(shift, &strain)));
        // Each atom is taken back by as many cells as in the search.
        let wrapped = Vec::from_iter(positions.iter().zip(&self.positions).zip(receivers).map(
            |((&new, &old), &(inside, _))| {
                difference(new, strained(difference(old, inside), &strain))
            },
        ));
        let mut edges = EdgeList::default();
        for (receiver, (_, part)) in receivers.iter().enumerate() {
            for &[sender, image] in &senders[part.clone()] {
                let pair = [receiver, sender as usize];
                let vector = between(wrapped[pair[0]], wrapped[pair[1]], shifts[image as usize]);
                if dot(vector, vector) < cutoff * cutoff {
                    check_apart(pair, vector)?;
                    edges.push(pair, vector);
                }
            }
        }
        Ok(edges)
    }
}

fn strained(vector: Vector, gradient: &[Vector; 3]) -> Vector {
    sum(vector, combination(vector, gradient))
}
