//! Times the trainer on the `cnn3d` workload, on one thread for each rank.
//!
//! `cargo bench --features mpi --bench ranks` starts itself under `mpirun`, on one rank and on two.

#[path = "workloads/cnn3d.rs"]
mod cnn3d;

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::nn::Module;
use tritonia::optim::{Adam, Optimiser};
use tritonia::train::{Communicator, Mpi, Progress, Trainer};
use tritonia::{Error, Result, Rng, with_threads};

/// Tells a process that it is a rank.
const RANK_FLAG: &str = "--rank";
const STEPS: usize = 60;
/// One rank and two take turns, since a shared machine's speed drifts within seconds.
const ROUNDS: usize = 9;

/// The median time between these moments.
fn median_milliseconds(moments: &[Instant]) -> f64 {
    let mut gaps: Vec<_> = moments.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort();
    gaps[gaps.len() / 2].as_secs_f64() * 1e3
}

fn run_rank() -> Result<()> {
    let world = Arc::new(Mpi::world()?);
    let (mut model, x, y) = cnn3d::problem([3, 3, 3], 1, &mut Rng::new(0))?;
    let (samples, mut moments) = (x.shape()[0], Vec::new());
    let outcome = Trainer::new(Mse, Optimiser::new(Adam::new(), 1e-3))
        .epochs(STEPS)
        .batch_size(samples)
        .progress_bar(false)
        .communicator(Arc::clone(&world))
        .callback(|_: &mut Progress| {
            moments.push(Instant::now());
            Ok(())
        })
        .fit(&mut model, &Arrays::new([x], [y])?)?;

    let mut message = vec![0.0; model.parameter_count()];
    let sums = (0..STEPS).map(|_| world.sum(&mut message).map(|()| Instant::now()));
    let sums = sums.collect::<Result<Vec<_>>>()?;
    if world.rank() == 0 {
        let report = json!({
            "ranks": world.size(),
            "ms": median_milliseconds(&moments),
            "message_bytes": size_of_val(&message[..]),
            "message_ms": median_milliseconds(&sums),
            "second_loss": outcome.history().column("loss").map(|losses| losses[1]),
        });
        println!("{report}");
    }
    Ok(())
}

/// The milliseconds of a step.
fn launch(ranks: usize) -> Result<f64> {
    let mut command = Command::new("mpirun");
    command.args(["-n", &ranks.to_string()]).arg(std::env::current_exe()?).arg(RANK_FLAG);
    let output = command.stderr(Stdio::inherit()).output()?;
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    println!("{report}");
    report["ms"].as_f64().ok_or_else(|| Error::new("`mpirun` has failed"))
}

fn main() -> Result<()> {
    if std::env::args().any(|word| word == RANK_FLAG) {
        return with_threads(1, run_rank);
    }
    let rounds = (0..ROUNDS).map(|_| Ok(launch(1)? / launch(2)?));
    let mut speed_ups = rounds.collect::<Result<Vec<_>>>()?;
    speed_ups.sort_by(f64::total_cmp);
    println!("{}", json!({ "speed_up": speed_ups[ROUNDS / 2], "all": speed_ups }));
    Ok(())
}
