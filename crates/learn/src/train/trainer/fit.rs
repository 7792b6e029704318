//! One call of `fit`, as a task for the driver: epochs of batches, validation and early stopping.

use std::ops::Range;

use tritonia_core::{Result, bail};

use super::batches::Reused;
use super::criterion::{Criterion, Tally};
use super::divergence::Trend;
use super::evaluation::LOSS;
use super::{EachEpoch, Trainer};
use crate::data::Dataset;
use crate::nn::Model;
use crate::train::driver::{Stages, Task};
use crate::train::early_stopping::Monitor;
use crate::train::{EarlyStopping, Ending, History, Outcome, Ranks};

const VALIDATION: &str = "validation_";

pub(super) struct Fit<'r, M> {
    pub criterion: &'r Criterion<'r>,
    pub each_epoch: &'r EachEpoch<'r>,
    pub ranks: Ranks,
    pub model: &'r mut M,
    pub data: &'r dyn Dataset,
    pub monitor: Option<Monitor>,
    pub state: State<M>,
    /// The model as it was given, before any checkpoint was restored.
    pub untrained: M,
    pub trend: Trend,
    /// The samples in this epoch's order, or none before its first step.
    order: Vec<usize>,
    per_step: usize,
    /// That of the last step.
    learning_rate: f64,
    reused: Reused,
}

/// What changes as the run goes, beside the model, the optimiser and the history.
pub(super) struct State<M> {
    pub epochs: usize,
    /// How many samples this epoch has used, and their sums.
    pub position: usize,
    pub tally: Tally,
    /// The best row of the history, and the model as it was then.
    pub best: Option<(usize, M)>,
}

impl Trainer<'_> {
    pub(super) fn run<M: Model + Clone>(
        &mut self,
        model: &mut M,
        data: &dyn Dataset,
    ) -> Result<Outcome> {
        let (criterion, each_epoch, ranks) =
            (&self.criterion, &self.each_epoch, &self.driver.ranks);
        let monitor =
            each_epoch.early_stopping.clone().map(|rule| self.monitor(rule)).transpose()?;
        ranks.align(model, |param| param.value().dtype().is_float())?;
        if let Some(validation) = each_epoch.validation {
            // Data that does not fit the model should not cost an epoch to discover.
            let tried = criterion.check(validation).and_then(|()| {
                criterion.evaluate(ranks, model, validation, &criterion.first_batch(validation))
            });
            tried.map_err(|error| error.within("validation"))?;
        }
        let mut fit = Fit {
            criterion,
            each_epoch,
            ranks: ranks.clone(),
            untrained: model.clone(),
            model,
            data,
            monitor,
            state: State { epochs: 0, position: 0, tally: Tally::default(), best: None },
            trend: Trend::default(),
            order: Vec::new(),
            per_step: 0,
            learning_rate: 0.0,
            reused: Reused::default(),
        };
        let outcome = self.driver.run(&mut fit)?;
        Ok(Outcome { best_epoch: fit.best_row().map(|row| row + 1), ..outcome })
    }

    /// Settles which column early stopping watches, and in which direction.
    fn monitor(&self, rule: EarlyStopping) -> Result<Monitor> {
        let directions = self.criterion.metrics.iter().map(|(_, metric)| metric.higher_is_better());
        let mut columns = vec![(LOSS.to_owned(), false)];
        columns.extend(self.criterion.metric_names().zip(directions));
        if self.each_epoch.validation.is_some() {
            let held_out =
                columns.iter().map(|(name, higher)| (format!("{VALIDATION}{name}"), *higher));
            columns = held_out.chain(columns.iter().cloned()).collect();
        }
        let column = rule.monitor.clone().unwrap_or_else(|| columns[0].0.clone());
        let Some(&(_, higher_is_better)) = columns.iter().find(|(name, _)| *name == column) else {
            let names: Vec<_> = columns.into_iter().map(|(name, _)| name).collect();
            bail!("early stopping cannot watch `{column}`: this run measures {}", names.join(", "));
        };
        Ok(Monitor { rule, column, higher_is_better })
    }
}

impl<M: Model + Clone> Fit<'_, M> {
    pub fn best_row(&self) -> Option<usize> {
        self.state.best.as_ref().map(|(row, _)| *row)
    }

    /// The best row and its model, if the run is to end with those.
    fn restored(&self) -> Option<&(usize, M)> {
        let restores = self.monitor.as_ref().is_some_and(|monitor| monitor.rule.restore_best);
        self.state.best.as_ref().filter(|_| restores)
    }

    /// Where the samples of the next step lie in the order.
    fn places(&self) -> Range<usize> {
        self.state.position..self.order.len().min(self.state.position.saturating_add(self.per_step))
    }

    fn start_epoch(&mut self, stages: &Stages) {
        (self.order, self.per_step) = ((0..self.data.len()).collect(), self.data.len());
        if !stages.optimiser().searches() {
            self.per_step = self.criterion.batch_size.saturating_mul(self.each_epoch.accumulate);
            if self.each_epoch.shuffle {
                stages.optimiser().epoch_rng().shuffle(&mut self.order);
            }
        }
    }
}

