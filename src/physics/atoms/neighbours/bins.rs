//! Atoms sorted into bins about a cut-off wide. Only bins that hold atoms take memory.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use tritonia_core::ensure;

use crate::Result;
use crate::physics::atoms::Cell;
use crate::physics::atoms::vector::{
    Vector, combination, cross, determinant, difference, dot, length, scaled,
};

/// A search that reaches more images of the cell than this comes from a mistake.
const MOST_IMAGES: f64 = 1e6;
/// Beyond this, f64 cannot tell a bin from the next.
const MOST_BINS: f64 = 1e15;

type Place = [i64; 3];

/// The atoms of a bin with their positions within the cell, and the number of an image of the cell.
pub(super) type Group<'a> = (&'a [(u32, Vector)], u32);

/// How one direction is divided.
#[derive(Clone, Copy)]
struct Axis {
    /// Its product with a position counts bins.
    ruler: Vector,
    /// The number of bins after which they repeat, if they do.
    period: Option<i64>,
    /// How many bins each way can hold a neighbour.
    reach: i64,
}

impl Axis {
    /// `dual` gives the fractional coordinate along a vector of the cell.
    fn periodic(dual: Vector, cutoff: f64) -> Self {
        let height = 1.0 / length(dual);
        let bins = (height / cutoff).floor().clamp(1.0, MOST_BINS);
        let reach = (cutoff / height).ceil().max(1.0) as i64;
        Self { ruler: scaled(dual, bins), period: Some(bins as i64), reach }
    }

    fn open(direction: Vector, positions: &[Vector], cutoff: f64) -> Self {
        let heights = || positions.iter().map(|&position| dot(position, direction));
        let extent = heights().fold(f64::MIN, f64::max) - heights().fold(f64::MAX, f64::min);
        // In two bins or fewer, every atom would be compared with every other anyway.
        let is_divided = extent > 2.0 * cutoff;
        let ruler = scaled(direction, if is_divided { 1.0 / cutoff } else { 0.0 });
        Self { ruler, period: None, reach: is_divided.into() }
    }

    /// A bin's place within the cell, and how many cells along it lies.
    fn wrap(&self, bin: i64) -> (i64, i64) {
        match self.period {
            Some(bins) if !(0..bins).contains(&bin) => (bin.rem_euclid(bins), bin.div_euclid(bins)),
            _ => (bin, 0),
        }
    }

    /// The steps to the bins that can hold a neighbour. They also cover the cells that those lie in.
    fn steps(&self) -> RangeInclusive<i64> {
        -self.reach..=self.reach
    }
}

pub(super) struct Bins {
    basis: [Vector; 3],
    axes: [Axis; 3],
    numbers: FxHashMap<Place, usize>,
    /// For each bin, its place and its part of `atoms`.
    bins: Vec<(Place, Range<usize>)>,
    /// Each atom's index and its position within the cell, bin by bin.
    atoms: Vec<(u32, Vector)>,
}

impl Bins {
    pub fn new(positions: &[Vector], cell: &Cell, cutoff: f64) -> Result<Self> {
        let (basis, periodic) = cell.reduced();
        let axes = [0, 1, 2].map(|axis| {
            if axis >= periodic {
                return Axis::open(basis[axis], positions, cutoff);
            }
            let face = cross(basis[(axis + 1) % 3], basis[(axis + 2) % 3]);
            Axis::periodic(scaled(face, 1.0 / determinant(basis)), cutoff)
        });
        let images: f64 = axes.iter().map(|axis| 2.0 * axis.reach as f64 + 1.0).product();
        ensure!(
            images <= MOST_IMAGES,
            "the cut-off of {cutoff} reaches {images:.1e} images of the cell {:?}: are they in \
             the same unit?",
            cell.vectors()
        );
        let (numbers, bins, atoms) = Default::default();
        let mut all = Self { basis, axes, numbers, bins, atoms };
        all.fill(positions)?;
        Ok(all)
    }

    /// A counting sort.
    fn fill(&mut self, positions: &[Vector]) -> Result<()> {
        let mut homes = Vec::with_capacity(positions.len());
        for (atom, &position) in positions.iter().enumerate() {
            let bin = self.axes.map(|axis| dot(position, axis.ruler).floor());
            let is_near = bin.iter().all(|along| along.abs() <= MOST_BINS);
            ensure!(is_near, "atom {} is too far out, at {position:?}", atom + 1);
            let [a, b, c] = [0, 1, 2].map(|axis| self.axes[axis].wrap(bin[axis] as i64));
            let (place, shift) = ([a.0, b.0, c.0], self.shift([a.1, b.1, c.1]));
            let number = *self.numbers.entry(place).or_insert_with(|| {
                self.bins.push((place, 0..0));
                self.bins.len() - 1
            });
            self.bins[number].1.end += 1;
            homes.push((number, difference(position, shift)));
        }
        let mut start = 0;
        for (_, part) in &mut self.bins {
            let size = std::mem::replace(part, start..start).len();
            start += size;
        }
        self.atoms = vec![Default::default(); positions.len()];
        for (atom, (number, position)) in homes.into_iter().enumerate() {
            let part = &mut self.bins[number].1;
            self.atoms[part.end] = (atom as u32, position);
            part.end += 1;
        }
        Ok(())
    }

    fn shift(&self, cells: Place) -> Vector {
        combination(cells.map(|steps| steps as f64), &self.basis)
    }

    /// The vector to each image of the cell that a search can reach. The cell itself is the middle one.
    pub fn shifts(&self) -> Vec<Vector> {
        let [x, y, z] = &self.axes;
        let cells =
            x.steps().flat_map(|a| y.steps().flat_map(move |b| z.steps().map(move |c| [a, b, c])));
        cells.map(|cells| self.shift(cells)).collect()
    }

    /// Calls `visit` with the atoms of each bin, and the groups that can hold their neighbours.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(&[(u32, Vector)], &[Group]) -> Result<()>,
    ) -> Result<()> {
        let ([x, y, z], mut nearby) = (&self.axes, Vec::new());
        // Extends the number of an image by one axis, in the order of `shifts`.
        let along = |axis: Axis, bin: i64, image: i64| {
            axis.steps().map(move |step| {
                let (place, cells) = axis.wrap(bin + step);
                (place, image * (2 * axis.reach + 1) + cells + axis.reach)
            })
        };
        for (place, part) in &self.bins {
            nearby.clear();
            for (a, image) in along(*x, place[0], 0) {
                for (b, image) in along(*y, place[1], image) {
                    for (c, image) in along(*z, place[2], image) {
                        if let Some(&number) = self.numbers.get(&[a, b, c]) {
                            nearby.push((&self.atoms[self.bins[number].1.clone()], image as u32));
                        }
                    }
                }
            }
            visit(&self.atoms[part.clone()], &nearby)?;
        }
        Ok(())
    }
}
