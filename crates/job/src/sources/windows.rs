//! Windows of time steps as the samples of a data set.

use serde::{Deserialize, Serialize};
use tritonia_core::{Result, Tensor, bail, compile, ensure};
use tritonia_learn::data::{Batch, Dataset, Source, check_samples};

use super::TimeSteps;

/// How a model steps through time. Part of the model file's format, as a `Reading` is.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Stepping {
    /// How many steps the model sees at once.
    pub history: usize,
    /// How many of the files' steps make one of the model's.
    pub every: usize,
    /// How many of its steps the target lies after the last that it sees.
    pub lead: usize,
    /// Whether the target is the first input itself, so that a prediction can be fed back.
    pub feeds_back: bool,
    /// Whether the first axis of the arrays counts runs.
    pub runs: bool,
}

impl Stepping {
    /// From the start of a window, `count` steps of the model, the first of which is `first`.
    pub fn offsets(&self, first: usize, count: usize) -> Vec<usize> {
        (first..first + count).map(|step| step * self.every).collect()
    }

    /// The last step of a `state`, as the model takes it.
    pub fn latest(&self, state: &Tensor) -> Tensor {
        if self.history == 1 { state.clone() } else { state.at(2, -1) }
    }

    /// The model's next input, after it has given `next` for `state`.
    pub fn advanced(&self, state: &Tensor, next: &Tensor) -> Tensor {
        match self.history {
            1 => next.cast(state.dtype()),
            _ => Tensor::concat([&state.slice(2, 1..), &next.cast(state.dtype()).unsqueeze(2)], 2),
        }
    }
}

/// An input, a target or the weights.
#[derive(Clone)]
pub enum Field {
    InTime(TimeSteps),
    /// Each of its samples is the same.
    Shared(Source),
}

impl Field {
    pub fn take(&self, starts: &[usize], offsets: &[usize]) -> Result<Tensor> {
        match self {
            Self::InTime(steps) => steps.take(starts, offsets),
            Self::Shared(source) => source.take(&vec![0; starts.len()]),
        }
    }

    pub fn in_time(&self) -> Option<&TimeSteps> {
        if let Self::InTime(steps) = self { Some(steps) } else { None }
    }
}

/// Time is axis 2 of a batch, wherever there is more than one step. The inputs after the first have
/// the steps that all of a rollout needs.
pub struct Windows {
    pub stepping: Stepping,
    /// How many steps the targets have.
    pub rollout: usize,
    pub inputs: Vec<Field>,
    pub targets: Vec<Field>,
    pub weights: Option<Field>,
    /// The first time step of each window.
    pub starts: Vec<usize>,
}

impl Windows {
    /// How many of the files' steps lie between the first and the last of a window.
    pub fn span(&self) -> usize {
        let Stepping { history, every, lead, .. } = self.stepping;
        let ahead = if self.targets.is_empty() { 0 } else { lead + self.rollout - 1 };
        (history - 1 + ahead).saturating_mul(every)
    }

    /// The first input, which says when the runs start and end.
    pub fn clock(&self) -> Result<&TimeSteps> {
        let clock = self.inputs.first().and_then(Field::in_time);
        clock.ok_or_else(|| tritonia_core::Error::new("the first input cannot be `shared`"))
    }

    /// Finds the windows, of which one starts at every `stride`-th step of each run.
    pub fn with_starts(mut self, stride: usize) -> Result<Self> {
        let (clock, span) = (self.clock()?, self.span());
        let roles = [
            ("input", &self.inputs[..]),
            ("target", &self.targets),
            ("weight array", self.weights.as_slice()),
        ];
        let mut all = Vec::new();
        for (role, fields) in roles {
            for (number, own) in (1..).zip(fields).filter_map(|(n, own)| Some((n, own.in_time()?)))
            {
                ensure!(
                    own.count() == clock.count(),
                    Shape: "{role} {number} has {} time steps, but input 1 has {}: give a field that \
                     does not change `shared = true`",
                    own.count(),
                    clock.count()
                );
                if let Some(pace) = clock.pace() {
                    let checked = own.check_pace(&pace, "in input 1");
                    checked.map_err(|error| error.within(format_args!("{role} {number}")))?;
                }
                // Targets may have been moved in time already.
                if role == "input"
                    && let Some(step) = (0..own.count()).find(|&at| own.is_apart(at, clock, at))
                {
                    bail!(
                        "time step {step} of input {number} is at {}, but that of input 1 is at {}",
                        own.time_in_words(step),
                        clock.time_in_words(step)
                    );
                }
                all.push(own);
            }
        }
        let is_whole = |&start: &usize| {
            all.iter().all(|own| own.are_in_a_row(start, start.saturating_add(span)))
        };
        let starts: Vec<_> =
            clock.runs().flat_map(|run| run.step_by(stride)).filter(is_whole).collect();
        ensure!(
            !starts.is_empty(),
            "a window needs {} evenly spaced time steps of one run, but there are {} steps in {} runs, \
             with {} gaps",
            span.saturating_add(1),
            clock.count(),
            clock.runs().count(),
            clock.gaps.len()
        );
        self.starts = starts;
        Ok(self)
    }
}

impl Dataset for Windows {
    fn len(&self) -> usize {
        self.starts.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        check_samples(samples, self.len())?;
        let starts: Vec<_> = samples.iter().map(|&sample| self.starts[sample]).collect();
        let (stepping, rollout) = (self.stepping, self.rollout);
        let input = |(position, field): (usize, &Field)| {
            let further = if position == 0 { 0 } else { rollout - 1 };
            field.take(&starts, &stepping.offsets(0, stepping.history + further))
        };
        let ahead = stepping.offsets(stepping.history - 1 + stepping.lead, rollout);
        let target = |field: &Field| field.take(&starts, &ahead);
        let inputs = self.inputs.iter().enumerate().map(input).collect::<Result<_>>()?;
        let mut batch = Batch::new(inputs, self.targets.iter().map(target).collect::<Result<_>>()?);
        batch.weights = self.weights.as_ref().map(target).transpose()?;
        if let (true, Some(target)) = (stepping.feeds_back, batch.targets.first_mut()) {
            // What is missing at the start stays so.
            *target = compile(|| {
                let start = stepping.latest(&batch.inputs[0]);
                let start = if rollout == 1 { start } else { start.unsqueeze(2) };
                Ok(start.equal(&start).select(&*target, f64::NAN))
            })?;
        }
        Ok(batch)
    }

    fn original_number(&self, sample: usize) -> usize {
        self.starts.get(sample).map_or(sample, |&start| start)
    }
}
