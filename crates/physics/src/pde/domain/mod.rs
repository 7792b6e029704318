//! Where a problem holds, and points drawn inside it and on its boundary.

mod between;
mod cloud;
mod halton;
mod hull;
mod nearest;
mod patch;
mod quadrature;
mod shape;
mod surface;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use cloud::Cloud;
use cloud::MeshPoints;
pub(super) use halton::Halton;
pub use shape::Shape;
pub(super) use surface::Surface;
use tritonia_core::{DType, Result, Rng, Tensor, bail, checked, ensure};
use tritonia_io::spelling::hint;

use super::Text;
use patch::Patch;
pub(super) use quadrature::Nodes;
pub(super) use shape::Solid;

/// Points that were written with six digits may lie this share beyond a range.
const ROUNDING: f64 = 1e-5;

#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub name: Text,
    pub low: f64,
    pub high: f64,
    pub is_periodic: bool,
}

impl Variable {
    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    /// Maps the range to -1..1.
    pub fn scaled(&self, x: &Tensor) -> Tensor {
        (x - self.at(0.5)) * (2.0 / self.width())
    }

    /// Maps the range to 0..1.
    pub fn share(&self, x: f64) -> f64 {
        (x - self.low) / self.width()
    }

    pub fn at(&self, fraction: f64) -> f64 {
        self.low + fraction * self.width()
    }
}

/// Rejection sampling: `None` is a rejected try. A point is the variables, and on a boundary then
/// the outward normal. The iterator ends only if there are no more points.
pub(super) type Draws<'a> = Box<dyn Iterator<Item = Option<Vec<f64>>> + 'a>;

#[derive(Debug)]
pub(super) struct Domain {
    pub variables: Vec<Variable>,
    ranges: Solid,
    /// Each adds to those before it if it is paired with true, and is cut out of them otherwise.
    solids: Vec<(Solid, bool)>,
    nodes: Option<MeshPoints>,
}

impl Domain {
    pub fn new(
        variables: &[Variable],
        shapes: &[(Shape, bool)],
        cloud: Option<&Cloud>,
    ) -> Result<Self> {
        ensure!(!variables.is_empty(), "the problem has no variables");
        ensure!(shapes.is_empty() || cloud.is_none(), "a domain is shapes or points, not both");
        for variable @ Variable { name, low, high, .. } in variables {
            if !(low < high && variable.width().is_finite()) {
                let fault = format!(
                    "the range of `{name}` must rise and be finite, not go from {low} to {high}"
                );
                return Err(name.error(fault));
            }
        }
        let solids =
            shapes.iter().map(|(shape, adds)| Ok((shape.placed(variables, *adds)?, *adds)));
        Ok(Self {
            variables: variables.to_vec(),
            ranges: Solid::of_ranges(variables),
            solids: solids.collect::<Result<_>>()?,
            nodes: cloud.map(|cloud| cloud.placed(variables)).transpose()?,
        })
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        let last = self.solids.iter().rfind(|(solid, _)| solid.contains(point));
        let starts_full = self.solids.first().is_none_or(|(_, adds)| !adds);
        self.ranges.contains(point)
            && last.map_or(starts_full, |(_, adds)| *adds)
            && self.nodes.as_ref().is_none_or(|nodes| nodes.contains(point, &self.variables))
    }

