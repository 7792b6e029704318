//! A domain that is known only by points.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tritonia_core::{Result, Rng, Tensor, ensure};

use super::between::Between;
use super::halton::Halton;
use super::{Draws, Variable, positions, rows};
use crate::pde::Text;

/// How far a point stands for its surroundings, in mean distances between points.
const REACH: f64 = 1.5;

/// A domain as points, such as the nodes of a mesh: some inside it, and some on each named part of
/// its boundary. It reaches through the whole range of any variable that it does not name.
#[doc(alias = "point_cloud", alias = "mesh")]
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Stored", into = "Stored")]
#[must_use]
pub struct Cloud {
    variables: Vec<Text>,
    interior: Tensor,
    parts: Vec<(String, Tensor, Option<Tensor>)>,
}

/// A cloud in a model's file, where a normal that is missing is 0.
#[derive(Deserialize, Serialize)]
struct Stored {
    variables: Vec<Text>,
    interior: Vec<f64>,
    parts: Vec<(String, Vec<f64>, Option<Vec<f64>>)>,
}

impl From<Cloud> for Stored {
    fn from(Cloud { variables, interior, parts }: Cloud) -> Self {
        let finite = |x: f64| if x.is_finite() { x } else { 0.0 };
        let numbers =
            |own: Tensor| super::values(&own).unwrap_or_default().into_iter().map(finite).collect();
        let parts = parts
            .into_iter()
            .map(|(name, points, normals)| (name, numbers(points), normals.map(numbers)));
        Self { variables, parts: parts.collect(), interior: numbers(interior) }
    }
}

impl TryFrom<Stored> for Cloud {
    type Error = tritonia_core::Error;

    fn try_from(Stored { variables, interior, parts }: Stored) -> Result<Self> {
        let count = variables.len().max(1);
        let matrix = |own: Vec<f64>| Tensor::new(&own, [own.len() / count, count]);
        let parts = parts.into_iter().map(|(name, points, normals)| {
            Ok((name, matrix(points)?, normals.map(matrix).transpose()?))
        });
        Ok(Self { variables, parts: parts.collect::<Result<_>>()?, interior: matrix(interior)? })
    }
}

impl Cloud {
    /// `interior` is `[points, variables]`.
    pub fn new(variables: impl IntoIterator<Item: Into<Text>>, interior: Tensor) -> Self {
        let variables = variables.into_iter().map(Into::into).collect();
        Self { variables, interior, parts: Vec::new() }
    }

    /// Adds a part of the boundary. `normals` point outwards, have any length and the shape of
    /// `points`, and are needed only if a condition uses them.
    pub fn part(
        mut self,
        name: impl Into<String>,
        points: Tensor,
        normals: Option<Tensor>,
    ) -> Self {
        self.parts.push((name.into(), points, normals));
        self
    }

    pub(super) fn placed(&self, variables: &[Variable]) -> Result<MeshPoints> {
        let axes = positions(&self.variables, variables)?;
        let own: Vec<_> = axes.iter().map(|&axis| variables[axis].clone()).collect();
        let nodes =
            |part: Option<&String>, points, normals: Option<&Tensor>| -> Result<Vec<MeshPoint>> {
                let points = rows(points, &own)?;
                let normals = match normals {
                    Some(normals) => unit_rows(normals, [points.len(), own.len()])?,
                    None => vec![None; points.len()],
                };
                let node = |(point, normal)| MeshPoint { part: part.cloned(), point, normal };
                Ok(points.into_iter().zip(normals).map(node).collect())
            };
        let interior = nodes(None, &self.interior, None);
        let mut all = interior.map_err(|error| error.within("the interior points"))?;
        for (name, points, normals) in &self.parts {
            let part = nodes(Some(name), points, normals.as_ref());
            all.extend(part.map_err(|error| error.within(format_args!("the points of `{name}`")))?);
        }
        all.sort_by(|a, b| a.point[0].total_cmp(&b.point[0]));
        let reach = REACH * (all.len() as f64).powf(-1.0 / axes.len() as f64);
        let mut cells = HashMap::<_, Vec<_>>::new();
        for (position, node) in all.iter().enumerate() {
            let shares = node.point.iter().zip(&own).map(|(x, range)| range.share(*x));
            cells.entry(cell(shares, reach)).or_default().push(position);
        }
        Ok(MeshPoints { between: Between::new(&all)?, axes, all, reach, cells })
    }
}

/// The cell, of this `width`, that a point lies in by its first three coordinates.
fn cell(mut shares: impl Iterator<Item = f64>, width: f64) -> [i64; 3] {
    [(); 3].map(|()| shares.next().map_or(0, |share| (share / width).floor() as i64))
}

