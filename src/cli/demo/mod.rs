//! `tritonia demo`: solves `u_t + u u_x = (0.01 / pi) u_xx` for x from -1 to 1 and t from 0 to 1,
//! with `u = -sin(pi x)` at the start and `u = 0` at both ends (Raissi et al., 2019).

mod cole_hopf;
mod solver;

use std::time::Instant;

use solver::{Solution, VISCOSITY};
use tritonia_core::bail;

use super::arguments::Demo;
use super::plot::{self, Field};
use super::results::{CHECKPOINT, MODEL, Results, earlier_run};
use crate::nn::Module;
use crate::{DType, Input, Program, Result, Tensor};

const PICTURE: &str = "field.png";
/// The grid on which the solution is checked and drawn.
const POSITIONS: usize = 400;
const TIMES: usize = 201;

pub fn run(Demo { out, seed }: &Demo) -> Result<()> {
    let is_a_demo = out.join(PICTURE).exists() && !out.join(CHECKPOINT).exists();
    if let Some(earlier) = earlier_run(out).filter(|_| !is_a_demo) {
        bail!("{} is from another run: choose another --out", earlier.display());
    }
    let (results, start) = (Results::open(out)?, Instant::now());
    let (solution, history) = solver::solve(*seed)?;
    let seconds = start.elapsed().as_secs_f64();

    let program = program(&solution)?;
    let error = draw_and_compare(&program, &results)?;
    program.save(results.path(MODEL))?;
    results.write_history(&history)?;
    results.finish(vec![
        ("problem".into(), "Burgers' equation, against its Cole-Hopf solution".into()),
        ("parameters".into(), solution.parameter_count().into()),
        ("steps".into(), solver::STEPS.into()),
        ("seconds".into(), seconds.into()),
        ("loss".into(), history.last("loss").into()),
        ("relative_l2".into(), error.into()),
    ])
}

fn program(solution: &Solution) -> Result<Program> {
    let points = Input::new("points", solver::DTYPE, [POSITIONS, 2]).free(0, "points");
    let mut program = Program::trace(solution, &[points])?.name_outputs(["u"])?;
    program.metadata_mut().insert("columns".into(), "x, t".into());
    Ok(program)
}

/// Draws the field and its error, and returns the relative L2 error.
fn draw_and_compare(program: &Program, results: &Results) -> Result<f64> {
    let share = |point: usize, count: usize| point as f64 / (count - 1) as f64;
    let point = |n| [2.0 * share(n / TIMES, POSITIONS) - 1.0, share(n % TIMES, TIMES)];
    let points: Vec<_> = (0..POSITIONS * TIMES).map(point).collect();
    let found = program.run(&[Tensor::matrix(&points)])?[0].cast(DType::F64).to_vec::<f64>()?;
    let exact: Vec<_> = points.iter().map(|&[x, t]| cole_hopf::solution(x, t, VISCOSITY)).collect();
    let errors: Vec<_> = found.iter().zip(&exact).map(|(found, exact)| found - exact).collect();

    let field = |title, values| Field {
        title,
        horizontal: ("t", 0.0..1.0),
        vertical: ("x", -1.0..1.0),
        values,
        columns: TIMES,
    };
    let fields =
        [field("u(x, t), from the network", &found), field("u minus the exact solution", &errors)];
    plot::fields(&results.path(PICTURE), &fields)?;
    let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    Ok(norm(&errors) / norm(&exact))
}
