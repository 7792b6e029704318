//! Atoms sorted into bins about a cut-off wide. Only bins that hold atoms take memory.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use tritonia_core::{Result, ensure};

use crate::Cell;
use crate::vector::{Vector, combination, difference, dot, dual, length, scaled};

/// A search that reaches more images of the cell than this comes from a mistake.
const MOST_IMAGES: f64 = 1e6;
/// Beyond this, f64 cannot tell a bin from the next.
const MOST_BINS: f64 = 1e15;

type Place = [i64; 3];
/// The first two parts of a place.
type Column = [i64; 2];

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
    /// Each column's part of `bins`. A table of single bins would outgrow the cache in a thin gas.
    columns: FxHashMap<Column, Range<usize>>,
    /// For each bin, its place and its part of `atoms`, in the order of the places.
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
            Axis::periodic(dual(basis, axis), cutoff)
        });
        let images: f64 = axes.iter().map(|axis| 2.0 * axis.reach as f64 + 1.0).product();
        ensure!(
            images <= MOST_IMAGES,
            "the cut-off of {cutoff} reaches {images:.1e} images of the cell {:?}: are they in \
             the same unit?",
            cell.vectors()
        );
        let (columns, bins, atoms) = Default::default();
        let mut all = Self { basis, axes, columns, bins, atoms };
        all.fill(positions)?;
        Ok(all)
    }

    /// Sorts the atoms into columns by counting, and then each column by height.
    fn fill(&mut self, positions: &[Vector]) -> Result<()> {
        let mut homes = Vec::with_capacity(positions.len());
        let mut next_in = FxHashMap::<Column, usize>::default();
        for (atom, &position) in positions.iter().enumerate() {
            let bin = self.axes.map(|axis| dot(position, axis.ruler).floor());
            let is_near = bin.iter().all(|along| along.abs() <= MOST_BINS);
            ensure!(is_near, "atom {} is too far out, at {position:?}", atom + 1);
            let [a, b, c] = [0, 1, 2].map(|axis| self.axes[axis].wrap(bin[axis] as i64));
            let (place, shift) = ([a.0, b.0, c.0], self.shift([a.1, b.1, c.1]));
            *next_in.entry([place[0], place[1]]).or_default() += 1;
            homes.push((place, difference(position, shift)));
        }
        let mut columns: Vec<_> = next_in.iter_mut().collect();
        columns.sort_unstable();
        let (mut parts, mut end) = (Vec::new(), 0);
        for (&column, next) in columns {
            let start = end;
            end += std::mem::replace(next, start);
            parts.push((column, start..end));
        }
        let mut sorted = vec![(0, (0, [0.0; 3])); positions.len()];
        for (atom, ([a, b, height], position)) in homes.into_iter().enumerate() {
            let next = next_in.entry([a, b]).or_default();
            sorted[*next] = (height, (atom as u32, position));
            *next += 1;
        }
        for ([a, b], part) in parts {
            let (column, first) = (&mut sorted[part], self.bins.len());
            column.sort_unstable_by_key(|&(height, (atom, _))| (height, atom));
            for bin in column.chunk_by(|one, other| one.0 == other.0) {
                let start = self.atoms.len();
                self.atoms.extend(bin.iter().map(|&(_, atom)| atom));
                self.bins.push(([a, b, bin[0].0], start..self.atoms.len()));
            }
            self.columns.insert([a, b], first..self.bins.len());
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
        for column in self.bins.chunk_by(|one, other| one.0[..2] == other.0[..2]) {
            let [a, b, _] = column[0].0;
            let beside = along(*x, a, 0).flat_map(|(a, image)| {
                along(*y, b, image).filter_map(move |(b, image)| {
                    Some((&self.bins[self.columns.get(&[a, b])?.clone()], image))
                })
            });
            let beside: Vec<_> = beside.collect();
            for (place, part) in column {
                nearby.clear();
                for &(bins, image) in &beside {
                    for (c, image) in along(*z, place[2], image) {
                        if let Ok(found) = bins.binary_search_by_key(&c, |(place, _)| place[2]) {
                            nearby.push((&self.atoms[bins[found].1.clone()], image as u32));
                        }
                    }
                }
                visit(&self.atoms[part.clone()], &nearby)?;
            }
        }
        Ok(())
    }
}
