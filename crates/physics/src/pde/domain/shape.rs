//! Boxes, balls, polygons and meshes, and the patches of their surfaces.

use std::f64::consts::{PI, TAU};

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tritonia_core::{Error, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::meshes::Mesh;

use super::hull::Body;
use super::{Domain, Halton, ROUNDING, Variable, positions};
use crate::pde::Text;

/// A mesh that is added must span this share of some range.
const LEAST_EXTENT: f64 = 0.15;

/// A part of a domain. It spans the first variables, or those of [`Shape::over`], and reaches
/// through the whole range of the others.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[must_use]
pub struct Shape {
    name: Text,
    outline: Outline,
    variables: Vec<Text>,
    /// What the coordinates in a mesh's file were multiplied by.
    pub(in crate::pde) scale: Option<f64>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
enum Outline {
    Box { low: Vec<f64>, high: Vec<f64> },
    Ball { centre: Vec<f64>, radius: f64 },
    Polygon(Vec<[f64; 2]>),
    Mesh(Arc<Body>),
}

impl Shape {
    /// A box between two corners. Conditions know its faces as `name.x_min`, `name.x_max` and so on.
    pub fn cuboid(
        name: impl Into<Text>,
        low: impl Into<Vec<f64>>,
        high: impl Into<Vec<f64>>,
    ) -> Self {
        Self::new(name, Outline::Box { low: low.into(), high: high.into() })
    }

    /// A ball in any number of variables.
    pub fn ball(name: impl Into<Text>, centre: impl Into<Vec<f64>>, radius: f64) -> Self {
        Self::new(name, Outline::Ball { centre: centre.into(), radius })
    }

    /// A polygon, in either direction. Conditions know the edge that leaves vertex 0 as `name.0`.
    pub fn polygon(name: impl Into<Text>, vertices: impl Into<Vec<[f64; 2]>>) -> Self {
        Self::new(name, Outline::Polygon(vertices.into()))
    }

    /// The body in a Gmsh `.msh` or an `.stl` file, with its coordinates times `scale`. Conditions know
    /// each named group of its boundary by that name, and any other as `name.7` by its number.
    pub fn mesh(name: impl Into<Text>, path: impl AsRef<Path>, scale: f64) -> Result<Self> {
        ensure!(
            scale.is_normal() && scale > 0.0,
            "the scale of a mesh must be positive, not {scale}"
        );
        let mesh = Mesh::read(path.as_ref())?;
        let mut hull = files::at(path.as_ref(), || mesh.hull())?;
        hull.vertices.iter_mut().flatten().for_each(|x| *x *= scale);
        let body = files::at(path.as_ref(), || hull.try_into())?;
        Ok(Self { scale: Some(scale), ..Self::new(name, Outline::Mesh(Arc::new(body))) })
    }

    fn new(name: impl Into<Text>, outline: Outline) -> Self {
        Self { name: name.into(), outline, variables: Vec::new(), scale: None }
    }

    /// Names the variables that the coordinates of the shape belong to.
    pub fn over(self, variables: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self { variables: variables.into_iter().map(Into::into).collect(), ..self }
    }

    pub(super) fn placed(&self, variables: &[Variable], is_added: bool) -> Result<Solid> {
        let blame =
            |error: Error| self.name.locate(error.within(format_args!("shape `{}`", self.name)));
        let count = self.outline.dimensions().map_err(blame)?;
        let axes = match self.variables.len() {
            0 => (0..count.min(variables.len())).collect(),
            _ => positions(&self.variables, variables)?,
        };
        if axes.len() != count {
            let fault = format!("it has {count} coordinates, for {} variables", axes.len());
            return Err(blame(Error::new(fault)));
        }
        let outline = match &self.outline {
            Outline::Mesh(body) => {
                let ranges = Vec::from_iter(axes.iter().map(|&axis| &variables[axis]));
                Outline::Mesh(fitted(body, &ranges, is_added).map_err(blame)?.into())
            }
            own => own.clone(),
        };
        Ok(Solid { name: self.name.as_str().into(), outline, axes })
    }
}

/// A mesh in other units is refused. Vertices that rounding has moved off a face of the ranges go back onto it.
fn fitted(body: &Body, ranges: &[&Variable], is_added: bool) -> Result<Body> {
    let shares = Vec::from_iter(
        body.bounds.iter().zip(ranges).map(|(ends, range)| ends.map(|x| range.share(x))),
    );
    let extent = shares.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    let fits = match is_added {
        true => {
            extent > LEAST_EXTENT
                && shares.iter().all(|[low, high]| *low > -1e-3 && *high < 1.0 + 1e-3)
        }
        false => {
            (5e-3..10.0).contains(&extent)
                && shares.iter().all(|[low, high]| *low < 1.0 && *high > 0.0)
        }
    };
    if !fits {
        let both = body.bounds.iter().zip(ranges).map(|([low, high], range)| {
            format!(
                "{} from {low} to {high}, for a range of {} to {}",
                range.name, range.low, range.high
            )
        });
        bail!(
            "the mesh has {}: are the units the same? `scale` multiplies its coordinates",
            Vec::from_iter(both).join(", and ")
        );
    }
    body.mapped(|n, x| {
        let ends = [ranges[n].low, ranges[n].high];
        ends.into_iter().find(|end| (x - end).abs() < ROUNDING * ranges[n].width()).unwrap_or(x)
    })
}

impl Outline {
    /// Checks the numbers too.
    fn dimensions(&self) -> Result<usize> {
        let (count, numbers) = match self {
            Self::Box { low, high } => {
                let is_ordered = low.iter().zip(high).all(|(low, high)| low < high);
                ensure!(low.len() == high.len() && is_ordered, "{low:?} must lie below {high:?}");
                (low.len(), [&low[..], high].concat())
            }
            Self::Ball { centre, radius } => {
                ensure!(*radius > 0.0, "the radius must be positive, not {radius}");
                (centre.len(), [&centre[..], &[*radius]].concat())
            }
            Self::Polygon(vertices) => {
                ensure!(vertices.len() >= 3, "it needs 3 vertices, not {}", vertices.len());
                (2, vertices.concat())
            }
            Self::Mesh(body) => (body.bounds.len(), Vec::new()),
        };
        let are_finite = numbers.iter().all(|number| number.is_finite());
        ensure!(count > 0 && are_finite, "it needs finite coordinates, not {numbers:?}");
        Ok(count)
    }
}

/// A shape among the variables of a problem.
#[derive(Clone, Debug)]
pub(in crate::pde) struct Solid {
    name: String,
    outline: Outline,
    pub axes: Vec<usize>,
}

/// A face of a box, a sphere, or an edge of a polygon.
pub(in crate::pde) struct Patch<'a> {
    pub solid: &'a Solid,
    number: usize,
}

impl Solid {
    /// The box of the variables' ranges.
    pub fn of_ranges(variables: &[Variable]) -> Self {
        let (low, high) = variables.iter().map(|variable| (variable.low, variable.high)).unzip();
        let axes = (0..variables.len()).collect();
        Self { name: String::new(), outline: Outline::Box { low, high }, axes }
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        let own = self.axes.iter().map(|&axis| point[axis]);
        match &self.outline {
            Outline::Box { low, high } => {
                own.zip(low.iter().zip(high)).all(|(x, (&low, &high))| (low..=high).contains(&x))
            }
            Outline::Ball { centre, radius } => {
                own.zip(centre).map(|(x, centre)| (x - centre).powi(2)).sum::<f64>()
                    <= radius * radius
            }
            Outline::Polygon(vertices) => {
                let (x, y) = (point[self.axes[0]], point[self.axes[1]]);
                let crossed = (0..vertices.len()).map(|n| edge(vertices, n)).filter(|[a, b]| {
                    (a[1] > y) != (b[1] > y)
                        && x < a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0])
                });
                crossed.count() % 2 == 1
            }
            Outline::Mesh(body) => body.contains(&Vec::from_iter(own)),
        }
    }

    /// [`Solid::contains`] for a column of each variable, as a mask.
    pub fn mask(&self, columns: &[Tensor]) -> Result<Tensor> {
        let own = self.axes.iter().map(|&axis| &columns[axis]);
        let zeros = columns[0].zeros_like();
        Ok(match &self.outline {
            Outline::Mesh(_) => {
                bail!("the mesh `{}` lies within the domain: cut it out", self.name)
            }
            Outline::Box { low, high } => (own.zip(low.iter().zip(high)))
                .fold(zeros.equal(0), |all, (x, (&low, &high))| {
                    all & x.greater_equal(low) & x.less_equal(high)
                }),
            Outline::Ball { centre, radius } => (own.zip(centre))
                .fold(zeros, |sum, (x, &centre)| sum + (x - centre).square())
                .less_equal(radius * radius),
            Outline::Polygon(vertices) => {
                let (x, y) = (&columns[self.axes[0]], &columns[self.axes[1]]);
                let edges = (0..vertices.len()).map(|n| edge(vertices, n));
                edges.filter(|[a, b]| a[1] != b[1]).fold(zeros.not_equal(0), |odd, [a, b]| {
                    let is_level = y.less(a[1].max(b[1])) & y.greater_equal(a[1].min(b[1]));
                    let crossing = (y - a[1]) * ((b[0] - a[0]) / (b[1] - a[1])) + a[0];
                    (is_level & x.less(crossing)).select(!&odd, odd)
                })
            }
        })
    }

    /// The centre and the radius of a ball.
    pub fn as_ball(&self) -> Option<(&[f64], f64)> {
        let Outline::Ball { centre, radius } = &self.outline else { return None };
        Some((centre, *radius))
    }

    pub fn patches(&self) -> impl Iterator<Item = Patch<'_>> {
        let count = match &self.outline {
            Outline::Box { low, .. } => 2 * low.len(),
            Outline::Ball { .. } => 1,
            Outline::Polygon(vertices) => vertices.len(),
            Outline::Mesh(body) => body.patches(),
        };
        (0..count).map(|number| Patch { solid: self, number })
    }
}

fn edge(vertices: &[[f64; 2]], number: usize) -> [[f64; 2]; 2] {
    [vertices[number], vertices[(number + 1) % vertices.len()]]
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
