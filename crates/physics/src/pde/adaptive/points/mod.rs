//! Draws the points of a step, more of them where they matter, with weights that undo that.

mod density;
mod regions;

use std::ops::Range;

pub(super) use density::Density;
use regions::Map;
use tritonia_core::{Result, Rng};

use super::analysis::{Block, Posed, Region, Role, Stratum, at_level};
use super::basis::{Basis, Space};
use crate::pde::domain::Halton;

/// A stratum is given up after this many tries for each point that it should have.
const TRIES_PER_POINT: usize = 400;
const LEAST_POINTS: usize = 24;

/// A density for each stratum of each block.
pub(super) type Densities = Vec<Vec<Density>>;

/// The points of one block.
#[derive(Clone, Default)]
pub(super) struct Batch {
    pub rows: Vec<f64>,
    /// Each row's share of the block's mean.
    pub shares: Vec<f64>,
    strata: Vec<Drawn>,
}

#[derive(Clone, Default)]
struct Drawn {
    rows: Range<usize>,
    /// Where they came from in the unit cube.
    cubes: Vec<Vec<f64>>,
    /// The share of the cube that gives rows.
    hits: f64,
}

/// How many points to draw, and where.
pub(super) struct Draw<'a> {
    pub space: &'a Space,
    pub basis: &'a Basis,
    pub window: [f64; 2],
    /// Rows of the equations for each parameter.
    pub oversampling: f64,
    /// The points of the equations, if the user has said.
    pub points: Option<usize>,
}

pub(super) fn uniform(posed: &Posed) -> Densities {
    posed.blocks.iter().map(|block| vec![Density::default(); block.strata.len()]).collect()
}

/// Whether these could have been fitted for this problem.
pub(super) fn are_sound(posed: &Posed, densities: &Densities) -> bool {
    densities.len() == posed.blocks.len()
        && posed.blocks.iter().zip(densities).all(|(block, own)| {
            let fits = |(stratum, own): (_, &Density)| {
                own.fits(Map::new(posed, stratum, [0.0; 2]).dimensions)
            };
            block.strata.len() == own.len() && block.strata.iter().zip(own).all(fits)
        })
}

impl Draw<'_> {
    pub fn all(&self, densities: &Densities, rng: &Rng) -> Result<Vec<Batch>> {
        let parameters = self.space.active(self.basis).len();
        let each = self.space.posed.blocks.iter().zip(densities).zip(0..);
        let batch = |((block, own), number): ((_, &Vec<_>), _)| {
            self.block(
                block,
                own,
                &|stratum| self.count(block, stratum, parameters),
                &rng.stream(number),
            )
        };
        each.map(batch).collect()
    }

    /// How many points a stratum gets, for so many parameters.
    fn count(&self, block: &Block, stratum: &Stratum, parameters: usize) -> usize {
        let posed = &self.space.posed;
        let (equations, count) = (posed.system.equations(), posed.variables());
        let wanted = self.oversampling * parameters as f64 / equations.max(posed.fields()) as f64;
        let interior = self.points.map_or(wanted.max(64.0), |points| points as f64);
        let surfaces = posed.blocks.iter().flat_map(|own| &own.strata).filter(|own| {
            matches!(own.region, Region::Part(_) | Region::Inner(..) | Region::Switch(_, true))
                && !own.is_graded
        });
        // A series has fewer functions on a face than inside, by its degree across that face.
        let across = match &stratum.region {
            Region::Start => posed.time.as_ref().map(|time| time.variable),
            Region::Part(part) => posed.system.domain.across(part),
            _ => None,
        };
        let degrees = &self.basis.degrees;
        let of_series = match across.and_then(|n| degrees.get(n)) {
            Some(&degree) => 1.6 / degree as f64,
            None => degrees.iter().min().map_or(0.0, |&degree| 4.0 / degree as f64),
        };
        let of_network = if count > 2 { 0.6 } else { 0.35 } / surfaces.count().max(2) as f64;
        let on_surface =
            interior * if self.basis.widths.is_empty() { of_series } else { of_network };
        let own = match &stratum.region {
            Region::Volume if stratum.is_graded => 0.25 * interior,
            Region::Volume if block.role == Role::Prior => interior / block.terms.len() as f64,
            Region::Volume => interior,
            Region::Walls | Region::Switch(_, false) => 0.12 * interior,
            Region::Line(point) if point.contains(&None) => 0.0,
            Region::Line(_) => return 1,
            Region::Start if count == 1 => return 1,
            _ if count == 1 => return 8,
            _ if stratum.is_graded => 0.5 * on_surface,
            _ => return block.points.unwrap_or((on_surface as usize).max(LEAST_POINTS)),
        };
        (own as usize).max(if self.points.is_some() && own == interior {
            1
        } else {
            2 * LEAST_POINTS
        })
    }

    /// The rows of one block, with `count` points for each stratum that counts in the window.
    pub fn block(
        &self,
        block: &Block,
        densities: &[Density],
        count: &dyn Fn(&Stratum) -> usize,
        rng: &Rng,
    ) -> Result<Batch> {
        let (posed, mut batch) = (&self.space.posed, Batch::default());
        let is_first = posed.time.as_ref().is_none_or(|time| time.legs[0][0] == self.window[0]);
        for ((stratum, density), number) in block.strata.iter().zip(densities).zip(0..) {
            let (mut found, mut tries) = (Vec::new(), 0);
            let kept = |mut all: Vec<(Vec<f64>, f64, Vec<f64>)>| -> Result<_> {
                if let Some(filter) = &block.filter {
                    let rows = Vec::from_iter(all.iter().map(|own| own.0.clone()));
                    let holds = at_level(&posed.system, 0.0, std::slice::from_ref(filter), &rows)?;
                    let mut holds = holds[0].iter();
                    all.retain(|_| holds.next() != Some(&0.0));
                }
                Ok(all)
            };
            if stratum.is_first.is_some_and(|own| own != is_first) {
            } else if let Region::Rows(rows) = &stratum.region {
                found = kept(rows.iter().map(|row| (row.clone(), 1.0, Vec::new())).collect())?;
            } else {
                let (map, wanted) = (Map::new(posed, stratum, self.window), count(stratum));
                let halton = Halton::new(map.dimensions, &mut rng.stream(number));
                while found.len() < wanted && tries < TRIES_PER_POINT * (found.len() + 25) {
                    let more =
                        (wanted - found.len()).max(if block.filter.is_some() { 64 } else { 1 });
                    let hits = (tries..tries + more).filter_map(|index| {
                        let mut cube = Vec::from_iter(
                            std::iter::repeat_with(halton.point(index)).take(map.dimensions),
                        );
                        let density = density.warp(&mut cube);
                        map.row(&cube).map(|(row, volume)| {
                            (row, volume / density, [cube, vec![density]].concat())
                        })
                    });
                    found.extend(kept(hits.collect())?);
                    tries += more;
                }
            }
            let (first, total) = (batch.shares.len(), found.iter().map(|own| own.1).sum::<f64>());
            let mut drawn = Drawn { rows: first..first + found.len(), ..Drawn::default() };
            for (mut row, share, mut cube) in found {
                row.resize(posed.variables() + block.given, 0.0);
                batch.rows.extend(row);
                batch.shares.push(stratum.share * share / total);
                drawn.hits += cube.pop().map_or(0.0, |density| 1.0 / (density * tries as f64));
                drawn.cubes.push(cube);
            }
            batch.strata.push(drawn);
        }
        Ok(batch)
    }
}

