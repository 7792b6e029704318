//! Feeds a model from the files or arrays that a predictor is given.

use std::cell::RefCell;
use std::num::NonZero;

use tritonia_core::internal::bytes;
use tritonia_core::{DType, Result, Tensor, checked, ensure};
use tritonia_learn::data::{Arrays, Dataset, Loader, Source};
use tritonia_learn::graph::Graph;
use tritonia_models::{Input, Program};

use crate::graph::{GraphArrays, with_sizes};
use crate::pde::by_header;
use crate::sources::{
    DataNotes, Family, Field, GraphNotes, Origin, Picks, Reading, Stepping, TimeSteps, Windows,
    batches, check_grids, economical_batch, extension,
};

use super::Prediction;
use super::axes::Axes;
use super::rollout::Course;
use super::screen::Screen;

/// How the files reach the model.
#[derive(Clone, Debug, Default)]
pub struct Feeding {
    pub batch_size: Option<NonZero<usize>>,
    pub picks: Picks,
    pub course: Option<Course>,
}

pub struct Inputs {
    /// The files, for messages.
    names: String,
    values: Values,
    /// Those of the first input, if its files name them.
    pub axes: Axes,
    screen: RefCell<Screen>,
}

enum Values {
    Whole(Vec<Tensor>),
    Batched { data: Box<dyn Dataset>, batch_size: usize },
    Rollout(Box<Windows>, Course),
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
        (origins, names): (&[Origin], &str),
        feeding: &Feeding,
        axes: &mut Axes,
    ) -> Result<Self> {
        let signature = program.inputs();
        let reading = |input, origin: &Origin| {
            let (family, known) = (origin.family(), notes.reading(input, origin.family()));
            let family = if known.list_column.is_some() { known.family } else { family };
            Reading { family, ..known }.with_picks(&feeding.picks, input)
        };
        let takes_sizes = signature.len() > 2 && signature.last().is_some_and(is_graph_sizes);
        if notes.graph.is_some() || takes_sizes {
            let graph = notes.graph.unwrap_or_default();
            ensure!(feeding.batch_size.is_none(), "--batch-size cannot part the graphs of a model");
            let whole = graph_inputs(signature, origins, graph, reading);
            return whole.map(Self::Whole).map_err(|error| error.within(names));
        }
        let serves_all =
            |one: &Origin| (0..signature.len()).all(|input| reading(input, one).picks_a_part());
        let joined = as_one(origins).filter(|one| match signature.len() {
            1 => true,
            inputs => inputs != origins.len() && serves_all(one),
        });
        let origins = joined.as_ref().map_or(origins, std::slice::from_ref);
        let repeated = match origins {
            [one] if signature.len() > 1 && serves_all(one) => vec![one; signature.len()],
            _ => origins.iter().collect(),
        };
        check_grids(
            repeated.iter().enumerate().map(|(at, &origin)| (origin, reading(at, origin))),
        )?;
        if let Some(stepping) = notes.stepping {
            check_count(signature, repeated.len())?;
            let each =
                repeated.iter().enumerate().map(|(at, &origin)| (origin, reading(at, origin)));
            let (windows, batch_size) =
                (windows(signature, &Vec::from_iter(each), stepping)?, feeding.batch_size);
            let windows =
                if feeding.course.is_some() { windows } else { windows.with_starts(1)? };
            *axes =
                Axes::of_windows(&origins[0], &reading(0, &origins[0]), &windows, feeding.course)?;
            let batch_size = batch_size.map_or(notes.batch_size.unwrap_or(1).max(1), NonZero::get);
            return Ok(match feeding.course {
                Some(course) => Self::Rollout(Box::new(windows), course),
                None => Self::Batched { data: Box::new(windows), batch_size },
            });
        }
        let paths: Option<Vec<_>> = origins.iter().map(Origin::path).collect();
        let sources = match (signature, paths.as_deref()) {
            // The shell has expanded a pattern.
            ([input], Some(paths @ [first, _, ..])) if reading(0, &origins[0]).file_per_sample => {
                let (reading, _) = reading(0, &origins[0]).for_samples_like(first)?;
                vec![reading.loader(&Loader::new(), Some(input.dtype())).files(paths)?]
            }
            _ => {
                check_count(signature, repeated.len())?;
                if let Some(first) = repeated.first() {
                    *axes = Axes::of_samples(first, &reading(0, first))?;
                }
                let each = signature.iter().zip(repeated).enumerate();
                let reading = |at, origin| by_header(program, origin, reading(at, origin));
                if notes.batch_size.is_none() && feeding.batch_size.is_none() {
                    let whole = each.map(|(at, (input, origin))| {
                        origin.whole(&reading(at, origin)?, input.dtype())
                    });
                    return Ok(Self::Whole(whole.collect::<Result<_>>()?));
                }
                let mut sources = Vec::<Source>::new();
                for (at, (input, origin)) in each {
                    let (reading, samples) =
                        (reading(at, origin)?, sources.first().map(Source::len));
                    sources.push(match samples {
                        Some(samples) if reading.is_shared => {
                            shared(input, origin, &reading, samples)?
                        }
                        _ => match (source(input, origin, &reading)?, samples) {
                            // One set of points, or one field, for all samples.
                            (own, Some(samples)) if own.len() == 1 && input.shape().len() > 2 => {
                                as_shared(input, own.take(&[0])?, samples)?
                            }
                            (own, _) => own,
                        },
                    });
                }
                sources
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
        Ok(Self::Batched { data: Box::new(data), batch_size: batch_size.max(1) })
    }
}

impl Inputs {
    pub fn open(program: &Program, origins: &[Origin], feeding: &Feeding) -> Result<Self> {
        check_picks(&feeding.picks, program.inputs().len())?;
        let names: Vec<_> = origins.iter().take(4).map(Origin::to_string).collect();
        let names = if names.is_empty() { "the model".into() } else { names.join(", ") };
        let notes = DataNotes::of(program)?;
        let mut axes = Axes::default();
        let values = Values::read(program, &notes, (origins, &names), feeding, &mut axes)?;
        Ok(Self { names, values, axes, screen: Screen::new(program, &notes)?.into() })
    }

    /// What `run` gives for all samples. Its results have the samples on their first axis.
    pub fn predict(
        &self,
        run: impl Fn(&[Tensor], Option<Part>) -> Result<Vec<Tensor>>,
    ) -> Result<Prediction> {
        let run = |inputs: &[Tensor], part: Option<Part>| {
            self.screen
                .borrow_mut()
                .look(inputs, part.map(|part| (part.samples[0], part.total)))?;
            self.guarded(inputs, |inputs| run(inputs, part))
        };
        let arrays = match &self.values {
            Values::Whole(inputs) => run(inputs, None),
            Values::Batched { data, batch_size } => in_batches(data, *batch_size, run),
            Values::Rollout(windows, course) => course.follow(windows, run),
        };
        let arrays = arrays.map_err(|error| error.within(&self.names))?;
        let screen = self.screen.borrow();
        let warnings = screen.warnings().map(|warning| format!("{}: {warning}", self.names));
        Ok(Prediction { arrays, warnings: warnings.collect(), ..Prediction::default() })
    }

    /// The results of `run`, with NaN for the samples that [`Inputs::predict`] has found to need it.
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
}

fn check_picks(picks: &Picks, inputs: usize) -> Result<()> {
    for (flag, given) in [("--array", picks.arrays.len()), ("--columns", picks.columns.len())] {
        ensure!(given <= inputs, "{flag} is given {given} times, for a model of {inputs} inputs");
    }
    Ok(())
}

/// Refuses the flags for tables if none of `origins` can be one.
pub fn check_layout<'a>(
    picks: &Picks,
    origins: impl IntoIterator<Item = &'a Origin>,
) -> Result<()> {
    let is_given = picks.header.is_some() || picks.decimal_comma.is_some();
    ensure!(
        !is_given || origins.into_iter().any(|origin| origin.family() == Family::Other),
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
    origins: &[Origin],
    notes: GraphNotes,
    reading: impl Fn(usize, &Origin) -> Reading,
) -> Result<Vec<Tensor>> {
    let parts = signature.iter().take_while(|input| !is_graph_sizes(input)).count();
    if origins.len() != signature.len() {
        check_count(&signature[..parts], origins.len())?;
    }
    ensure!(parts >= 2, "a graph model needs vertices and edges among its inputs");
    let read = |input: usize| {
        let (origin, dtype) = (&origins[input], signature[input].dtype());
        let may_be_renamed =
            input > 0 && !(dtype.is_float() && signature[input].shape().len() == 2);
        let file_per_sample = origin.is_pattern();
        let reading = Reading { may_be_renamed, file_per_sample, ..reading(input, origin) };
        origin.arrays(&reading, dtype).map(|(arrays, _)| arrays)
    };
    let of_rank = |rank| (2..parts).find(|&input| signature[input].shape().len() == rank).map(read);
    let (edge_features, edge_weights) = (of_rank(2).transpose()?, of_rank(1).transpose()?);
    let graphs = GraphArrays { vertices: read(0)?, edges: read(1)?, edge_features, edge_weights };
    let graphs = graphs.graphs(notes.edges)?;
    if origins.len() > parts {
        return Ok(with_sizes(&graphs, &read(parts)?[0])?.inputs());
    }
    let merges = notes.pooled && parts == signature.len() && graphs.len() > 1;
    ensure!(!merges, "the model takes one graph at a time, not {}", graphs.len());
    Ok(Graph::join(&graphs)?.inputs().into_iter().take(signature.len()).collect())
}

fn source(input: &Input, origin: &Origin, reading: &Reading) -> Result<Source> {
    let is_list =
        |path| reading.list_column.is_some() && ["csv", "tsv", "txt"].contains(&&*extension(path));
    let values = match origin {
        _ if origin.family() == Family::Variables => {
            return Ok(origin.open(reading, &Loader::new(), input.dtype())?.0);
        }
        Origin::Path(path) if reading.file_per_sample && !is_list(path) && !origin.is_pattern() => {
            let (reading, _) = reading.for_samples_like(path)?;
            reading.loader(&Loader::new(), Some(input.dtype())).sample(path)?
        }
        Origin::Array(..) if reading.file_per_sample => origin.whole(reading, input.dtype())?,
        _ => return Ok(origin.open(reading, &Loader::new(), input.dtype())?.0),
    };
    Ok(if values.rank() < input.shape().len() { values.unsqueeze(0) } else { values }.into())
}

/// Several files of variables as one origin.
fn as_one(origins: &[Origin]) -> Option<Origin> {
    let path =
        |own: &Origin| Some(own.path()?.to_owned()).filter(|_| own.family() == Family::Variables);
    origins
        .iter()
        .map(path)
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.len() > 1)
        .map(Origin::Files)
}

