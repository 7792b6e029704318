//! Writes a file in another format.

use std::path::Path;

use tritonia_core::{Result, bail, checked};
use tritonia_io::files;
use tritonia_io::files::guard::{self, InputFiles};
use tritonia_io::formats::write_array;
use tritonia_models::{ModelOrData, Program, model_or_data};
use tritonia_physics::atoms::Potential;

use crate::sources::{Family, Picks, Reading, extension};

/// Writes a model as `.safetensors` or `.onnx`, or what is picked from a data file as `.npy`, `.csv`,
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

fn write(input: &Path, out: &Path, picks: &Picks) -> Result<()> {
    guard::reserve(&[out])?;
    match extension(out).as_str() {
        "safetensors" | "onnx" => {
            let program = Program::load(input)?;
            match files::at(input, || Potential::from_program(&program))? {
                Some(potential) => potential.save(out),
                None => program.save(out),
            }
        }
        "npy" | "csv" | "tsv" | "nc" => {
            let ModelOrData::Data(data) = model_or_data(input)? else {
                bail!("{} is a model: convert it to .safetensors or .onnx", input.display());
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
            "{}: the name must end in .safetensors or .onnx for a model, or in .npy, .csv, .tsv or .nc \
             for data",
            out.display()
        ),
    }
}
