//! `tritonia convert`.

use tritonia_core::{Result, bail};
use tritonia_io::files;
use tritonia_io::formats::write_array;
use tritonia_models::{Contents, Program, model_or_data};
use tritonia_physics::atoms::Potential;

use super::arguments::Convert;
use super::reading::{Reading, extension};

pub fn run(Convert { input, out, picks }: &Convert) -> Result<()> {
    match extension(out).as_str() {
        "safetensors" | "onnx" => {
            let program = Program::load(input)?;
            match files::at(input, || Potential::from_program(&program))? {
                Some(potential) => potential.save(out),
                None => program.save(out),
            }
        }
        "npy" | "csv" | "tsv" => {
            let Contents::Data(data) = model_or_data(input)? else {
                bail!("{} is a model: convert it to .safetensors or .onnx", input.display());
            };
            let reading = Reading::default().with_picks(picks, 0);
            if !data.is_table() || reading.array.is_some() {
                return write_array(out, &data.array(&reading.options(None))?);
            }
            let table = data.table(&reading.options(None))?;
            files::at(input, || reading.check_numbers(table.names()))?;
            write_array(out, &table.numbers(reading.columns)?)
        }
        _ => bail!(
            "{}: the name must end in .safetensors or .onnx for a model, or in .npy, .csv or .tsv \
             for data",
            out.display()
        ),
    }
}
