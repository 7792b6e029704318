//! The loop of one call of `fit`.

use std::time::Instant;

use tritonia_core::{Error, Result, bail};

use super::divergence::Trend;
use super::objective::Tally;
use super::outcome::LOSS;
use super::{Ending, Outcome, Trainer};
use crate::data::Dataset;
use crate::nn::Model;
use crate::train::early_stopping::Watch;
use crate::train::{Callback, EarlyStopping, History, Progress, checkpoint};

const VALIDATION: &str = "validation_";

pub(super) struct Run<'r, 'a, M> {
    pub trainer: &'r mut Trainer<'a>,
    pub model: &'r mut M,
    pub data: &'r dyn Dataset,
    pub watch: Option<Watch>,
    /// What a resumed run must not change.
    pub settings: Vec<(&'static str, String)>,
    /// Of its checkpoints: that of the one that it went on from.
    pub version: u64,
    pub state: State<M>,
    /// The model as it was given, before any checkpoint was restored.
    pub untrained: M,
    pub trend: Trend,
    overflow: Option<Error>,
    stopped: bool,
    last_saved: Instant,
}

/// What changes as the run goes, beside the model and the optimiser.
pub(super) struct State<M> {
    /// One row for each epoch that has ended.
    pub history: History,
    /// How many samples this epoch has used, and their sums.
    pub position: usize,
    pub tally: Tally,
    /// The best row of the history, and the model as it was then.
    pub best: Option<(usize, M)>,
}

impl<'r, 'a, M: Model + Clone> Run<'r, 'a, M> {
    pub fn new(
        trainer: &'r mut Trainer<'a>,
        model: &'r mut M,
        data: &'r dyn Dataset,
    ) -> Result<Self> {
        let watch = trainer.early_stopping.clone().map(|rule| watch(trainer, rule)).transpose()?;
        trainer.objective.ranks.align(model, |param| param.value().dtype().is_float())?;
        if let Some(validation) = trainer.validation {
            // Data that does not fit the model should not cost an epoch to discover.
            let tried = trainer.check(validation).and_then(|()| {
                trainer.evaluate_on(model, validation, &trainer.first_batch(validation))
            });
            tried.map_err(|error| error.within("validation"))?;
        }
        let state =
            State { history: History::new(), position: 0, tally: Tally::default(), best: None };
        let mut run = Self {
            untrained: model.clone(),
            trainer,
            model,
            data,
            watch,
            settings: Vec::new(),
            version: checkpoint::VERSION,
            state,
            trend: Trend::default(),
            overflow: None,
            stopped: false,
            last_saved: Instant::now(),
        };
        run.open_checkpoint()?;
        run.check_ranks()?;
        Ok(run)
    }

    pub fn complete(mut self) -> Result<Outcome> {
        // The checkpoint holds the last weights rather than the best, so that the run can go on.
        let ending = self.train().and_then(|ending| self.save().map(|()| ending));
        let history = &self.state.history;
        let finished = self.trainer.callbacks.iter_mut().try_for_each(|each| each.finish(history));
        let ending = ending?;
        let best_epoch = self.best_row().map(|row| row + 1);
        let mut row = history.len().saturating_sub(1);
        let restores_best = self.watch.as_ref().is_some_and(|watch| watch.rule.restore_best);
        if let Some(best) = self.state.best.take().filter(|_| restores_best) {
            (row, *self.model) = best;
        }
        finished?;
        let divergence = match &self.overflow {
            Some(error) => Some(error.to_string()),
            None if ending == Ending::Interrupted => None,
            None => self.divergence(row)?,
        };
        Ok(Outcome {
            ending: if divergence.is_some() { Ending::Diverged } else { ending },
            history: self.state.history,
            best_epoch,
            steps: self.trainer.stages.steps(),
            divergence,
            overflow: self.overflow,
        })
    }

    fn train(&mut self) -> Result<Ending> {
        let total =
            (self.trainer.stages.planned_epochs() as u64).saturating_mul(self.data.len() as u64);
        let ranks = self.trainer.objective.ranks.clone();
        let mut bar = self.trainer.options.bar(&ranks, self.samples_done(), total);
        loop {
            while let Some(ending) = self.stage_ending() {
                if !self.trainer.stages.advance(self.state.history.len()) {
                    return Ok(ending);
                }
                self.trend.steps_in_stage = 0;
            }
            let optimiser = self.trainer.stages.optimiser();
            let mut order: Vec<usize> = (0..self.data.len()).collect();
            let mut per_step = order.len();
            if !optimiser.searches() {
                per_step = self.trainer.batch_size.saturating_mul(self.trainer.accumulate);
                if self.trainer.shuffle {
                    optimiser.epoch_rng().shuffle(&mut order);
                }
            }
            for samples in order[self.state.position..].chunks(per_step) {
                if ranks.any(self.stopped || self.trainer.options.stop.requested())? {
                    return Ok(Ending::Interrupted);
                }
                self.step(samples)?;
                if self.overflow.is_some() {
                    return Ok(Ending::Diverged);
                }
                bar.update(self.samples_done(), || self.summary());
            }
        }
    }

    fn stage_ending(&self) -> Option<Ending> {
        let (history, stages) = (&self.state.history, &self.trainer.stages);
        // A resumed run ends the epoch that it is in, whatever its stage's length is now.
        if self.state.position > 0 {
            return None;
        }
        if history.len() >= stages.last_epoch() {
            return Some(Ending::Completed);
        }
        if stages.optimiser().stall().is_some() {
            return Some(Ending::Stalled);
        }
        self.watch
            .as_ref()?
            .out_of_patience(history, self.best_row(), stages.place.epochs)
            .then_some(Ending::StoppedEarly)
    }

