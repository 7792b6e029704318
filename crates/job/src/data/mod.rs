//! A job that fits a model to data.

mod files;
mod fit;
mod further;
mod settings;
mod signature;
mod stored;

use std::path::Path;

pub use fit::{Findings, Fit};
use settings::DataSettings;
pub use settings::Datasets;
pub use signature::trace_freely;
use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::graph::Graph;
use tritonia_learn::nn::{Example, Summary};
use tritonia_learn::train::Preprocessing;
use tritonia_models::Program;
use tritonia_models::program::Guard;

use crate::results::{Destination, Reached};
use crate::settings::{Common, InputNames, Loaded, Section, TrainingSettings};
use crate::sources::{DataNotes, Examples, Ranges, SourceSettings};

/// A job with `[data]` and `[model]`.
pub struct FitSettings {
    common: Common,
    data: DataSettings,
    training: TrainingSettings,
}

/// Reads the whole job. Paths are relative to `folder`.
pub fn read(job: &Section, folder: &Path) -> Result<FitSettings> {
    let data = job.required_child("data")?.table(|data| DataSettings::read(data, folder))?;
    let training =
        job.section("train", |train| TrainingSettings::read(train, data.targets.len()))?;
    let inputs = InputNames { names: data.input_names(), is_graph: data.graph_notes().is_some() };
    let common = Common::read(job, Some(&inputs), training.span(), folder)?;
    Ok(FitSettings { common, data, training })
}

/// The inputs and the targets of the first samples. It reads only `[data]`.
pub fn examples(job: &Section, folder: &Path, dtype: DType) -> Result<Examples> {
    let data = job.required_child("data")?.table(|data| DataSettings::read(data, folder))?;
    // Which targets may be missing is for the loss to say, later.
    data.training.targets.iter().for_each(SourceSettings::allow_gaps);
    data.examples(dtype)
}

pub fn run(job: FitSettings, destination: &mut Destination) -> Result<Reached> {
    let FitSettings { common, data: settings, training } = job;
    training.check_stages(&common.stages)?;
    let (mut earlier, mut kept, mut scaled) = Default::default();
    let migration = destination.migration();
    let loaded = common.model.load_with(common.dtype, !migration.unties_weights)?;
    if migration.divides_any_grid {
        settings.divide_any_grid();
    }
    match &loaded {
        Loaded::Layers(layers) => layers.check_inputs_are_read()?,
        Loaded::File(_) if migration.ignores_model_notes => {}
        Loaded::File(program) => {
            earlier = DataNotes::of(program)?;
            settings.follow(program, &earlier)?;
            // What looks like a scaling in another's ONNX is part of the network, unless the job has one.
            let is_stated =
                earlier.has_scalings() || common.model.is_onnx() && settings.has_scalings();
            if is_stated || !common.model.is_onnx() {
                let (scalings, part) = stored::scalings_within(program, is_stated)?;
                (kept, scaled) = (scalings, Some(part));
            }
        }
    }
    let dtype = loaded.dtype(common.dtype);
    settings.suit(&training.target_uses())?;
    let data = &settings.load(&loaded.input_types(dtype), dtype)?;
    let added = settings.preprocessing(&data.training, dtype, &kept, &earlier)?;
    let mut notes = settings.notes(training.batch_size, &earlier);
    Ranges::gather(&mut notes.inputs, &data.training, [&kept, &added])?;
    for (key, part) in [("`data.validation`", &data.validation), ("`data.test`", &data.test)] {
        let Some(part) = part else { continue };
        Ranges::check_held_out(&notes.inputs, part).map_err(|error| error.within(key))?;
    }

    let preprocessing = &added.with_targets_of(&kept);
    let fit = Fit { stages: &common.stages, notes: Some(notes.clone()), data, preprocessing };
    match loaded {
        Loaded::File(program) => {
            let is_complete = earlier.is_from_a_job() || !kept.is_empty();
            let part = scaled.unwrap_or_else(|| program.clone());
            fit.run(destination, Summary::of(&program), (part, None), training, |part| {
                let trained = program.with_state_of(part);
                if is_complete && added.is_empty() {
                    return Ok(trained);
                }
                match wrapped(&trained, &added, &notes) {
                    // The values of an imported model's inputs may decide what it computes.
                    Err(_) if added.is_empty() => Ok(trained),
                    whole => whole.map_err(|error| {
                        error.within(
                            "`scaling` cannot be stored with this model, so scale the data \
                             beforehand",
                        )
                    }),
                }
            })
        }
        Loaded::Layers(layers) => {
            let sample = data.training.batch(&[0])?.inputs;
            let samples = training.batch_size.min(data.training.len()).max(2);
            let examples = |tensors: &[Tensor]| {
                let batch = |x: &Tensor| match settings.graph_notes() {
                    Some(_) => x.into(),
                    None => Example::new([&[samples], &x.shape()[1..]].concat(), x.dtype()),
                };
                tensors.iter().map(batch).collect::<Vec<_>>()
            };
            let (raw, scaled) = (examples(&sample), examples(&added.scale_inputs(&sample)?));
            let model = common.model.build(layers, &scaled, dtype, common.seed)?;
            fit.run(destination, model.summary()?, (model, None), training, |model| {
                let (whole, names) =
                    (added.around(guard(&notes).around(model.clone())), settings.input_names());
                let program = match settings.graph_notes() {
                    Some(_) => {
                        let mut signature = Graph::from_inputs(&sample)?.signature();
                        signature[0] = signature[0].named(&names[0]);
                        Program::trace(&whole, &signature)?
                    }
                    None => trace_freely(&whole, &names, &raw)?,
                };
                program.name_outputs(settings.targets.iter().map(|target| &target.name))
            })
        }
    }
}

/// A model from a file inside the job's scalings, with its names and metadata.
fn wrapped(program: &Program, scalings: &Preprocessing, notes: &DataNotes) -> Result<Program> {
    let model = scalings.around(guard(notes).around(program.clone()));
    let mut whole = Program::trace(&model, program.inputs())?;
    whole.metadata_mut().clone_from(program.metadata());
    whole.name_outputs(program.outputs())
}

/// Gives NaN for NaN or infinity in an input that held none in training.
fn guard(notes: &DataNotes) -> Guard {
    let ranges = notes.inputs.iter().map(|input| input.ranges.as_ref());
    let checked = ranges.map(|ranges| ranges.is_none_or(|ranges| !ranges.not_finite)).collect();
    Guard { checked, by_sample: notes.graph.is_none() }
}
