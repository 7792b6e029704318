//! Values on a three-dimensional grid, with the atoms that they belong to.

use std::path::Path;

use tritonia_core::memory::ensure_fits;
use tritonia_core::{Result, Tensor, ensure, internal};

use super::resample::resampled;
use crate::formats::Frame;

/// A spacing that would give more points than this is taken for a mistake of units.
const MOST_POINTS: f64 = 1e9;
/// The memory of an atom: a species and a position, doubled for the spare capacity of vectors.
const ATOM_BYTES: f64 = 128.0;

/// The contents of a CHGCAR or cube file. Lengths are in angstrom.
#[doc(alias = "volumetric")]
#[derive(Clone, Debug)]
pub struct Grid {
    pub(crate) values: Tensor,
    pub(crate) origin: [f64; 3],
    pub(crate) atoms: Frame,
    /// VASP's grids have the first vector's axis last.
    pub(crate) from_vasp: bool,
    /// For each grid, the volume that its values were multiplied by. Empty if they were not.
    pub(crate) factors: Vec<f64>,
}

/// VASP writes these in the form of a CHGCAR, but without the factor of the volume.
const UNSCALED_NAMES: [&str; 2] = ["locpot", "elfcar"];
const DENSITY_NAMES: [&str; 3] = ["chg", "aeccar", "density"];

/// Whether a VASP file is a density, if its name or else that of its folder tells.
fn names_density(path: &Path) -> Option<bool> {
    path.iter().rev().take(2).find_map(|name| {
        let name = name.to_string_lossy().to_lowercase();
        // The first wins, as in `LOCPOT_from_CHGCAR`.
        let first = |names: &[&str]| names.iter().filter_map(|known| name.find(known)).min();
        match (first(&DENSITY_NAMES), first(&UNSCALED_NAMES)) {
            (None, None) => None,
            (density, other) => Some(density.unwrap_or(usize::MAX) < other.unwrap_or(usize::MAX)),
        }
    })
}

/// Refuses values and atoms that would not fit in memory beside their text. The values are held
/// twice, as they become a tensor.
pub(crate) fn check_memory(text: &str, values: usize, atoms: usize) -> Result<()> {
    let bytes = text.len() as f64 + 16.0 * values as f64 + ATOM_BYTES * atoms as f64;
    ensure_fits(bytes, format_args!("reading {values} values and {atoms} atoms"))
}

impl Grid {
    /// The values as stored: f64 `[grids, nz, ny, nx]` for CHGCAR, `[grids, nx, ny, nz]` for a cube.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// Drops the factor of the volume if the name says LOCPOT or ELFCAR, which the contents cannot
    /// show.
    #[doc(hidden)]
    pub fn read_from(mut self, path: &Path) -> Self {
        if names_density(path) == Some(false) {
            self.factors.clear();
        }
        self
    }

    /// Refuses a VASP file that neither its name nor its values show to be a density. The mean of a
    /// density is the number of electrons, whereas a potential averages about 0 and the ELF lies
    /// from 0 to 1.
    #[doc(hidden)]
    pub fn check_density(&self, path: &Path) -> Result<()> {
        if self.factors.is_empty() || names_density(path).is_some() {
            return Ok(());
        }
        let values = internal::elements::<f64>(&self.values)?;
        let first = values[..values.len() / self.factors.len()].iter().filter(|x| !x.is_nan());
        let (sum, sizes) = first.clone().fold((0.0, 0.0), |(a, b), x| (a + x, b + x.abs()));
        ensure!(
            sum > 0.5 * sizes && first.into_iter().any(|&value| value > 1.0),
            "`per_volume` divides densities alone, and these values may be a potential or an ELF: \
             put CHG, LOCPOT or ELFCAR in the name of the file or of its folder"
        );
        Ok(())
    }

    /// The values without the factor of the cell's volume that VASP's densities have. Those of a
    /// cube, and of a file whose name or folder says LOCPOT or ELFCAR, are unchanged.
    pub fn density(&self) -> Tensor {
        if self.factors.is_empty() {
            return self.values.clone();
        }
        // A tensor, so that every cell shares one compiled division.
        &self.values / Tensor::vector(&self.factors).reshape([self.factors.len(), 1, 1, 1])
    }

    /// The atoms, and the cell that the grid fills. Of several images, those of the first.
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
    /// A periodic grid, VASP's or CASTEP's, is resampled by its Fourier series, which keeps its mean.
    /// Another cube need not be periodic, and is interpolated linearly, with averaging where it gets coarser.
    pub fn resampled(&self, spacing: f64) -> Result<Self> {
        ensure!(
            spacing > 0.0 && spacing.is_finite(),
            "the spacing must be positive, not {spacing}"
        );
        let counts = self.edges().map(|edge| (length(edge) / spacing).round().max(1.0));
        ensure!(
            counts.iter().product::<f64>() <= MOST_POINTS,
            OutOfMemory: "a spacing of {spacing} angstrom would need {counts:?} points"
        );
        let is_periodic = self.atoms.periodic == [true; 3];
        let values = resampled(&self.values, counts.map(|count| count as usize), is_periodic)?;
        Ok(Self { values, ..self.clone() })
    }

    /// The cell's vectors, in the order of the axes of the values.
    fn edges(&self) -> [[f64; 3]; 3] {
        let [a, b, c] = self.atoms.cell.unwrap_or_default();
        if self.from_vasp { [c, b, a] } else { [a, b, c] }
    }
}

pub(crate) fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

pub(crate) fn volume([a, b, c]: &[[f64; 3]; 3]) -> f64 {
    let term =
        |i: usize| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]);
    (term(0) + term(1) + term(2)).abs()
}
