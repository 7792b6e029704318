//! The table `data.windows`, and the files of a data set as windows of time steps.

use tritonia_core::{DType, Result};
use tritonia_learn::data::{Loader, Source};

use super::files::{Files, shared_grid};
use crate::settings::{Count, Section};
use crate::sources::{Field, SourceSettings, Stepping, Windows};

#[derive(Clone)]
pub struct WindowSettings {
    pub stepping: Stepping,
    /// How many steps the loss covers.
    pub rollout: usize,
    stride: usize,
    /// Whether the layers give the change of the state, and not the state.
    pub increment: bool,
    /// Whether whole runs are held out, if the job says.
    pub splits_by_run: Option<bool>,
}

impl WindowSettings {
    /// Without targets, the first input is to be predicted, so it `feeds_back`.
    pub fn read(table: &Section, feeds_back: bool) -> Result<Self> {
        table.exclude_if(!feeds_back, &["rollout", "increment"], "with `data.targets`")?;
        table.exclude_if(feeds_back, &["lead"], "without `data.targets`: use `every`")?;
        let count = |key| table.get_or(key, Count(1)).map(|Count(count)| count);
        let stepping = Stepping {
            history: count("history")?,
            every: count("every")?,
            lead: table.get_or("lead", 1)?,
            feeds_back,
            runs: table.get_or("runs", false)?,
        };
        Ok(Self {
            stepping,
            rollout: count("rollout")?,
            stride: count("stride")?,
            increment: table.get_or("increment", feeds_back)?,
            splits_by_run: table.choice("split", &[("time", false), ("run", true)])?,
        })
    }

    /// The runs end where any `labels` of the time steps change.
    pub fn open(
        &self,
        files: &Files,
        labels: Option<&[String]>,
        loader: &Loader,
        (input_types, dtype): (&[DType], DType),
    ) -> Result<Windows> {
        let in_time = |source: &SourceSettings, dtype| {
            source.time_steps(self.stepping.runs, loader, dtype).map(Field::InTime)
        };
        let first = &files.inputs[0];
        first
            .entry
            .must_be(!first.reading.is_shared, "an input that changes in time, as the first")?;
        let mut clock = first.time_steps(self.stepping.runs, loader, input_types[0])?;
        if let Some(labels) = labels {
            files.entry.check(clock.part_by(labels))?;
        }
        let step = clock.shape.clone();
        let mut inputs = vec![Field::InTime(clock)];
        for (source, &dtype) in files.inputs.iter().zip(input_types).skip(1) {
            inputs.push(match source.reading().is_shared {
                true => Field::Shared(source.open_shared(&step, 1, dtype)?),
                false => in_time(source, dtype)?,
            });
        }
        let targets = match self.stepping.feeds_back {
            true => vec![inputs[0].clone()],
            false => files.targets.iter().map(|own| in_time(own, dtype)).collect::<Result<_>>()?,
        };
        let weights = |source: &SourceSettings| {
            if !source.reading.is_shared {
                return in_time(source, dtype);
            }
            let step = targets[0].in_time().map_or(&step, |steps| &steps.shape);
            let grid = shared_grid(source.whole(dtype)?, step.len());
            let grid = if self.rollout > 1 { grid.unsqueeze(1) } else { grid };
            Ok(Field::Shared(Source::shared(grid, 1)))
        };
        let weights = files.weights.as_ref().map(weights).transpose()?;
        let (stepping, rollout) = (self.stepping, self.rollout);
        let windows = Windows { stepping, rollout, inputs, targets, weights, starts: Vec::new() };
        files.entry.check(windows.with_starts(self.stride))
    }
}
