//! A density on a unit cube that is constant in the cells of a binary tree.

use serde::{Deserialize, Serialize};

/// A cell is split while it holds more samples than this.
const LEAST_SAMPLES: usize = 10;
const DEEPEST: usize = 48;

/// The default is uniform.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(in crate::pde::adaptive) struct Density {
    /// For each cell that is halved: the axis, the probability of the lower half, and where each half
    /// is in this list, or 0 if it is not halved again.
    splits: Vec<(usize, f64, [usize; 2])>,
}

/// A point of the cube, and its share of the importance.
pub(super) type Sample<'a> = (&'a [f64], f64);

impl Density {
    /// In proportion to `uniform` times the volume, plus the samples' importance.
    pub(super) fn fitted(samples: &mut [Sample], uniform: f64) -> Self {
        let mut density = Self::default();
        if let Some((first, _)) = samples.first() {
            density.split(samples, &mut vec![[0.0, 1.0]; first.len()], uniform, 0);
        }
        density
    }

    /// Gives the cell's place in the list. `uniform` is the mass of its volume.
    fn split(
        &mut self,
        samples: &mut [Sample],
        cell: &mut [[f64; 2]],
        uniform: f64,
        depth: usize,
    ) -> usize {
        let mass = samples.iter().map(|own| own.1).sum::<f64>();
        if samples.len() <= LEAST_SAMPLES
            || depth == DEEPEST
            || !mass.is_normal()
            || cell.is_empty()
        {
            return 0;
        }
        // Cells stay about square, unless the importance lies unevenly along a shorter side.
        let score = |axis: usize| {
            let [low, high] = cell[axis];
            let moment = |power: i32| {
                let each = samples.iter().map(|(at, mass)| {
                    mass * (2.0 * (at[axis] - low) / (high - low) - 1.0).powi(power)
                });
                each.sum::<f64>() / mass
            };
            (moment(1).abs() + (moment(2) - 1.0 / 3.0).abs() + 0.1 * (high - low).log2(), axis)
        };
        let axis =
            (0..cell.len()).map(score).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |own| own.1);
        let ([low, high], place) = (cell[axis], self.splits.len());
        let middle = low.midpoint(high);
        samples.sort_by_key(|own| own.0[axis] >= middle);
        let (lower, upper) =
            samples.split_at_mut(samples.partition_point(|own| own.0[axis] < middle));
        let share = (0.5 * uniform + lower.iter().map(|own| own.1).sum::<f64>()) / (uniform + mass);
        self.splits.push((axis, share.clamp(0.02, 0.98), [0; 2]));
        for (side, (samples, ends)) in
            [(lower, [low, middle]), (upper, [middle, high])].into_iter().enumerate()
        {
            cell[axis] = ends;
            self.splits[place].2[side] = self.split(samples, cell, 0.5 * uniform, depth + 1);
        }
        cell[axis] = [low, high];
        place
    }

    /// Moves an evenly drawn point to one of this density, which it gives. The map is monotonic within
    /// each cell, so a sequence of low discrepancy stays one (Clarberg et al., 2005).
    pub(super) fn warp(&self, point: &mut [f64]) -> f64 {
        let (mut cell, mut density) = (vec![[0.0, 1.0_f64]; point.len()], 1.0);
        let mut next = self.splits.first();
        while let Some(&(axis, share, halves)) = next {
            let side = usize::from(point[axis] >= share);
            let (start, own) = [(0.0, share), (share, 1.0 - share)][side];
            point[axis] = (point[axis] - start) / own;
            cell[axis][1 - side] = cell[axis][0].midpoint(cell[axis][1]);
            density *= 2.0 * own;
            next = self.splits.get(halves[side]).filter(|_| halves[side] > 0);
        }
        point
            .iter_mut()
            .zip(cell)
            .for_each(|(x, [low, high])| *x = low + x.min(1.0) * (high - low));
        density
    }

    /// Whether it could have been fitted in so many dimensions.
    pub fn fits(&self, dimensions: usize) -> bool {
        self.splits.iter().enumerate().all(|(place, &(axis, share, halves))| {
            let follows = |&half: &usize| half == 0 || half > place;
            axis < dimensions && share > 0.0 && share < 1.0 && halves.iter().all(follows)
        })
    }
}
