//! The files of one data set: for training, validation or the test.

use std::path::Path;
use std::sync::Arc;

use tritonia_core::{DType, Result, ensure};
use tritonia_learn::data::{Arrays, Loader, Source};

use super::Shared;
use crate::cli::job::graph_data::GraphPlan;
use crate::cli::job::source::SourcePlan;
use crate::table::Table;
use crate::tree::Node;

#[derive(Clone)]
pub struct Files {
    pub node: Node,
    pub inputs: Vec<SourcePlan>,
    pub targets: Vec<SourcePlan>,
    pub weights: Option<SourcePlan>,
    pub graph: Option<GraphPlan>,
}

impl Files {
    /// Other files, which are read as these are unless they say otherwise.
    pub fn others(&self, table: &Table, folder: &Path) -> Result<Self> {
        let sources = |key, like: &[SourcePlan]| {
            let node = table.required_child(key)?;
            if node.items().len() != like.len() {
                return Err(
                    node.expected(format_args!("a list of {}, as `data.{key}` is", like.len()))
                );
            }
            let source = |(node, like)| SourcePlan::read(node, folder, Some(like));
            node.items().iter().zip(like).map(source).collect()
        };
        let weights = |node| SourcePlan::read(node, folder, self.weights.as_ref());
        let (node, weights) =
            (table.node.clone(), table.child("weights").map(weights).transpose()?);
        if self.graph.is_some() && weights.is_some() && table.child("inputs").is_none() {
            table.exclude(&["targets", "edges"], "without `inputs`")?;
            // The same graphs, with other vertices counted.
            return Ok(Self { node, weights, ..self.clone() });
        }
        Ok(Self {
            node,
            inputs: sources("inputs", &self.inputs)?,
            targets: sources("targets", &self.targets)?,
            weights,
            graph: self.graph.as_ref().map(|graph| graph.others(table, folder)).transpose()?,
        })
    }

    /// The sources of the model's inputs.
    pub fn input_sources(&self) -> impl Iterator<Item = &SourcePlan> {
        let of_edges = self.graph.iter().flat_map(GraphPlan::inputs);
        self.inputs.iter().chain(of_edges.map(|(_, source)| source))
    }

    pub fn open(&self, loader: &Loader, input_types: &[DType], dtype: DType) -> Result<Shared> {
        let mut plans = self.inputs.iter().chain(&self.targets).chain(&self.weights);
        let is_one_file = plans.all(|plan| plan.path == self.inputs[0].path);
        let open = |plan: &SourcePlan, dtype, samples| {
            let mut plan = plan.clone();
            (plan.reading.skips_empty_rows, plan.reading.samples) = (is_one_file, samples);
            plan.open(loader, dtype)
        };
        let inputs =
            self.inputs.iter().zip(input_types).map(|(plan, &dtype)| open(plan, dtype, None));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let samples = inputs.first().map(Source::len);
        let targets = self.targets.iter().map(|plan| open(plan, dtype, samples));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut arrays = self.node.check(Arrays::from_sources(inputs, targets.clone()))?;
        if let Some(plan) = &self.weights {
            let mut weights = open(&plan.weighing(&self.targets[0]), dtype, None)?;
            if !plan.reading.file_per_sample && !weights.is_empty() {
                weights = plan.node.check(for_each_sample(weights, &targets[0]))?;
            }
            arrays = self.node.check(arrays.with_weights(weights))?;
        }
        Ok(Arc::new(arrays))
    }
}

impl SourcePlan {
    /// These weights, for a `target` that has been read.
    pub fn weighing(&self, target: &Self) -> Self {
        let mut plan = self.clone();
        plan.reading.weighs = target.reading().for_weights().names;
        plan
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
