//! Each stratum of a block, as a map from a unit cube to its rows within one window.

use std::f64::consts::PI;

use crate::pde::adaptive::analysis::{Interface, Posed, Region, Stratum};
use crate::pde::domain::Surface;
use crate::pde::statistics::dot;

/// How far points lie from a wall or an interface at most, as a share of each range.
const LAYER: f64 = 0.04;
/// Graded points come this near to a corner, in its radii.
const NEAREST: f64 = 1e-4;
/// In more variables, weights would be too uneven if points crowded towards every face.
const MOST_CROWDED: usize = 4;

pub(super) struct Map<'a> {
    posed: &'a Posed,
    stratum: &'a Stratum,
    window: [f64; 2],
    surface: Option<Surface<'a>>,
    /// The points of an interface that count in this window.
    found: Vec<&'a Vec<f64>>,
    /// Those that a shape or a cloud has coordinates in.
    spanned: Vec<usize>,
    pub dimensions: usize,
}

impl<'a> Map<'a> {
    pub fn new(posed: &'a Posed, stratum: &'a Stratum, window: [f64; 2]) -> Self {
        let (domain, count) = (&posed.system.domain, posed.variables());
        let surface = match &stratum.region {
            Region::Walls => Some(domain.walls()),
            Region::Part(part) => Some(domain.surface(part)),
            Region::Inner(part, _) => Some(domain.surface(part).inner()),
            _ => None,
        };
        let (mut found, mut spanned) = (Vec::new(), domain.spanned());
        if let Region::Switch(number, _) = stratum.region
            && let Interface::Switch(switch, points) = &posed.interfaces[number]
        {
            spanned.extend((0..count).filter(|&n| switch.side.uses_variable(n)));
            let time = posed.time.as_ref().map(|own| own.variable).filter(|n| spanned.contains(n));
            let is_within = |t: f64| (t - window[0]) * (t - window[1]) <= 0.0;
            found.extend(points.iter().filter(|row| time.is_none_or(|n| is_within(row[n]))));
        }
        let dimensions = usize::from(stratum.is_graded)
            + match (&stratum.region, &surface) {
                (Region::Walls | Region::Inner(_, false), Some(own)) => own.dimensions() + 1,
                (_, Some(own)) => own.dimensions(),
                (Region::Switch(..), _) => count + 2,
                (Region::Start, _) => count - 1 + usize::from(domain.lacks_sides()),
                _ => count + usize::from(domain.lacks_sides()),
            };
        Self { posed, stratum, window, surface, found, spanned, dimensions }
    }

