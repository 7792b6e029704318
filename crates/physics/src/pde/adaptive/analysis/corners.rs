//! Corners and edges at which a solution is singular: those that point into the domain, and those
//! where two conditions disagree.

use tritonia_core::{Result, Tensor};

use super::conflicts::{Conditions, with_outputs};
use super::edges::{Edge, edges};
use super::{Block, Time, spread_over};
use crate::pde::domain::Variable;
use crate::pde::statistics::dot;
use crate::pde::system::System;

/// Each adds inputs to the network, and takes points.
const MOST_CORNERS: usize = 12;
/// The radius within which a corner rules, as a share of the body's size.
const RADIUS: f64 = 0.25;
/// The square of that radius, in diffusivity times the radius in time.
const DIFFUSION: f64 = 10.0;
/// Faces of the ranges are paired only up to so many variables.
const MOST_VARIABLES: usize = 4;

#[derive(Clone)]
pub(in crate::pde::adaptive) struct Corner {
    origin: Vec<f64>,
    /// Each of two coordinates, in radii, as a linear function of the offset from the origin.
    across: [Vec<f64>; 2],
    /// The same along an edge that ends, and where it does.
    along: Option<(Vec<f64>, f64)>,
    /// Whether the second coordinate is the time of a diffusion, which goes as a length squared.
    is_parabolic: bool,
    /// Whether the fields jump there.
    pub is_conflict: bool,
}

impl Corner {
    fn offsets(&self, point: &[f64]) -> Vec<f64> {
        point.iter().zip(&self.origin).map(|(x, origin)| x - origin).collect()
    }

    /// The distance of a point, in radii.
    pub fn nearness(&self, point: &[f64]) -> f64 {
        let offsets = self.offsets(point);
        let [a, b] = self.across.each_ref().map(|own| dot(own, &offsets));
        let beyond = self.along.as_ref().map_or(0.0, |(own, end)| dot(own, &offsets).abs() - end);
        (a * a + if self.is_parabolic { b.abs() } else { b * b } + beyond.max(0.0).powi(4)).sqrt()
    }

    /// Moves a point to this share of its distance. One on a face stays on it.
    pub fn contract(&self, point: &mut [f64], share: f64) {
        let offsets = self.offsets(point);
        let shares = [share, if self.is_parabolic { share * share } else { share }];
        for (own, share) in self.across.iter().zip(shares) {
            let step = (share - 1.0) * dot(own, &offsets) / dot(own, own);
            point.iter_mut().zip(own).for_each(|(x, own)| *x += step * own);
        }
    }

    /// A row of a face, moved all but into the corner: to the middle of an edge that ends, and to this
    /// share of the ranges that the corner runs along. It is `None` for a face across one of those.
    pub(super) fn closest(
        &self,
        row: &[f64],
        variables: &[Variable],
        share: f64,
    ) -> Option<Vec<f64>> {
        let mut row = row.to_vec();
        self.contract(&mut row, 1e-7);
        if let Some((along, _)) = &self.along {
            let step = dot(along, &self.offsets(&row)) / dot(along, along);
            row.iter_mut().zip(along).for_each(|(x, own)| *x -= step * own);
        }
        let is_along = |n: usize| self.along.as_ref().is_some_and(|own| own.0[n] != 0.0);
        let free =
            Vec::from_iter((0..variables.len()).filter(|&n| !self.crosses(n) && !is_along(n)));
        free.iter().for_each(|&n| row[n] = variables[n].at(share));
        free.iter().all(|&n| row[variables.len() + n] == 0.0).then_some(row)
    }

    pub(super) fn lies_at(&self, variable: usize, value: f64) -> bool {
        (self.origin[variable] - value).abs() * self.across[1][variable].abs() < 1e-6
    }

