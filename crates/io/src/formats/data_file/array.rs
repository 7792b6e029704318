//! Any data file to a tensor or a grid, and a tensor to a file.

use std::path::Path;

use tritonia_core::{Result, Tensor, bail};

use super::DataFile;
use crate::files::{self, plain_name};
use crate::formats::variables::{Labelled, write_netcdf};
use crate::formats::{Grid, ReadOptions, npy, table};

/// The values of a data file, as stored and in file order. The file may be gzipped.
///
/// | File | Result |
/// |---|---|
/// | `.npy`, IDX | Its array. Integers become i64, f16 becomes f32, complex numbers gain a last axis of 2. |
/// | `.npz` | Its only array, or the one that [`ReadOptions::array`] names. |
/// | NetCDF, HDF5, MATLAB | Its only variable, the one that [`ReadOptions::array`] names, or [`ReadOptions::channels`]. NetCDF's values are unpacked, with NaN for missing ones. |
/// | Table | f64 `[rows, columns]`. |
/// | CHGCAR, cube | f64 `[nz, ny, nx]` and `[nx, ny, nz]`, after a leading axis if there are several grids. |
/// | XYZ | The positions, or the column or key that [`ReadOptions::array`] names: `[frames, ...]`. Columns of frames of unequal sizes are joined, `[all atoms, ...]`. |
///
/// ```no_run
/// use tritonia::DType;
/// use tritonia::formats::{ReadOptions, read_array, write_array};
///
/// let options = ReadOptions::new().columns(["x", "t"]).dtype(DType::F32);
/// write_array("points.npy", &read_array("measured.csv", &options)?)?;
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn read_array(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Tensor> {
    DataFile::read(path.as_ref())?.array(options)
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
    Ok(DataFile::read(path.as_ref())?.grid()?.read_from(path.as_ref()))
}

/// Replaces a file with a tensor's values, all at once or not at all.
///
/// The name ends in `.npy`, `.csv`, `.tsv` or `.nc`, and then `.gz` to compress. A table has no header,
/// a row for each position of the first axis, and the other axes flattened into columns.
pub fn write_array(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    let path = path.as_ref();
    let (name, _) = plain_name(path);
    files::write_with(path, |file| match name.rsplit_once('.') {
        Some((_, "npy")) => npy::write(file, tensor),
        Some((_, "csv")) => table::write(file, tensor, ','),
        Some((_, "tsv")) => table::write(file, tensor, '\t'),
        Some((_, "nc")) => write_netcdf(file, &[Labelled::plain("values", tensor.clone())]),
        _ => bail!("the name must end in .npy, .csv, .tsv or .nc"),
    })
}

/// As [`write_array`] for `[rows, columns]`, where a table starts with the columns' `names`.
#[doc(hidden)]
pub fn write_columns(path: &Path, names: &[String], matrix: &Tensor) -> Result<()> {
    match separator(path) {
        Some(_) => write_table(path, names, &[], std::slice::from_ref(matrix)),
        None => write_array(path, matrix),
    }
}

/// What parts the cells, if the name is that of a table.
#[doc(hidden)]
pub fn separator(path: &Path) -> Option<char> {
    match plain_name(path).0.rsplit_once('.')?.1 {
        "csv" => Some(','),
        "tsv" => Some('\t'),
        _ => None,
    }
}

/// Writes a header, and then in each row its `labels` and its values of all the `arrays`.
#[doc(hidden)]
pub fn write_table(
    path: &Path,
    names: &[String],
    labels: &[Vec<String>],
    arrays: &[Tensor],
) -> Result<()> {
    let separator = separator(path).unwrap_or(',');
    files::write_with(path, |file| table::write_labelled(file, names, labels, arrays, separator))
}
