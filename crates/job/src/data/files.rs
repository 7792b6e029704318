//! The files of one data set: for training, validation or the test.

use std::path::Path;
use std::sync::Arc;

use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_learn::data::{Arrays, Loader, Source};

use super::settings::Shared;
use crate::graph::GraphSettings;
use crate::settings::{Entry, Section};
use crate::sources::{SourceSettings, check_grids};

#[derive(Clone)]
pub struct Files {
    pub entry: Entry,
    pub inputs: Vec<SourceSettings>,
    pub targets: Vec<SourceSettings>,
    pub weights: Option<SourceSettings>,
    pub graph: Option<GraphSettings>,
}

impl Files {
    /// Other files, which are read as these are unless they say otherwise. The first input is the
    /// target if it `feeds_back`.
    pub fn others(&self, table: &Section, feeds_back: bool, folder: &Path) -> Result<Self> {
        let sources = |key, like: &[SourceSettings]| {
            let entry = table.required_child(key)?;
            let count = like.len();
            let is_one =
                matches!(like, [only] if only.reading.file_per_sample) && entry.is_arrays();
            let entry = if is_one { &entry.as_table() } else { entry };
            entry.must_be(
                entry.items().len() == count,
                format_args!("a list of {count}, as `data.{key}` is"),
            )?;
            let source = |(entry, like)| SourceSettings::read(entry, folder, Some(like));
            entry.items().iter().zip(like).map(source).collect::<Result<Vec<_>>>()
        };
        let weights = |entry| SourceSettings::of_weights(entry, folder, self.weights.as_ref());
        let (entry, weights) =
            (table.entry.clone(), table.child("weights").map(weights).transpose()?);
        if self.graph.is_some() && weights.is_some() && table.child("inputs").is_none() {
            table.exclude(&["targets", "edges"], "without `inputs`")?;
            // The same graphs, with other vertices counted.
            return Ok(Self { entry, weights, ..self.clone() });
        }
        let inputs = sources("inputs", &self.inputs)?;
        let targets =
            if feeds_back { inputs[..1].to_vec() } else { sources("targets", &self.targets)? };
        Ok(Self {
            entry,
            inputs,
            targets,
            weights,
            graph: self.graph.as_ref().map(|graph| graph.others(table, folder)).transpose()?,
        })
    }

    /// From now on, reads them as time steps.
    pub fn in_time(&mut self) -> Result<()> {
        let mut all = self.inputs.iter_mut().chain(&mut self.targets).chain(&mut self.weights);
        all.try_for_each(SourceSettings::in_time)
    }

    /// The sources of the model's inputs.
    pub fn input_sources(&self) -> impl Iterator<Item = &SourceSettings> {
        let of_edges = self.graph.iter().flat_map(GraphSettings::inputs);
        self.inputs.iter().chain(of_edges.map(|(_, source)| source))
    }

    /// Refuses files whose axes lie otherwise than each other's, or than those for training.
    pub fn check_grids(&self) -> Result<()> {
        let all = || self.inputs.iter().chain(&self.targets).chain(&self.weights);
        all().for_each(SourceSettings::note_grid);
        self.entry.check(check_grids(all().map(|source| (&source.origin, source.reading()))))
    }

    pub fn open(&self, loader: &Loader, input_types: &[DType], dtype: DType) -> Result<Shared> {
        let mut sources = self.inputs.iter().chain(&self.targets).chain(&self.weights);
        let is_one_file =
            sources.all(|source| source.origin.path() == self.inputs[0].origin.path());
        let open = |source: &SourceSettings, dtype, samples| {
            let mut source = source.clone();
            (source.reading.skips_empty_rows, source.reading.samples) = (is_one_file, samples);
            source.open(loader, dtype)
        };
        let first = &self.inputs[0];
        first.entry.must_be(
            !first.reading.is_shared,
            "an input that differs between samples, as the first",
        )?;
        let mut inputs = vec![open(first, input_types[0], None)?];
        let count = inputs[0].len();
        for (source, &dtype) in self.inputs.iter().zip(input_types).skip(1) {
            if !source.reading().is_shared {
                let own = open(source, dtype, None)?;
                let rank = || own.with_sample(0, |_, shape, _| shape.len() + 1);
                // Points that cannot be those of each sample are those of all.
                let are_points = source.may_be_broadcast() && own.len() != count && !own.is_empty();
                if !(are_points && (own.len() == 1 || rank()? < 3)) {
                    inputs.push(own);
                    continue;
                }
                source.share();
            }
            let like = first.entry.check(inputs[0].with_sample(0, |_, shape, _| shape.to_vec()))?;
            inputs.push(source.open_shared(&like, count, dtype)?);
        }
        let samples = Some(count);
        let targets = self.targets.iter().map(|source| open(source, dtype, samples));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut arrays = self.entry.check(Arrays::from_sources(inputs, targets.clone()))?;
        if let Some(source) = &self.weights {
            let weights = if source.reading.is_shared {
                let rank = targets[0].with_sample(0, |_, shape, _| shape.len())?;
                Source::shared(shared_grid(source.whole(dtype)?, rank), count)
            } else {
                match open(&source.weighing(&self.targets[0]), dtype, None)? {
                    own if source.reading.file_per_sample || own.is_empty() => own,
                    own => source.entry.check(for_each_sample(own, &targets[0]))?,
                }
            };
            arrays = self.entry.check(arrays.with_weights(weights))?;
        }
        Ok(Arc::new(arrays))
    }
}

/// A `grid` with axes of length 1 before its own, or without them, up to this `rank`.
pub fn shared_grid(grid: Tensor, rank: usize) -> Tensor {
    let shape = grid.shape();
    let spare =
        shape.iter().take(shape.len().saturating_sub(rank)).take_while(|&&own| own == 1).count();
    grid.reshape([&vec![1; rank.saturating_sub(shape.len())][..], &shape[spare..]].concat())
}

impl SourceSettings {
    pub fn of_weights(entry: &Entry, folder: &Path, like: Option<&Self>) -> Result<Self> {
        entry.table_or("file", |table| Self::from_table(table, folder, like)?.or_shared(table))
    }

    /// These weights, for a `target` that has been read.
    pub fn weighing(&self, target: &Self) -> Self {
        let mut source = self.clone();
        source.reading.weighs = target.reading().for_weights().names;
        source
    }
}

/// Repeats weights that all samples share: `[1, ..]`, or a grid such as `[ny, nx]` that has the
/// last axes of the target.
fn for_each_sample(weights: Source, target: &Source) -> Result<Source> {
    let (samples, sample) = (target.len(), target.take(&[0])?.shape().split_off(1));
    let shape = [&[weights.len()], &weights.take(&[0])?.shape()[1..]].concat();
    let is_grid = shape.len() >= 2 && sample.ends_with(&shape);
    let has_all_samples = shape[0] == samples
        && shape[1..].iter().zip(&sample).all(|(own, full)| [1, *full].contains(own));
    ensure!(
        !(is_grid && has_all_samples) || samples == 1,
        "weights of shape {shape:?} may be one grid for all samples, or start with the samples: \
         say `shared = true`, or give them an axis of length 1 for each that they lack"
    );
    if has_all_samples || !is_grid && shape[0] != 1 {
        return Ok(weights);
    }
    let all = weights.take(&Vec::from_iter(0..shape[0]))?;
    Ok(Source::shared(
        if is_grid { shared_grid(all, sample.len()) } else { all.squeeze(0) },
        samples,
    ))
}
