//! `tritonia predict` for a potential.

use std::collections::BTreeSet;

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::xyz::{self, Held};
use tritonia_io::formats::{Frame, write_array, write_xyz};
use tritonia_physics::atoms::{Potential, Structure};

use crate::cli::arguments::{Feeding, Predict};
use crate::cli::reading::extension;

/// What each `-o` gets in turn, unless it is an XYZ file.
const ARRAYS: [&str; 3] = ["energy", "forces", "stress"];
/// The names under which ASE and other programs take energies, forces and stress for results.
const RESULTS: [&str; 13] = [
    "energy",
    "free_energy",
    "energies",
    "local_energy",
    "forces",
    "force",
    "stress",
    "stresses",
    "local_stress",
    "virial",
    "virials",
    "local_virial",
    "local_virials",
];

pub fn predict(
    potential: &Potential,
    Predict { inputs, out, feeding, .. }: &Predict,
) -> Result<()> {
    ensure!(!inputs.is_empty(), "the model is an interatomic potential: give it XYZ files");
    check_flags(feeding)?;
    let (mut all, mut held) = (Vec::new(), Held::default());
    for path in inputs {
        xyz::read_each(path, &mut held, |mut frame, held| {
            label(&mut frame, potential)?;
            held.keep(frame, &mut all)
        })?;
    }
    let mut names = ARRAYS.into_iter();
    let without_stress = all.iter().position(|frame| frame.text("stress").is_none());
    let arrays = out.iter().map(|path| match extension(path).as_str() {
        "xyz" | "extxyz" => Ok(None),
        _ => match (names.next(), without_stress) {
            (Some("stress"), Some(at)) => {
                bail!("{}: frame {} is not periodic, so it has no stress", path.display(), at + 1)
            }
            (Some(name), _) => files::at(path, || xyz::array(&all, Some(name)).map(Some)),
            (None, _) => bail!("too many files are named for the outputs {ARRAYS:?}"),
        },
    });
    out.iter().zip(arrays.collect::<Result<Vec<_>>>()?).try_for_each(|(path, array)| match array {
        Some(values) => write_array(path, &values),
        None => write_xyz(path, &all),
    })
}

fn check_flags(Feeding { batch_size, picks, .. }: &Feeding) -> Result<()> {
    for (flag, is_given) in [
        ("--batch-size", batch_size.is_some()),
        ("--array", !picks.array.is_empty()),
        ("--columns", !picks.columns.is_empty()),
        ("--header", picks.layout.header.is_some()),
        ("--decimal-comma", picks.layout.decimal_comma.is_some()),
    ] {
        ensure!(
            !is_given,
            "{flag} cannot be used with a potential, which takes whole frames one by one"
        );
    }
    Ok(())
}

/// Gives a frame the potential's results. Those that it had are kept under other names.
fn label(frame: &mut Frame, potential: &Potential) -> Result<()> {
    let prediction = potential.evaluate(&Structure::from_frame(frame)?)?;
    let is_result = |name: &&str| RESULTS.iter().any(|result| result.eq_ignore_ascii_case(name));
    let old = frame.keys().chain(frame.columns()).filter(is_result).map(str::to_owned);
    for old in BTreeSet::from_iter(old).into_iter().rev() {
        let name = old.to_lowercase();
        let (mut kept, mut copies) = (format!("reference_{name}"), 1);
        while frame.text(&kept).is_some() || frame.has_column(&kept) {
            copies += 1;
            kept = format!("reference_{name}_{copies}");
        }
        frame.rename(&old, &kept)?;
    }
    frame.set_numbers("energy", &[prediction.energy()])?;
    if let Some(stress) = prediction.stress() {
        frame.set_numbers("stress", stress.as_flattened())?;
    }
    frame.set_column("forces", &Tensor::matrix(prediction.forces()))?;
    frame.set_column("energies", &Tensor::vector(prediction.atom_energies()))
}
