//! A job that fits an interatomic potential.

mod assess;
mod data;
#[cfg(feature = "pictures")]
mod dimers;
mod errors;
mod kinds;
mod labels;
mod model;
#[cfg(feature = "pictures")]
mod pictures;
mod recipe;
mod split;

use std::path::Path;

use data::{FramesSettings, Rules};
use labels::LabelSettings;
use model::ModelSettings;
use recipe::Recipe;
use serde_json::{Value, json};
use tritonia_core::Result;
use tritonia_io::formats::elements;
use tritonia_learn::nn::Summary;
use tritonia_learn::train::Preprocessing;
use tritonia_physics::atoms::Potential;

use crate::data::Fit;
use crate::numbers::shown;
use crate::results::{Destination, Reached};
use crate::settings::{Section, Stage, TrainingSettings, float_type};

/// A job with a table `[potential]`.
pub struct PotentialSettings {
    model: ModelSettings,
    data: FramesSettings,
    labels: LabelSettings,
    training: TrainingSettings,
    stages: Vec<Stage>,
    /// Whether it names no optimiser, and so leaves the training to a [`Recipe`].
    is_automatic: bool,
    seed: u64,
}

impl PotentialSettings {
    /// Reads the whole job. Paths are relative to `folder`.
    pub fn read(job: &Section, folder: &Path) -> Result<Self> {
        job.exclude(&["model", "inverse_design"], "with `potential`")?;
        let (dtype, seed) = (float_type(job)?, job.get_or("seed", 0)?);
        let model =
            job.section("potential", |table| ModelSettings::read(table, dtype, seed, folder))?;
        let is_automatic = job.child("optimiser").is_none();
        let (labels, data) = job.required_child("data")?.table(|table| {
            let labels = LabelSettings::read(table, is_automatic)?;
            Ok((labels, FramesSettings::read(table, folder, is_automatic)?))
        })?;
        let training = job.section("train", |table| {
            let advice = "with `potential`: set `data.energy`, `data.forces` and `data.stress`";
            table.exclude(&["loss", "metrics"], advice)?;
            TrainingSettings::read(table, 0)
        })?;
        let stages = Stage::list(job.child("optimiser"), training.span(), seed)?;
        Ok(Self { model, data, labels, training, stages, is_automatic, seed })
    }

    pub fn run(mut self, destination: &mut Destination) -> Result<Reached> {
        let (start, migration) = (self.model.load()?, destination.migration());
        let is_automatic = self.is_automatic && !migration.steps_by_adam;
        let labels = self.labels.labels(is_automatic);
        let labels = if migration.reads_frames_alike { labels.alike() } else { labels };
        let rules = Rules {
            cutoff: start.cutoff(),
            holds_out_usual_share: is_automatic,
            joins_repeats: !migration.lacks_safeguards,
        };
        let mut frames = self.data.load(&labels, rules)?;
        let mut notes = frames.counts.clone();
        let cutoff = self.model.cutoff(&start, &Vec::from_iter(frames.training()))?;
        if rules.cutoff.is_none() {
            frames.set_cutoff(cutoff)?;
            notes.push(format!("potential.cutoff: {cutoff} is chosen"));
        }
        let (training, is_trained) = (Vec::from_iter(frames.training()), start.is_trained());
        let potential = self.model.build((start, cutoff), &training, migration, &mut notes)?;
        let recipe = is_automatic.then(|| Recipe::new(&training)).transpose()?;
        self.training.objective =
            Some(Box::new(self.labels.objective(recipe.as_ref(), &training)?));
        if let Some(recipe) = recipe {
            self.stages =
                vec![recipe.stage(&mut self.training, &potential, is_trained, self.seed)?];
        }
        let data = &frames.for_potential(&potential)?;
        notes.iter().try_for_each(|line| destination.note(line))?;
        let preprocessing = &Preprocessing::default();
        let summary = format!("{}\n{}", description(&potential), Summary::of(&potential));
        Fit { stages: &self.stages, notes: None, data, preprocessing }.run(
            destination,
            summary,
            (potential, Some(&|trained| assess::assess(trained, &frames))),
            self.training,
            Potential::to_program,
        )
    }
}

fn offsets(potential: &Potential) -> impl Iterator<Item = (String, f64)> {
    potential.offsets().iter().map(|(&number, &energy)| (elements::symbol(number as f64), energy))
}

fn has_core(potential: &Potential) -> bool {
    potential.closest_distance([0; 2]).is_some()
}

/// What a potential has beyond its network, as lines of text.
pub fn description(potential: &Potential) -> String {
    let (cutoff, layers, dtype) = (potential.cutoff(), potential.depth(), potential.dtype());
    let lines = offsets(potential).zip(potential.elements()).map(|((symbol, energy), number)| {
        let note = if potential.isolated().contains(&number) { " (a lone atom)" } else { "" };
        format!("  {symbol:2} {energy}{note}\n")
    });
    let core = if has_core(potential) { "yes" } else { "no" };
    let limit = potential.uncertainty_limit().map_or("none".into(), shown);
    format!(
        "interatomic potential in {dtype}\ncutoff: {cutoff}\nlayers: {layers}\n\
         repulsive core: {core}\nuncertainty limit: {limit}\noffsets:\n{}",
        lines.collect::<String>()
    )
}

/// The same as JSON.
pub fn description_json(potential: &Potential) -> Value {
    json!({
        "cutoff": potential.cutoff(),
        "layers": potential.depth(),
        "repulsion": has_core(potential),
        "uncertainty_limit": potential.uncertainty_limit(),
        "elements": offsets(potential).map(|(symbol, _)| symbol).collect::<Value>(),
        "offsets": offsets(potential).collect::<Value>(),
        "isolated": potential.isolated().iter().map(|&z| elements::symbol(z as f64)).collect::<Value>(),
    })
}
