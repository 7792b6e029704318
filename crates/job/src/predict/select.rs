//! Picks the frames of a trajectory that a potential is least sure of.

use std::num::NonZero;

use tritonia_core::{Result, ensure};
use tritonia_io::formats::Frame;
use tritonia_physics::atoms::Potential;

use super::Feeding;
use super::frames::{add_uncertainties, each_prediction, largest, set_results_aside};
use crate::settings::Value;

/// At most `count` frames, the most uncertain first, and one at most of each `run` of frames. No
/// more than these are held.
pub fn select(
    potential: &Potential,
    inputs: Vec<Value>,
    feeding: &Feeding,
    [count, run]: [NonZero<usize>; 2],
) -> Result<Vec<Frame>> {
    ensure!(
        potential.uncertainty_limit().is_some(),
        "the potential has no uncertainty: a job that trains it further adds one, even with `train.epochs = 0`, \
         unless it is from Tritonia 0.1.0"
    );
    let (mut picked, mut seen) = (Vec::<(f64, usize, Frame)>::new(), 0);
    each_prediction(potential, inputs, feeding, |mut frame, found, _| {
        let (uncertainty, own_run) =
            (largest(found.uncertainties().unwrap_or_default()), seen / run);
        seen += 1;
        let place = picked.partition_point(|(other, ..)| *other >= uncertainty);
        if place < count.get() && picked[..place].iter().all(|(_, other, _)| *other != own_run) {
            set_results_aside(&mut frame, "trajectory")?;
            add_uncertainties(&mut frame, &found)?;
            frame.set_text("frame", seen.to_string())?;
            picked.retain(|(_, other, _)| *other != own_run);
            picked.insert(place, (uncertainty, own_run, frame));
            picked.truncate(count.get());
        }
        Ok(())
    })?;
    Ok(picked.into_iter().map(|(.., frame)| frame).collect())
}
