//! A body that triangles or segments enclose.

use serde::{Deserialize, Serialize};
use tritonia_core::{Error, Result, ensure};
use tritonia_io::formats::meshes::Hull;

use super::nearest::Nearest;

/// The direction of the rays that tell inside from outside. It lies in no plane that a designer would choose.
const SLANT: [f64; 2] = [0.123_456_7, 0.271_828_1];

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Hull", into = "Hull")]
pub(super) struct Body {
    hull: Hull,
    /// For each patch, the area up to and with each facet.
    areas: Vec<Vec<f64>>,
    /// The low and the high end of each coordinate.
    pub bounds: Vec<[f64; 2]>,
    /// The same as the rays see them, and the patches and facets in each cell of a grid over that.
    shadow: [[f64; 2]; 2],
    side: usize,
    cells: Vec<Vec<[usize; 2]>>,
}

/// Where a point lies across the rays.
fn seen(point: &[f64]) -> [f64; 2] {
    [0, 1].map(|n| point.get(n + 1).map_or(0.0, |x| x + SLANT[n] * point[0]))
}

fn bounds(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], x| [low.min(x), high.max(x)])
}

impl From<Body> for Hull {
    fn from(body: Body) -> Self {
        body.hull
    }
}

impl TryFrom<Hull> for Body {
    type Error = Error;

    fn try_from(mut hull: Hull) -> Result<Self> {
        let count = hull.vertices.first().map_or(0, Vec::len);
        let is_facet =
            |own: &Vec<usize>| own.len() == count && own.iter().all(|&n| n < hull.vertices.len());
        let is_sound = (2..=3).contains(&count)
            && hull
                .vertices
                .iter()
                .all(|own| own.len() == count && own.iter().all(|x| x.is_finite()))
            && hull
                .patches
                .iter()
                .all(|(_, facets)| !facets.is_empty() && facets.iter().all(is_facet));
        ensure!(is_sound, "its facets are damaged");
        // Facets that follow each other are then near, so that a density over them can be smooth.
        for (_, facets) in &mut hull.patches {
            let order = Nearest::new(facets.iter().map(|own| hull.vertices[own[0]].clone()));
            *facets = order.order().map(|n| facets[n].clone()).collect();
        }
        let facets = hull.patches.iter().map(|own| own.1.len()).sum::<usize>();
        let mut body = Self {
            bounds: (0..count).map(|n| bounds(hull.vertices.iter().map(|own| own[n]))).collect(),
            shadow: [0, 1].map(|n| bounds(hull.vertices.iter().map(|own| seen(own)[n]))),
            side: facets.isqrt().clamp(1, 256),
            areas: Vec::new(),
            cells: Vec::new(),
            hull,
        };
        let mut cells = vec![Vec::new(); body.side * body.side];
        for (patch, (_, facets)) in body.hull.patches.iter().enumerate() {
            let mut total = 0.0;
            let areas = facets.iter().enumerate().map(|(number, facet)| {
                let corners =
                    Vec::from_iter(facet.iter().map(|&n| body.cell(&body.hull.vertices[n])));
                let span = |n: usize| {
                    corners.iter().fold(corners[0][n]..=corners[0][n], |all, own| {
                        own[n].min(*all.start())..=own[n].max(*all.end())
                    })
                };
                span(0).for_each(|a| {
                    span(1).for_each(|b| cells[a * body.side + b].push([patch, number]))
                });
                total += body.normal(facet).1;
                total
            });
            let areas = areas.collect();
            body.areas.push(areas);
        }
        Ok(Self { cells, ..body })
    }
}

impl Body {
    fn cell(&self, point: &[f64]) -> [usize; 2] {
        let at = seen(point);
        let share =
            |n: usize| (at[n] - self.shadow[n][0]) / (self.shadow[n][1] - self.shadow[n][0]);
        [0, 1].map(|n| ((share(n) * self.side as f64) as usize).min(self.side - 1))
    }

    /// A unit normal of a facet, and its area.
    fn normal(&self, facet: &[usize]) -> (Vec<f64>, f64) {
        let edge = |to: usize, n: usize| {
            self.hull.vertices[facet[to]][n] - self.hull.vertices[facet[0]][n]
        };
        let cross = |n: usize| {
            0.5 * (edge(1, (n + 1) % 3) * edge(2, (n + 2) % 3)
                - edge(1, (n + 2) % 3) * edge(2, (n + 1) % 3))
        };
        let normal = if facet.len() == 2 {
            vec![edge(1, 1), -edge(1, 0)]
        } else {
            (0..3).map(cross).collect()
        };
        let area = normal.iter().fold(0.0, |sum, own| own.hypot(sum));
        (normal.iter().map(|own| own / area).collect(), area)
    }

