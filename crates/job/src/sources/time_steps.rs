//! The samples of a source as the time steps of one run or more.

use std::ops::Range;

use tritonia_core::{DType, Result, Tensor, ensure, internal};
use tritonia_io::formats::variables::{TimeUnit, Timeline};
use tritonia_learn::data::{Loader, Source};

use super::{Named, Origin, Reading};
use crate::numbers::shown;

/// A step that differs from the usual one by more than this share skips output, or changes its pace.
/// The months of a calendar stay within it.
const UNEVEN: f64 = 0.25;

/// Time steps are numbered through all runs.
#[derive(Clone)]
pub struct TimeSteps {
    source: Source,
    /// If each row of the source is a run: the axis of such a row that counts the time.
    time_axis: Option<usize>,
    pub dtype: DType,
    /// Of one step, with the channels first.
    pub shape: Vec<usize>,
    /// For each run, the number of steps up to its end.
    ends: Vec<usize>,
    /// The steps that come after a gap in time, in order.
    pub gaps: Vec<usize>,
    /// The coordinate of each step, if the files have any.
    times: Vec<f64>,
    /// For each file, the number of steps up to its end, and the unit of its times.
    units: Vec<(usize, TimeUnit)>,
}

/// The usual time between two steps, and its unit.
pub type Pace = (f64, String);

impl TimeSteps {
    /// With `has_runs`, the first axis counts runs, as the files of a pattern do that are not joined.
    pub fn open(
        origin: &Origin,
        reading: &Reading,
        has_runs: bool,
        loader: &Loader,
        dtype: DType,
    ) -> Result<Named<Self>> {
        let (mut timeline, mut time_axis) = (None, has_runs.then_some(0));
        let (source, names) = match origin.variable_files(reading)? {
            Some(paths) => {
                let series = reading.series(&paths, dtype)?;
                match &series {
                    Some(series) if !has_runs => timeline = Some(series.timeline.clone()),
                    _ => time_axis = Some(usize::from(!reading.channels.is_empty())),
                }
                reading.open_variables(&paths, series, loader, dtype)?
            }
            None => {
                if origin.is_pattern()
                    || matches!(origin, Origin::Samples(..))
                    || reading.list_column.is_some()
                {
                    time_axis = Some(0);
                }
                origin.open(reading, loader, dtype)?
            }
        };
        let steps = Self::new(source, time_axis, timeline).and_then(|steps| {
            let known = reading.pace.clone().map(|pace| (pace, "in training"));
            let known = known.or_else(|| Some((steps.pace()?, "in its first run")));
            known.iter().try_for_each(|(pace, whose)| steps.check_pace(pace, whose))?;
            Ok(steps)
        });
        Ok((steps.map_err(|error| error.within(origin))?, names))
    }

    fn new(source: Source, time_axis: Option<usize>, timeline: Option<Timeline>) -> Result<Self> {
        ensure!(!source.is_empty(), Shape: "it holds no time steps along a first axis");
        let (dtype, first) = source.with_sample(0, |dtype, shape, _| (dtype, shape.to_vec()))?;
        let (mut shape, mut ends) = (first.clone(), vec![source.len()]);
        if let Some(axis) = time_axis {
            ensure!(axis < first.len(), Shape: "a run is {first:?}, which has no axis for the time");
            shape.remove(axis);
            ends.clear();
            for run in 0..source.len() {
                let mut own = source.shape_of(run).unwrap_or(&first).to_vec();
                ends.push(ends.last().unwrap_or(&0) + own.remove(axis));
                ensure!(own == shape, Shape: "a step of run {run} is {own:?}, but one of run 0 is {shape:?}");
            }
        }
        if shape.is_empty() {
            shape.push(1);
        }
        let (gaps, times, units) = Default::default();
        let mut steps = Self { source, time_axis, dtype, shape, ends, gaps, times, units };
        timeline.into_iter().for_each(|timeline| steps.follow(timeline));
        Ok(steps)
    }

    /// A run ends where time does not go on. Between two files it must be known to, in one place.
    fn follow(&mut self, Timeline { ends, times, units, moves }: Timeline) {
        let goes_on = |&step: &usize| match ends.binary_search(&step) {
            Ok(_) if moves.contains(&step) => false,
            Ok(file) => times[step] > times[step - 1] && units[file] == units[file + 1],
            Err(_) => times[step] > times[step - 1] || (times[step] - times[step - 1]).is_nan(),
        };
        let (within, mut starts): (Vec<_>, Vec<_>) = (1..times.len()).partition(goes_on);
        starts.push(times.len());
        (self.ends, self.times) = (starts, times);
        self.units = ends.into_iter().zip(units).collect();
        let mut runs = &within[..];
        for run in Vec::from_iter(self.runs()) {
            let (own, rest) = runs.split_at(runs.partition_point(|&step| step < run.end));
            let usual = self.usual_step(run);
            let is_uneven = |step: &&usize| (self.step_to(**step) - usual).abs() > UNEVEN * usual;
            self.gaps.extend(Vec::from_iter(own.iter().filter(is_uneven)));
            runs = rest;
        }
    }

    fn step_to(&self, step: usize) -> f64 {
        self.times[step] - self.times[step - 1]
    }

    /// The median time between the steps of a run, or NaN.
    fn usual_step(&self, run: Range<usize>) -> f64 {
        let mut all = Vec::from_iter(run.skip(1).map(|step| self.step_to(step)));
        all.sort_by(f64::total_cmp);
        all.get(all.len().saturating_sub(1) / 2).copied().unwrap_or(f64::NAN)
    }