/// A row without a direction has no normal.
fn unit_rows(normals: &Tensor, shape: [usize; 2]) -> Result<Vec<Option<Vec<f64>>>> {
    ensure!(normals.shape() == shape, "the normals must be {shape:?}, not {:?}", normals.shape());
    let unit = |row: &[f64]| {
        let length = row.iter().map(|n| n * n).sum::<f64>().sqrt();
        length.is_normal().then(|| row.iter().map(|n| n / length).collect())
    };
    Ok(super::values(normals)?.chunks(shape[1]).map(unit).collect())
}

/// A cloud among the variables of a problem.
#[derive(Debug)]
pub(super) struct MeshPoints {
    pub axes: Vec<usize>,
    pub between: Between,
    /// In order of their first coordinate.
    all: Vec<MeshPoint>,
    /// How far a node stands for its surroundings, as a share of each range.
    reach: f64,
    /// The positions of the nodes in each cell of that width.
    cells: HashMap<[i64; 3], Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(super) struct MeshPoint {
    /// `None` in the interior.
    pub part: Option<String>,
    pub point: Vec<f64>,
    pub normal: Option<Vec<f64>>,
}

impl MeshPoints {
    pub fn part_names(&self) -> impl Iterator<Item = &String> {
        self.all.iter().filter_map(|node| node.part.as_ref())
    }

    /// A point of this part that has no normal.
    pub fn without_normal(&self, part: &str) -> Option<&[f64]> {
        let lacks = |node: &&MeshPoint| node.part.as_deref() == Some(part) && node.normal.is_none();
        self.all.iter().find(lacks).map(|node| &node.point[..])
    }

    /// The nodes of a part with their normals, or else those of the interior, in a random order.
    /// They repeat only if there are other variables to draw.
    pub fn draws<'a>(
        &'a self,
        part: Option<&str>,
        variables: &'a [Variable],
        rng: &mut Rng,
    ) -> Draws<'a> {
        let mut nodes: Vec<_> =
            self.all.iter().filter(|node| node.part.as_deref() == part).collect();
        rng.shuffle(&mut nodes);
        let (count, halton) = (variables.len(), Halton::new(variables.len(), rng));
        let limit = if self.axes.len() == count { nodes.len() } else { usize::MAX };
        let width = if part.is_none() { count } else { 2 * count };
        Box::new(nodes.into_iter().cycle().take(limit).enumerate().map(move |(index, node)| {
            let (mut row, mut fraction) = (vec![0.0; width], halton.point(index));
            for (axis, variable) in variables.iter().enumerate() {
                let own = self.axes.iter().position(|&own| own == axis);
                row[axis] = own.map_or_else(|| variable.at(fraction()), |own| node.point[own]);
                if let Some((own, normal)) = own.zip(node.normal.as_ref()) {
                    row[count + axis] = normal[own];
                }
            }
            Some(row)
        }))
    }

    /// Whether the normals enclose a point. Where some are missing, whether a node is near, and the
    /// nearest does not show the point to be beyond the boundary.
    pub fn contains(&self, point: &[f64], variables: &[Variable]) -> bool {
        if self.between.has_sides {
            return self.between.encloses(&Vec::from_iter(self.axes.iter().map(|&n| point[n])));
        }
        let (reach, count) = (self.reach, self.axes.len().min(3) as u32);
        let offset = |node: &MeshPoint, own: usize| point[self.axes[own]] - node.point[own];
        let relative =
            |node: &MeshPoint, own: usize| offset(node, own) / variables[self.axes[own]].width();
        let distance =
            |node| (0..self.axes.len()).map(|own| relative(node, own).powi(2)).sum::<f64>();
        let home = cell(self.axes.iter().map(|&axis| variables[axis].share(point[axis])), reach);
        let around = |code: i64| {
            let step = |axis: u32| if axis < count { code / 3i64.pow(axis) % 3 - 1 } else { 0 };
            self.cells.get(&[home[0] + step(0), home[1] + step(1), home[2] + step(2)])
        };
        let near = (0..3i64.pow(count)).filter_map(around).flatten().map(|&n| &self.all[n]);
        let nearest = near.map(|node| (distance(node), node)).min_by(|a, b| a.0.total_cmp(&b.0));
        nearest.is_some_and(|(distance, node)| {
            let normal = node.normal.iter().flatten().enumerate();
            distance <= reach * reach
                && normal.map(|(own, n)| n * offset(node, own)).sum::<f64>() <= 0.0
        })
    }
}
