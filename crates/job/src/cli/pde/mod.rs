//! A job that solves differential equations.

mod columns;
mod grid;
mod pictures;
mod reference;

use std::path::Path;

pub use columns::{Columns, Samples, cloud_names};
use pictures::Pictures;
pub use reference::Reference;

use tritonia_core::Result;
use tritonia_io::files;
use tritonia_learn::nn::{Module, Summary};
use tritonia_learn::train::{CsvLog, Ending, Outcome, Ranks};
use tritonia_models::Program;
use tritonia_physics::pde::{Solution, Solver, Text, Verdict};

use super::reading::{Family, Reading};
use super::results::{CHECKPOINT, HISTORY, Metrics, Results, ending_metrics};
use super::say;
use super::train::Destination;

pub const FIELD_PICTURE: &str = "field.png";
const PICTURES: [&str; 3] = [FIELD_PICTURE, "residual.png", "error.png"];
/// Whoever stops a run is waiting, so its pictures are as coarse as after this much work.
const HURRIED_WORK: u64 = 40_000;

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
    plan.solve(&results, &destination.ranks, |_| ())
}

impl PdePlan {
    /// Runs, and writes all results. `amend` may change the metrics first.
    pub fn solve(
        self,
        results: &Results,
        ranks: &Ranks,
        amend: impl FnOnce(&mut Metrics),
    ) -> Result<()> {
        let mut solver = self.solver.ranks(ranks).log(CsvLog::new(results.path(HISTORY)));
        let (solution, outcome) = solver.solve()?;
        if !ranks.is_first() {
            return results.finish_at(outcome.ending(), Metrics::new());
        }
        results.save(solution.program(), outcome.history())?;
        let mut metrics = metrics(&solver, &solution, &outcome);
        if let Some(reference) = &self.reference {
            metrics.extend(reference.metrics(&solution, &solver)?);
        }
        amend(&mut metrics);
        // Those of an earlier run would pass for this run's.
        PICTURES.iter().try_for_each(|name| files::remove(&results.path(name)))?;
        results.finish_at(outcome.ending(), metrics)?;

        let [field_path, residual_path, error_path] = PICTURES.map(|name| results.path(name));
        let mut work = solver.work(outcome.steps());
        if outcome.ending() == Ending::Interrupted {
            work = work.min(HURRIED_WORK);
        }
        let pictures = Pictures::new(&solution, &solver, work)?;
        pictures.of_fields(&field_path)?;
        pictures.of_residuals(&residual_path, &solver, &self.equations)?;
        self.reference.map_or(Ok(()), |reference| pictures.of_errors(&error_path, &reference))
    }
}

fn metrics(solver: &Solver, solution: &Solution, outcome: &Outcome) -> Metrics {
    let (mut metrics, history) =
        (ending_metrics(outcome.ending(), solver.stall()), outcome.history());
    if let Some(faults @ [_, ..]) = solver.verdict().map(Verdict::faults) {
        metrics.push(("faults".into(), faults.join("; ").into()));
    }
    metrics.push(("parameters".into(), solution.program().parameter_count().into()));
    metrics.push(("steps".into(), outcome.steps().into()));
    let measures = history.row(history.len() - 1).filter(|(name, _)| *name != "step");
    metrics.extend(measures.map(|(name, value)| (name.into(), value.into())));
    let residuals = solver.verdict().into_iter().flat_map(Verdict::residuals);
    metrics.extend(residuals.map(|(name, value)| (format!("residual_{name}"), value.into())));
    metrics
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