    /// The same with its vertices moved.
    pub fn mapped(&self, map: impl Fn(usize, f64) -> f64) -> Result<Self> {
        let mut hull = self.hull.clone();
        hull.vertices
            .iter_mut()
            .for_each(|own| own.iter_mut().enumerate().for_each(|(n, x)| *x = map(n, *x)));
        hull.try_into()
    }

    pub fn patches(&self) -> usize {
        self.areas.len()
    }

    pub fn groups(&self, patch: usize) -> &[String] {
        &self.hull.patches[patch].0
    }

    pub fn area(&self, patch: usize) -> f64 {
        self.areas[patch][self.areas[patch].len() - 1]
    }

    /// Each facet of a patch, as its vertices, a unit normal and its area.
    pub fn facets(&self, patch: usize) -> impl Iterator<Item = (Vec<&[f64]>, Vec<f64>, f64)> {
        self.hull.patches[patch].1.iter().map(|facet| {
            let (normal, area) = self.normal(facet);
            (facet.iter().map(|&n| &self.hull.vertices[n][..]).collect(), normal, area)
        })
    }

    /// Each coordinate and part of a unit normal, at a place that is even over the patch's area.
    pub fn place(&self, patch: usize, mut fraction: impl FnMut() -> f64) -> Vec<(f64, f64)> {
        let (areas, run) = (&self.areas[patch], fraction() * self.area(patch));
        let number = areas.partition_point(|&end| end <= run).min(areas.len() - 1);
        let (facet, start) =
            (&self.hull.patches[patch].1[number], number.checked_sub(1).map_or(0.0, |n| areas[n]));
        let first = (run - start) / (areas[number] - start);
        let shares = match facet.len() {
            2 => vec![1.0 - first, first],
            _ => {
                let (far, turn) = (first.sqrt(), fraction());
                vec![1.0 - far, far * (1.0 - turn), far * turn]
            }
        };
        let at = |n: usize| {
            let own = |corner: usize| self.hull.vertices[facet[corner]][n];
            own(0)
                + (1..facet.len())
                    .map(|corner| shares[corner] * (own(corner) - own(0)))
                    .sum::<f64>()
        };
        self.normal(facet).0.into_iter().enumerate().map(|(n, normal)| (at(n), normal)).collect()
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        let is_near = point.iter().zip(&self.bounds).all(|(x, [low, high])| low <= x && x <= high);
        is_near && self.crossings(point, None) % 2 == 1
    }

    /// How often a ray from the point crosses a patch, or else the whole hull.
    pub fn crossings(&self, point: &[f64], patch: Option<usize>) -> usize {
        let ([a, b], at) = (self.cell(point), seen(point));
        let crosses = |&&[patch, number]: &&[usize; 2]| {
            let facet = &self.hull.patches[patch].1[number];
            let vertex = |n: usize| &self.hull.vertices[facet[n % facet.len()]];
            let offset = |n: usize| [0, 1].map(|axis| seen(vertex(n))[axis] - at[axis]);
            // Each corner's share of the place where the ray meets the facet's plane, but for a factor.
            let share = |n: usize| match facet.len() {
                2 => offset(n + 1)[0] * if n == 0 { 1.0 } else { -1.0 },
                _ => offset(n + 1)[0] * offset(n + 2)[1] - offset(n + 1)[1] * offset(n + 2)[0],
            };
            let shares = [0, 1, 2].map(|n| if n < facet.len() { share(n) } else { 0.0 });
            let own = &shares[..facet.len()];
            let is_hit =
                own.iter().all(|share| *share > 0.0) || own.iter().all(|share| *share < 0.0);
            is_hit
                && (0..own.len()).map(|n| own[n] * (vertex(n)[0] - point[0])).sum::<f64>() * own[0]
                    > 0.0
        };
        self.cells[a * self.side + b]
            .iter()
            .filter(|own| patch.is_none_or(|patch| patch == own[0]))
            .filter(crosses)
            .count()
    }
}
