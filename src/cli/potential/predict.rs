//! `tritonia predict` for a potential.

use tritonia_core::{bail, ensure};

use crate::cli::arguments::Predict;
use crate::cli::reading::extension;
use crate::formats::{Frame, read_xyz, write_array, write_xyz, xyz};
use crate::physics::atoms::{Potential, Structure};
use crate::{Result, Tensor, files};

/// What each `-o` gets in turn, unless it is an XYZ file.
const ARRAYS: [&str; 3] = ["energy", "forces", "stress"];
/// ASE takes these for the results of one calculation.
const RESULTS: [&str; 5] = ["energy", "free_energy", "energies", "forces", "stress"];

pub fn predict(potential: &Potential, Predict { inputs, out, .. }: &Predict) -> Result<()> {
    ensure!(!inputs.is_empty(), "the model is an interatomic potential: give it XYZ files");
    let mut all = Vec::new();
    for path in inputs {
        let mut frames = read_xyz(path)?;
        for (frame, number) in frames.iter_mut().zip(1..) {
            let place = format_args!("frame {number}");
            files::at(path, || label(frame, potential).map_err(|error| error.within(place)))?;
        }
        all.append(&mut frames);
    }
    let mut names = ARRAYS.into_iter();
    let arrays = out.iter().map(|path| match extension(path).as_str() {
        "xyz" | "extxyz" => Ok(None),
        _ => match names.next() {
            Some(name) => files::at(path, || xyz::array(&all, Some(name)).map(Some)),
            None => bail!("too many files are named for the outputs {ARRAYS:?}"),
        },
    });
    out.iter().zip(arrays.collect::<Result<Vec<_>>>()?).try_for_each(|(path, array)| match array {
        Some(values) => write_array(path, &values),
        None => write_xyz(path, &all),
    })
}

/// Gives a frame the potential's results. Those that it had are kept under other names.
fn label(frame: &mut Frame, potential: &Potential) -> Result<()> {
    let prediction = potential.evaluate(&Structure::from_frame(frame)?)?;
    for name in RESULTS {
        let (mut kept, mut copies) = (format!("reference_{name}"), 1);
        while frame.text(&kept).is_some() || frame.has_column(&kept) {
            copies += 1;
            kept = format!("reference_{name}_{copies}");
        }
        frame.rename(name, &kept)?;
    }
    frame.set_numbers("energy", &[prediction.energy()])?;
    if let Some(stress) = prediction.stress() {
        frame.set_numbers("stress", stress.as_flattened())?;
    }
    frame.set_column("forces", &Tensor::matrix(prediction.forces()))?;
    frame.set_column("energies", &Tensor::vector(prediction.atom_energies()))
}
