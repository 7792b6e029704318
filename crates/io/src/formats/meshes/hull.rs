//! The closed boundary of a mesh.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tritonia_core::{Result, bail, ensure};

use super::{Kind, Mesh};

/// Triangles in three coordinates, or segments in two, that enclose a body. They face either way.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Hull {
    /// Each has two or three coordinates.
    pub vertices: Vec<Vec<f64>>,
    /// The names of some groups, with the facets that are in just those. A facet has as many
    /// vertices as each has coordinates.
    pub patches: Vec<(Vec<String>, Vec<Vec<usize>>)>,
}

impl Kind {
    /// The corners of each side.
    fn sides(self) -> &'static [&'static [usize]] {
        match self {
            Self::Point => &[],
            Self::Line => &[&[0], &[1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrangle => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]],
            Self::Tetrahedron => &[&[0, 1, 2], &[0, 1, 3], &[0, 2, 3], &[1, 2, 3]],
            Self::Hexahedron => &[
                &[0, 1, 2, 3],
                &[4, 5, 6, 7],
                &[0, 1, 5, 4],
                &[1, 2, 6, 5],
                &[2, 3, 7, 6],
                &[3, 0, 4, 7],
            ],
            Self::Prism => &[&[0, 1, 2], &[3, 4, 5], &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5]],
            Self::Pyramid => &[&[0, 1, 2, 3], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]],
        }
    }
}

fn sorted(corners: &[usize]) -> Vec<usize> {
    BTreeSet::from_iter(corners.iter().copied()).into_iter().collect()
}

/// The sides that an odd number of these cells have.
fn unshared<'a>(cells: impl Iterator<Item = (Kind, &'a [usize])>) -> Vec<Vec<usize>> {
    let mut open = HashMap::new();
    for (kind, corners) in cells {
        for side in kind.sides() {
            let side = Vec::from_iter(side.iter().map(|&n| corners[n]));
            if open.remove(&sorted(&side)).is_none() {
                open.insert(sorted(&side), side);
            }
        }
    }
    BTreeMap::from_iter(open).into_values().collect()
}

impl Mesh {
    /// The sides of its body that no two cells share. Without a body, it is its own hull, and must be closed.
    pub fn hull(&self) -> Result<Hull> {
        let axes = self.axes();
        ensure!(axes.len() > 1, "the mesh is a line: give its ends as the range of a variable");
        // Cells are listed once for each group that they are in, in the older format.
        let of_dimension = |dimensions: usize| {
            let mut all = BTreeMap::<_, (_, BTreeSet<&String>)>::new();
            for cell in self.cells.iter().filter(|cell| cell.kind.dimensions() == dimensions) {
                let own = all.entry(sorted(&cell.corners)).or_insert((cell, BTreeSet::new()));
                own.1.extend(&self.groups[cell.group]);
            }
            all.retain(|corners, (cell, _)| corners.len() == cell.corners.len());
            all
        };
        let (body, marked) = (of_dimension(axes.len()), of_dimension(axes.len() - 1));
        let cells = if body.is_empty() { &marked } else { &body };
        ensure!(!cells.is_empty(), "the mesh has only curves, which enclose nothing");
        let mut sides = unshared(cells.values().map(|(cell, _)| (cell.kind, &cell.corners[..])));
        if body.is_empty() {
            if let Some(side) = sides.first() {
                let what = if axes.len() == 3 {
                    "edges belong to one face"
                } else {
                    "ends belong to one line"
                };
                bail!(
                    "the mesh is open, so it has no inside: {} {what} only, as at {:?}",
                    sides.len(),
                    self.points[side[0]]
                );
            }
            sides = marked.values().map(|(cell, _)| cell.corners.clone()).collect();
        }
        let (mut numbers, mut vertices) = (HashMap::new(), Vec::new());
        let mut patches = BTreeMap::<Vec<String>, Vec<Vec<usize>>>::new();
        for side in sides {
            let names = marked
                .get(&sorted(&side))
                .into_iter()
                .flat_map(|own| own.1.iter().copied().cloned());
            let facets = patches.entry(names.collect()).or_default();
            let own = Vec::from_iter(side.iter().map(|&corner| {
                *numbers.entry(corner).or_insert_with(|| {
                    vertices.push(axes.iter().map(|&axis| self.points[corner][axis]).collect());
                    vertices.len() - 1
                })
            }));
            match own[..] {
                [a, b, c, d] => facets.extend([vec![a, b, c], vec![a, c, d]]),
                _ => facets.push(own),
            }
        }
        ensure!(!vertices.is_empty(), "the mesh has no boundary");
        Ok(Hull { vertices, patches: patches.into_iter().collect() })
    }
}
