//! The loop over stages and steps.

use std::time::{Duration, Instant};

use tritonia_core::{Error, ErrorKind, Result};

use super::bar::Bar;
use super::{Driver, Settings, Task};
use crate::train::callback::Position;
use crate::train::{Callback, Ending, History, Outcome, Progress, checkpoint};

/// How often a run writes its checkpoint, unless it is told to count steps.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Run<'r, 'a> {
    pub driver: &'r mut Driver<'a>,
    pub task: &'r mut dyn Task,
    pub history: History,
    pub settings: Settings,
    /// The format version of its checkpoints: that of the one that it has resumed from.
    pub version: u64,
    /// The error of the step with which the current stage has diverged.
    overflow: Option<Error>,
    /// Whether a callback has asked to stop.
    stopped: bool,
    last_saved: Instant,
    /// The pace is timed from the end of this stage's first step in this process, which also compiles.
    timed_from: Option<(Instant, f64)>,
}

impl Driver<'_> {
    /// Takes `task` through the stages, from the start or from the checkpoint. Every rank must call
    /// it, inside `Ranks::together` and after [`Driver::check`].
    pub fn run(&mut self, task: &mut dyn Task) -> Result<Outcome> {
        let is_first = self.ranks.is_first();
        self.callbacks.retain(|callback| is_first || callback.on_every_rank());
        self.stages.restart();
        let mut run = Run {
            driver: self,
            task,
            history: History::new(),
            settings: Vec::new(),
            version: checkpoint::VERSION,
            overflow: None,
            stopped: false,
            last_saved: Instant::now(),
            timed_from: None,
        };
        run.resume()?;
        run.complete()
    }
}

impl Run<'_, '_> {
    fn complete(mut self) -> Result<Outcome> {
        let ending = self.train().and_then(|ending| {
            self.save()?;
            self.between_steps(|task, history| task.close(history)).map(|()| ending)
        });
        let callbacks = &mut self.driver.callbacks;
        let finished = callbacks.iter_mut().try_for_each(|each| each.finish(&self.history));
        let mut outcome = Outcome {
            ending: ending.and_then(|ending| finished.map(|()| ending))?,
            history: self.history,
            best_epoch: None,
            steps: self.driver.stages.steps(),
            divergence: self.overflow.as_ref().map(Error::to_string),
            overflow: self.overflow,
        };
        if outcome.ending != Ending::Interrupted {
            let (ending, divergence) = self.task.judge(&outcome)?;
            (outcome.ending, outcome.divergence) = (ending, outcome.divergence.or(divergence));
        }
        Ok(outcome)
    }

    fn train(&mut self) -> Result<Ending> {
        let mut bar = Bar::new(!self.driver.hides_progress && self.driver.ranks.is_first());
        loop {
            while let Some(ending) = self.stage_ending() {
                let is_lost = ending == Ending::Diverged && !self.task.recovers();
                if is_lost || self.driver.stages.is_last() {
                    return Ok(ending);
                }
                self.between_steps(|task, history| task.next_stage(history))?;
                self.driver.stages.advance(self.task.epochs());
                (self.overflow, self.timed_from) = (None, None);
            }
            if self.driver.ranks.any(self.stopped || self.driver.stop.requested())? {
                return Ok(Ending::Interrupted);
            }
            self.step(&mut bar)?;
        }
    }

    /// Callbacks hear of a row that `work` adds, as of any other.
    fn between_steps(&mut self, work: fn(&mut dyn Task, &mut History) -> Result<()>) -> Result<()> {
        let rows = self.history.len();
        work(self.task, &mut self.history)?;
        let Some(loss) = self.history.last("loss").filter(|_| self.history.len() > rows) else {
            return Ok(());
        };
        let at = self.position(self.task.epochs());
        self.call_back(at, loss, |each, progress| each.after_epoch(progress))
    }

