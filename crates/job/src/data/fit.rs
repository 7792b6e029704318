//! Runs the trainer for a job, and writes its results.

use std::fmt::Display;

use tritonia_core::Result;
use tritonia_io::files;
use tritonia_learn::nn::{Example, Model, Summary};
use tritonia_learn::train::{Outcome, Preprocessing, TensorBoard};
use tritonia_models::Program;

use super::Datasets;
use crate::results::{COUNTERS, Destination, EVENTS, Metrics, Reached, Report, Trained, driven};
use crate::settings::{Stage, TrainingSettings};
use crate::sources::DataNotes;

pub struct Fit<'a> {
    pub stages: &'a [Stage],
    /// How the saved model's inputs are read from files, if they are those of the data.
    pub notes: Option<DataNotes>,
    pub data: &'a Datasets,
    pub preprocessing: &'a Preprocessing,
}

/// What a kind of job finds out about its trained model, beyond the trainer's measures.
#[derive(Default)]
pub struct Findings {
    /// Whether it has completed the model, which is then saved again.
    pub has_changed_model: bool,
    pub metrics: Metrics,
    pub notes: Vec<String>,
    pub files: Vec<(&'static str, Vec<u8>)>,
    #[cfg(feature = "pictures")]
    pub charts: Vec<(&'static str, crate::pictures::Chart)>,
}

type Assess<'a, M> = &'a dyn Fn(&mut M) -> Result<Findings>;

impl Fit<'_> {
    /// `as_program` gives the model as it is saved: with its preprocessing.
    pub fn run<M: Model + Clone>(
        &self,
        destination: &mut Destination,
        summary: impl Display,
        (mut model, assess): (M, Option<Assess<M>>),
        training: TrainingSettings,
        as_program: impl Fn(&M) -> Result<Program>,
    ) -> Result<Reached> {
        // A model that cannot be saved or tested should not cost a run to discover.
        let untrained = as_program(&model)?;
        self.check_test_inputs(&untrained)?;
        destination.snapshots.begin(&untrained, Trained::Parameters);
        drop(untrained);
        let parameters = model.parameter_count();
        self.stages.iter().try_for_each(|stage| stage.check_size(parameters))?;
        if destination.dry_run {
            return Ok(Reached::Summary(summary.to_string()));
        }
        if let Some(fixed) = Summary::of(&model).left_fixed() {
            destination.note(fixed)?;
        }
        destination.start()?;
        let TrainingSettings { restores_best, checkpoint_every, tensorboard, .. } = training;
        let trainer = training.trainer(self.stages, self.data.training.len())?;
        let mut trainer =
            driven!(trainer.preprocessing(self.preprocessing), destination, checkpoint_every);
        if let Some(validation) = &self.data.validation {
            trainer = trainer.validation(validation);
        }
        if let Some(events) = destination.path(EVENTS).filter(|_| tensorboard) {
            trainer = trainer.callback(TensorBoard::new(events));
        }
        let has_windows = self.notes.as_ref().is_some_and(|notes| notes.stepping.is_some());
        // Without a folder, an error in the test data would take the trained model with it.
        if let Some(test) =
            self.data.test.as_ref().filter(|_| destination.folder.is_none() || has_windows)
        {
            trainer.evaluate(&model, test).map_err(|error| error.within("`data.test`"))?;
        }
        let outcome = trainer.fit_to_any_ending(&mut model, &self.data.training)?;

        let (mut program, ending) = (as_program(&model)?, outcome.ending());
        if let Some(notes) = &self.notes {
            notes.store(&mut program)?;
        }
        destination.save(&program, outcome.history())?;
        let mut findings = Findings::default();
        if let Some(assess) = assess.filter(|_| ending.is_usable()) {
            findings = assess(&mut model)?;
            if findings.has_changed_model {
                program = as_program(&model)?;
                destination.save(&program, outcome.history())?;
            }
        }
        let mut metrics = Metrics::of_ending(ending, trainer.optimiser().stall());
        metrics.append(measures(&outcome, restores_best, parameters));
        if let Some(test) = self.data.test.as_ref().filter(|_| ending.is_usable()) {
            let evaluation =
                trainer.evaluate(&model, test).map_err(|error| error.within("`data.test`"))?;
            evaluation.iter().for_each(|(name, value)| metrics.push(format!("test_{name}"), value));
        }
        metrics.append(findings.metrics);
        findings.notes.iter().try_for_each(|note| destination.note(note))?;
        for (name, bytes) in &findings.files {
            destination.own_folder().map_or(Ok(()), |own| files::write(&own.join(name), bytes))?;
        }
        #[cfg_attr(not(feature = "pictures"), expect(unused_mut))]
        let mut report =
            destination.finish(Report::new(ending, program, metrics, outcome.history()))?;
        #[cfg(feature = "pictures")]
        for (name, chart) in findings.charts.into_iter().filter(|_| destination.ranks.is_first()) {
            destination.draw(&mut report, name, chart)?;
        }
        Ok(Reached::End(report))
    }

    /// Only traces, so it costs next to nothing.
    fn check_test_inputs(&self, program: &Program) -> Result<()> {
        // A window may hold more steps than the model takes at once.
        let notes = self.notes.as_ref().filter(|notes| notes.stepping.is_none());
        let Some(test) = notes.and(self.data.test.as_ref()) else { return Ok(()) };
        let declared = program.inputs().first().filter(|input| input.free_name(0).is_none());
        let samples = declared.and_then(|input| input.shape().first()).map_or(1, |&fixed| fixed);
        let inputs: Vec<_> =
            test.batch(&vec![0; samples])?.inputs.iter().map(Example::from).collect();
        Example::outputs(program, &inputs).map(drop).map_err(|error| error.within("`data.test`"))
    }
}

/// The figures of the epoch whose weights were saved.
fn measures(outcome: &Outcome, restores_best: bool, parameters: usize) -> Metrics {
    let history = outcome.history();
    let mut metrics = Metrics::default();
    if let Some(how) = outcome.divergence() {
        metrics.push("divergence", how);
    }
    metrics.push("parameters", parameters);
    metrics.push("epochs", history.len());
    metrics.push("steps", outcome.steps());
    if let Some(epoch) = outcome.best_epoch() {
        metrics.push("best_epoch", epoch);
    }
    let saved_epoch = outcome.best_epoch().filter(|_| restores_best).unwrap_or(history.len());
    let row = history.row(saved_epoch.saturating_sub(1));
    let measures = row.filter(|(name, _)| !COUNTERS.contains(name) && *name != "learning_rate");
    measures.for_each(|(name, value)| metrics.push(name, value));
    metrics
}
