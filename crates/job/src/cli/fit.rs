//! Runs the trainer for a job, and writes its results.

use std::fmt::Display;

use tritonia_core::Result;
use tritonia_learn::nn::{Example, Model, Summary};
use tritonia_learn::train::{CsvLog, Outcome, Preprocessing, TensorBoard, Trainer};
use tritonia_models::Program;

use super::job::{Datasets, Stage, TrainingPlan};
use super::reading::DataNotes;
use super::results::{CHECKPOINT, COUNTERS, HISTORY, Metrics, Results, ending_metrics};
use super::run_files::EVENTS;
use super::train::Destination;
use super::{ending, say};

pub struct Fit<'a> {
    pub stages: &'a [Stage],
    /// How the saved model's inputs are read from files, if they are those of the data.
    pub notes: Option<DataNotes>,
    pub destination: &'a Destination,
    pub data: &'a Datasets,
    pub preprocessing: &'a Preprocessing,
}

impl<'a> Fit<'a> {
    /// `as_program` gives the model as it is saved: with its preprocessing.
    pub fn run<M: Model + Clone>(
        &self,
        summary: impl Display,
        mut model: M,
        training: TrainingPlan,
        as_program: impl Fn(&M) -> Result<Program>,
    ) -> Result<()> {
        // A model that cannot be saved or tested should not cost a run to discover.
        self.check_test_inputs(&as_program(&model)?)?;
        let parameters = model.parameter_count();
        self.stages.iter().try_for_each(|stage| stage.check_size(parameters))?;
        if self.destination.dry_run {
            return say(summary);
        }
        if self.destination.ranks.is_first() {
            Summary::of(&model).left_fixed().into_iter().try_for_each(say)?;
        }
        let results = Results::open(&self.destination.folder, &self.destination.ranks)?;
        let restores_best = training.restores_best;
        let mut trainer = self.trainer(training, &results)?;
        let outcome = trainer.fit_to_any_ending(&mut model, &self.data.training)?;

        let mut program = as_program(&model)?;
        self.notes.iter().try_for_each(|notes| notes.store(&mut program))?;
        results.save(&program, outcome.history())?;
        let mut metrics = ending_metrics(outcome.ending(), trainer.optimiser().stall());
        metrics.extend(outcome.divergence().map(|how| ("divergence".into(), how.into())));
        metrics.extend(measures(&outcome, restores_best, parameters));
        if let Some(test) = self.data.test.as_ref().filter(|_| ending::is_usable(outcome.ending()))
        {
            let evaluation =
                trainer.evaluate(&model, test).map_err(|error| error.within("`data.test`"))?;
            metrics.extend(
                evaluation.iter().map(|(name, value)| (format!("test_{name}"), value.into())),
            );
        }
        results.finish_at(outcome.ending(), metrics)
    }

    /// Only traces, so the test set is still evaluated just once.
    fn check_test_inputs(&self, program: &Program) -> Result<()> {
        let Some(test) = self.notes.as_ref().and(self.data.test.as_ref()) else { return Ok(()) };
        let declared = program.inputs().first().filter(|input| input.free_name(0).is_none());
        let samples = declared.and_then(|input| input.shape().first()).map_or(1, |&fixed| fixed);
        let inputs: Vec<_> =
            test.batch(&vec![0; samples])?.inputs.iter().map(Example::from).collect();
        Example::outputs(program, &inputs).map(drop).map_err(|error| error.within("`data.test`"))
    }

    fn trainer(&self, training: TrainingPlan, results: &Results) -> Result<Trainer<'a>> {
        let tensorboard = training.tensorboard.then(|| TensorBoard::new(results.path(EVENTS)));
        let trainer = training.trainer(self.stages, self.data.training.len())?;
        let mut trainer = (trainer.preprocessing(self.preprocessing))
            .checkpoint(results.path(CHECKPOINT))
            .ranks(&self.destination.ranks)
            .resume(self.destination.resume)
            .stop(self.destination.stop()?)
            .callback(CsvLog::new(results.path(HISTORY)));
        if let Some(validation) = &self.data.validation {
            trainer = trainer.validation(validation);
        }
        Ok(tensorboard.into_iter().fold(trainer, Trainer::callback))
    }
}

/// The figures of the epoch whose weights were saved.
fn measures(outcome: &Outcome, restores_best: bool, parameters: usize) -> Metrics {
    let history = outcome.history();
    let mut metrics: Metrics = vec![
        ("parameters".into(), parameters.into()),
        ("epochs".into(), history.len().into()),
        ("steps".into(), outcome.steps().into()),
    ];
    metrics.extend(outcome.best_epoch().map(|epoch| ("best_epoch".into(), epoch.into())));
    let saved_epoch = outcome.best_epoch().filter(|_| restores_best).unwrap_or(history.len());
    let row = history.row(saved_epoch.saturating_sub(1));
    let measures = row.filter(|(name, _)| !COUNTERS.contains(name) && *name != "learning_rate");
    metrics.extend(measures.map(|(name, value)| (name.into(), value.into())));
    metrics
}