/// An input that all `samples` shared in training.
fn shared(input: &Input, origin: &Origin, reading: &Reading, samples: usize) -> Result<Source> {
    as_shared(input, origin.whole(reading, input.dtype())?, samples).map(|own| own.named(origin))
}

/// `values` for all `samples`, unless they have a first axis for those.
fn as_shared(input: &Input, values: Tensor, samples: usize) -> Result<Source> {
    let (mut shape, rank, is_once) =
        (values.shape(), input.shape().len(), input.free_name(0).is_none());
    if shape.len() >= rank && shape.first() != Some(&1) {
        return Ok(values.into());
    }
    if is_once && shape.len() == 1 && rank == 3 {
        shape.push(1);
    }
    let shape = [vec![1; rank.saturating_sub(shape.len())], shape].concat();
    let sample = checked(|| Ok(values.reshape(&shape[1..])))?;
    Ok(if is_once { Source::broadcast(sample, samples) } else { Source::shared(sample, samples) })
}

/// The time steps of the inputs, whose windows are yet to be found.
fn windows(
    signature: &[Input],
    files: &[(&Origin, Reading)],
    stepping: Stepping,
) -> Result<Windows> {
    let loader = Loader::new();
    let field = |(input, (origin, reading)): (&Input, &(&Origin, Reading))| {
        if reading.is_shared {
            return shared(input, origin, reading, 1).map(Field::Shared);
        }
        let mut reading = Reading { join: reading.join.or(Some(true)), ..reading.clone() };
        if origin.family() == Family::Variables {
            reading.channels.extend(reading.array.take());
        }
        Ok(Field::InTime(
            TimeSteps::open(origin, &reading, stepping.runs, &loader, input.dtype())?.0,
        ))
    };
    let inputs = signature.iter().zip(files).map(field).collect::<Result<_>>()?;
    Ok(Windows {
        stepping,
        rollout: 1,
        inputs,
        targets: Vec::new(),
        weights: None,
        starts: Vec::new(),
    })
}

fn in_batches(
    data: &dyn Dataset,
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
pub fn joined(parts: &[Tensor], total: usize) -> Result<Tensor> {
    let shape = [&[total], &parts[0].shape()[1..]].concat();
    let values = parts.iter().map(bytes).collect::<Result<Vec<_>>>()?.concat();
    tritonia_core::internal::from_bytes(parts[0].dtype(), &shape, &values)
}
