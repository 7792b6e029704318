//! Feeds a model from the files that a predictor is given.

use std::cell::RefCell;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use tritonia_core::internal::bytes;
use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_learn::data::{Arrays, Dataset, Loader, Source};
use tritonia_learn::graph::Graph;
use tritonia_models::{Input, Program};

use crate::graph::{GraphArrays, with_sizes};
use crate::pde::by_header;
use crate::sources::{
    DataNotes, Family, GraphNotes, Picks, Reading, batches, economical_batch, extension, is_pattern,
};

use super::screen::Screen;

/// How the files reach the model.
#[derive(Clone, Debug, Default)]
pub struct Feeding {
    pub batch_size: Option<NonZero<usize>>,
    pub picks: Picks,
}

pub struct Inputs {
    /// The files, for messages.
    names: String,
    values: Values,
    screen: RefCell<Screen>,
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

impl Values {
    /// `names` are those of the files, for messages.
    fn read(
        program: &Program,
        notes: &DataNotes,
        (paths, names): (&[PathBuf], &str),
        feeding: &Feeding,
    ) -> Result<Self> {
        let signature = program.inputs();
        let reading =
            |input, path: &Path| notes.reading(input, path).with_picks(&feeding.picks, input);
        let takes_sizes = signature.len() > 2 && signature.last().is_some_and(is_graph_sizes);
        if notes.graph.is_some() || takes_sizes {
            let graph = notes.graph.unwrap_or_default();
            ensure!(feeding.batch_size.is_none(), "--batch-size cannot part the graphs of a model");
            let whole =
                graph_inputs(signature, paths, graph, |input| reading(input, &paths[input]));
            return whole.map(Self::Whole).map_err(|error| error.within(names));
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
                let (reading, _) = reading(0, first).for_samples_like(first)?;
                vec![reading.loader(&Loader::new(), Some(input.dtype())).files(paths)?]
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
                    return Ok(Self::Whole(whole.collect::<Result<_>>()?));
                }
                each.map(|(input, path, reading)| {
                    source(input, path, &by_header(program, path, reading)?)
                })
                .collect::<Result<_>>()?
            }
        };
        if sources.iter().all(Source::is_empty) {
            let empty = sources.iter().map(|source| source.take(&[]));
            return Ok(Self::Whole(empty.collect::<Result<_>>()?));
        }
        let data = Arrays::from_sources(sources, [])?;
        let batch_size = match feeding.batch_size {
            Some(asked) => asked.get(),
            None if signature[0].free_name(0).is_none() => notes.batch_size.unwrap_or(1),
            None => economical_batch(&data)?.max(notes.batch_size.unwrap_or(1)),
        };
        Ok(Self::Batched { data, batch_size: batch_size.max(1) })
    }
}

impl Inputs {
    pub fn open(program: &Program, paths: &[PathBuf], feeding: &Feeding) -> Result<Self> {
        check_picks(&feeding.picks, program.inputs().len())?;
        let names: Vec<_> = paths.iter().take(4).map(|path| path.display().to_string()).collect();
        let names = if names.is_empty() { "the model".into() } else { names.join(", ") };
        let notes = DataNotes::of(program)?;
        let values = Values::read(program, &notes, (paths, &names), feeding)?;
        Ok(Self { names, values, screen: Screen::new(program, &notes)?.into() })
    }

    /// What `run` gives for all samples. Its results have the samples on their first axis.
    pub fn map(
        &self,
        run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let run = |inputs: &[Tensor], part: Option<Part>| {
            self.screen
                .borrow_mut()
                .look(inputs, part.map(|part| (part.samples[0], part.total)))?;
            self.guarded(inputs, |inputs| run(inputs, part))
        };
        match &self.values {
            Values::Whole(inputs) => run(inputs, None),
            Values::Batched { data, batch_size } => in_batches(data, *batch_size, run),
        }
        .map_err(|error| error.within(&self.names))
    }

    /// The results of `run`, with NaN for the samples that [`Inputs::map`] has found to need it.
    pub fn guarded(
        &self,
        inputs: &[Tensor],
        run: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let guard = self.screen.borrow().guard();
        match guard {
            Some(guard) => guard.call(inputs, run),
            None => run(inputs),
        }
    }

    /// Names the samples whose results cannot be trusted.
    pub fn warnings(&self) -> Vec<String> {
        self.screen
            .borrow()
            .warnings()
            .map(|warning| format!("{}: {warning}", self.names))
            .collect()
    }
}

fn check_picks(picks: &Picks, inputs: usize) -> Result<()> {
    for (flag, given) in [("--array", picks.arrays.len()), ("--columns", picks.columns.len())] {
        ensure!(given <= inputs, "{flag} is given {given} times, for a model of {inputs} inputs");
    }
    Ok(())
}

/// Refuses the flags for tables if none of `paths` can be one.
pub fn check_layout<'a>(picks: &Picks, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let is_given = picks.header.is_some() || picks.decimal_comma.is_some();
    ensure!(
        !is_given || paths.into_iter().any(|path| Family::of(path) == Family::Other),
        "--header and --decimal-comma are for tables, and no file is one"
    );
    Ok(())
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
        let (path, dtype) = (&paths[input], signature[input].dtype());
        let may_be_renamed =
            input > 0 && !(dtype.is_float() && signature[input].shape().len() == 2);
        let mut reading = Reading { may_be_renamed, ..reading(input) };
        reading.file_per_sample = is_pattern(path);
        reading.arrays(path, dtype).map(|(arrays, _)| arrays)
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
        return Ok(reading.open(path, &Loader::new(), dtype)?.0);
    }
    let (reading, _) = reading.for_samples_like(path)?;
    let values = reading.loader(&Loader::new(), dtype).sample(path)?;
    Ok(if values.rank() < input.shape().len() { values.unsqueeze(0) } else { values }.into())
}

fn in_batches(
    data: &Arrays,
    batch_size: usize,
    run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let (total, mut outputs) = (data.len(), Vec::<Vec<Tensor>>::new());
    for samples in &batches(data, batch_size) {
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