    /// The corner of space and `time` on the face that this row lies on, if that is parallel to its own.
    pub(super) fn facing(&self, row: &[f64], time: usize) -> Self {
        let (mut other, count) = (self.clone(), self.origin.len());
        (0..count)
            .filter(|&n| n != time && self.crosses(n) && row[count + n] != 0.0)
            .for_each(|n| other.origin[n] = row[n]);
        other
    }

    /// Shortens one radius, so that the length is about what diffusion covers in the time.
    fn diffusing(mut self, system: &System) -> Result<Self> {
        let variables = &system.domain.variables;
        let middle = Vec::from_iter((0..variables.len()).map(|n| {
            if self.crosses(n) {
                self.origin[n] + 1e-9 / (self.across[0][n] + self.across[1][n])
            } else {
                variables[n].at(0.5)
            }
        }));
        let trees = Vec::from_iter(system.groups[0].terms.iter().map(|term| term.residual.clone()));
        let response = |coordinate: usize, height: f64| {
            let outputs = |columns: &[Tensor]| {
                let own =
                    self.linear(&self.across[coordinate], columns).pow(2.0 - coordinate as f64)
                        * height;
                Ok(Tensor::concat(&vec![own; system.fields.len()], 1))
            };
            with_outputs(system, &outputs, &trees, std::slice::from_ref(&middle))
                .map(|own| own.concat())
        };
        let (rest, bent, rising) = (response(0, 0.0)?, response(0, 0.5)?, response(1, 1.0)?);
        let ratios = rest
            .iter()
            .zip(bent)
            .zip(rising)
            .map(|((rest, bent), rising)| ((bent - rest) / (rising - rest)).abs());
        let ratio = ratios
            .into_iter()
            .find(|own| own.is_normal())
            .map_or(1.0, |own| (DIFFUSION * own).clamp(1e-6, 1e6));
        let (coordinate, factor) = if ratio < 1.0 { (0, ratio.sqrt().recip()) } else { (1, ratio) };
        self.across[coordinate].iter_mut().for_each(|own| *own *= factor);
        Ok(self)
    }

    /// About the wave number along a variable, at a point this near.
    pub fn wave_number(&self, variable: usize, nearness: f64) -> f64 {
        self.across[0][variable].hypot(self.across[1][variable])
            / nearness.powi(self.power_of(variable))
    }

    fn linear(&self, weights: &[f64], columns: &[Tensor]) -> Tensor {
        let terms = columns.iter().zip(&self.origin).zip(weights).filter(|(_, w)| **w != 0.0);
        terms.fold(columns[0].zeros_like(), |sum, ((x, origin), w)| sum + (x - *origin) * *w)
    }

    /// Whether its coordinates use this variable.
    fn crosses(&self, variable: usize) -> bool {
        self.across.iter().any(|own| own[variable].abs() > 1e-9 * dot(own, own).sqrt())
    }

    /// The power of the distance that this variable goes as.
    fn power_of(&self, variable: usize) -> i32 {
        if self.is_parabolic && self.across[1][variable] != 0.0 { 2 } else { 1 }
    }

    /// Three inputs from which a network can build the singular part: a cube root of the distance,
    /// and the direction, which is scaled by that root where the fields are continuous.
    pub fn features(&self, columns: &[Tensor]) -> [Tensor; 3] {
        let linear = |weights: &[f64]| self.linear(weights, columns);
        let [a, b] = self.across.each_ref().map(|own| linear(own));
        let mut square = a.square() + if self.is_parabolic { b.abs() } else { b.square() } + 1e-24;
        if let Some((own, end)) = &self.along {
            square += (linear(own).abs() - *end).maximum(0.0).pow(4.0);
        }
        let logarithm = square.log();
        let power = |exponent: f64| (&logarithm * (0.5 * exponent)).exp();
        let rest = if self.is_conflict { 0.0 } else { 1.0 / 3.0 };
        let second = if self.is_parabolic { rest - 2.0 } else { rest - 1.0 };
        [a * power(rest - 1.0), b * power(second), power(1.0 / 3.0) - 1.0]
    }

