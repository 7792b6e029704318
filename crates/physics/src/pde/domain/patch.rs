//! The pieces of a shape's surface, and points on them.

use std::f64::consts::{PI, TAU};

use super::shape::{Outline, Solid, edge};
use super::{Domain, Halton, Variable};

/// A face of a box, a sphere, or an edge of a polygon.
pub(in crate::pde) struct Patch<'a> {
    pub solid: &'a Solid,
    pub(super) number: usize,
}

impl Patch<'_> {
    /// The names that it goes by: that of its solid, and its own.
    pub fn names(&self, variables: &[Variable]) -> Vec<String> {
        let Solid { name, outline, axes } = self.solid;
        let own = match outline {
            Outline::Box { .. } => {
                let side = ["min", "max"][self.number % 2];
                format!("{}_{side}", variables[axes[self.number / 2]].name)
            }
            Outline::Ball { .. } => return vec![name.clone()],
            Outline::Polygon(_) => self.number.to_string(),
            Outline::Mesh(body) => {
                let known = |own: &String| {
                    if own.parse::<u64>().is_ok() { format!("{name}.{own}") } else { own.clone() }
                };
                return [name.clone()]
                    .into_iter()
                    .chain(body.groups(self.number).iter().map(known))
                    .collect();
            }
        };
        if name.is_empty() { vec![own] } else { vec![name.clone(), format!("{name}.{own}")] }
    }

    pub fn is_named(&self, part: &str, domain: &Domain) -> bool {
        self.names(&domain.variables).iter().any(|name| name == part)
    }

    /// The variable that is constant on a face of a box.
    pub fn across(&self) -> Option<usize> {
        self.face().map(|own| own.0)
    }

    /// That variable, and its value.
    pub fn face(&self) -> Option<(usize, f64)> {
        let Outline::Box { low, high } = &self.solid.outline else { return None };
        Some((self.solid.axes[self.number / 2], [low, high][self.number % 2][self.number / 2]))
    }

    /// Whether it passes between two points that its solid's surface does.
    pub fn passes(&self, points: &[Vec<f64>; 2]) -> bool {
        let [from, to] = points
            .each_ref()
            .map(|own| Vec::from_iter(self.solid.axes.iter().map(|&axis| own[axis])));
        match &self.solid.outline {
            Outline::Polygon(vertices) => {
                let [a, b] = edge(vertices, self.number);
                let side =
                    |at: &[f64]| (b[0] - a[0]) * (at[1] - a[1]) - (b[1] - a[1]) * (at[0] - a[0]);
                side(&from) * side(&to) <= 0.0
            }
            Outline::Mesh(body) => {
                body.crossings(&from, Some(self.number)) != body.crossings(&to, Some(self.number))
            }
            _ => true,
        }
    }

    /// How many fractions pick one of its points, among so many variables.
    pub fn dimensions(&self, variables: usize) -> usize {
        match (&self.solid.outline, self.solid.axes.len()) {
            (Outline::Ball { .. }, 1) => variables,
            (Outline::Ball { .. }, own @ 3..) => variables + own % 2,
            _ => variables - 1,
        }
    }

    /// Its area with each variable in units of its range, which is rough for a stretched sphere.
    pub fn area(&self, variables: &[Variable]) -> f64 {
        let Solid { outline, axes, .. } = self.solid;
        let relative = |axis: usize, length: f64| length / variables[axes[axis]].width();
        match outline {
            Outline::Box { low, high } => (0..axes.len())
                .filter(|&axis| axis != self.number / 2)
                .map(|axis| relative(axis, high[axis] - low[axis]))
                .product(),
            Outline::Ball { radius, .. } => {
                let radii: f64 = (0..axes.len()).map(|axis| relative(axis, *radius)).product();
                unit_sphere_area(axes.len()) * radii.powf(1.0 - 1.0 / axes.len() as f64)
            }
            Outline::Polygon(vertices) => {
                let [a, b] = edge(vertices, self.number);
                relative(0, b[0] - a[0]).hypot(relative(1, b[1] - a[1]))
            }
            Outline::Mesh(body) => {
                let unit: f64 = (0..axes.len()).map(|axis| relative(axis, 1.0)).product();
                body.area(self.number) * unit.powf(1.0 - 1.0 / axes.len() as f64)
            }
        }
    }

    /// Each variable of the solid, with its coordinate and its part of a unit normal, at the place
    /// that some numbers from 0 to 1 pick. The normal may point to either side.
    pub fn place(&self, mut fraction: impl FnMut() -> f64) -> Place {
        let Solid { outline, axes, .. } = self.solid;
        let along: Vec<_> = match outline {
            Outline::Box { low, high } => (0..axes.len())
                .map(|axis| match axis == self.number / 2 {
                    true => ([low, high][self.number % 2][axis], 1.0),
                    false => (low[axis] + fraction() * (high[axis] - low[axis]), 0.0),
                })
                .collect(),
            Outline::Ball { centre, radius } => {
                let normal = direction(axes.len(), fraction);
                centre.iter().zip(normal).map(|(centre, n)| (centre + radius * n, n)).collect()
            }
            Outline::Polygon(vertices) => {
                let ([a, b], share) = (edge(vertices, self.number), fraction());
                let (dx, dy) = (b[0] - a[0], b[1] - a[1]);
                let length = dx.hypot(dy);
                vec![(a[0] + share * dx, dy / length), (a[1] + share * dy, -dx / length)]
            }
            Outline::Mesh(body) => body.place(self.number, fraction),
        };
        axes.iter().zip(along).map(|(&axis, (x, normal))| (axis, x, normal)).collect()
    }

    /// Places, as [`Patch::place`] gives them, with the area that each stands for. `gauss` is a rule
    /// from 0 to 1, and a face of a box is not integrated along `time`.
    pub fn nodes(
        &self,
        time: Option<usize>,
        gauss: &[(f64, f64)],
        halton: &Halton,
    ) -> Vec<(Place, f64)> {
        let Solid { outline, axes, .. } = self.solid;
        let at = |fractions: &[f64]| {
            let mut fractions = fractions.iter().copied();
            self.place(|| fractions.next().unwrap_or(0.5))
        };
        let along = |length: f64| {
            gauss.iter().map(|(share, weight)| (at(&[*share]), weight * length)).collect()
        };
        match outline {
            Outline::Box { low, high } => {
                let mut all = vec![(Vec::new(), 1.0)];
                for own in (0..axes.len()).filter(|&own| own != self.number / 2) {
                    let (rule, length) = if Some(axes[own]) == time {
                        (&[(0.5, 1.0)][..], 1.0)
                    } else {
                        (gauss, high[own] - low[own])
                    };
                    let longer = |(shares, area): &(Vec<f64>, f64)| {
                        Vec::from_iter(rule.iter().map(|(share, weight)| {
                            ([shares, &[*share][..]].concat(), area * weight * length)
                        }))
                    };
                    all = all.iter().flat_map(longer).collect();
                }
                all.into_iter().map(|(shares, area)| (at(&shares), area)).collect()
            }
            Outline::Polygon(vertices) => {
                let [a, b] = edge(vertices, self.number);
                along((b[0] - a[0]).hypot(b[1] - a[1]))
            }
            Outline::Ball { radius, .. } if axes.len() == 2 => along(TAU * radius),
            Outline::Ball { radius, .. } => {
                let (count, area) = (
                    2 * gauss.len().pow(2),
                    unit_sphere_area(axes.len()) * radius.powi(axes.len() as i32 - 1),
                );
                (0..count)
                    .map(|index| (self.place(halton.point(index)), area / count as f64))
                    .collect()
            }
            Outline::Mesh(body) => {
                // Each corner leans one node towards itself, which is exact for quadratics.
                let lean = if axes.len() == 2 { 3f64.sqrt().recip() } else { 0.5 };
                let of_facet = |(corners, normal, area): (Vec<&[f64]>, Vec<f64>, f64)| {
                    let count = corners.len() as f64;
                    let x = |own: &[f64], n: usize| {
                        lean * own[n]
                            + (1.0 - lean) * corners.iter().map(|all| all[n]).sum::<f64>() / count
                    };
                    let node = |own: &&[f64]| {
                        (
                            (0..axes.len()).map(|n| (axes[n], x(own, n), normal[n])).collect(),
                            area / count,
                        )
                    };
                    Vec::from_iter(corners.iter().map(node))
                };
                body.facets(self.number).flat_map(of_facet).collect()
            }
        }
    }
}

/// Some variables, each with its coordinate and its part of a normal.
pub(super) type Place = Vec<(usize, f64, f64)>;

fn unit_sphere_area(dimensions: usize) -> f64 {
    match dimensions {
        1 => 2.0,
        2 => TAU,
        _ => 2.0 * PI * unit_sphere_area(dimensions - 2) / (dimensions - 2) as f64,
    }
}

/// A unit vector that is uniform on the sphere: normal draws, by Box and Muller, over their length.
fn direction(dimensions: usize, mut fraction: impl FnMut() -> f64) -> Vec<f64> {
    let mut draws = Vec::new();
    while draws.len() < dimensions {
        let (sine, cosine) = (TAU * fraction()).sin_cos();
        let length = if dimensions > 2 { (-2.0 * (-fraction()).ln_1p()).sqrt() } else { 1.0 };
        draws.extend([length * cosine, length * sine]);
    }
    draws.truncate(dimensions);
    let length = draws.iter().map(|draw| draw * draw).sum::<f64>().sqrt();
    draws.iter().map(|draw| draw / length).collect()
}
