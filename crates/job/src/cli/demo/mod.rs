//! `tritonia demo`: runs a job for Burgers' equation, and checks it against the exact solution.

mod cole_hopf;

use std::f64::consts::PI;
use std::time::Instant;

use tritonia_core::{Result, Tensor, bail};
use tritonia_learn::train::Ranks;

use super::arguments::Demo;
use super::job::Job;
use super::pde::{FIELD_PICTURE, Reference, Samples};
use super::results::Results;
use super::run_files::{CHECKPOINT, Kind, earlier_run};
use super::run_folder::{Earlier, RunFolder};
use super::stopping::Stoppers;
use super::train::Destination;

const JOB: &str = include_str!("../../../../../examples/burgers.toml");
const VISCOSITY: f64 = 0.01 / PI;
/// The grid on which the solution is checked.
const POSITIONS: usize = 256;
const TIMES: usize = 101;

/// Gives the exit status, on the first rank.
pub fn run(Demo { out, seed }: &Demo, ranks: &Ranks) -> Result<u8> {
    let is_a_demo = out.join(FIELD_PICTURE).exists() && !out.join(CHECKPOINT).exists();
    if let Some(earlier) = earlier_run(out).filter(|_| !is_a_demo) {
        bail!("{} is from another run: choose another --out", earlier.display());
    }
    let destination = Destination {
        folder: RunFolder::plan(out, Kind::Pde, Earlier::Overwrite)?,
        stoppers: Stoppers::new(out, out, ranks.is_first())?,
        resume: false,
        dry_run: false,
        ranks: ranks.clone(),
    };
    destination.conclude(solve(*seed, &destination))
}

fn solve(seed: u64, destination: &Destination) -> Result<()> {
    let (start, ranks) = (Instant::now(), &destination.ranks);
    let job = Job::parse(JOB, "burgers.toml".as_ref(), &[format!("seed={seed}")])?;
    let Job::Pde(mut plan) = job else { bail!("the demo's job has no `pde`") };
    let results = Results::open(&destination.folder, ranks)?;
    plan.solver = plan.solver.stop(destination.stop()?);
    plan.reference = Some(Reference::Samples(vec![exact_solution()]));
    plan.solve(&results, ranks, |metrics| {
        let problem = "Burgers' equation, against its Cole-Hopf solution";
        metrics.insert(0, ("problem".into(), problem.into()));
        metrics.push(("seconds".into(), start.elapsed().as_secs_f64().into()));
    })
}

fn exact_solution() -> Samples {
    let share = |point: usize, count: usize| point as f64 / (count - 1) as f64;
    let point = |n| [2.0 * share(n / TIMES, POSITIONS) - 1.0, share(n % TIMES, TIMES)];
    let points: Vec<_> = (0..POSITIONS * TIMES).map(point).collect();
    let values = points.iter().map(|&[x, t]| cole_hopf::solution(x, t, VISCOSITY)).collect();
    Samples { quantity: "u".into(), points: Tensor::matrix(&points), values }
}