    fn stage_ending(&self) -> Option<Ending> {
        if self.overflow.is_some() {
            return Some(Ending::Diverged);
        }
        // A resumed run ends the epoch that it is in, whatever its stage's length is now.
        if self.task.part_of_epoch().is_some_and(|part| part > 0.0) {
            return None;
        }
        if self.task.epochs() >= self.driver.stages.last_epoch() {
            return Some(Ending::Completed);
        }
        self.task.early_ending(&self.driver.stages, &self.history)
    }

    fn step(&mut self, bar: &mut Bar) -> Result<()> {
        let (epoch, step) = (self.task.epochs() + 1, self.driver.stages.steps() + 1);
        let has_batches = self.task.part_of_epoch().is_some();
        let in_step = |error: Error| match has_batches {
            true => error.within(format_args!("epoch {epoch}, step {step}")),
            false => error.within(format_args!("step {step}")),
        };
        let in_row = |error: Error| match has_batches {
            true => error.within(format_args!("epoch {epoch}")),
            false => in_step(error),
        };
        let loss = match self.task.step(&mut self.driver.stages) {
            Ok(loss) => loss,
            Err(error) if self.has_diverged(&error) => {
                self.overflow = Some(in_step(error));
                return Ok(());
            }
            Err(error) => return Err(in_step(error)),
        };
        let at = self.position(epoch);
        self.timed_from.get_or_insert_with(|| (Instant::now(), at.done));
        let mut called =
            self.call_back(at, loss, |each, progress| each.after_step(progress)).map_err(in_step);
        let row = self.task.record(&mut self.driver.stages, &mut self.history);
        if let (Ok(()), Ok(Some(loss))) = (&called, &row) {
            called = self
                .call_back(at, *loss, |each, progress| each.after_epoch(progress))
                .map_err(in_row);
        }
        if called.is_err() && row.is_ok() {
            // The steps so far are sound. The callback's error matters more than one from here.
            let _ = self.save();
        }
        called.and(row.map_err(in_row))?;
        if self.checkpoint_is_due(step) {
            self.save()?;
            self.last_saved = Instant::now();
        }
        if bar.is_due() {
            let label = match has_batches {
                true => format!("epoch {epoch}/{}", at.planned),
                false => format!("{}, step {step}", self.driver.stages.optimiser().rule_name()),
            };
            bar.draw(label, at, &self.task.summary(&self.history, loss));
        }
        Ok(())
    }

    /// Whether a step has failed through what earlier steps did to the parameters.
    fn has_diverged(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::NotFinite
            && self.driver.stages.steps() > 0
            && self.task.was_sound_at_start()
    }

    fn checkpoint_is_due(&self, step: u64) -> bool {
        let by_the_clock = || self.last_saved.elapsed() >= CHECKPOINT_INTERVAL;
        let is_regular =
            || self.driver.checkpoint_every.map_or_else(by_the_clock, |n| step.is_multiple_of(n));
        self.driver.checkpoint.is_some()
            && (step == 1 && self.task.saves_first_step() || is_regular())
    }

    /// Where the run is after a step in this `epoch`.
    fn position(&self, epoch: usize) -> Position {
        let stages = &self.driver.stages;
        let epochs = self.task.epochs() as f64 + self.task.part_of_epoch().unwrap_or(0.0);
        let (done, planned) = match self.task.fraction() {
            Some(fraction) => (fraction, 1),
            None => (epochs, stages.planned_epochs()),
        };
        Position {
            stage: stages.place.stage + 1,
            epoch,
            step: stages.steps(),
            done,
            planned,
            timed_from: self.timed_from,
        }
    }

    fn call_back(
        &mut self,
        position: Position,
        loss: f64,
        hook: fn(&mut dyn Callback, &mut Progress) -> Result<()>,
    ) -> Result<()> {
        let mut progress = Progress {
            model: self.task.model(),
            optimiser: self.driver.stages.optimiser_mut(),
            history: &self.history,
            position,
            loss,
            stopped: &mut self.stopped,
        };
        self.driver.callbacks.iter_mut().try_for_each(|each| hook(each.as_mut(), &mut progress))
    }
}