    pub fn interior(&self, rng: &mut Rng) -> Draws<'_> {
        if let Some(nodes) = &self.nodes {
            return nodes.draws(None, &self.variables, rng);
        }
        let halton = Halton::new(self.variables.len(), rng);
        Box::new((0..).map(move |index| {
            let mut fraction = halton.point(index);
            let point: Vec<_> = self.variables.iter().map(|range| range.at(fraction())).collect();
            (self.solids.is_empty() || self.contains(&point)).then_some(point)
        }))
    }

    fn patches(&self) -> impl Iterator<Item = Patch<'_>> {
        let solids = self.solids.iter().map(|(solid, _)| solid);
        [&self.ranges].into_iter().chain(solids).flat_map(Solid::patches)
    }

    /// Fails unless `part` names a part of the boundary, with normals if they are needed.
    pub fn check_part(&self, part: &Text, needs_normals: bool) -> Result<()> {
        let mut known: BTreeSet<_> =
            self.patches().flat_map(|p| p.names(&self.variables)).collect();
        known.extend(self.nodes.iter().flat_map(MeshPoints::part_names).cloned());
        if !known.contains(part.as_str()) {
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            let hint = hint(part.as_str(), &known, "parts");
            return Err(part.error(format_args!("the boundary has no part `{part}`: {hint}")));
        }
        let lacking = self.nodes.iter().find_map(|nodes| nodes.without_normal(part.as_str()));
        match lacking.filter(|_| needs_normals) {
            Some(point) => Err(part.error(format_args!(
                "the condition uses the normal, but the point {point:?} of `{part}` has none"
            ))),
            None => Ok(()),
        }
    }

    /// `part` has passed [`Domain::check_part`].
    pub fn boundary(&self, part: &str, rng: &mut Rng) -> Draws<'_> {
        if let Some(nodes) = &self.nodes
            && nodes.part_names().any(|name| name == part)
        {
            return nodes.draws(Some(part), &self.variables, rng);
        }
        let surface =
            if self.is_inner(part) { self.surface(part).inner() } else { self.surface(part) };
        let halton = Halton::new(self.variables.len() + 2, rng);
        let draws = (0..).map(move |index| surface.point(halton.point(index)));
        if self.variables.len() > 1 {
            return Box::new(draws);
        }
        // With one variable, a part is at most the two ends of each interval.
        let mut ends: Vec<_> = draws.take(16 * (self.solids.len() + 1)).flatten().collect();
        ends.sort_by(|a, b| a[0].total_cmp(&b[0]));
        ends.dedup();
        Box::new(ends.into_iter().map(Some))
    }

    /// A point of the interior that these fractions pick, one for each variable and one more.
    pub fn inside(&self, fractions: &[f64]) -> Option<Vec<f64>> {
        let point = self.variables.iter().zip(fractions).map(|(range, &share)| range.at(share));
        let mut point = Vec::from_iter(point);
        match self.nodes.as_ref().filter(|nodes| !nodes.between.has_sides) {
            Some(MeshPoints { axes, between, .. }) => {
                let own = between.inside([fractions[axes[0]], fractions[point.len()]]);
                axes.iter().zip(own).for_each(|(&axis, x)| point[axis] = x);
                Some(point)
            }
            None => (self.is_box() || self.contains(&point)).then_some(point),
        }
    }

    /// Whether [`Domain::inside`] uses its last fraction.
    pub fn lacks_sides(&self) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| !nodes.between.has_sides)
    }

    /// The variables that shapes or a cloud have coordinates in, in order.
    pub fn spanned(&self) -> Vec<usize> {
        let of_solids = self.solids.iter().flat_map(|(solid, _)| &solid.axes);
        let all = of_solids.chain(self.nodes.iter().flat_map(|nodes| &nodes.axes));
        BTreeSet::from_iter(all.copied()).into_iter().collect()
    }

    /// The shapes, each with whether it is added.
    pub fn solids(&self) -> &[(Solid, bool)] {
        &self.solids
    }

    /// Whether a point is in it, or so near that rounding or a coarse boundary may be why it is not.
    pub fn reaches(&self, point: &[f64], slack: f64) -> bool {
        let (axes, slack) = (self.spanned(), if self.is_cloud() { slack.max(2e-3) } else { slack });
        let each = self.variables.iter().zip(point).map(|(range, &x)| match range.share(x) {
            share if range.is_periodic => range.at(share.rem_euclid(1.0)),
            share if (-slack..=1.0 + slack).contains(&share) => x.clamp(range.low, range.high),
            _ => x,
        });
        let point = Vec::from_iter(each);
        let is_near = |code: usize| {
            let mut moved = point.clone();
            for (n, &axis) in axes.iter().take(3).enumerate() {
                moved[axis] += [0.0, -1.0, 1.0][code / 3usize.pow(n as u32) % 3]
                    * slack
                    * self.variables[axis].width();
            }
            self.contains(&moved)
        };
        (0..3usize.pow(axes.len().min(3) as u32)).any(is_near)
    }

    /// Whether it is known only by points.
    pub fn is_cloud(&self) -> bool {
        self.nodes.is_some()
    }

    /// Whether it is all of the box of the ranges.
    pub fn is_box(&self) -> bool {
        self.solids.is_empty() && !self.is_cloud()
    }

    /// As [`Domain::describe`], to three or four digits of each range.
    pub fn describe_roughly(&self, point: &[f64]) -> String {
        let rounded = self.variables.iter().zip(point).map(|(variable, x)| {
            let exponent = variable.width().log10().floor() - 3.0;
            let digits = (x / 10f64.powf(exponent)).round();
            format!("{digits}e{exponent}").parse().unwrap_or(*x) + 0.0
        });
        self.describe(&rounded.collect::<Vec<_>>())
    }

    /// `x = 0.5, t = 0`.
    pub fn describe(&self, point: &[f64]) -> String {
        let each = self.variables.iter().zip(point).map(|(own, x)| format!("{} = {x}", own.name));
        each.collect::<Vec<_>>().join(", ")
    }
}

/// The position of each of these names among the variables.
pub(super) fn positions(names: &[Text], variables: &[Variable]) -> Result<Vec<usize>> {
    let known: Vec<_> = variables.iter().map(|variable| variable.name.as_str()).collect();
    let mut found = Vec::new();
    for name in names {
        match known.iter().position(|known| *known == name.as_str()) {
            Some(axis) if !found.contains(&axis) => found.push(axis),
            Some(_) => return Err(name.error(format_args!("`{name}` is named twice"))),
            None => {
                let hint = hint(name.as_str(), &known, "variables");
                return Err(name.error(format_args!("`{name}` is not a variable: {hint}")));
            }
        }
    }
    Ok(found)
}

/// The elements of a tensor of any type.
pub(super) fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    checked(|| tensor.cast(DType::F64).to_vec())
}

/// The rows of `[points, variables]`, which must lie within the ranges.
pub(super) fn rows(points: &Tensor, variables: &[Variable]) -> Result<Vec<Vec<f64>>> {
    let (shape, count) = (points.shape(), variables.len());
    ensure!(
        matches!(shape[..], [rows, own] if own == count && rows * own > 0),
        "needs [points, {count}], not {shape:?}"
    );
    let rows: Vec<_> = values(points)?.chunks(count).map(<[f64]>::to_vec).collect();
    for (x, variable) in rows.iter().flat_map(|row| row.iter().zip(variables)) {
        let (Variable { name, low, high, .. }, slack) = (variable, ROUNDING * variable.width());
        if !(low - slack..=high + slack).contains(x) {
            bail!("{name} = {x} lies outside its range, {low} to {high}: are the units the same?");
        }
    }
    Ok(rows)
}
