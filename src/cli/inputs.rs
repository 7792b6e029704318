//! Feeds a model from the files that `predict` and `grad` are given.

use std::path::{Path, PathBuf};

use tritonia_core::ensure;
use tritonia_core::internal::bytes;

use super::arguments::Feeding;
use super::graph_files::{GraphArrays, arrays, with_sizes};
use super::pde::by_header;
use super::reading::{DataNotes, GraphNotes, Reading, extension, is_pattern};
use crate::data::{Arrays, Dataset, Loader, Source};
use crate::graph::Graph;
use crate::{DType, Input, Program, Result, Tensor};

/// Batches of small samples grow to this size, which makes the cost of a call negligible.
const BATCH_BYTES: usize = 256 << 10;

pub struct Inputs {
    /// The files, for messages.
    names: String,
    values: Values,
}

enum Values {
    Whole(Vec<Tensor>),
    Batched { data: Arrays, batch_size: usize },
}

/// Which samples a batch holds, if it is not the whole input.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub samples: &'a [usize],
    pub total: usize,
}

impl Inputs {
    pub fn open(program: &Program, paths: &[PathBuf], feeding: &Feeding) -> Result<Self> {
        let (notes, signature) = (DataNotes::of(program)?, program.inputs());
        let reading =
            |input, path: &Path| notes.reading(input, path).with_picks(&feeding.picks, input);
        let takes_sizes = signature.len() > 2 && signature.last().is_some_and(is_graph_sizes);
        if notes.graph.is_some() || takes_sizes {
            let graph = notes.graph.unwrap_or_default();
            let mut inputs = Self::new(paths, Values::Whole(Vec::new()));
            let whole =
                graph_inputs(signature, paths, graph, |input| reading(input, &paths[input]));
            inputs.values = Values::Whole(whole.map_err(|error| error.within(&inputs.names))?);
            return Ok(inputs);
        }
        let serves_all =
            |path: &Path| (0..signature.len()).all(|input| reading(input, path).picks_a_part());
        let repeated = match paths {
            [path] if signature.len() > 1 && serves_all(path) => {
                vec![path.clone(); signature.len()]
            }
            _ => paths.to_vec(),
        };
        let sources = match (signature, paths) {
            // The shell has expanded a pattern.
            ([input], [first, _, ..]) if reading(0, first).file_per_sample => {
                vec![reading(0, first).loader(&Loader::new(), Some(input.dtype())).files(paths)?]
            }
            _ => {
                check_count(signature, repeated.len())?;
                let each = signature.iter().zip(&repeated).enumerate();
                let each =
                    each.map(|(position, (input, path))| (input, path, reading(position, path)));
                if notes.batch_size.is_none() && feeding.batch_size.is_none() {
                    let whole = each.map(|(input, path, reading)| {
                        by_header(program, path, reading)?.read(path, input.dtype())
                    });
                    return Ok(Self::new(paths, Values::Whole(whole.collect::<Result<_>>()?)));
                }
                each.map(|(input, path, reading)| {
                    source(input, path, &by_header(program, path, reading)?)
                })
                .collect::<Result<_>>()?
            }
        };
        if sources.iter().all(Source::is_empty) {
            let empty = sources.iter().map(|source| source.take(&[]));
            return Ok(Self::new(paths, Values::Whole(empty.collect::<Result<_>>()?)));
        }
        let data = Arrays::from_sources(sources, [])?;
        let batch_size = match feeding.batch_size {
            Some(asked) => asked as usize,
            None if signature[0].free_name(0).is_none() => notes.batch_size.unwrap_or(1),
            None => (BATCH_BYTES / sample_bytes(&data)?.max(1)).max(notes.batch_size.unwrap_or(1)),
        };
        Ok(Self::new(paths, Values::Batched { data, batch_size: batch_size.max(1) }))
    }

    fn new(paths: &[PathBuf], values: Values) -> Self {
        let names: Vec<_> = paths.iter().take(4).map(|path| path.display().to_string()).collect();
        Self { names: if names.is_empty() { "the model".into() } else { names.join(", ") }, values }
    }

    /// What `run` gives for all samples. Its results have the samples on their first axis.
    pub fn map(
        &self,
        run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        match &self.values {
            Values::Whole(inputs) => run(inputs, None),
            Values::Batched { data, batch_size } => in_batches(data, *batch_size, run),
        }
        .map_err(|error| error.within(&self.names))
    }
}