    fn unit_at(&self, step: usize) -> Option<&TimeUnit> {
        Some(&self.units.get(self.units.partition_point(|own| own.0 <= step))?.1)
    }

    /// That of each run that has one.
    fn paces(&self) -> impl Iterator<Item = Pace> {
        let pace = |run: Range<usize>| Some(self.unit_at(run.start)?.span(self.usual_step(run)));
        self.runs().filter_map(pace).filter(|pace| pace.0.is_finite())
    }

    pub fn pace(&self) -> Option<Pace> {
        self.paces().next()
    }

    /// Refuses a run with another pace than that which is `known` of some data.
    pub fn check_pace(&self, (known, unit): &Pace, whose: &str) -> Result<()> {
        for (own, _) in self.paces().filter(|own| own.1 == *unit) {
            let shown = |step: f64| format!("{} {unit}", shown(step)).trim().to_owned();
            ensure!(
                (own - known).abs() <= UNEVEN * known,
                "its time steps are {} apart, but {} {whose}",
                shown(own),
                shown(*known)
            );
        }
        Ok(())
    }

    /// How much later `step` is than the step `at` of `other`, in units of the step that follows it
    /// or precedes it, if the files say.
    pub fn lag(&self, step: usize, other: &Self, at: usize) -> Option<f64> {
        let time = other.unit_at(at)?.convert(other.times[at], self.unit_at(step)?)?;
        let next = [step + 1, step].into_iter().find(|&to| to > 0 && self.are_in_a_row(to - 1, to));
        Some((self.times[step] - time) / self.step_to(next?)).filter(|lag| lag.is_finite())
    }

    /// Whether `step` is at another time than the step `at` of `other`. A mean over a step may be
    /// stamped with its middle.
    pub fn is_apart(&self, step: usize, other: &Self, at: usize) -> bool {
        self.lag(step, other, at).is_some_and(|lag| lag.abs() > 0.5 + UNEVEN / 2.0)
    }

    /// The time of a step in words.
    pub fn time_in_words(&self, step: usize) -> String {
        let unit = self.unit_at(step).map(TimeUnit::text).unwrap_or_default();
        format!("{} {}", self.times[step], unit.escape_debug()).trim().into()
    }

    /// The time of a step, counted from the start of its `run`. It may lie beyond the end. Or NaN.
    pub fn times(&self, run: Range<usize>, steps: impl Iterator<Item = usize>) -> Vec<f64> {
        if self.times.is_empty() {
            return steps.map(|_| f64::NAN).collect();
        }
        let (usual, last) = (self.usual_step(run.clone()), run.end - 1);
        let time = |step: usize| match (run.start + step).checked_sub(run.end) {
            Some(beyond) => self.times[last] + usual * (beyond + 1) as f64,
            None => self.times[run.start + step],
        };
        steps.map(time).collect()
    }

    /// Makes the runs end where `labels` change too.
    pub fn part_by(&mut self, labels: &[String]) -> Result<()> {
        let (given, steps) = (labels.len(), self.count());
        ensure!(given == steps, "there are {given} group labels for {steps} time steps");
        ensure!(self.time_axis.is_none(), "the runs are known without labels");
        self.ends.extend((1..steps).filter(|&step| labels[step] != labels[step - 1]));
        self.ends.sort();
        self.ends.dedup();
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        [&0].into_iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| start..end)
    }

    pub fn run_of(&self, step: usize) -> usize {
        self.ends.partition_point(|&end| end <= step)
    }

    /// Whether these steps and all between them are of one run, without a gap.
    pub fn are_in_a_row(&self, first: usize, last: usize) -> bool {
        let gaps_to = |step| self.gaps.partition_point(|&gap| gap <= step);
        last < self.count()
            && self.run_of(first) == self.run_of(last)
            && gaps_to(first) == gaps_to(last)
    }

    /// For each of `starts`, the steps at these `offsets` from it: `[starts, channels, offsets, ..]`,
    /// where a single offset has no axis.
    pub fn take(&self, starts: &[usize], offsets: &[usize]) -> Result<Tensor> {
        let (channels, grid) = (self.shape[0], &self.shape[1..]);
        let times = if offsets.len() == 1 { vec![] } else { vec![offsets.len()] };
        let shape = [&[starts.len(), channels], &times[..], grid].concat();
        let field = grid.iter().product::<usize>() * self.dtype.size();
        internal::filled(self.dtype, &shape, |out| {
            let size = (channels * offsets.len() * field).max(1);
            for (&start, out) in starts.iter().zip(out.chunks_mut(size)) {
                // `place` counts fields, for a channel and a position in the window.
                let mut copy = |bytes: &[u8], place: &dyn Fn(usize, usize) -> usize| {
                    for (at, out) in out.chunks_mut(field).enumerate() {
                        let from = place(at / offsets.len(), at % offsets.len());
                        out.copy_from_slice(&bytes[from * field..][..field]);
                    }
                };
                let Some(axis) = self.time_axis else {
                    let steps =
                        self.source.take(&Vec::from_iter(offsets.iter().map(|own| start + own)))?;
                    copy(internal::bytes(&steps)?, &|channel, at| at * channels + channel);
                    continue;
                };
                let run = self.run_of(start);
                let first = start - run.checked_sub(1).map_or(0, |before| self.ends[before]);
                self.source.with_sample(run, |_, shape, bytes| {
                    copy(bytes, &|channel, at| match axis {
                        0 => (first + offsets[at]) * channels + channel,
                        _ => channel * shape[1] + first + offsets[at],
                    });
                })?;
            }
            Ok(())
        })
    }
}
