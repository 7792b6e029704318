//! Makes a job's model for some training data, and the program that it is saved as.

use tritonia_core::{DType, Result, Tensor, checked, ensure};
use tritonia_learn::data::Dataset;
use tritonia_learn::graph::Graph;
use tritonia_learn::nn::{Context, Example, Model, Module, Param, Summary};
use tritonia_learn::train::Preprocessing;
use tritonia_models::Program;
use tritonia_models::program::Guard;

use super::adapter::Adapter;
use super::ensemble::{Ensemble, Member};
use super::rollout::Rollout;
use super::settings::DataSettings;
use super::trace_freely;
use crate::settings::{Common, Loaded};
use crate::sources::DataNotes;

/// Sets the seeds of an ensemble's members far from those that people choose.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Learner<'a> {
    pub common: &'a Common,
    pub settings: &'a DataSettings,
    pub loaded: &'a Loaded<'a>,
    /// Of a model from a file: its notes, the scalings within it, and all of it but the last scaling.
    pub earlier: DataNotes,
    pub kept: Preprocessing,
    pub part: Option<Program>,
    pub dtype: DType,
    pub batch_size: usize,
    pub members: usize,
    pub are_gaussian: Vec<bool>,
}

impl Learner<'_> {
    /// The scalings that the job adds to the model, with the statistics of `training`.
    pub fn scalings(&self, training: &dyn Dataset) -> Result<Preprocessing> {
        let added = self.settings.preprocessing(training, self.dtype, &self.kept, &self.earlier)?;
        Ok(if self.settings.feeds_back() { added.with_target_as_input() } else { added })
    }

    /// The raw inputs of the saved model for the first sample of `data`.
    pub fn first_inputs(&self, data: &dyn Dataset) -> Result<Vec<Tensor>> {
        let inputs = data.batch(&[0])?.inputs;
        checked(|| {
            Ok(self.settings.rollout().map_or(inputs.clone(), |own| own.first_inputs(&inputs)))
        })
    }

    /// The shapes of a batch, from those of one `sample` among so many.
    fn examples(&self, sample: &[Tensor], samples: usize) -> Vec<Example> {
        let samples = self.batch_size.min(samples).max(2);
        let example = |(position, x): (usize, &Tensor)| match self.settings.graph_notes().is_some()
            || self.settings.is_broadcast(position)
        {
            true => x.into(),
            false => Example::new([&[samples], &x.shape()[1..]].concat(), x.dtype()),
        };
        sample.iter().enumerate().map(example).collect()
    }

    /// The model before it is trained, and words that describe it.
    pub fn untrained(
        &self,
        training: &dyn Dataset,
        added: &Preprocessing,
        notes: &DataNotes,
    ) -> Result<(Ensemble, String)> {
        let (are_gaussian, restoring) =
            (self.are_gaussian.clone(), self.kept.of_target(0).cloned());
        let rollout = self.settings.rollout().map(|own| Rollout { restoring, ..own });
        let sample = training.batch(&[0])?.targets;
        let targets = sample.iter().map(|own| own.shape().split_off(1)).collect();
        let layers = match self.loaded {
            Loaded::Layers(layers) => layers,
            Loaded::File(program) => {
                let members =
                    vec![Member::File(Box::new(self.part.as_ref().unwrap_or(program).clone()))];
                return Ok((
                    Ensemble { members, are_gaussian, targets, rollout },
                    Summary::of(program).to_string(),
                ));
            }
        };
        let mut adapter = Adapter::new(&notes.inputs, notes.stepping, &sample);
        if self.settings.windows.as_ref().is_some_and(|own| own.increment) {
            adapter.measure_increments(training, added)?;
        }
        let scaled = added.scale_inputs(&self.first_inputs(training)?)?;
        let sample = checked(|| Ok(adapter.before(&scaled)))?;
        let examples = self.examples(&sample, training.len());
        let (mut members, mut summary) = (Vec::new(), String::new());
        for member in 0..self.members as u64 {
            let seed = self.common.seed.wrapping_add(member.wrapping_mul(SEED_STRIDE));
            let mut own = self.common.model.draw(layers, &examples, self.dtype, seed)?;
            if self.members == 1 {
                self.common.model.adjust(&mut own)?;
            }
            if member == 0 {
                summary = own.summary()?.to_string();
                own.check_copies_fit(self.members)?;
            }
            members.push(Member::Layers(Box::new(own), adapter.clone()));
        }
        let mut ensemble = Ensemble { members, are_gaussian, targets, rollout };
        if self.members > 1 {
            self.common.model.adjust(&mut ensemble)?;
            summary += &format!("\nin each of {} members", self.members);
        }
        Ok((ensemble, summary))
    }

    /// The model as it is saved: one step from raw inputs like `sample` to the targets' units.
    pub fn program(
        &self,
        model: &Ensemble,
        added: &Preprocessing,
        notes: &DataNotes,
        (sample, samples): (&[Tensor], usize),
    ) -> Result<Program> {
        let mut model = Ensemble { rollout: None, ..model.clone() };
        let named = |program: Program, names: Vec<&String>| {
            let spreads = notes.spreads.iter().map(|&output| format!("{}_spread", names[output]));
            program
                .name_outputs(Vec::from_iter(names.iter().map(|&own| own.clone()).chain(spreads)))
        };
        let whole = |model| Whole { model, guard: guard(notes), scalings: added.clone() };
        let (Loaded::File(program), [Member::File(part)]) = (self.loaded, &mut model.members[..])
        else {
            let (whole, names) = (whole(model), self.settings.input_names());
            let program = match self.settings.graph_notes() {
                Some(_) => {
                    let mut signature = Graph::from_inputs(sample)?.signature();
                    signature[0] = signature[0].named(&names[0]);
                    Program::trace(&whole, &signature)?
                }
                None => trace_freely(&whole, &names, &self.examples(sample, samples))?,
            };
            return named(program, self.settings.targets.iter().map(|own| &own.name).collect());
        };
        let trained = program.with_state_of(part);
        let is_unchanged = added.is_empty() && notes.spreads.is_empty();
        if is_unchanged && (self.earlier.is_from_a_job() || !self.kept.is_empty()) {
            return Ok(trained);
        }
        ensure!(
            notes.spreads.is_empty() || self.kept.is_empty(),
            "a Gaussian loss cannot be given to a model that holds scalings"
        );
        **part = trained.clone();
        match Program::trace(&whole(model), program.inputs()) {
            Ok(mut whole) => {
                whole.metadata_mut().clone_from(program.metadata());
                named(whole, program.outputs().iter().collect())
            }
            // The values of an imported model's inputs may decide what it computes.
            Err(_) if is_unchanged => Ok(trained),
            Err(error) => Err(error.within(
                "`scaling` cannot be stored with this model, so scale the data beforehand",
            )),
        }
    }
}

/// Gives NaN for NaN or infinity in an input that held none in training.
fn guard(notes: &DataNotes) -> Guard {
    let ranges = notes.inputs.iter().map(|input| input.ranges.as_ref());
    let checked = ranges.map(|ranges| ranges.is_none_or(|ranges| !ranges.not_finite)).collect();
    Guard { checked, by_sample: notes.graph.is_none() }
}

/// A model inside its guard and its scalings. The spreads follow all its other outputs.
#[derive(Clone)]
struct Whole {
    model: Ensemble,
    guard: Guard,
    scalings: Preprocessing,
}

impl Module for Whole {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.model.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.model.visit_mut(visitor);
    }
}

impl Model for Whole {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        cx.compile(|cx| {
            let inputs = self.scalings.scale_inputs(inputs)?;
            let outputs = self.guard.call(&inputs, |inputs| self.model.call(inputs, cx))?;
            let (means, spreads): (Vec<_>, Vec<_>) =
                self.model.estimates(&outputs, &self.scalings)?.into_iter().unzip();
            Ok(means.into_iter().chain(spreads.into_iter().flatten()).collect())
        })
    }
}
