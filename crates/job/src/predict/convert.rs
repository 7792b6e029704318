//! Writes a file in another format.

use std::path::Path;

use tritonia_core::{Result, bail, checked, ensure};
use tritonia_io::files;
use tritonia_io::files::guard::{self, InputFiles};
use tritonia_io::formats::write_array;
use tritonia_models::{ModelOrData, Program, model_or_data, names_stablehlo};
use tritonia_physics::atoms::Potential;

use crate::sources::{Family, Picks, Reading, extension};

/// Writes a model as `.safetensors`, `.onnx` or `.mlir`, or what is picked from a data file as `.npy`, `.csv`,
/// `.tsv` or `.nc`. The name of `out` says which. It cannot be a file that is read.
///
/// ```
/// use tritonia::job::{Picks, convert, inspect};
///
/// # let folder = tempfile::tempdir()?;
/// # let [table, array] = ["x.csv", "x.npy"].map(|name| folder.path().join(name));
/// std::fs::write(&table, "a,b\n1,2\n3,4\n")?;
/// convert(&table, &array, &Picks::new().columns("b"))?;
/// assert!(inspect(&array, &Picks::new())?.text()?.contains("[2, 1]"));
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn convert(input: impl AsRef<Path>, out: impl AsRef<Path>, picks: &Picks) -> Result<()> {
    guard::watch(&InputFiles::default(), || checked(|| write(input.as_ref(), out.as_ref(), picks)))
}

/// Writes a model as StableHLO, with these `lengths` for its free axes. The name of `out` ends in `.mlir`.
pub fn convert_with_lengths(
    input: impl AsRef<Path>,
    out: impl AsRef<Path>,
    lengths: &[(&str, usize)],
) -> Result<()> {
    let (input, out) = (input.as_ref(), out.as_ref());
    ensure!(names_stablehlo(out), "{}: only an .mlir file has fixed lengths", out.display());
    guard::watch(&InputFiles::default(), || {
        guard::reserve(&[out])?;
        let program = Program::load(input)?;
        match files::at(input, || Potential::from_program(&program))? {
            Some(potential) => potential.save_stablehlo(out, lengths),
            None => program.save_stablehlo(out, lengths),
        }
    })
}

fn write(input: &Path, out: &Path, picks: &Picks) -> Result<()> {
    guard::reserve(&[out])?;
    match extension(out).as_str() {
        "safetensors" | "onnx" | "mlir" => {
            let program = Program::load(input)?;
            match files::at(input, || Potential::from_program(&program))? {
                Some(potential) => potential.save(out),
                None => program.save(out),
            }
        }
        "npy" | "csv" | "tsv" | "nc" => {
            let ModelOrData::Data(data) = model_or_data(input)? else {
                bail!("{} is a model: convert it to .safetensors, .onnx or .mlir", input.display());
            };
            let reading =
                Reading { family: Family::of(input), ..Reading::default() }.with_picks(picks, 0);
            if !data.is_table() || reading.array.is_some() {
                return write_array(out, &data.array(&reading.options(None))?);
            }
            let table = data.table(&reading.options(None))?;
            files::at(input, || reading.check_numbers(table.names()))?;
            write_array(out, &table.numbers(reading.columns)?)
        }
        _ => bail!(
            "{}: the name must end in .safetensors, .onnx or .mlir for a model, or in .npy, .csv, .tsv \
             or .nc for data",
            out.display()
        ),
    }
}
