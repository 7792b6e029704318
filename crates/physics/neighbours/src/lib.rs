//! Which atoms lie within a cut-off of each other. Not public API.
//!
//! It is a crate of its own so that it is optimised for speed, and the rest of the physics for size.

mod bins;
mod cell;
pub mod vector;
mod verlet;

use std::ops::Range;

use tritonia_core::memory::{self, Bytes};
use tritonia_core::{Result, Tensor, bail, ensure};

use bins::Bins;
pub use cell::Cell;
use vector::{Vector, difference, dot, sum};
pub use verlet::VerletList;

/// An atom, and the vector to it or to its image.
pub type Neighbour = (usize, Vector);

const EDGE_BYTES: usize = size_of::<[u32; 2]>();
/// A list that grows is copied to one of twice its size.
const GROWING_EDGE_BYTES: usize = 3 * EDGE_BYTES;
/// On its way to a network an edge is also two indices and a vector, in lists and then in tensors.
const NETWORK_EDGE_BYTES: usize = EDGE_BYTES + 2 * (size_of::<[i64; 2]>() + size_of::<Vector>());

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
#[inline]
fn between(receiver: Vector, sender: Vector, shift: Vector) -> Vector {
    sum(difference(sender, receiver), shift)
}

impl Neighbours {
    /// Searches in a time and with memory in proportion to the atoms and edges. The atoms may lie
    /// outside the cell, and the cut-off may be longer than it. It stops with an error where the
    /// edges would pass the memory limit.
    pub fn find(positions: &[[f64; 3]], cell: &Cell, cutoff: f64) -> Result<Self> {
        Self::search(positions, cell, cutoff, GROWING_EDGE_BYTES, 0)
    }

    /// For edges that are to become tensors, together with so many `earlier` ones.
    #[doc(hidden)]
    pub fn for_network(
        positions: &[Vector],
        cell: &Cell,
        cutoff: f64,
        earlier: usize,
    ) -> Result<Self> {
        Self::search(positions, cell, cutoff, NETWORK_EDGE_BYTES, earlier)
    }

    fn search(
        positions: &[Vector],
        cell: &Cell,
        cutoff: f64,
        edge_bytes: usize,
        earlier: usize,
    ) -> Result<Self> {
        let memory = memory::limit()?;
        let check = |pairs: usize, bytes: usize| {
            if pairs as f64 * bytes as f64 <= memory {
                return Ok(());
            }
            let (atoms, memory) = (positions.len(), Bytes(memory));
            let cause = match earlier {
                0 => format!("are the cut-off and the positions of the {atoms} atoms in one unit?"),
                _ => "take a smaller batch".into(),
            };
            bail!(
                "not enough memory for over {pairs} pairs within the cut-off of {cutoff}, since the \
                 limit is {memory}: {cause}"
            )
        };
        check_cutoff(cutoff)?;
        check_positions(positions)?;
        let (bins, limit) = (Bins::new(positions, cell, cutoff)?, cutoff * cutoff);
        let (mut receivers, shifts) = (vec![Default::default(); positions.len()], bins.shifts());
        let (mut senders, mut found, home) = (Vec::new(), Vec::new(), shifts.len() as u32 / 2);
        bins.for_each(|own, nearby| {
            let candidates = nearby.iter().map(|(atoms, _)| atoms.len()).sum();
            check(candidates, EDGE_BYTES)?;
            found.resize(candidates, [0; 2]);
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
                check(earlier + start + count, edge_bytes)?;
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

    /// Refuses atoms that overlap.
    #[doc(hidden)]
    pub fn check_apart(&self, cutoff: f64) -> Result<()> {
        self.iter().try_for_each(|(pair, vector)| check_apart(pair, vector, cutoff))
    }

    /// Adds the senders of one atom to `list`, counted from `first`.
    #[doc(hidden)]
    pub fn extend(&self, receiver: usize, first: usize, list: &mut Vec<Neighbour>) {
        let (here, part) = &self.receivers[receiver];
        list.extend(self.senders[part.clone()].iter().map(|&[sender, image]| {
            let (there, _) = self.receivers[sender as usize];
            (first + sender as usize, between(*here, there, self.shifts[image as usize]))
        }));
    }

    /// The edges as a graph has them, i64 `[2, edges]` with senders before
    /// receivers, and their vectors, f64 `[edges, 3]`.
    pub fn tensors(&self) -> [Tensor; 2] {
        let mut list = EdgeList::default();
        self.iter().for_each(|(pair, vector)| list.push(pair, vector));
        list.tensors()
    }
}

/// Edges on their way to a network.
#[derive(Default)]
pub struct EdgeList {
    senders: Vec<i64>,
    receivers: Vec<i64>,
    vectors: Vec<Vector>,
}

impl EdgeList {
    /// The number of edges.
    pub fn count(&self) -> usize {
        self.vectors.len()
    }

    /// Adds an edge, with the vector from its receiver to its sender.
    #[inline]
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

/// Refuses a cut-off that is not a usable length.
pub fn check_cutoff(cutoff: f64) -> Result<()> {
    ensure!(
        cutoff > 0.0 && (cutoff * cutoff).is_normal(),
        "the cut-off must be a positive, finite length, not {cutoff:?}"
    );
    Ok(())
}

/// Atoms that are closer than this share of the cut-off are one atom twice, as on both faces of a cell.
pub const OVERLAP: f64 = 1e-4;

/// Refuses a pair that overlaps.
#[inline]
pub fn check_apart([receiver, sender]: [usize; 2], vector: Vector, cutoff: f64) -> Result<()> {
    let (first, second) = (receiver.min(sender) + 1, receiver.max(sender) + 1);
    let is_apart = dot(vector, vector) > (OVERLAP * cutoff).powi(2);
    ensure!(is_apart, "atoms {first} and {second} are in the same place");
    Ok(())
}

/// Refuses positions that are not finite.
pub fn check_positions(positions: &[Vector]) -> Result<()> {
    ensure!(u32::try_from(positions.len()).is_ok(), "{} atoms are too many", positions.len());
    match positions.as_flattened().iter().position(|value| !value.is_finite()) {
        Some(at) => {
            bail!("atom {}: the position {:?} is not finite", at / 3 + 1, positions[at / 3])
        }
        None => Ok(()),
    }
}
