//! A part of a domain's boundary, as a map from a unit cube.

use std::collections::BTreeSet;

use tritonia_core::Rng;

use super::cloud::MeshPoints;
use super::patch::Patch;
use super::{Domain, Halton, Solid, Variable};

/// The step to each side of a surface that tells inside from outside, as a share of each range.
const STEP: f64 = 1e-9;

pub(in crate::pde) struct Surface<'a> {
    domain: &'a Domain,
    pieces: Pieces<'a>,
    /// Whether it is where the domain lies on both sides, instead of just one.
    is_inner: bool,
}

enum Pieces<'a> {
    /// With the area before each, and of all.
    Patches(Vec<Patch<'a>>, Vec<f64>),
    Nodes(&'a MeshPoints, Vec<usize>),
}

impl Variable {
    /// A step that leaves a surface, whatever the rounding.
    pub fn step(&self) -> f64 {
        (STEP * self.width()).max(16.0 * f64::EPSILON * self.low.abs().max(self.high.abs()))
    }
}

impl Domain {
    /// `part` has passed [`Domain::check_part`].
    pub fn surface(&self, part: &str) -> Surface<'_> {
        match self.nodes.as_ref().filter(|nodes| nodes.part_names().any(|name| name == part)) {
            Some(nodes) => self.of_nodes(nodes, Some(part)),
            None => {
                self.of_patches(self.patches().filter(|own| own.is_named(part, self)).collect())
            }
        }
    }

    /// The surfaces of the shapes or of the cloud, and the faces of the ranges across their variables.
    pub fn walls(&self) -> Surface<'_> {
        let spanned = self.spanned();
        let is_wall = |patch: &Patch| patch.across().is_none_or(|axis| spanned.contains(&axis));
        match self.nodes.as_ref().filter(|nodes| nodes.part_names().next().is_some()) {
            Some(nodes) => self.of_nodes(nodes, None),
            None => self.of_patches(self.patches().filter(is_wall).collect()),
        }
    }

    fn of_nodes<'a>(&'a self, nodes: &'a MeshPoints, part: Option<&str>) -> Surface<'a> {
        let pieces = Pieces::Nodes(nodes, nodes.between.nodes_of(part));
        Surface { domain: self, pieces, is_inner: false }
    }

    fn of_patches<'a>(&'a self, patches: Vec<Patch<'a>>) -> Surface<'a> {
        let mut total = 0.0;
        let ends = patches.iter().map(|patch| {
            total += patch.area(&self.variables);
            total
        });
        let ends = [0.0].into_iter().chain(ends).collect();
        Surface { domain: self, pieces: Pieces::Patches(patches, ends), is_inner: false }
    }

    /// Whether a part lies within the domain, and nowhere on its boundary.
    pub fn is_inner(&self, part: &str) -> bool {
        let halton = &Halton::new(self.variables.len() + 3, &mut Rng::new(0));
        let has_points =
            |surface: Surface| (0..1024).any(|n| surface.point(halton.point(n)).is_some());
        !has_points(self.surface(part)) && has_points(self.surface(part).inner())
    }

    /// A name for each patch, or for each part of a cloud.
    pub fn smallest_parts(&self) -> BTreeSet<String> {
        let spanned = if self.is_cloud() { self.spanned() } else { Vec::new() };
        let patches =
            self.patches().filter(|own| own.across().is_none_or(|axis| !spanned.contains(&axis)));
        let tags = self.nodes.iter().flat_map(|nodes| nodes.part_names().cloned());
        patches.filter_map(|own| own.names(&self.variables).pop()).chain(tags).collect()
    }

    /// Whether a row of the part `own` also lies on the part `named`.
    pub fn shares_place(&self, named: &str, own: &str, row: &[f64]) -> bool {
        let sides = [-1.0, 1.0].map(|side| self.stepped(row, side));
        let is_crossed = |patch: &Patch| match patch.face() {
            Some((axis, at)) => (sides[0][axis] - at) * (sides[1][axis] - at) < 0.0,
            None => {
                patch.solid.contains(&sides[0]) != patch.solid.contains(&sides[1])
                    && patch.passes(&sides)
            }
        };
        named == own
            || self.patches().any(|patch| patch.is_named(named, self) && is_crossed(&patch))
    }

    /// The variable that is constant on a part, if that is a face of the ranges.
    pub fn across(&self, part: &str) -> Option<usize> {
        self.ranges.patches().find(|own| own.is_named(part, self))?.across()
    }

    /// A row of a solid's surface with its normal turned outwards, if the domain lies on just one side
    /// of it, or for one that `is_inner` on both.
    pub(super) fn oriented(
        &self,
        mut row: Vec<f64>,
        solid: &Solid,
        is_inner: bool,
    ) -> Option<Vec<f64>> {
        let sides = [-1.0, 1.0].map(|side| self.stepped(&row, side));
        let points_out = match sides.each_ref().map(|side| self.contains(side)) {
            [true, true] if is_inner => solid.contains(&sides[0]),
            [behind, ahead] if behind != ahead && !is_inner => behind,
            _ => return None,
        };
        if !points_out {
            row[self.variables.len()..].iter_mut().for_each(|n| *n = -*n);
        }
        Some(row)
    }

    /// A row of a surface, moved by so many small steps along its normal.
    pub fn stepped(&self, row: &[f64], steps: f64) -> Vec<f64> {
        let (point, normal) = row.split_at(self.variables.len());
        let moved = point.iter().zip(normal).zip(&self.variables);
        moved.map(|((x, n), variable)| x + steps * n * variable.step()).collect()
    }
}