impl Batch {
    pub fn len(&self) -> usize {
        self.shares.len()
    }

    /// The rows of the first stratum, which for the equations is the volume.
    pub fn first(&self) -> Range<usize> {
        self.strata[0].rows.clone()
    }

    /// Gives no weight to each row at which one of these `values` is not finite, and returns their
    /// share of the mean. Such a row becomes a copy of a sound one, since 0 times NaN is NaN.
    pub fn drop_lost(&mut self, values: &[f64]) -> f64 {
        let Some(terms) = values.len().checked_div(self.len()) else { return 0.0 };
        let is_sound =
            Vec::from_iter(values.chunks(terms).map(|own| own.iter().all(|x| x.is_finite())));
        let Some(sound) = is_sound.iter().position(|own| *own) else { return 1.0 };
        let (width, mut lost) = (self.rows.len() / self.len(), 0.0);
        for row in (0..self.len()).filter(|&row| !is_sound[row]) {
            self.rows.copy_within(sound * width..(sound + 1) * width, row * width);
            lost += std::mem::take(&mut self.shares[row]);
        }
        lost
    }

    /// New densities, under which this `share` of the points follows a mixture of `importances`. Each
    /// has its part in the mixture, and some numbers for each row.
    pub fn adapted(&self, importances: &[(f64, &[f64])], share: f64) -> Vec<Density> {
        let of_stratum = |Drawn { rows, cubes, hits }: &Drawn| {
            let mut samples = Vec::from_iter(cubes.iter().map(|cube| (&cube[..], 0.0)));
            for (part, values) in importances.iter().filter(|_| !rows.is_empty()) {
                let per_row = values.len() / self.len();
                let own = &values[rows.start * per_row..rows.end * per_row];
                let factor = share * part / own.iter().sum::<f64>();
                for (sample, own) in samples.iter_mut().zip(own.chunks(per_row)) {
                    sample.1 +=
                        if factor.is_finite() { factor * own.iter().sum::<f64>() } else { 0.0 };
                }
            }
            Density::fitted(&mut samples, (1.0 - share) / hits.max(1e-6))
        };
        self.strata.iter().map(of_stratum).collect()
    }
}
