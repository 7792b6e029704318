//! Corners and edges at which a solution is singular: those that point into the domain, and those
//! where two conditions disagree.

use tritonia_core::{Result, Tensor};

use super::edges::{Edge, edges};
use super::{Block, Region, Time, at_level, spread_over};
use crate::pde::statistics::dot;
use crate::pde::system::System;

/// Each adds inputs to the network, and takes points.
const MOST_CORNERS: usize = 12;
/// The radius within which a corner rules, as a share of the body's size.
const RADIUS: f64 = 0.25;
/// Conditions disagree if they differ by this share of the range of their values.
const LEAST_CONFLICT: f64 = 5e-3;
/// Faces of the ranges are paired only up to so many variables.
const MOST_VARIABLES: usize = 4;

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

    /// Whether its coordinates use this variable.
    pub fn crosses(&self, variable: usize) -> bool {
        self.across.iter().any(|own| own[variable].abs() > 1e-9 * dot(own, own).sqrt())
    }

    /// The power of the distance that this variable goes as.
    pub fn power_of(&self, variable: usize) -> i32 {
        if self.is_parabolic && self.across[1][variable] != 0.0 { 2 } else { 1 }
    }

    /// Three inputs from which a network can build the singular part: a cube root of the distance,
    /// and the direction, which is scaled by that root where the fields are continuous.
    pub fn features(&self, columns: &[Tensor]) -> [Tensor; 3] {
        let linear = |weights: &[f64]| {
            let terms = columns.iter().zip(&self.origin).zip(weights).filter(|(_, w)| **w != 0.0);
            terms.fold(columns[0].zeros_like(), |sum, ((x, origin), w)| sum + (x - *origin) * *w)
        };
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
    let (values, mut all) = (boundary_values(system, blocks)?, Vec::new());
    for (corner, is_concave) in candidates {
        let is_conflict = disagree(system, &values, &corner)?;
        all.extend((is_conflict || is_concave).then_some(Corner { is_conflict, ..corner }));
    }
    all.truncate(MOST_CORNERS);
    Ok(all)
}

/// A condition that gives the value of one field, with points at which it holds.
struct Dirichlet<'a> {
    block: &'a Block,
    term: usize,
    field: usize,
    rows: Vec<Vec<f64>>,
    /// The least and the most that it gives.
    range: [f64; 2],
}

impl Dirichlet<'_> {
    /// The output that meets it at each of these rows, where it holds.
    fn values(&self, system: &System, rows: &[Vec<f64>]) -> Result<Vec<f64>> {
        let own = [self.block.terms[self.term].residual.clone()];
        let trees = Vec::from_iter(own.into_iter().chain(self.block.filter.clone()));
        let [zero, one] = [0.0, 1.0].map(|level| at_level(system, level, &trees, rows));
        let (zero, one) = (zero?, one?);
        let holds = |&n: &usize| zero.get(1).is_none_or(|filter| filter[n] != 0.0);
        let values = (0..rows.len()).filter(holds).map(|n| zero[0][n] / (zero[0][n] - one[0][n]));
        Ok(values.filter(|value| value.is_finite()).collect())
    }
}

fn span(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::MAX, f64::MIN], |[low, high], x| [low.min(x), high.max(x)])
}

fn boundary_values<'a>(system: &System, blocks: &'a [Block]) -> Result<Vec<Dirichlet<'a>>> {
    let mut all = Vec::new();
    for block in blocks.iter().filter(|_| system.domain.variables.len() > 1) {
        let parts = block.strata.iter().filter_map(|stratum| match &stratum.region {
            Region::Part(part) => Some(spread_over(&system.domain.surface(part), 1024)),
            _ => None,
        });
        let rows = Vec::from_iter(parts.flatten());
        for (term, tree) in block.terms.iter().map(|own| &own.residual).enumerate() {
            let fields = (0..system.fields.len()).filter(|&n| tree.order_in(n, None).is_some());
            if let [field] = Vec::from_iter(fields)[..]
                && tree.network_order() == Some(0)
                && !tree.is_nonlocal()
            {
                let own = Dirichlet { block, term, field, rows: rows.clone(), range: [0.0; 2] };
                all.push(Dirichlet { range: span(own.values(system, &rows)?), ..own });
            }
        }
    }
    Ok(all)
}

/// Whether the values of a field differ as the faces of a corner approach it.
fn disagree(system: &System, all: &[Dirichlet], corner: &Corner) -> Result<bool> {
    let variables = &system.domain.variables;
    for (field, share) in (0..system.fields.len()).flat_map(|n| [(n, 0.31), (n, 0.58)]) {
        let (own, mut values) = (all.iter().filter(|own| own.field == field), Vec::new());
        for condition in own.clone() {
            let near = condition.rows.iter().filter(|row| corner.nearness(row) < 0.5);
            let rows = near.map(|row| {
                let mut row = row.clone();
                corner.contract(&mut row, 1e-7);
                // All must be compared at one place along an edge.
                if let Some((along, _)) = &corner.along {
                    let step = dot(along, &corner.offsets(&row)) / dot(along, along);
                    row.iter_mut().zip(along).for_each(|(x, own)| *x -= step * own);
                }
                let is_along = |n: usize| corner.along.as_ref().is_some_and(|own| own.0[n] != 0.0);
                let free = Vec::from_iter(
                    (0..variables.len()).filter(|&n| !corner.crosses(n) && !is_along(n)),
                );
                free.iter().for_each(|&n| row[n] = variables[n].at(share));
                free.iter().all(|&n| row[variables.len() + n] == 0.0).then_some(row)
            });
            values.extend(condition.values(system, &Vec::from_iter(rows.flatten().take(64)))?);
        }
        let ([low, high], [least, most]) = (span(values), span(own.flat_map(|own| own.range)));
        if high - low > LEAST_CONFLICT * (most - least) + 1e-9 * high.abs() && most > least {
            return Ok(true);
        }
    }
    Ok(false)
}
