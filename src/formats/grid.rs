//! Values on a three-dimensional grid, with the atoms that they belong to.

use std::path::Path;

use tritonia_core::ensure;

use super::Frame;
use super::data_file::DataFile;
use super::resample::resampled;
use crate::{Result, Tensor};

/// A spacing that would give more points than this is taken for a mistake of units.
const MOST_POINTS: f64 = 1e9;

/// The contents of a CHGCAR or cube file. Lengths are in angstrom.
#[derive(Clone, Debug)]
pub struct Grid {
    pub(super) values: Tensor,
    pub(super) origin: [f64; 3],
    pub(super) atoms: Frame,
    /// VASP's grids are periodic, scaled by the volume, and have the first vector's axis last.
    pub(super) from_vasp: bool,
}

/// Reads a VASP CHGCAR file (or CHG, PARCHG, LOCPOT, ELFCAR) or a Gaussian cube, maybe gzipped.
///
/// ```no_run
/// let grid = tritonia::formats::read_grid("CHGCAR")?;
/// let electrons = grid.values().at(0, 0).mean();
/// let input = grid.resampled(0.2)?.density();
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn read_grid(path: impl AsRef<Path>) -> Result<Grid> {
    DataFile::read(path.as_ref())?.grid()
}

impl Grid {
    /// The values as stored: f64 `[grids, nz, ny, nx]` for CHGCAR, `[grids, nx, ny, nz]` for a cube.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The values without the factor of the cell's volume that a CHGCAR has. A cube's are unchanged.
    pub fn density(&self) -> Tensor {
        // A tensor, so that every cell shares one compiled division.
        let factor = if self.from_vasp { self.volume() } else { 1.0 };
        &self.values / Tensor::scalar(factor, self.values.dtype())
    }

    /// The atoms, and the cell that the grid fills.
    pub fn atoms(&self) -> &Frame {
        &self.atoms
    }

    /// The position of the first point.
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// For each of the last three axes of [`Grid::values`], the vector from a point to the next.
    pub fn steps(&self) -> [[f64; 3]; 3] {
        let (edges, shape) = (self.edges(), self.values.shape());
        std::array::from_fn(|axis| edges[axis].map(|x| x / shape[axis + 1] as f64))
    }

    /// The volume of the cell.
    pub fn volume(&self) -> f64 {
        volume(&self.edges())
    }

    /// The same cell with points as near to `spacing` apart as a whole number of them allows.
    ///
    /// A CHGCAR is periodic and is resampled by its Fourier series, which keeps its mean. A cube
    /// need not be, and is interpolated linearly, with averaging where it gets coarser.
    pub fn resampled(&self, spacing: f64) -> Result<Self> {
        ensure!(
            spacing > 0.0 && spacing.is_finite(),
            "the spacing must be positive, not {spacing}"
        );
        let counts = self.edges().map(|edge| (length(edge) / spacing).round().max(1.0));
        ensure!(
            counts.iter().product::<f64>() <= MOST_POINTS,
            "a spacing of {spacing} angstrom would need {counts:?} points"
        );
        let values = resampled(&self.values, counts.map(|count| count as usize), self.from_vasp)?;
        Ok(Self { values, ..self.clone() })
    }

    /// The cell's vectors, in the order of the axes of the values.
    fn edges(&self) -> [[f64; 3]; 3] {
        let [a, b, c] = self.atoms.cell.unwrap_or_default();
        if self.from_vasp { [c, b, a] } else { [a, b, c] }
    }
}

pub(super) fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

pub(super) fn volume([a, b, c]: &[[f64; 3]; 3]) -> f64 {
    let term =
        |i: usize| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]);
    (term(0) + term(1) + term(2)).abs()
}
