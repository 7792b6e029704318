//! Differential equations, from Rust.

mod adaptive;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod expressions;
mod language;
mod mistakes;
mod smoothness;
mod solving;
mod verdicts;

use tritonia::optim::QuasiNewton;
use tritonia::physics::pde::{Architecture, Condition, Problem, Solution, Solver};
use tritonia::{Result, Tensor};

/// A small network, and so many steps of Broyden's method.
fn solver(problem: &Problem, steps: u64) -> Result<Solver> {
    let solver = Solver::new(problem, &Architecture::dense([10, 10]))?;
    Ok(solver.points(200).resample_every(100).stage(QuasiNewton::broyden(), steps))
}

fn line() -> Problem {
    Problem::new().variable("x", 0.0, 1.0)
}

fn on(part: &str, equation: &str) -> Condition {
    Condition::on([part]).equation(equation)
}

fn values(solution: &Solution, expression: &str, points: &Tensor) -> Vec<f64> {
    solution.evaluate([expression], points).unwrap().to_vec().unwrap()
}

/// The largest size of an expression over the domain, which is NaN if any value is.
fn largest(solver: &Solver, solution: &Solution, expression: &str) -> f64 {
    let errors = solution.evaluate([expression], &solver.sample(500).unwrap()).unwrap();
    errors.abs().max().item().unwrap()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    checks::assert_within("values", found, expected, tolerance);
}