impl<M: Model + Clone> Task for Fit<'_, M> {
    fn model(&mut self) -> &mut dyn Model {
        self.model
    }

    fn epochs(&self) -> usize {
        self.state.epochs
    }

    fn part_of_epoch(&self) -> Option<f64> {
        Some(self.state.position as f64 / self.data.len() as f64)
    }

    fn step(&mut self, stages: &mut Stages) -> Result<f64> {
        if self.order.is_empty() {
            self.start_epoch(stages);
        }
        let (is_first, optimiser) = (stages.steps() == 0, stages.optimiser_mut());
        self.learning_rate = optimiser.learning_rate();
        let places = self.places();
        let later = &self.order[places.end..];
        let samples =
            (self.data, &self.order[places.clone()], &later[..later.len().min(self.per_step)]);
        let tally =
            self.criterion.step(&self.ranks, optimiser, self.model, samples, &mut self.reused)?;
        self.state.tally.add(tally)?;
        self.state.position = places.end;
        let loss = self.criterion.loss_of(tally);
        self.trend.note(loss, is_first);
        Ok(loss)
    }

    fn was_sound_at_start(&self) -> bool {
        self.loss(&self.untrained, &self.order[self.places()]).is_ok_and(f64::is_finite)
    }

    fn record(&mut self, stages: &mut Stages, history: &mut History) -> Result<Option<f64>> {
        if self.state.position < self.data.len() {
            return Ok(None);
        }
        let training = self.criterion.evaluation(&self.state.tally);
        let validation = self.each_epoch.validation.map(|data| {
            self.criterion.evaluate(&self.ranks, self.model, data, &Vec::from_iter(0..data.len()))
        });
        let validation = validation.transpose().map_err(|error| error.within("validation"))?;

        let (row, step) = (self.state.epochs, stages.steps() as f64);
        let place =
            [("epoch", row as f64 + 1.0), ("step", step), ("learning_rate", self.learning_rate)];
        let own =
            place.into_iter().chain(training.iter()).map(|(name, value)| (name.to_owned(), value));
        let held_out = validation.iter().flat_map(|validation| validation.iter());
        let held_out = held_out.map(|(name, value)| (format!("{VALIDATION}{name}"), value));
        history.push(own.chain(held_out));
        (self.state.epochs, self.state.position, self.state.tally) = (row + 1, 0, Tally::default());
        self.order.clear();
        stages.optimiser_mut().end_epoch(validation.as_ref().unwrap_or(&training).loss());

        if self.monitor.as_ref().is_some_and(|monitor| monitor.improved(history, self.best_row())) {
            self.state.best = Some((row, self.model.clone()));
        }
        Ok(Some(training.loss()))
    }

    /// The epoch's loss so far, and the last validation.
    fn summary(&self, history: &History, _: f64) -> String {
        let running = (self.state.position > 0).then(|| self.criterion.loss_of(&self.state.tally));
        let loss = running.or(history.last(LOSS)).map(|loss| (LOSS, loss));
        let last_row = history.row(history.len().saturating_sub(1));
        let shown =
            loss.into_iter().chain(last_row.filter(|(name, _)| name.starts_with(VALIDATION)));
        shown.map(|(name, value)| format!("{name} {value:.3e}")).collect::<Vec<_>>().join("  ")
    }

    fn early_ending(&self, stages: &Stages, history: &History) -> Option<Ending> {
        if stages.optimiser().stall().is_some() {
            return Some(Ending::Stalled);
        }
        if stages.optimiser().has_settled() {
            return Some(Ending::StoppedEarly);
        }
        let monitor = self.monitor.as_ref()?;
        let has_waited = monitor.out_of_patience(history, self.best_row(), stages.place.epochs);
        has_waited.then_some(Ending::StoppedEarly)
    }

    fn next_stage(&mut self, _: &mut History) -> Result<()> {
        self.trend.steps_in_stage = 0;
        Ok(())
    }

    fn close(&mut self, _: &mut History) -> Result<()> {
        self.reused = Reused::default();
        if let Some((_, best)) = self.restored() {
            *self.model = best.clone();
        }
        Ok(())
    }

    fn judge(&mut self, outcome: &Outcome) -> Result<(Ending, Option<String>)> {
        if outcome.ending == Ending::Diverged {
            return Ok((Ending::Diverged, None));
        }
        let row = self.restored().map_or(self.state.epochs.saturating_sub(1), |(row, _)| *row);
        let divergence = self.divergence(outcome, row)?;
        Ok((if divergence.is_some() { Ending::Diverged } else { outcome.ending }, divergence))
    }
}
