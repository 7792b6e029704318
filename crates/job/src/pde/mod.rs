//! A job that solves differential equations.

mod columns;
mod domain;
mod grid;
#[cfg(feature = "pictures")]
mod pictures;
mod problem;
mod reference;
mod settings;

use columns::Columns;
use reference::Reference;
pub use settings::read;
use tritonia_core::Result;
use tritonia_learn::nn::{Module, Summary};
use tritonia_learn::optim::QuasiNewton;
use tritonia_learn::train::Outcome;
use tritonia_models::Program;
use tritonia_physics::pde::{Solution, Solver, Verdict};

use crate::results::{Destination, Metrics, Reached, Report, Trained, driven};
use crate::sources::{Family, Origin, Reading};

/// A job with a table `[pde]`.
pub struct PdeSettings {
    solver: Solver,
    has_stages: bool,
    /// The solver never sees it.
    reference: Option<Reference>,
    checkpoint_every: Option<u64>,
}

pub fn run(mut job: PdeSettings, destination: &mut Destination) -> Result<Reached> {
    if !job.has_stages && destination.migration().steps_by_broyden {
        job.solver = job.solver.stage(QuasiNewton::broyden(), settings::STEPS as u64);
    }
    // A reference with a mistake in it should not cost a run to discover.
    let untrained = job.solver.untrained()?;
    if let Some(reference) = &job.reference {
        reference.metrics(&untrained, &job.solver)?;
    }
    destination.snapshots.begin(untrained.program(), Trained::Function);
    if destination.dry_run {
        return Ok(Reached::Summary(Summary::of(untrained.program()).to_string()));
    }
    destination.start()?;
    job.solver = driven!(job.solver, destination, job.checkpoint_every);
    let (solution, outcome) = job.solver.solve()?;

    let (program, history) = (solution.program().clone(), outcome.history());
    destination.save(&program, history)?;
    let mut metrics = metrics(&job.solver, &solution, &outcome);
    if let Some(reference) = &job.reference {
        metrics.append(reference.metrics(&solution, &job.solver)?);
    }
    destination.remove_pictures()?;
    #[cfg_attr(not(feature = "pictures"), expect(unused_mut))]
    let mut report =
        destination.finish(Report::new(outcome.ending(), program, metrics, history))?;
    #[cfg(feature = "pictures")]
    if destination.ranks.is_first() {
        for (name, chart) in pictures::charts(&job, &solution, &outcome)? {
            destination.draw(&mut report, name, chart)?;
        }
    }
    Ok(Reached::End(report))
}

fn metrics(solver: &Solver, solution: &Solution, outcome: &Outcome) -> Metrics {
    let mut metrics = Metrics::of_ending(outcome.ending(), solver.stall());
    if let Some(faults @ [_, ..]) = solver.verdict().map(Verdict::faults) {
        metrics.push("faults", faults.join("; "));
    }
    if let Some(verdict) = solver.verdict() {
        metrics.push("error_estimate", verdict.error_estimate());
        for (name, value) in verdict.error_estimates() {
            metrics.push(format!("error_estimate_{name}"), value);
        }
    }
    if let Some(windows @ 2..) = solver.windows() {
        metrics.push("windows", windows);
    }
    metrics.push("parameters", solution.program().parameter_count());
    metrics.push("steps", outcome.steps());
    let last_row = outcome.history().row(outcome.history().len() - 1);
    for (name, value) in last_row.filter(|(name, _)| *name != "step") {
        metrics.push(name, value);
    }
    for (name, value) in solver.verdict().into_iter().flat_map(Verdict::standard_errors) {
        metrics.push(format!("standard_error_{name}"), value);
    }
    for (name, value) in solver.verdict().into_iter().flat_map(Verdict::residuals) {
        metrics.push(format!("residual_{name}"), value);
    }
    metrics
}

/// For the model of a PDE, picks the variables from a table by the names in its header, if it has one.
pub fn by_header(program: &Program, origin: &Origin, mut reading: Reading) -> Result<Reading> {
    if origin.family() == Family::Other
        && reading.columns.is_empty()
        && let Ok(solution) = Solution::from_program(program.clone())
    {
        let variables: Vec<_> = solution.variables().map(|(name, ..)| name.to_owned()).collect();
        let Some(path) = origin.path() else {
            reading.columns.extend(variables.into_iter().map(Into::into));
            return Ok(reading);
        };
        let names = [&variables[..], solution.fields()].concat();
        let columns = Columns::open(path, &reading, names, Vec::new())?;
        if !columns.header().is_empty() {
            let places = variables.iter().map(|name| columns.required_place(name).cloned());
            reading.columns = places.collect::<Result<_>>()?;
        }
    }
    Ok(reading)
}
