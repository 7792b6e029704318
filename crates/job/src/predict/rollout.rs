//! Steps a surrogate through time from a state in a file, feeding it its own predictions.

use std::ops::Range;

use tritonia_core::{Result, Tensor, compile, ensure, memory};

use super::inputs::Part;
use crate::sources::{Field, Windows};

/// How many steps to take, and from which of each run's time steps, counted from 0.
#[derive(Clone, Copy, Debug)]
pub struct Course {
    pub steps: usize,
    pub start: usize,
}

impl Course {
    /// For each input, the first time step that the model sees of each run.
    fn starts(&self, windows: &Windows) -> Result<Vec<Vec<usize>>> {
        let (stepping, clock) = (windows.stepping, windows.clock()?);
        let runs = clock.runs().count();
        ensure!(
            stepping.feeds_back,
            "--steps needs a model that was trained to predict its own input"
        );
        let of_input = |(number, field): (usize, &Field)| {
            let Some(own) = field.in_time() else { return Ok(vec![0; runs]) };
            let found = own.runs().count();
            ensure!(found == runs, "input {number} has {found} runs, but input 1 has {runs}");
            // The state is needed only at the start.
            let further = if number == 1 { 0 } else { self.steps - 1 };
            let span =
                (stepping.history - 1).saturating_add(further).saturating_mul(stepping.every);
            let start = |(run, of_state): (Range<usize>, Range<usize>)| {
                let mut first = run.start.saturating_add(self.start);
                // A forcing may cover other times than the state's file does.
                let now = of_state.start.saturating_add(self.start);
                if number > 1 && own.lag(run.start, clock, now).is_some() {
                    let lag = |&step: &usize| own.lag(step, clock, now).map_or(f64::MAX, f64::abs);
                    first = run.clone().min_by(|a, b| lag(a).total_cmp(&lag(b))).unwrap_or(first);
                    ensure!(
                        !own.is_apart(first, clock, now),
                        "the rollout starts at {}, but the nearest time of input {number} is {}",
                        clock.time_in_words(now),
                        own.time_in_words(first)
                    );
                }
                let place = first - run.start;
                ensure!(
                    first < run.end && own.are_in_a_row(first, first.saturating_add(span)),
                    "the rollout needs the time steps {} to {} of input {number} without a gap, but a \
                     run has {}",
                    place,
                    place.saturating_add(span),
                    run.len()
                );
                Ok(first)
            };
            own.runs().zip(clock.runs()).map(start).collect()
        };
        (1..).zip(&windows.inputs).map(of_input).collect()
    }

    /// What `run` gives at each step: `[steps, ..]`, or `[runs, steps, ..]` for several runs.
    pub fn follow(
        &self,
        windows: &Windows,
        run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let (stepping, starts) = (windows.stepping, self.starts(windows)?);
        let (runs, clock) = (starts[0].len(), windows.clock()?);
        let bytes = (runs * clock.shape.iter().product::<usize>() * clock.dtype.size()) as f64;
        memory::ensure_fits(
            3.0 * bytes * self.steps as f64,
            format_args!("a rollout of {} steps", self.steps),
        )?;
        let (mut state, mut outputs) = (None, Vec::<Vec<Tensor>>::new());
        for step in 0..self.steps {
            let offsets = stepping.offsets(step, stepping.history);
            let fields = windows.inputs.iter().zip(&starts).skip(usize::from(state.is_some()));
            let taken = fields.map(|(field, starts)| field.take(starts, &offsets));
            let inputs = state.into_iter().map(Ok).chain(taken).collect::<Result<Vec<_>>>()?;
            let samples = Vec::from_iter(step * runs..(step + 1) * runs);
            let results = run(&inputs, Some(Part { samples: &samples, total: self.steps * runs }))?;
            state = Some(compile(|| Ok(stepping.advanced(&inputs[0], &results[0])))?);
            outputs.resize(results.len(), Vec::new());
            outputs.iter_mut().zip(results).for_each(|(all, result)| all.push(result));
        }
        let output = |steps: &Vec<Tensor>| {
            let all = super::inputs::joined(steps, self.steps * runs)?;
            let by_run = || all.reshape([&[self.steps, runs], &all.shape()[1..]].concat());
            let order = [1, 0].into_iter().chain(2..=all.rank() as isize);
            if runs == 1 { Ok(all.clone()) } else { compile(|| Ok(by_run().permute(order))) }
        };
        outputs.iter().map(output).collect()
    }
}
