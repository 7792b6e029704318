//! `tritonia demo`: runs a job for Burgers' equation, and checks it against the exact solution.

mod cole_hopf;

use std::f64::consts::PI;
use std::time::Instant;

use crate::job::{Job, Metrics, Value};
use crate::train::Ranks;
use crate::{Error, Result, Tensor};

use super::arguments::Demo;
use super::signals::Signals;
use super::train::{conclude, runner};

const JOB: &str = include_str!("../../../examples/burgers.toml");
const VISCOSITY: f64 = 0.01 / PI;
/// The grid on which the solution is checked.
const POSITIONS: usize = 256;
const TIMES: usize = 101;

/// Gives the exit status, on the first rank.
pub fn run(Demo { out, seed }: &Demo, ranks: &Ranks) -> Result<u8> {
    // A demo keeps no checkpoint, which tells it from a run that must not be replaced.
    let [model, checkpoint, metrics, picture] =
        ["model.safetensors", "checkpoint.safetensors", "metrics.json", "field.png"]
            .map(|name| out.join(name));
    let is_a_demo = picture.exists() && !checkpoint.exists();
    if let Some(earlier) =
        [model, checkpoint, metrics].iter().find(|path| path.exists() && !is_a_demo)
    {
        let earlier = earlier.display();
        return Err(Error::new(format_args!(
            "{earlier} is from another run: choose another --out"
        )));
    }
    let (signals, start) = (Signals::new()?, Instant::now());
    let mut job = Job::from_text(JOB)?;
    job.set_from_text(&format!("seed={seed}"))?;
    job.set("pde.reference", exact_solution())?;
    let runner = runner(&signals, move |metrics| {
        let mut all = Metrics::default();
        all.push("problem", "Burgers' equation, against its Cole-Hopf solution");
        all.append(std::mem::take(metrics));
        all.push("seconds", start.elapsed().as_secs_f64());
        *metrics = all;
    });
    let report = runner.folder(out).overwrite(true).checkpoints(false).ranks(ranks).run(&job)?;
    conclude(&report, &signals, ranks)
}

/// The arrays `x`, `t` and `u`, with a value for each point.
fn exact_solution() -> Value {
    let share = |point: usize, count: usize| point as f64 / (count - 1) as f64;
    let x = |n| 2.0 * share(n / TIMES, POSITIONS) - 1.0;
    let t = |n| share(n % TIMES, TIMES);
    let u = |n| cole_hopf::solution(x(n), t(n), VISCOSITY);
    let array = |at: &dyn Fn(usize) -> f64| {
        Tensor::vector(&Vec::from_iter((0..POSITIONS * TIMES).map(at))).into()
    };
    Value::table([("x", array(&x)), ("t", array(&t)), ("u", array(&u))])
}
