//! Labels frames with a potential's results.

use std::collections::BTreeSet;

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::formats::Frame;
use tritonia_io::formats::xyz::MemoryUse;
use tritonia_physics::atoms::{Potential, Structure};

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

pub fn predict(potential: &Potential, inputs: Vec<Value>, feeding: &Feeding) -> Result<Vec<Frame>> {
    ensure!(!inputs.is_empty(), "the model is an interatomic potential: give it XYZ files");
    check_flags(feeding)?;
    let (mut all, mut memory_use) = (Vec::new(), MemoryUse::default());
    for input in inputs {
        let origin = match input {
            Value::Text(path) => FrameOrigin::Path(path.into()),
            Value::Path(path) => FrameOrigin::Path(path),
            Value::Frames(frames) => FrameOrigin::Memory(frames),
            _ => bail!(Argument: "the model is an interatomic potential: give it frames"),
        };
        origin.each_frame(&mut memory_use, |frame, memory_use| {
            let mut frame = frame.into_owned();
            label(&mut frame, potential)?;
            memory_use.keep(frame, &mut all)
        })?;
    }
    Ok(all)
}

fn check_flags(Feeding { batch_size, picks }: &Feeding) -> Result<()> {
    for (flag, is_given) in [
        ("--batch-size", batch_size.is_some()),
        ("--array", !picks.arrays.is_empty()),
        ("--columns", !picks.columns.is_empty()),
        ("--header", picks.header.is_some()),
        ("--decimal-comma", picks.decimal_comma.is_some()),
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
