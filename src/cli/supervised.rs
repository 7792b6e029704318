//! A job that fits a model to data.

use super::fit::Fit;
use super::job::{Common, DataPlan, Loaded, TrainingPlan};
use super::reading::DataNotes;
use super::signature::trace_freely;
use super::train::Destination;
use crate::graph::Graph;
use crate::nn::{Example, Summary};
use crate::{Program, Result, Tensor};

pub fn run(
    common: &Common,
    plan: &DataPlan,
    training: TrainingPlan,
    destination: &Destination,
) -> Result<()> {
    let loaded = common.model.load(common.dtype)?;
    let dtype = loaded.dtype(common.dtype);
    let input_types = loaded.input_types(dtype);
    let data = &plan.load(&input_types, dtype)?;
    let scalings = plan.preprocessing(&data.training, dtype)?;
    let preprocessing = &scalings.clone().unwrap_or_default();
    let notes = Some(DataNotes {
        inputs: plan.readings(),
        batch_size: Some(training.batch_size),
        graph: plan.graph_notes(),
    });
    let fit = Fit { stages: &common.stages, notes, destination, data, preprocessing };
    match loaded {
        Loaded::File(program) => fit.run(Summary::of(&program), program, training, |program| {
            if scalings.is_none() {
                return Ok(program.clone());
            }
            let mut whole =
                Program::trace(&preprocessing.around(program.clone()), program.inputs()).map_err(
                    |error| {
                        error.within(
                    "`scaling` cannot be stored with this model, so scale the data beforehand",
                )
                    },
                )?;
            whole.metadata_mut().clone_from(program.metadata());
            whole.name_outputs(program.outputs())
        }),
        Loaded::Layers(layers) => {
            let sample = data.training.batch(&[0])?.inputs;
            let samples = training.batch_size.min(data.training.len()).max(2);
            let examples = |tensors: &[Tensor]| {
                let batch = |x: &Tensor| match plan.graph_notes() {
                    Some(_) => x.into(),
                    None => Example::new([&[samples], &x.shape()[1..]].concat(), x.dtype()),
                };
                tensors.iter().map(batch).collect::<Vec<_>>()
            };
            let (raw, scaled) =
                (examples(&sample), examples(&preprocessing.scale_inputs(&sample)?));
            let model = common.model.build(layers, &scaled, dtype, common.seed)?;
            fit.run(model.summary()?, model, training, |model| {
                let whole = preprocessing.around(model.clone());
                let program = match plan.graph_notes() {
                    Some(_) => Program::trace(&whole, &Graph::from_inputs(&sample)?.signature())?,
                    None => trace_freely(&whole, &plan.input_names(), &raw)?,
                };
                program.name_outputs(plan.targets.iter().map(|target| &target.name))
            })
        }
    }
}
