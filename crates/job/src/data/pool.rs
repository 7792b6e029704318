//! Parts the samples of a job, so that those which belong together stay on one side.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tritonia_core::{Result, Rng, ensure};
use tritonia_learn::data::{Dataset, Subset, split, split_by_group};

use super::settings::Shared;
use crate::sources::Windows;

/// The samples that have not been held out yet.
#[derive(Clone)]
pub struct Pool {
    pub data: Shared,
    ties: Ties,
    seed: u64,
}

/// What ties each sample to others.
#[derive(Clone)]
enum Ties {
    None,
    Groups(Vec<usize>),
    /// The run of each window and its time steps. Two parts have no step in common.
    Time(Vec<(usize, Range<usize>)>),
}

impl Pool {
    pub fn new(data: Shared, labels: Option<Vec<String>>, seed: u64) -> Self {
        let numbered = |labels: Vec<String>| {
            let mut numbers = BTreeMap::new();
            let number = |label| {
                let next = numbers.len();
                *numbers.entry(label).or_insert(next)
            };
            Ties::Groups(labels.into_iter().map(number).collect())
        };
        Self { data, ties: labels.map_or(Ties::None, numbered), seed }
    }

    /// By default it parts the runs if there are several, and otherwise the time.
    pub fn of_windows(windows: Windows, by_run: Option<bool>, seed: u64) -> Result<Self> {
        let (clock, span) = (windows.clock()?, windows.span());
        let each =
            windows.starts.iter().map(|&start| (clock.run_of(start), start..start + span + 1));
        let each: Vec<_> = each.collect();
        let ties = match by_run.unwrap_or(each.iter().any(|(run, _)| *run != each[0].0)) {
            true => Ties::Groups(each.into_iter().map(|(run, _)| run).collect()),
            false => Ties::Time(each),
        };
        Ok(Self { data: Arc::new(windows), ties, seed })
    }

    /// Takes out this share of what is left: at random, or from the end of each run.
    pub fn hold_out(&mut self, share: f64) -> Result<Shared> {
        let whole = Arc::clone(&self.data);
        let (rest, held) = match &self.ties {
            Ties::None => split(whole, share, self.seed)?,
            Ties::Groups(groups) => split_by_group(whole, groups, share, self.seed)?,
            Ties::Time(windows) => self.around(windows, 1.0 - share..1.0)?,
        };
        let kept = rest.samples().iter();
        match &mut self.ties {
            Ties::None => {}
            Ties::Groups(groups) => *groups = kept.map(|&sample| groups[sample]).collect(),
            Ties::Time(windows) => *windows = kept.map(|&sample| windows[sample].clone()).collect(),
        }
        self.data = Arc::new(rest);
        Ok(Arc::new(held))
    }

    /// For each of `count` folds, the samples to train on and those that it holds.
    pub fn folds(&self, count: usize) -> Result<Vec<[Shared; 2]>> {
        let shared = |(rest, held)| [Arc::new(rest) as Shared, Arc::new(held) as Shared];
        let groups = match &self.ties {
            Ties::None => (0..self.data.len()).collect(),
            Ties::Groups(groups) => groups.clone(),
            Ties::Time(windows) => {
                let share = |fold: usize| fold as f64 / count as f64;
                let fold = |fold| self.around(windows, share(fold)..share(fold + 1)).map(shared);
                return (0..count).map(fold).collect();
            }
        };
        let (given, samples) = (groups.len(), self.data.len());
        ensure!(given == samples, "there are {given} group labels for {samples} samples");
        let mut members = BTreeMap::<_, Vec<_>>::new();
        groups
            .iter()
            .zip(0..)
            .for_each(|(group, sample)| members.entry(group).or_default().push(sample));
        let mut members: Vec<_> = members.into_values().collect();
        let found = members.len();
        ensure!(found >= count, "{count} folds need as many samples, groups or runs, not {found}");
        Rng::new(self.seed).shuffle(&mut members);
        // The largest groups go first, each to the fold that has least so far.
        members.sort_by_key(|own| std::cmp::Reverse(own.len()));
        let (mut fold_of, mut sizes) = (vec![0; samples], vec![0; count]);
        for own in members {
            let fold = (0..count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
            sizes[fold] += own.len();
            own.into_iter().for_each(|sample| fold_of[sample] = fold);
        }
        let fold = |fold| {
            let (held, rest) = (0..samples).partition(|&sample| fold_of[sample] == fold);
            self.parted(rest, held).map(shared)
        };
        (0..count).map(fold).collect()
    }

    /// The windows outside this stretch of each run, and those within. Any that cross its ends are lost.
    fn around(&self, windows: &[(usize, Range<usize>)], stretch: Range<f64>) -> Result<Parts> {
        let (mut rest, mut held, mut samples) = (Vec::new(), Vec::new(), 0..);
        for run in windows.chunk_by(|a, b| a.0 == b.0) {
            let (first, end) = (run[0].1.start, run[run.len() - 1].1.end);
            let step = |share: f64| first + (share * (end - first) as f64).round() as usize;
            let (from, to) = (step(stretch.start), step(stretch.end));
            for ((_, steps), sample) in run.iter().zip(&mut samples) {
                if from <= steps.start && steps.end <= to {
                    held.push(sample);
                } else if steps.end <= from || to <= steps.start {
                    rest.push(sample);
                }
            }
        }
        ensure!(
            !rest.is_empty() && !held.is_empty(),
            "that leaves {} windows to train on and {} held out, since the two parts share no time \
             step and a window has {}",
            rest.len(),
            held.len(),
            windows[0].1.len()
        );
        self.parted(rest, held)
    }

    fn parted(&self, rest: Vec<usize>, held: Vec<usize>) -> Result<Parts> {
        Ok((Subset::new(Arc::clone(&self.data), rest)?, Subset::new(Arc::clone(&self.data), held)?))
    }
}

type Parts = (Subset<Shared>, Subset<Shared>);
