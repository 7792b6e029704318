//! A job that solves differential equations.

mod columns;
mod pictures;
mod reference;

use std::path::Path;

pub use columns::{Columns, Samples, cloud_names};
use pictures::Pictures;
pub use reference::Reference;

use super::reading::{Family, Reading};
use super::results::{CHECKPOINT, HISTORY, Metrics, Results, ending_metrics};
use super::say;
use super::train::Destination;
use crate::nn::{Module, Summary};
use crate::physics::pde::{Solution, Solver, Text};
use crate::train::{CsvLog, Ending, Ranks};
use crate::{Program, Result};

pub const FIELD_PICTURE: &str = "field.png";

pub struct PdePlan {
    pub solver: Solver,
    pub equations: Vec<Text>,
    /// The solver never sees it.
    pub reference: Option<Reference>,
}

pub fn run(mut plan: PdePlan, destination: &Destination) -> Result<()> {
    plan.solver = (plan.solver.checkpoint(destination.folder.join(CHECKPOINT)))
        .resume(destination.resume)
        .stop(destination.stop()?);
    // A reference with a mistake in it should not cost a run to discover.
    let untrained = plan.solver.untrained()?;
    if let Some(reference) = &plan.reference {
        reference.metrics(&untrained, &plan.solver)?;
    }
    if destination.dry_run {
        return say(Summary::of(untrained.program()));
    }
    let results = Results::open(&destination.folder, &destination.ranks)?;
    let (metrics, ending) = plan.solve(&results, &destination.ranks)?;
    results.finish_at(ending, metrics)
}

impl PdePlan {
    /// Writes everything but the metrics.
    pub fn solve(self, results: &Results, ranks: &Ranks) -> Result<(Metrics, Ending)> {
        let mut solver = self.solver.ranks(ranks).log(CsvLog::new(results.path(HISTORY)));
        let (solution, outcome) = solver.solve()?;
        if !ranks.is_first() {
            return Ok((Metrics::new(), outcome.ending()));
        }
        let (program, history) = (solution.program(), outcome.history());
        results.save(program, history)?;

        let mut metrics = ending_metrics(outcome.ending(), solver.stall());
        metrics.push(("parameters".into(), program.parameter_count().into()));
        metrics.push(("steps".into(), outcome.steps().into()));
        let measures = history.row(history.len() - 1).filter(|(name, _)| *name != "step");
        metrics.extend(measures.map(|(name, value)| (name.into(), value.into())));

        let pictures = Pictures::new(&solution, &solver)?;
        let field = |name: &String| (name.clone(), name.as_str().into());
        pictures
            .of_expressions(&results.path(FIELD_PICTURE), solution.fields().iter().map(field))?;
        let residual = |text: &Text| (format!("residual of {}", text.as_str()), text.clone());
        pictures
            .of_expressions(&results.path("residual.png"), self.equations.iter().map(residual))?;
        let error_picture = results.path("error.png");
        match &self.reference {
            Some(reference) => {
                metrics.extend(reference.metrics(&solution, &solver)?);
                pictures.of_errors(&error_picture, reference)?;
            }
            // One from an earlier run would pass for this run's.
            None => crate::files::remove(&error_picture)?,
        }
        Ok((metrics, outcome.ending()))
    }
}

/// For the model of a PDE, picks the variables from a table by the names in its header, if it has one.
pub fn by_header(program: &Program, path: &Path, mut reading: Reading) -> Result<Reading> {
    let is_open = Family::of(path) == Family::Other && reading.columns.is_empty();
    if let Some(solution) = is_open.then(|| Solution::from_program(program.clone()).ok()).flatten()
    {
        let variables: Vec<_> = solution.variables().map(|(name, ..)| name.to_owned()).collect();
        let columns = Columns::open(
            path,
            &reading,
            [&variables[..], solution.fields()].concat(),
            Vec::new(),
        )?;
        if !columns.header().is_empty() {
            let places = variables.iter().map(|name| columns.required_place(name).cloned());
            reading.columns = places.collect::<Result<_>>()?;
        }
    }
    Ok(reading)
}