    /// `axes` are the variables of the edge's coordinates.
    fn of_edge(edge: &Edge, axes: &[usize], count: usize, size: f64) -> Self {
        let radius = (RADIUS * size).min(0.7 * edge.reach);
        let placed = |own: &[f64], factor: f64| {
            let at = |n| axes.iter().position(|&axis| axis == n).map_or(0.0, |at| own[at] * factor);
            Vec::from_iter((0..count).map(at))
        };
        Self {
            origin: placed(&edge.origin, 1.0),
            across: edge.across.each_ref().map(|own| placed(own, radius.recip())),
            along: edge
                .along
                .as_ref()
                .map(|(own, end)| (placed(own, radius.recip()), end / radius)),
            is_parabolic: false,
            is_conflict: false,
        }
    }
}

pub(super) fn find(system: &System, time: Option<&Time>, blocks: &[Block]) -> Result<Vec<Corner>> {
    let (domain, mut candidates) = (&system.domain, Vec::new());
    let (variables, axes) = (&domain.variables, domain.spanned());
    let count = variables.len();
    if let 2 | 3 = axes.len() {
        let rows = spread_over(&domain.walls(), 6000);
        let own = |row: &[f64]| Vec::from_iter(axes.iter().map(|&axis| row[axis]));
        let samples = Vec::from_iter(rows.iter().map(|row| [own(row), own(&row[count..])]));
        let size = axes.iter().map(|&axis| variables[axis].width()).fold(0.0, f64::max);
        let each = |edge: &Edge| (Corner::of_edge(edge, &axes, count, size), edge.is_concave);
        candidates.extend(edges(&samples, size).iter().map(each));
    }
    let order =
        |by| system.groups[0].terms.iter().filter_map(|own| own.residual.order_by(by)).max();
    let is_diffusion = |[a, b]: [usize; 2]| order(a) >= Some(2) && order(b) == Some(1);
    let pairs = (0..count).flat_map(|b| (0..b).map(move |a| [a, b]));
    for mut pair in pairs.filter(|_| count <= MOST_VARIABLES) {
        if pair.iter().any(|&n| variables[n].is_periodic) || pair.iter().all(|n| axes.contains(n)) {
            continue;
        }
        pair.sort_by_key(|&n| std::cmp::Reverse(order(n)));
        let is_parabolic = is_diffusion(pair);
        let has_time = is_parabolic || time.is_some_and(|time| pair.contains(&time.variable));
        let widths = pair.map(|n| variables[n].width());
        // Two lengths are measured alike, unless their ranges show them to be in different units.
        let are_alike = !has_time && (0.02..50.0).contains(&(widths[0] / widths[1]));
        let radii =
            widths.map(|own| RADIUS * if are_alike { widths[0].min(widths[1]) } else { own });
        for ends in [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]] {
            let (mut origin, mut across) = (vec![0.0; count], [(); 2].map(|()| vec![0.0; count]));
            for n in 0..2 {
                origin[pair[n]] = variables[pair[n]].at(ends[n]);
                across[n][pair[n]] = (1.0 - 2.0 * ends[n]) / radii[n];
            }
            candidates.push((
                Corner { origin, across, along: None, is_parabolic, is_conflict: false },
                false,
            ));
        }
    }
    let (conditions, mut all) = (Conditions::new(system, blocks)?, Vec::new());
    for (mut corner, is_concave) in candidates {
        corner.is_conflict = conditions.values_differ(&corner)?;
        let time = (0..count).find(|&n| corner.power_of(n) == 2);
        if corner.is_conflict
            || is_concave
            || time.map_or(Ok(false), |n| conditions.start_breaks(&corner, n))?
        {
            all.push(if corner.is_parabolic { corner.diffusing(system)? } else { corner });
        }
    }
    all.truncate(MOST_CORNERS);
    Ok(all)
}
