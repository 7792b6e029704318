//! A job that fits an interatomic potential.

mod data;
mod labels;
mod model;

use std::path::Path;

use data::FramesSettings;
use model::ModelSettings;
use serde_json::{Value, json};
use tritonia_core::Result;
use tritonia_io::formats::elements;
use tritonia_learn::nn::Summary;
use tritonia_learn::train::Preprocessing;
use tritonia_physics::atoms::Potential;

use crate::data::Fit;
use crate::results::{Destination, Reached};
use crate::settings::{Section, Stage, TrainingSettings, float_type};

/// A job with a table `[potential]`.
pub struct PotentialSettings {
    model: ModelSettings,
    data: FramesSettings,
    training: TrainingSettings,
    stages: Vec<Stage>,
}

impl PotentialSettings {
    /// Reads the whole job. Paths are relative to `folder`.
    pub fn read(job: &Section, folder: &Path) -> Result<Self> {
        job.exclude(&["model", "inverse_design"], "with `potential`")?;
        let (dtype, seed) = (float_type(job)?, job.get_or("seed", 0)?);
        let model =
            job.section("potential", |table| ModelSettings::read(table, dtype, seed, folder))?;
        let (data, objective) =
            job.required_child("data")?.table(|table| FramesSettings::read(table, folder))?;
        let mut training = job.section("train", |table| {
            let advice = "with `potential`: set `data.energy`, `data.forces` and `data.stress`";
            table.exclude(&["loss", "metrics"], advice)?;
            TrainingSettings::read(table, 0)
        })?;
        training.objective = Some(Box::new(objective));
        let stages = Stage::list(job.child("optimiser"), training.span(), seed)?;
        Ok(Self { model, data, training, stages })
    }

    pub fn run(self, destination: &mut Destination) -> Result<Reached> {
        let (start, migration) = (self.model.load()?, destination.migration());
        let frames = self.data.load(start.cutoff(), migration.reads_frames_alike)?;
        let potential =
            self.model.build(start, &Vec::from_iter(frames.training()), migration.keeps_offsets)?;
        let mut counts = frames.counts.clone();
        counts.extend(self.model.unused_offsets(&potential));
        let data = &frames.for_potential(&potential)?;
        counts.iter().try_for_each(|line| destination.note(line))?;
        let preprocessing = &Preprocessing::default();
        let summary = format!("{}\n{}", description(&potential), Summary::of(&potential));
        Fit { stages: &self.stages, notes: None, data, preprocessing }.run(
            destination,
            summary,
            potential,
            self.training,
            Potential::to_program,
        )
    }
}

fn offsets(potential: &Potential) -> impl Iterator<Item = (String, f64)> {
    potential.offsets().iter().map(|(&number, &energy)| (elements::symbol(number as f64), energy))
}

/// What a potential has beyond its network, as lines of text.
pub fn description(potential: &Potential) -> String {
    let (cutoff, layers, dtype) = (potential.cutoff(), potential.depth(), potential.dtype());
    let lines = offsets(potential).zip(potential.elements()).map(|((symbol, energy), number)| {
        let note = if potential.isolated().contains(&number) { " (a lone atom)" } else { "" };
        format!("  {symbol:2} {energy}{note}\n")
    });
    format!(
        "interatomic potential in {dtype}\ncutoff: {cutoff}\nlayers: {layers}\noffsets:\n{}",
        lines.collect::<String>()
    )
}

/// The same as JSON.
pub fn description_json(potential: &Potential) -> Value {
    json!({
        "cutoff": potential.cutoff(),
        "layers": potential.depth(),
        "elements": offsets(potential).map(|(symbol, _)| symbol).collect::<Value>(),
        "offsets": offsets(potential).collect::<Value>(),
        "isolated": potential.isolated().iter().map(|&z| elements::symbol(z as f64)).collect::<Value>(),
    })
}