    /// The variables and any normal, and the volume that a unit of the cube stands for there.
    pub fn row(&self, cube: &[f64]) -> Option<(Vec<f64>, f64)> {
        let (domain, count) = (&self.posed.system.domain, self.posed.variables());
        let (grade, cube) = cube.split_at(usize::from(self.stratum.is_graded));
        let (mut fractions, mut volume) = (cube.iter().copied(), 1.0);
        let mut row = match &self.stratum.region {
            Region::Volume | Region::Start => {
                let time = self.posed.time.as_ref().map(|time| time.variable);
                let is_start = |n| matches!(self.stratum.region, Region::Start) && time == Some(n);
                let shares = (0..=count).map(|n| match is_start(n) {
                    true => 0.0,
                    false => self.crowded(n, fractions.next().unwrap_or(0.5), &mut volume),
                });
                let mut point = domain.inside(&Vec::from_iter(shares))?;
                time.into_iter()
                    .for_each(|n| point[n] = self.placed(n, domain.variables[n].share(point[n])));
                point
            }
            Region::Line(point) => {
                let mut drawn = |n| {
                    self.placed(n, self.crowded(n, fractions.next().unwrap_or(0.5), &mut volume))
                };
                (0..count).map(|n| point[n].unwrap_or_else(|| drawn(n))).collect()
            }
            Region::Switch(_, is_on) => {
                let number = ((cube[0] * self.found.len() as f64) as usize)
                    .min(self.found.len().checked_sub(1)?);
                let mut row = self.found[number].clone();
                for n in (0..count).filter(|n| !self.spanned.contains(n)) {
                    row[n] = self.placed(n, self.crowded(n, cube[n + 2], &mut volume));
                }
                if *is_on { row } else { self.near(&row, 2.0 * cube[1] - 1.0)? }
            }
            region => {
                let mut row = self.surface.as_ref()?.point(|| fractions.next().unwrap_or(0.5))?;
                let is_drawn =
                    |n: usize, row: &[f64]| !self.spanned.contains(&n) && row[count + n] == 0.0;
                for n in Vec::from_iter((0..count).filter(|&n| is_drawn(n, &row))) {
                    let share = domain.variables[n].share(row[n]);
                    row[n] = self.placed(n, self.crowded(n, share, &mut volume));
                }
                let last = cube[cube.len() - 1];
                match region {
                    Region::Walls => self.near(&row, -last)?,
                    Region::Inner(_, false) => {
                        // Each side is a boundary of its own, whose normal points at the other.
                        let side = if last < 0.5 { -1.0 } else { 1.0 };
                        let normal = row[count..].iter().map(|n| -side * n);
                        domain.stepped(&row, side).into_iter().chain(normal).collect()
                    }
                    _ => row,
                }
            }
        };
        if let [grade] = grade {
            let corners = self.posed.corners.iter().map(|corner| (corner.nearness(&row), corner));
            let (_, corner) =
                corners.filter(|own| own.0 < 1.0).min_by(|a, b| a.0.total_cmp(&b.0))?;
            let before = row[..count].to_vec();
            corner.contract(&mut row[..count], NEAREST.powf(*grade));
            let steps = Vec::from_iter(before.iter().zip(&row).map(|(a, b)| a - b));
            let is_inside = match row.len() > count {
                // A face that does not reach the corner would be left.
                true => dot(&steps, &row[count..]).abs() <= 1e-3 * dot(&steps, &steps).sqrt(),
                false => domain.lacks_sides() || domain.contains(&row),
            };
            let time = self.posed.time.as_ref().map(|time| row[time.variable]);
            if !is_inside || time.is_some_and(|t| (t - self.window[0]) * (t - self.window[1]) > 0.0)
            {
                return None;
            }
        }
        Some((row, volume))
    }

    /// A point inside the domain, off a surface by the cube of `depth` times the thickest layer.
    fn near(&self, row: &[f64], depth: f64) -> Option<Vec<f64>> {
        let domain = &self.posed.system.domain;
        let steps = LAYER / 1e-9 * depth.powi(3) + depth.signum();
        let point = domain.stepped(row, steps);
        let time = self.posed.time.as_ref().map(|time| point[time.variable]);
        let is_within = time.is_none_or(|t| (t - self.window[0]) * (t - self.window[1]) <= 0.0);
        (is_within && (domain.lacks_sides() || domain.contains(&point))).then_some(point)
    }

    /// Crowds a fraction towards 0 and 1 as Chebyshev's nodes are. Polynomials need that, and a
    /// network could otherwise hide a thin layer next to a face.
    fn crowded(&self, variable: usize, fraction: f64, volume: &mut f64) -> f64 {
        let variables = &self.posed.system.domain.variables;
        let is_even = variables.get(variable).is_none_or(|own| own.is_periodic)
            || variables.len() > MOST_CROWDED
            || self.stratum.is_graded
            || self.spanned.contains(&variable);
        if is_even {
            return fraction;
        }
        *volume *= (PI * fraction).sin().max(1e-3);
        0.5 - 0.5 * (PI * fraction).cos()
    }

    /// The value at this share of a variable's range, or of the window if it is time.
    fn placed(&self, variable: usize, share: f64) -> f64 {
        match self.posed.time.as_ref().filter(|time| time.variable == variable) {
            Some(_) => self.window[0] + share * (self.window[1] - self.window[0]),
            None => self.posed.system.domain.variables[variable].at(share),
        }
    }
}
