//! Cross-validation: trains the job once without each fold, and measures it on that fold.

use tritonia_core::Result;
use tritonia_learn::train::{Ending, Evaluation, Ranks, Stop};

use super::assess::Assessment;
use super::learner::Learner;
use super::settings::Shared;
use crate::results::Metrics;
use crate::settings::TrainingSettings;
use crate::sources::DataNotes;

pub struct Folds<'a> {
    /// For each, the samples to train on and those that it holds.
    pub parts: Vec<[Shared; 2]>,
    pub validation: Option<&'a Shared>,
    pub training: &'a dyn Fn() -> Result<TrainingSettings>,
    pub ranks: Ranks,
    pub stop: Stop,
    pub progress_bar: bool,
}

impl Folds<'_> {
    /// The mean and the standard deviation of each measure over the folds, or why there are none.
    pub fn run(
        &self,
        learner: &Learner,
        notes: &DataNotes,
        assessment: &mut Assessment,
    ) -> Result<Result<Metrics, String>> {
        let mut all = Vec::<Evaluation>::new();
        for (number, [training, held]) in (1..).zip(&self.parts) {
            let mut run = || {
                // The scalings too must know nothing of the fold.
                let added = learner.scalings(training)?;
                let (mut model, _) = learner.untrained(training, &added, notes)?;
                let scalings = added.with_targets_of(&learner.kept);
                let trainer = (self.training)()?.trainer(&learner.common.stages, training.len())?;
                let mut trainer = (trainer.preprocessing(&scalings).ranks(&self.ranks))
                    .stop(self.stop.clone())
                    .progress_bar(self.progress_bar);
                if let Some(validation) = self.validation {
                    trainer = trainer.validation(validation);
                }
                let ending = trainer.fit_to_any_ending(&mut model, training)?.ending();
                if ending.is_usable() {
                    all.push(trainer.evaluate(&model, held)?);
                    assessment.add(
                        ("folds", &format!("fold {number}")),
                        (&model, &scalings),
                        held,
                    )?;
                }
                Ok(ending)
            };
            let ending: Result<Ending> = run();
            let ending = ending.map_err(|error| error.within(format_args!("fold {number}")))?;
            if !ending.is_usable() {
                let name = ending.name();
                return Ok(Err(format!(
                    "the folds have no metrics, since fold {number} ended as `{name}`"
                )));
            }
        }
        let mut metrics = Metrics::default();
        for (name, _) in all.iter().take(1).flat_map(Evaluation::iter) {
            let values: Vec<_> = all.iter().filter_map(|own| own.get(name)).collect();
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            metrics.push(format!("folds_{name}"), mean);
            metrics
                .push(format!("folds_{name}_spread"), (squares / (values.len() - 1) as f64).sqrt());
        }
        Ok(Ok(metrics))
    }
}
