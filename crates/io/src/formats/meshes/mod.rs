//! Meshes: read from Gmsh's files and from STL, and written for ParaView.

mod gmsh;
mod hull;
mod stl;
mod vtu;

use std::path::Path;

pub use hull::Hull;
use tritonia_core::{Result, ensure};
pub use vtu::write_vtu;

use crate::files;

/// Points, and cells between them.
#[derive(Clone, Debug, Default)]
pub struct Mesh {
    /// In three coordinates, whatever the cells' dimension.
    pub points: Vec<[f64; 3]>,
    /// Of any dimensions: those of the body, and those that mark parts of its boundary.
    pub cells: Vec<Cell>,
    /// The names of each set of groups that some cell belongs to. A group without one has its number.
    pub groups: Vec<Vec<String>>,
}

/// A cell, by its corners alone.
#[derive(Clone, Debug)]
pub struct Cell {
    /// Its shape.
    pub kind: Kind,
    /// Positions among the points, in Gmsh's order.
    pub corners: Vec<usize>,
    /// A position among the mesh's groups.
    pub group: usize,
}

/// The shape of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Point,
    Line,
    Triangle,
    Quadrangle,
    Tetrahedron,
    Hexahedron,
    Prism,
    Pyramid,
}

impl Kind {
    /// 0 for a point, and up to 3.
    pub fn dimensions(self) -> usize {
        [0, 1, 2, 2, 3, 3, 3, 3][self as usize]
    }

    fn corners(self) -> usize {
        [1, 2, 3, 4, 4, 8, 6, 5][self as usize]
    }
}

impl Mesh {
    /// Whether a file's name is that of a mesh.
    pub fn is_named(path: &Path) -> bool {
        let (name, _) = files::plain_name(path);
        name.ends_with(".msh") || name.ends_with(".stl")
    }

    /// Reads an STL file if its name says so, and otherwise one of Gmsh.
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, is_stl) = (files::read(path)?, files::plain_name(path).0.ends_with(".stl"));
        files::at(path, || {
            let mesh = if is_stl { stl::read(&bytes) } else { gmsh::read(&bytes) }?;
            ensure!(
                mesh.cells.iter().any(|own| own.kind != Kind::Point),
                "the mesh has no elements"
            );
            let wrong = mesh.points.iter().find(|point| !point.iter().all(|x| x.is_finite()));
            ensure!(wrong.is_none(), "the node {:?} is not finite", wrong.unwrap_or(&[0.0; 3]));
            Ok(mesh)
        })
    }

    /// The coordinates in which its points differ: all three, or the two of its plane.
    pub fn axes(&self) -> Vec<usize> {
        let extents = [0, 1, 2].map(|axis| {
            let all = || self.points.iter().map(|point| point[axis]);
            all().fold(f64::MIN, f64::max) - all().fold(f64::MAX, f64::min)
        });
        let size = extents.into_iter().fold(0.0, f64::max);
        (0..3).filter(|&axis| extents[axis] > 1e-9 * size).collect()
    }

    /// Those of the highest dimension that it has.
    pub fn body(&self) -> impl Iterator<Item = &Cell> {
        let highest = self.cells.iter().map(|cell| cell.kind.dimensions()).max();
        self.cells.iter().filter(move |cell| Some(cell.kind.dimensions()) == highest)
    }
}
