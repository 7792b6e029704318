//! Boxes, balls, polygons and meshes, and the patches of their surfaces.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tritonia_core::{Error, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::meshes::Mesh;

use super::hull::Body;
use super::patch::Patch;
use super::{ROUNDING, Variable, positions};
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
pub(super) enum Outline {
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
        let both = body.bounds.iter().zip(ranges).map(|(ends, range)| {
            let [low, high] = ends.map(|own| own as f32);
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
    pub(super) name: String,
    pub(super) outline: Outline,
    pub axes: Vec<usize>,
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

pub(super) fn edge(vertices: &[[f64; 2]], number: usize) -> [[f64; 2]; 2] {
    [vertices[number], vertices[(number + 1) % vertices.len()]]
}
