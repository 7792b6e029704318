//! Which atoms lie within a cut-off of each other.

mod bins;

use std::ops::Range;

use bins::Bins;
use tritonia_core::ensure;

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
#[derive(Clone, Debug)]
pub struct Neighbours {
    /// Each atom's position within the cell, and its part of `senders`.
    receivers: Vec<(Vector, Range<usize>)>,
    /// An atom, and its image's place in `shifts`.
    senders: Vec<[u32; 2]>,
    shifts: Vec<Vector>,
}

/// In this order of operations, the edge back has exactly the opposite vector.
fn between(receiver: Vector, sender: Vector, shift: Vector) -> Vector {
    sum(difference(sender, receiver), shift)
}

impl Neighbours {
    /// Searches in a time and with memory in proportion to the atoms and edges. The atoms may lie
    /// outside the cell, and the cut-off may be longer than it.
    pub fn find(positions: &[[f64; 3]], cell: &Cell, cutoff: f64) -> Result<Self> {
        check_cutoff(cutoff)?;
        check_positions(positions)?;
        let (bins, limit) = (Bins::new(positions, cell, cutoff)?, cutoff * cutoff);
        let (mut receivers, shifts) = (vec![Default::default(); positions.len()], bins.shifts());
        let (mut senders, mut found, home) = (Vec::new(), Vec::new(), shifts.len() as u32 / 2);
        bins.for_each(|own, nearby| {
            found.resize(nearby.iter().map(|(atoms, _)| atoms.len()).sum(), [0; 2]);
            for &(receiver, here) in own {
                let mut count = 0;
                for &(atoms, image) in nearby {
                    let shift = shifts[image as usize];
                    for &(sender, there) in atoms {
                        // Written whether or not it counts, since a branch here cannot be predicted.
                        found[count] = [sender, image];
                        let vector = between(here, there, shift);
                        let is_other = (sender != receiver) | (image != home);
                        count += usize::from((dot(vector, vector) < limit) & is_other);
                    }
                }
                let start = senders.len();
                let fits = senders.try_reserve(count).is_ok();
                ensure!(fits, "not enough memory for over {start} pairs within the cut-off");
                senders.extend_from_slice(&found[..count]);
                receivers[receiver as usize] = (here, start..senders.len());
            }
            Ok(())
        })?;
        Ok(Self { receivers, senders, shifts })
    }

    /// The number of edges.
    pub fn len(&self) -> usize {
        self.senders.len()
    }

    /// Whether there are no edges.
    pub fn is_empty(&self) -> bool {
        self.senders.is_empty()
    }

    /// Each edge's receiver and sender, and the vector from the receiver to the sender's image.
    pub fn iter(&self) -> impl Iterator<Item = ([usize; 2], [f64; 3])> {
        self.receivers.iter().enumerate().flat_map(move |(receiver, (here, part))| {
            self.senders[part.clone()].iter().map(move |&[sender, image]| {
                let (there, _) = self.receivers[sender as usize];
                ([receiver, sender as usize], between(*here, there, self.shifts[image as usize]))
            })
        })
    }

    /// The edges as a [graph](crate::graph) has them, i64 `[2, edges]` with senders before
    /// receivers, and their vectors, f64 `[edges, 3]`.
    pub fn tensors(&self) -> [Tensor; 2] {
        let mut list = EdgeList::default();
        self.iter().for_each(|(pair, vector)| list.push(pair, vector));
        list.tensors()
    }
}

/// Edges on their way to a network.
#[derive(Default)]
pub(super) struct EdgeList {
    senders: Vec<i64>,
    receivers: Vec<i64>,
    vectors: Vec<Vector>,
}

impl EdgeList {
    pub fn push(&mut self, [receiver, sender]: [usize; 2], vector: Vector) {
        self.senders.push(sender as i64);
        self.receivers.push(receiver as i64);
        self.vectors.push(vector);
    }

    /// As [`Neighbours::tensors`].
    pub fn tensors(mut self) -> [Tensor; 2] {
        self.senders.append(&mut self.receivers);
        let edges = Tensor::vector(&self.senders).reshape([2, self.vectors.len()]);
        [edges, Tensor::matrix(&self.vectors)]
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
