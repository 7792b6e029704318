//! Any data file to a tensor or a grid, and a tensor to a file.

use std::path::Path;

use tritonia_core::{Result, Tensor, bail};

use super::DataFile;
use crate::files::{self, plain_name};
use crate::formats::{Grid, ReadOptions, npy, table};

/// The values of a data file, as stored and in file order. The file may be gzipped.
///
/// | File | Result |
/// |---|---|
/// | `.npy`, IDX | Its array. Integers become i64, f16 becomes f32, complex numbers gain a last axis of 2. |
/// | `.npz` | Its only array, or the one that [`ReadOptions::array`] names. |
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
/// The name ends in `.npy`, `.csv` or `.tsv`, and then `.gz` to compress. A table has no header,
/// a row for each position of the first axis, and the other axes flattened into columns.
pub fn write_array(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    let path = path.as_ref();
    let (name, _) = plain_name(path);
    files::write_with(path, |file| match name.rsplit_once('.') {
        Some((_, "npy")) => npy::write(file, tensor),
        Some((_, "csv")) => table::write(file, tensor, ','),
        Some((_, "tsv")) => table::write(file, tensor, '\t'),
        _ => bail!("the name must end in .npy, .csv or .tsv"),
    })
}

/// As [`write_array`] for `[rows, columns]`, where a table starts with the columns' `names`.
#[doc(hidden)]
pub fn write_columns(path: &Path, names: &[String], matrix: &Tensor) -> Result<()> {
    let separator = match plain_name(path).0.rsplit_once('.') {
        Some((_, "csv")) => b',',
        Some((_, "tsv")) => b'\t',
        _ => return write_array(path, matrix),
    };
    files::write_with(path, |file| {
        let mut header = csv::WriterBuilder::new().delimiter(separator).from_writer(&mut *file);
        header.write_record(names).map_err(crate::invalid)?;
        header.flush()?;
        drop(header);
        table::write(file, matrix, separator.into())
    })
}