fn check_count(signature: &[Input], given: usize) -> Result<()> {
    let names: Vec<_> = signature.iter().map(|input| format!("`{input}`")).collect();
    ensure!(
        given == names.len(),
        "the model needs one file for each of its inputs ({}), but got {given}",
        if names.is_empty() { "none".into() } else { names.join(", ") }
    );
    Ok(())
}

fn is_graph_sizes(input: &Input) -> bool {
    input.name() == "graph_sizes" && input.dtype() == DType::I64
}

/// The graphs in the files, as one. Graph sizes are needed only where one array holds several.
fn graph_inputs(
    signature: &[Input],
    paths: &[PathBuf],
    notes: GraphNotes,
    reading: impl Fn(usize) -> Reading,
) -> Result<Vec<Tensor>> {
    let parts = signature.iter().take_while(|input| !is_graph_sizes(input)).count();
    if paths.len() != signature.len() {
        check_count(&signature[..parts], paths.len())?;
    }
    ensure!(parts >= 2, "a graph model needs vertices and edges among its inputs");
    let read = |input: usize| {
        let reading = Reading { file_per_sample: is_pattern(&paths[input]), ..reading(input) };
        arrays(&paths[input], &reading, signature[input].dtype())
    };
    let of_rank = |rank| (2..parts).find(|&input| signature[input].shape().len() == rank).map(read);
    let (edge_features, edge_weights) = (of_rank(2).transpose()?, of_rank(1).transpose()?);
    let graphs = GraphArrays { vertices: read(0)?, edges: read(1)?, edge_features, edge_weights };
    let graphs = graphs.graphs(notes.edges)?;
    if paths.len() > parts {
        return Ok(with_sizes(&graphs, &read(parts)?[0])?.inputs());
    }
    let merges = notes.pooled && parts == signature.len() && graphs.len() > 1;
    ensure!(!merges, "the model takes one graph at a time, not {}", graphs.len());
    Ok(Graph::join(&graphs)?.inputs().into_iter().take(signature.len()).collect())
}

fn source(input: &Input, path: &Path, reading: &Reading) -> Result<Source> {
    let dtype = Some(input.dtype());
    let is_list =
        reading.list_column.is_some() && ["csv", "tsv", "txt"].contains(&&*extension(path));
    if !reading.file_per_sample || is_list || is_pattern(path) {
        return reading.open(path, &Loader::new(), dtype);
    }
    let values = reading.loader(&Loader::new(), dtype).sample(path)?;
    Ok(if values.rank() < input.shape().len() { values.unsqueeze(0) } else { values }.into())
}

fn sample_bytes(data: &Arrays) -> Result<usize> {
    data.batch(&[0])?.inputs.iter().map(|input| Ok(bytes(input)?.len())).sum()
}

fn in_batches(
    data: &Arrays,
    batch_size: usize,
    run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let (total, all): (_, Vec<_>) = (data.len(), (0..data.len()).collect());
    let alike = all.chunk_by(|&a, &b| data.shape_class(a) == data.shape_class(b));
    let mut outputs = Vec::<Vec<Tensor>>::new();
    for samples in alike.flat_map(|alike| alike.chunks(batch_size)) {
        let inputs = data.batch(samples)?.inputs;
        if samples.len() == total {
            return run(&inputs, None);
        }
        let results = run(&inputs, Some(Part { samples, total }))?;
        outputs.resize(results.len(), Vec::new());
        for (parts, result) in outputs.iter_mut().zip(results) {
            let (shape, first) = (result.shape(), parts.first().unwrap_or(&result).shape());
            ensure!(
                shape.first() == Some(&samples.len()),
                "{} samples give the shape {shape:?}, so the model cannot run in batches",
                samples.len()
            );
            ensure!(
                shape[1..] == first[1..],
                "sample {} gives the shape {:?} and sample 0 {:?}, which one file cannot hold: \
                 run them apart",
                samples[0],
                &shape[1..],
                &first[1..]
            );
            parts.push(result);
        }
    }
    outputs.iter().map(|parts| joined(parts, total)).collect()
}

/// Joins along the first axis by copying, since a plan for thousands of parts is slow to make.
fn joined(parts: &[Tensor], total: usize) -> Result<Tensor> {
    let shape = [&[total], &parts[0].shape()[1..]].concat();
    let values = parts.iter().map(bytes).collect::<Result<Vec<_>>>()?.concat();
    tritonia_core::internal::from_bytes(parts[0].dtype(), &shape, &values)
}