impl Surface<'_> {
    /// Where the domain lies on both sides. The normal then points out of the shape.
    pub fn inner(self) -> Self {
        Self { is_inner: true, ..self }
    }

    /// How many fractions pick a point.
    pub fn dimensions(&self) -> usize {
        let count = self.domain.variables.len();
        match &self.pieces {
            Pieces::Patches(patches, _) => {
                patches.iter().map(|patch| patch.dimensions(count)).max().unwrap_or(0).max(1)
            }
            Pieces::Nodes(nodes, _) => 3 + count - nodes.axes.len(),
        }
    }

    /// The variables and then the outward normal, unless that place is not on the boundary.
    pub fn point(&self, mut fraction: impl FnMut() -> f64) -> Option<Vec<f64>> {
        let (patches, ends) = match &self.pieces {
            Pieces::Patches(patches, ends) => (patches, ends),
            Pieces::Nodes(nodes, own) => {
                let [point, normal] =
                    nodes.between.on_surface(own, [(); 3].map(|()| fraction()))?;
                let own = nodes.axes.iter().zip(point).zip(normal);
                let own = Vec::from_iter(own.map(|((&axis, x), normal)| (axis, x, normal)));
                return Some(self.completed(&own, fraction));
            }
        };
        // The first coordinate runs along all patches in a row, so each is covered evenly.
        let run = fraction() * ends[patches.len()];
        let patch = ends[1..].partition_point(|&end| end <= run).min(patches.len().checked_sub(1)?);
        let mut first = Some((run - ends[patch]) / (ends[patch + 1] - ends[patch]));
        let mut fraction = || first.take().unwrap_or_else(&mut fraction);
        let row = self.completed(&patches[patch].place(&mut fraction), fraction);
        self.domain.oriented(row, patches[patch].solid, self.is_inner)
    }

    /// A row with these coordinates and parts of the normal, and the other variables drawn.
    fn completed(&self, own: &[(usize, f64, f64)], mut fraction: impl FnMut() -> f64) -> Vec<f64> {
        let on_axis = |(axis, variable): (usize, &Variable)| {
            let found = own.iter().find(|(own, ..)| *own == axis);
            found.map_or_else(|| (variable.at(fraction()), 0.0), |&(_, x, normal)| (x, normal))
        };
        let (mut point, normal): (Vec<_>, Vec<_>) =
            self.domain.variables.iter().enumerate().map(on_axis).unzip();
        point.extend(normal);
        point
    }
}
