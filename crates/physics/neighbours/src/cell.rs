//! The cell that atoms repeat in.

use smallvec::SmallVec;
use tritonia_core::{Result, ensure};

use crate::vector::{Vector, cross, determinant, difference, dot, dual, length, scaled, sum};

const AXES: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// Below this share of the product of its sides, a volume is what rounding leaves of none.
const FLAT: f64 = 1e-12;

/// Three vectors of any lengths and angles, and along which of them the atoms repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    vectors: [Vector; 3],
    periodic: [bool; 3],
}

impl Cell {
    /// Open space, where nothing repeats.
    pub const OPEN: Self = Self { vectors: [[0.0; 3]; 3], periodic: [false; 3] };

    /// A cell with one vector in each row. Those that are not periodic may be zero.
    pub fn new(vectors: [[f64; 3]; 3], periodic: [bool; 3]) -> Result<Self> {
        let is_finite = vectors.as_flattened().iter().all(|value| value.is_finite());
        ensure!(is_finite, "the cell {vectors:?} is not finite");
        let cell = Self { vectors, periodic };
        ensure!(
            is_solid(completed(&cell.repeats())),
            "the periodic vectors of the cell must be independent and not zero, but are {:?}",
            cell.repeats()
        );
        Ok(cell)
    }

    /// The vectors, one in each row.
    pub fn vectors(&self) -> [[f64; 3]; 3] {
        self.vectors
    }

    /// Whether the atoms repeat along each vector.
    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    /// The volume that stress refers to. There is none unless some vector is periodic, and the
    /// three span space.
    pub fn volume(&self) -> Option<f64> {
        (self.periodic.contains(&true) && is_solid(self.vectors))
            .then(|| determinant(self.vectors).abs())
    }

    fn repeats(&self) -> SmallVec<[Vector; 3]> {
        (0..3).filter(|&axis| self.periodic[axis]).map(|axis| self.vectors[axis]).collect()
    }

    /// The matrix that takes each periodic vector, as a row, to its change in `other`, which has the
    /// same periodicity. Directions at right angles to them all do not change.
    pub(super) fn displacement_gradient(&self, other: &Self) -> [Vector; 3] {
        let (basis, mut gradient) = (completed(&self.repeats()), [[0.0; 3]; 3]);
        for (axis, new) in other.repeats().into_iter().enumerate() {
            let change = difference(new, basis[axis]);
            for (row, share) in gradient.iter_mut().zip(dual(basis, axis)) {
                *row = sum(*row, scaled(change, share));
            }
        }
        gradient
    }

    /// A basis of space, and how many of its rows are periodic. Those come first, and are short
    /// vectors of the same lattice, so that a skewed cell costs no more than an upright one.
    pub(super) fn reduced(&self) -> ([Vector; 3], usize) {
        let mut repeats = self.repeats();
        while shorten_one(&mut repeats) {}
        (completed(&repeats), repeats.len())
    }
}

fn is_solid(basis: [Vector; 3]) -> bool {
    determinant(basis).abs() > FLAT * basis.into_iter().map(length).product::<f64>()
}

/// These vectors, and then unit vectors at right angles to them.
fn completed(vectors: &[Vector]) -> [Vector; 3] {
    let normal = |a, b| scaled(cross(a, b), 1.0 / length(cross(a, b)));
    match *vectors {
        [] => AXES,
        [a] => {
            let lean = |axis: &Vector| dot(a, *axis).abs();
            let across = AXES.into_iter().min_by(|x, y| lean(x).total_cmp(&lean(y)));
            completed(&[a, normal(a, across.unwrap_or_default())])
        }
        [a, b] => [a, b, normal(a, b)],
        [a, b, c, ..] => [a, b, c],
    }
}

/// Shortens a vector by whole multiples of the others, if that can be done.
fn shorten_one(vectors: &mut [Vector]) -> bool {
    let count = vectors.len();
    for own in 0..count {
        let mut steps: Vec<_> = (1..count).map(|next| vectors[(own + next) % count]).collect();
        if let [a, b] = steps[..] {
            steps.extend([sum(a, b), difference(a, b)]);
        }
        let old = vectors[own];
        let less = |step| difference(old, scaled(step, (dot(old, step) / dot(step, step)).round()));
        // The margin keeps rounding from trading two equal lengths for ever.
        if let Some(new) =
            steps.into_iter().map(less).find(|&new| length(new) < 0.999 * length(old))
        {
            vectors[own] = new;
            return true;
        }
    }
    false
}
