//! The files of one data set: for training, validation or the test.

use std::path::Path;
use std::sync::Arc;

use tritonia_core::{DType, Result, ensure};
use tritonia_learn::data::{Arrays, Loader, Source};

use super::settings::Shared;
use crate::graph::GraphSettings;
use crate::settings::{Entry, Section};
use crate::sources::SourceSettings;

#[derive(Clone)]
pub struct Files {
    pub entry: Entry,
    pub inputs: Vec<SourceSettings>,
    pub targets: Vec<SourceSettings>,
    pub weights: Option<SourceSettings>,
    pub graph: Option<GraphSettings>,
}

impl Files {
    /// Other files, which are read as these are unless they say otherwise.
    pub fn others(&self, table: &Section, folder: &Path) -> Result<Self> {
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
        let weights = |entry| SourceSettings::read(entry, folder, self.weights.as_ref());
        let (entry, weights) =
            (table.entry.clone(), table.child("weights").map(weights).transpose()?);
        if self.graph.is_some() && weights.is_some() && table.child("inputs").is_none() {
            table.exclude(&["targets", "edges"], "without `inputs`")?;
            // The same graphs, with other vertices counted.
            return Ok(Self { entry, weights, ..self.clone() });
        }
        Ok(Self {
            entry,
            inputs: sources("inputs", &self.inputs)?,
            targets: sources("targets", &self.targets)?,
            weights,
            graph: self.graph.as_ref().map(|graph| graph.others(table, folder)).transpose()?,
        })
    }

    /// The sources of the model's inputs.
    pub fn input_sources(&self) -> impl Iterator<Item = &SourceSettings> {
        let of_edges = self.graph.iter().flat_map(GraphSettings::inputs);
        self.inputs.iter().chain(of_edges.map(|(_, source)| source))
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
        let inputs =
            self.inputs.iter().zip(input_types).map(|(source, &dtype)| open(source, dtype, None));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let samples = inputs.first().map(Source::len);
        let targets = self.targets.iter().map(|source| open(source, dtype, samples));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut arrays = self.entry.check(Arrays::from_sources(inputs, targets.clone()))?;
        if let Some(source) = &self.weights {
            let mut weights = open(&source.weighing(&self.targets[0]), dtype, None)?;
            if !source.reading.file_per_sample && !weights.is_empty() {
                weights = source.entry.check(for_each_sample(weights, &targets[0]))?;
            }
            arrays = self.entry.check(arrays.with_weights(weights))?;
        }
        Ok(Arc::new(arrays))
    }
}

impl SourceSettings {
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
         give them an axis of length 1 for each that they lack"
    );
    if has_all_samples || !is_grid && shape[0] != 1 {
        return Ok(weights);
    }
    let all = weights.take(&Vec::from_iter(0..shape[0]))?;
    let shared = match is_grid {
        true => all.reshape([vec![1; sample.len() - shape.len()], shape].concat()),
        false => all.squeeze(0),
    };
    Source::from_samples(vec![shared; samples])
}
