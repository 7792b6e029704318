//! Reads a job that has `[pde]`: its network, training, stages and reference.

use std::path::Path;

use tritonia_core::Result;
use tritonia_learn::nn::Activation;
use tritonia_learn::optim::QuasiNewton;
use tritonia_physics::pde::{Architecture, Solver, Text};

use super::PdeSettings;
use super::reference::Reference;
use crate::settings::{
    Content, Count, Entry, Length, Read, Section, Size, Span, Stage, float_type, options,
};

use super::problem::{Statement, names_a_file};

pub(super) const STEPS: usize = 2000;

/// `job` is the whole file, and `pde` its table of that name. Paths are relative to `folder`.
pub fn read(job: &Section, pde: &Entry, folder: &Path) -> Result<PdeSettings> {
    job.exclude(&["data", "inverse_design"], "with `pde`")?;
    let seed = job.get_or("seed", 0)?;
    let mut architecture = job.section("model", architecture)?.seed(seed);
    if let Some(dtype) = float_type(job)? {
        architecture = architecture.dtype(dtype);
    }
    let (statement, reference, aims) = pde.table(|table| {
        let statement = Statement::read(table, folder)?;
        let reference = table.child("reference").map(|entry| reference(entry, &statement, folder));
        let positive = |key| table.child(key).map(positive).transpose();
        Ok((statement, reference.transpose()?, (positive("tolerance")?, positive("budget")?)))
    })?;
    let solver = Solver::new(&statement.problem, &architecture)?;
    let solver =
        aims.1.into_iter().fold(aims.0.into_iter().fold(solver, Solver::tolerance), Solver::budget);
    let (mut solver, given, checkpoint_every) = job.section("train", |table| {
        let steps = table.get("steps")?;
        let every = table.get("checkpoint_every")?.map(|Count(steps)| steps as u64);
        Ok((training(table, solver)?, steps, every))
    })?;
    let has_stages = job.child("optimiser").is_some()
        || solver.needs_stages()
        || given.is_some() && solver.check_kinks().is_ok();
    if let Some(stages) = job.child("optimiser") {
        let span = Span { key: "steps", given, default: Some(STEPS) };
        for stage in Stage::list(Some(stages), span, seed)? {
            let steps = stage.length as u64;
            solver = solver.stage(stage.optimiser(Length { epochs: None, steps })?, steps);
        }
    } else if has_stages {
        solver = solver.stage(QuasiNewton::broyden(), given.unwrap_or(STEPS) as u64);
    } else if let Some(steps) = given {
        solver = solver.most_steps(steps as u64);
    }
    Ok(PdeSettings { solver, has_stages, reference, checkpoint_every })
}

fn positive(entry: &Entry) -> Result<f64> {
    let Size(value) = entry.read()?;
    if value > 0.0 { Ok(value) } else { Err(entry.expected("a number above 0")) }
}

fn architecture(table: &Section) -> Result<Architecture> {
    let hidden = match table.get::<Vec<Count>>("hidden")? {
        Some(widths) => Architecture::dense(Vec::from_iter(widths.iter().map(|width| width.0))),
        None => Architecture::automatic(),
    };
    let architecture = options!(table, hidden, activation: Activation, harmonics: usize);
    let Some(fourier) = table.child("fourier") else { return Ok(architecture) };
    fourier.table(|table| {
        let (Count(count), Size(deviation)) =
            (table.require("features")?, table.require("deviation")?);
        Ok(architecture.fourier(count, deviation))
    })
}

fn training(table: &Section, solver: Solver) -> Result<Solver> {
    let chooses = table.get("candidates")?.is_some_and(|Count(count)| count > 1);
    if chooses && table.get::<u64>("resample_every")? == Some(0) {
        table.exclude(&["candidates"], "with `resample_every = 0`, which draws no new points")?;
    }
    let mut solver = options!(table, solver, resample_every: u64, balance: bool);
    solver = table.option(solver, "points", |solver, Count(count)| solver.points(count))?;
    solver = table.option(solver, "candidates", |solver, Count(count)| solver.candidates(count))?;
    let Some(causal) = table.child("causal") else { return Ok(solver) };
    causal.table_or("variable", |table| {
        let Size(tolerance) = table.get_or("tolerance", Size(1.0))?;
        solver.causal(table.require::<Text>("variable")?, tolerance)
    })
}

/// A file, or an expression for each of some fields.
fn reference(entry: &Entry, statement: &Statement, folder: &Path) -> Result<Reference> {
    match &entry.value {
        Content::Table(entries) if !entries.is_empty() && !names_a_file(entry) => {
            let formulas = entry.named()?.map(|(name, formula)| Ok((name, formula.read()?)));
            formulas.collect::<Result<_>>().map(Reference::Formulas)
        }
        _ => {
            entry.table_or("file", |table| statement.samples(table, folder)).map(Reference::Samples)
        }
    }
}

impl Entry {
    pub(crate) fn text(&self, words: &str) -> Text {
        Text::from(words).at(self.place())
    }

    /// The entries of a table whose keys are the user's own names, in their own letter case.
    pub(crate) fn named(&self) -> Result<impl Iterator<Item = (Text, &Self)>> {
        let Content::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        Ok(entries.iter().map(|(name, entry)| (entry.text(name), entry)))
    }
}

impl Read for Text {
    fn read(entry: &Entry) -> Result<Self> {
        match &entry.value {
            Content::Text(words) => Ok(entry.text(words)),
            Content::Integer(_) | Content::Float(_) => Ok(entry.text(&entry.value.to_string())),
            _ => Err(entry.expected("a string")),
        }
    }
}
