//! Labels frames with a potential's results.

use std::collections::BTreeSet;

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::formats::Frame;
use tritonia_io::formats::xyz::MemoryUse;
use tritonia_physics::atoms::{Batch, Potential, Prediction, Structure};

use super::Feeding;
use crate::settings::Value;
use crate::sources::FrameOrigin;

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

/// The labelled frames, and any warning.
pub fn predict(
    potential: &Potential,
    inputs: Vec<Value>,
    feeding: &Feeding,
) -> Result<(Vec<Frame>, Vec<String>)> {
    let (mut all, mut outliers) = (Vec::new(), Vec::new());
    each_prediction(potential, inputs, feeding, |mut frame, found, memory_use| {
        outliers.extend(found.warning(|atom| atom).map(|text| (all.len() + 1, text)));
        label(&mut frame, &found)?;
        memory_use.keep(frame, &mut all)
    })?;
    let warning = outliers.first().map(|(frame, text)| match outliers.len() - 1 {
        0 => format!("frame {frame}: {text}"),
        more => format!("frame {frame}: {text}, and {more} later frames have such atoms"),
    });
    Ok((all, Vec::from_iter(warning)))
}

/// Gives `each` the frames of all the inputs in turn, with the potential's results.
pub fn each_prediction(
    potential: &Potential,
    inputs: Vec<Value>,
    feeding: &Feeding,
    mut each: impl FnMut(Frame, Prediction, &mut MemoryUse) -> Result<()>,
) -> Result<()> {
    ensure!(!inputs.is_empty(), "the model is an interatomic potential: give it XYZ files");
    check_flags(feeding)?;
    let mut memory_use = MemoryUse::default();
    for input in inputs {
        let origin = match input {
            Value::Text(path) => FrameOrigin::Path(path.into()),
            Value::Path(path) => FrameOrigin::Path(path),
            Value::Frames(frames) => FrameOrigin::Memory(frames),
            _ => bail!(Argument: "the model is an interatomic potential: give it frames"),
        };
        let mut finish = |batch: &mut (Vec<Frame>, Batch), memory_use: &mut MemoryUse| {
            let (frames, atoms) = std::mem::take(batch);
            let found = atoms.evaluate(potential)?;
            frames.into_iter().zip(found).try_for_each(|(frame, own)| each(frame, own, memory_use))
        };
        let mut batch = (Vec::new(), Batch::default());
        origin.each_frame(&mut memory_use, |frame, memory_use| {
            batch.1.add(&Structure::from_frame(&frame)?, potential)?;
            batch.0.push(frame.into_owned());
            if batch.1.is_full() { finish(&mut batch, memory_use) } else { Ok(()) }
        })?;
        origin.check(finish(&mut batch, &mut memory_use))?;
    }
    Ok(())
}

fn check_flags(Feeding { batch_size, picks, .. }: &Feeding) -> Result<()> {
    for (flag, is_given) in [
        ("--batch-size", batch_size.is_some()),
        ("--array", !picks.arrays.is_empty()),
        ("--columns", !picks.columns.is_empty()),
        ("--header", picks.header.is_some()),
        ("--decimal-comma", picks.decimal_comma.is_some()),
    ] {
        ensure!(!is_given, "{flag} cannot be used with a potential, which takes whole frames");
    }
    Ok(())
}

/// Renames the results that a frame has, so that no program takes them for new ones.
pub fn set_results_aside(frame: &mut Frame, prefix: &str) -> Result<()> {
    let is_result = |name: &&str| RESULTS.iter().any(|result| result.eq_ignore_ascii_case(name));
    let old = frame.keys().chain(frame.columns()).filter(is_result).map(str::to_owned);
    for old in BTreeSet::from_iter(old).into_iter().rev() {
        let name = old.to_lowercase();
        let (mut kept, mut copies) = (format!("{prefix}_{name}"), 1);
        while frame.text(&kept).is_some() || frame.has_column(&kept) {
            copies += 1;
            kept = format!("{prefix}_{name}_{copies}");
        }
        frame.rename(&old, &kept)?;
    }
    Ok(())
}

/// Gives a frame each atom's uncertainty and the largest, if the potential has them.
pub fn add_uncertainties(frame: &mut Frame, prediction: &Prediction) -> Result<()> {
    let Some(all) = prediction.uncertainties() else { return Ok(()) };
    frame.set_numbers("uncertainty", &[largest(all)])?;
    frame.set_column("uncertainties", &Tensor::vector(all))
}

/// That of an element which the calibration lacked is passed over.
pub fn largest(uncertainties: &[f64]) -> f64 {
    uncertainties.iter().copied().fold(0.0, f64::max)
}

fn label(frame: &mut Frame, prediction: &Prediction) -> Result<()> {
    set_results_aside(frame, "reference")?;
    frame.set_numbers("energy", &[prediction.energy()])?;
    if let Some(stress) = prediction.stress() {
        frame.set_numbers("stress", stress.as_flattened())?;
    }
    frame.set_column("forces", &Tensor::matrix(prediction.forces()))?;
    frame.set_column("energies", &Tensor::vector(prediction.atom_energies()))?;
    add_uncertainties(frame, prediction)
}
