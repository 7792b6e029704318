//! Times whole steps through the public API: `cargo bench --bench workloads -- [NAME]...`
//!
//! Each workload prints one line of JSON. With several, each runs in a process of its own, so that
//! its first step and its peak memory are its own too.

mod cnn3d;
mod fno;
mod forces;
mod networks;
mod operations;
mod pinn;
mod rollout;
mod step;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use pinn::Pinn;
use step::{Step, training};
use tritonia::nn::Activation;
use tritonia::{DType, Error, Result, Rng, profile};

/// Takes the factor on its batch.
type Workload = fn(usize, &mut Rng) -> Result<Step>;

const WORKLOADS: [(&str, Workload); 11] = [
    ("mlp", networks::mlp),
    ("cnn2d", networks::cnn2d),
    ("cnn3d", |scale, rng| networks::cnn3d([3, 3, 3], scale, rng)),
    ("pinn", |scale, rng| Pinn::BURGERS.step(scale, rng)),
    ("pinn64", |scale, rng| Pinn { dtype: DType::F64, ..Pinn::BURGERS }.step(scale, rng)),
    ("rollout", rollout::step),
    ("forces", forces::step),
    ("fno", fno::step),
    ("pad3d", operations::pad3d),
    ("avgpool3d", operations::avgpool3d),
    ("latency", networks::latency),
];

/// These run only when named.
const VARIANTS: [(&str, Workload); 8] = [
    ("pinn_width37", |scale, rng| Pinn { width: 37, ..Pinn::BURGERS }.step(scale, rng)),
    ("pinn_width128", |scale, rng| Pinn { width: 128, ..Pinn::BURGERS }.step(scale, rng)),
    ("pinn_sine", |scale, rng| Pinn::with(Activation::Sine(1.0)).step(scale, rng)),
    ("pinn_gelu", |scale, rng| Pinn::with(Activation::Gelu).step(scale, rng)),
    ("pinn_batch1000", |scale, rng| Pinn { points: 1000, ..Pinn::BURGERS }.step(scale, rng)),
    ("pinn_batch20000", |scale, rng| Pinn { points: 20_000, ..Pinn::BURGERS }.step(scale, rng)),
    ("pinn_laplacian3d", |scale, rng| Pinn::POISSON.step(scale, rng)),
    ("cnn3d_kernel533", |scale, rng| networks::cnn3d([5, 3, 3], scale, rng)),
];

const WARM_UP_STEPS: usize = 5;
const FEWEST_TIMED_STEPS: usize = 10;
const MOST_TIMED_STEPS: usize = 100_000;
const PROFILED_STEPS: usize = 100;

#[derive(Parser)]
struct Arguments {
    /// The workloads to run, or all ten.
    names: Vec<String>,
    /// Multiplies the batch, the atoms or the voxels.
    #[arg(long, default_value_t = 1)]
    scale: usize,
    /// How long to time steps for.
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Prints the time of each kernel.
    #[arg(long)]
    profile: bool,
    /// Times nothing, but writes inputs, weights, value and gradients to this folder.
    #[arg(long)]
    dump: Option<PathBuf>,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The most resident memory so far, where the system reports it as Linux does.
fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

fn measure(name: &str, arguments: &Arguments) -> Result<()> {
    let all = || WORKLOADS.iter().chain(&VARIANTS);
    let Some((_, workload)) = all().find(|(known, _)| *known == name) else {
        let names = all().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
        return Err(Error::new(format_args!("no workload `{name}`: there are {names}")));
    };
    let step = workload(arguments.scale, &mut Rng::new(0))?;
    if let Some(folder) = &arguments.dump {
        return step.dump(folder);
    }
    let mut step = step.into_run();
    let mut milliseconds = || {
        let start = Instant::now();
        step().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    let first_ms = milliseconds()?;
    (0..WARM_UP_STEPS).try_for_each(|_| milliseconds().map(drop))?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_TIMED_STEPS
        || times.len() < MOST_TIMED_STEPS && start.elapsed().as_secs_f64() < arguments.seconds
    {
        times.push(milliseconds()?);
    }
    times.sort_by(f64::total_cmp);
    let (ms, peak_mb) = (times[times.len() / 2], peak_megabytes());
    let gflop = profile(&mut step)?.flops() / 1e9;
    if arguments.profile {
        let kernels = profile(|| (0..PROFILED_STEPS).try_for_each(|_| step()))?;
        println!("{PROFILED_STEPS} steps:\n{kernels}");
    }
    let figures = serde_json::json!({
        "workload": name, "ms": ms, "first_ms": first_ms, "peak_mb": peak_mb, "gflop": gflop
    });
    println!("{figures}");
    Ok(())
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if let [name] = arguments.names.as_slice() {
        return measure(name, &arguments);
    }
    if arguments.dump.is_some() {
        return Err(Error::new("--dump takes one workload"));
    }
    if arguments.names.is_empty() {
        arguments.names = WORKLOADS.map(|(name, _)| name.to_owned()).into();
    }
    for name in &arguments.names {
        let mut alone = Command::new(std::env::current_exe()?);
        alone.arg(name).arg(format!("--scale={}", arguments.scale));
        alone.arg(format!("--seconds={}", arguments.seconds));
        if !alone.args(arguments.profile.then_some("--profile")).status()?.success() {
            return Err(Error::new(format_args!("workload `{name}` failed")));
        }
    }
    Ok(())
}
