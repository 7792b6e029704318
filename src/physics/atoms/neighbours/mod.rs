//! Which atoms lie within a cut-off of each other.

mod bins;

use bins::Bins;
use tritonia_core::{bail, ensure};

use super::Cell;
use super::structure::check_positions;
use super::vector::{Vector, difference, dot, sum};
use crate::{Result, Tensor};

/// An edge from each atom, and each periodic image of one, to each atom closer than a cut-off.
///
/// Every pair appears in both directions, and the edges are sorted by their receiver. An atom
/// receives from its own images, but not from itself.
///
/// ```
/// use tritonia::physics::atoms::{Cell, Neighbours};
///
/// let face_centred = Cell::new([[0.0, 1.8, 1.8], [1.8, 0.0, 1.8], [1.8, 1.8, 0.0]], [true; 3])?;
/// assert_eq!(Neighbours::find(&[[0.0; 3]], &face_centred, 3.0)?.len(), 12);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbours {
    /// Where each receiver's edges end.
    ends: Vec<usize>,
    senders: Vec<u32>,
    vectors: Vec<Vector>,
}

impl Neighbours {
    /// Searches in a time and with memory in proportion to the atoms and edges. The atoms may lie
    /// outside the cell, and the cut-off may be longer than it.
    pub fn find(positions: &[[f64; 3]], cell: &Cell, cutoff: f64) -> Result<Self> {
        check_cutoff(cutoff)?;
        check_positions(positions)?;
        let (bins, limit) = (Bins::new(positions, cell, cutoff)?, cutoff * cutoff);
        // In this order of operations, the edge back has exactly the opposite vector.
        let between = |receiver, sender, shift| sum(difference(sender, receiver), shift);

        // Counting first lets each edge be written once, in its place.
        let mut ends = vec![0; positions.len()];
        bins.for_each(|receiver, here, nearby| {
            let within = |&(atoms, shift): &(&[(usize, Vector)], Vector)| {
                let vectors = atoms.iter().map(|&(_, there)| between(here, there, shift));
                vectors.filter(|&vector| dot(vector, vector) < limit).count()
            };
            ends[receiver] = nearby.iter().map(within).sum::<usize>().saturating_sub(1);
        });
        let mut edges = 0;
        for next in &mut ends {
            edges += std::mem::replace(next, edges);
        }
        let (mut senders, mut vectors) = (zeros(edges)?, zeros(edges)?);
        bins.for_each(|receiver, here, nearby| {
            let mut edge = ends[receiver];
            for &(atoms, shift) in nearby {
                for &(sender, there) in atoms {
                    let vector = between(here, there, shift);
                    if dot(vector, vector) < limit && (sender != receiver || shift != [0.0; 3]) {
                        (senders[edge], vectors[edge]) = (sender as u32, vector);
                        edge += 1;
                    }
                }
            }
            ends[receiver] = edge;
        });
        Ok(Self { ends, senders, vectors })
    }

    /// The number of edges.
    pub fn len(&self) -> usize {
        self.senders.len()
    }

    /// Whether there are no edges.
    pub fn is_empty(&self) -> bool {
        self.senders.is_empty()
    }

    /// Each edge's receiver and sender.
    pub fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.ends.len()).flat_map(|receiver| {
            let start = receiver.checked_sub(1).map_or(0, |before| self.ends[before]);
            let senders = &self.senders[start..self.ends[receiver]];
            senders.iter().map(move |&sender| [receiver, sender as usize])
        })
    }

    /// For each edge, the vector from the receiver to the sender's image.
    pub fn vectors(&self) -> &[[f64; 3]] {
        &self.vectors
    }

    /// The edges as a [graph](crate::graph) has them: i64 `[2, edges]`, senders and then receivers.
    pub fn edges(&self) -> Tensor {
        let senders = self.senders.iter().map(|&sender| i64::from(sender));
        let both: Vec<_> = senders.chain(self.pairs().map(|[to, _]| to as i64)).collect();
        Tensor::vector(&both).reshape([2, self.len()])
    }

    /// Adds an atom, which receives from these senders.
    pub(super) fn push(&mut self, edges: impl IntoIterator<Item = (usize, Vector)>) {
        for (sender, vector) in edges {
            self.senders.push(sender as u32);
            self.vectors.push(vector);
        }
        self.ends.push(self.len());
    }

    /// Adds the atoms of another structure, with no edges between the two.
    pub(super) fn append(&mut self, other: &Self) {
        let (atoms, edges) = (self.ends.len() as u32, self.len());
        self.ends.extend(other.ends.iter().map(|end| end + edges));
        self.senders.extend(other.senders.iter().map(|sender| sender + atoms));
        self.vectors.extend_from_slice(&other.vectors);
    }
}

pub(super) fn check_cutoff(cutoff: f64) -> Result<()> {
    ensure!(
        cutoff > 0.0 && (cutoff * cutoff).is_normal(),
        "the cut-off must be a positive, finite length, not {cutoff:?}"
    );
    Ok(())
}

/// Refuses a pair that has no direction, and so no force.
pub(super) fn check_apart([receiver, sender]: [usize; 2], vector: Vector) -> Result<()> {
    let (first, second) = (receiver.min(sender) + 1, receiver.max(sender) + 1);
    ensure!(dot(vector, vector) > 1e-30, "atoms {first} and {second} are in the same place");
    Ok(())
}

fn zeros<T: Clone + Default>(edges: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    if values.try_reserve_exact(edges).is_err() {
        bail!("not enough memory for {edges} pairs of atoms within the cut-off");
    }
    values.resize(edges, T::default());
    Ok(values)
}
