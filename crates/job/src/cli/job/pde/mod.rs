//! A job with a table `[pde]`.

mod domain;
mod problem;

use std::path::Path;

use tritonia_core::{DType, Result};
use tritonia_learn::nn::Activation;
use tritonia_learn::optim::QuasiNewton;
use tritonia_physics::pde::{Architecture, Solver, Text};

use crate::cli::pde::{PdePlan, Reference};
use crate::optimiser::{Length, Span, Stage};
use crate::table::{Count, Read, Size, Table, options};
use crate::tree::{Node, Value};
use problem::{Statement, names_a_file};

const WIDTHS: [usize; 3] = [20; 3];
const STEPS: usize = 2000;

/// `job` is the whole file, and `pde` its table of that name. Paths are relative to `folder`.
pub fn read(job: &Table, pde: &Node, dtype: Option<DType>, folder: &Path) -> Result<PdePlan> {
    job.exclude(&["data", "inverse_design"], "with `pde`")?;
    let seed = job.get_or("seed", 0)?;
    let architecture = job.section("model", architecture)?.seed(seed);
    let architecture = dtype.into_iter().fold(architecture, Architecture::dtype);
    let (statement, reference) = pde.table(|table| {
        let statement = Statement::read(table, folder)?;
        let reference = table.child("reference").map(|node| reference(node, &statement, folder));
        Ok((statement, reference.transpose()?))
    })?;
    let solver = Solver::new(&statement.problem, &architecture)?;
    let (mut solver, given) = job.section("train", |table| {
        let steps = table.get("steps")?;
        Ok((training(table, solver)?, steps))
    })?;
    let Some(stages) = job.child("optimiser") else {
        let solver = solver.stage(QuasiNewton::broyden(), given.unwrap_or(STEPS) as u64);
        return Ok(PdePlan { solver, equations: statement.equations, reference });
    };
    for stage in
        Stage::list(Some(stages), Span { key: "steps", given, default: Some(STEPS) }, seed)?
    {
        let steps = stage.length as u64;
        solver = solver.stage(stage.optimiser(Length { epochs: None, steps })?, steps);
    }
    Ok(PdePlan { solver, equations: statement.equations, reference })
}

fn architecture(table: &Table) -> Result<Architecture> {
    let widths = table.get::<Vec<Count>>("hidden")?;
    let widths =
        widths.map_or(WIDTHS.into(), |all| all.iter().map(|width| width.0).collect::<Vec<_>>());
    let architecture =
        options!(table, Architecture::dense(widths), activation: Activation, harmonics: usize);
    let Some(fourier) = table.child("fourier") else { return Ok(architecture) };
    fourier.table(|table| {
        let (Count(count), Size(deviation)) =
            (table.require("features")?, table.require("deviation")?);
        Ok(architecture.fourier(count, deviation))
    })
}

fn training(table: &Table, solver: Solver) -> Result<Solver> {
    let chooses = table.get("candidates")?.is_some_and(|Count(count)| count > 1);
    if chooses && table.get::<u64>("resample_every")? == Some(0) {
        table.exclude(&["candidates"], "with `resample_every = 0`, which draws no new points")?;
    }
    let mut solver = options!(table, solver, resample_every: u64, balance: bool);
    solver = table.option(solver, "points", |solver, Count(count)| solver.points(count))?;
    solver = table.option(solver, "candidates", |solver, Count(count)| solver.candidates(count))?;
    solver = table.option(solver, "checkpoint_every", |solver, Count(steps)| {
        solver.checkpoint_every(steps as u64)
    })?;
    let Some(causal) = table.child("causal") else { return Ok(solver) };
    causal.table_or("variable", |table| {
        let Size(tolerance) = table.get_or("tolerance", Size(1.0))?;
        solver.causal(table.require::<Text>("variable")?, tolerance)
    })
}

/// A file, or an expression for each of some fields.
fn reference(node: &Node, statement: &Statement, folder: &Path) -> Result<Reference> {
    match &node.value {
        Value::Table(entries) if !entries.is_empty() && !names_a_file(node) => {
            let formulas = node.named()?.map(|(name, formula)| Ok((name, formula.read()?)));
            formulas.collect::<Result<_>>().map(Reference::Formulas)
        }
        _ => {
            node.table_or("file", |table| statement.samples(table, folder)).map(Reference::Samples)
        }
    }
}

impl Node {
    fn text(&self, words: &str) -> Text {
        Text::from(words).at(self.place())
    }

    /// The entries of a table whose keys are the user's own names, in their own letter case.
    fn named(&self) -> Result<impl Iterator<Item = (Text, &Self)>> {
        let Value::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        Ok(entries.iter().map(|(name, node)| (node.text(name), node)))
    }
}

impl Read for Text {
    fn read(node: &Node) -> Result<Self> {
        match &node.value {
            Value::Text(words) => Ok(node.text(words)),
            Value::Integer(_) | Value::Float(_) => Ok(node.text(&node.value.to_string())),
            _ => Err(node.expected("a string")),
        }
    }
}