    pub fn best_row(&self) -> Option<usize> {
        self.state.best.as_ref().map(|(row, _)| *row)
    }

    fn step(&mut self, samples: &[usize]) -> Result<()> {
        let (epoch, step) = (self.state.history.len() + 1, self.trainer.stages.steps() + 1);
        let place = |error: Error| error.within(format_args!("epoch {epoch}, step {step}"));
        let rate = self.trainer.stages.optimiser().learning_rate();
        let tally = match self.trainer.step(self.model, self.data, samples) {
            Ok(tally) => tally,
            Err(error) if self.has_overflowed(&error, samples) => {
                self.overflow = Some(place(error));
                return Ok(());
            }
            Err(error) => return Err(place(error)),
        };
        self.state.tally.add(&tally).map_err(place)?;
        self.state.position += samples.len();
        let loss = self.trainer.objective.loss_of(&tally);
        self.trend.note(loss, step == 1);
        self.call_back(epoch, loss, |each, progress| each.after_step(progress)).map_err(place)?;
        if self.state.position == self.data.len() {
            self.end_epoch(epoch, rate)
                .map_err(|error| error.within(format_args!("epoch {epoch}")))?;
        }
        if self.trainer.options.checkpoint_is_due(step, self.last_saved) {
            self.save()?;
            self.last_saved = Instant::now();
        }
        Ok(())
    }

    fn end_epoch(&mut self, epoch: usize, rate: f64) -> Result<()> {
        let training = self.trainer.objective.evaluation(&self.state.tally);
        let validation =
            self.trainer.validation.map(|data| self.trainer.evaluate(self.model, data));
        let validation = validation.transpose().map_err(|error| error.within("validation"))?;

        let step = self.trainer.stages.steps();
        let place = [("epoch", epoch as f64), ("step", step as f64), ("learning_rate", rate)];
        let own =
            place.into_iter().chain(training.iter()).map(|(name, value)| (name.to_owned(), value));
        let held_out = validation.iter().flat_map(|validation| validation.iter());
        let held_out = held_out.map(|(name, value)| (format!("{VALIDATION}{name}"), value));
        self.state.history.push(own.chain(held_out));
        (self.state.position, self.state.tally) = (0, Tally::default());
        self.trainer
            .stages
            .optimiser_mut()
            .end_epoch(validation.as_ref().unwrap_or(&training).loss());

        if self
            .watch
            .as_ref()
            .is_some_and(|watch| watch.improved(&self.state.history, self.best_row()))
        {
            self.state.best = Some((epoch - 1, self.model.clone()));
        }
        self.call_back(epoch, training.loss(), |each, progress| each.after_epoch(progress))
    }

    fn call_back(
        &mut self,
        epoch: usize,
        loss: f64,
        hook: impl Fn(&mut dyn Callback, &mut Progress) -> Result<()>,
    ) -> Result<()> {
        let mut progress = Progress {
            model: self.model,
            optimiser: self.trainer.stages.optimiser_mut(),
            history: &self.state.history,
            epoch,
            loss,
            stopped: &mut self.stopped,
        };
        self.trainer.callbacks.iter_mut().try_for_each(|each| hook(each.as_mut(), &mut progress))
    }

    fn samples_done(&self) -> u64 {
        self.state.history.len() as u64 * self.data.len() as u64 + self.state.position as u64
    }

    /// The epoch, then its loss so far and the last validation.
    fn summary(&self) -> [String; 2] {
        let State { history, position, tally, .. } = &self.state;
        let epoch = history.len() + usize::from(*position > 0);
        let running = (*position > 0).then(|| self.trainer.objective.loss_of(tally));
        let loss = running.or(history.last(LOSS)).map(|loss| (LOSS, loss));
        let validation = history.row(history.len().saturating_sub(1));
        let shown =
            loss.into_iter().chain(validation.filter(|(name, _)| name.starts_with(VALIDATION)));
        let shown: Vec<_> = shown.map(|(name, value)| format!("{name} {value:.3e}")).collect();
        [format!("epoch {epoch}/{}", self.trainer.stages.planned_epochs()), shown.join("  ")]
    }
}

/// Settles which column early stopping watches, and in which direction.
fn watch(trainer: &Trainer, rule: EarlyStopping) -> Result<Watch> {
    let objective = &trainer.objective;
    let directions = objective.metrics.iter().map(|(_, metric)| metric.higher_is_better());
    let mut columns = vec![(LOSS.to_owned(), false)];
    columns.extend(objective.metric_names().zip(directions));
    if trainer.validation.is_some() {
        let held_out =
            columns.iter().map(|(name, higher)| (format!("{VALIDATION}{name}"), *higher));
        columns = held_out.chain(columns.iter().cloned()).collect();
    }
    let column = rule.monitor.clone().unwrap_or_else(|| columns[0].0.clone());
    let Some(&(_, higher_is_better)) = columns.iter().find(|(name, _)| *name == column) else {
        let names: Vec<_> = columns.into_iter().map(|(name, _)| name).collect();
        bail!("early stopping cannot watch `{column}`: this run measures {}", names.join(", "));
    };
    Ok(Watch { rule, column, higher_is_better })
}
