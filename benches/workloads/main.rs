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
mod timing;

use std::path::PathBuf;
use std::process::Command;

use clap::Parser;
use pinn::Pinn;
use step::{Step, training};
use timing::Timing;
use tritonia::nn::Activation;
use tritonia::{DType, Error, Result, Rng};

/// Takes the factor on its batch.
type Workload = fn(usize, &mut Rng) -> Result<Step>;

const WORKLOADS: [(&str, Workload); 12] = [
    ("mlp", networks::mlp),
    ("cnn2d", networks::cnn2d),
    ("cnn3d", |scale, rng| networks::cnn3d([3, 3, 3], scale, rng)),
    ("pinn", |scale, rng| Pinn::BURGERS.step(scale, rng)),
    ("pinn64", |scale, rng| Pinn { dtype: DType::F64, ..Pinn::BURGERS }.step(scale, rng)),
    ("pinn_wide", |scale, rng| Pinn::WIDE_HEAT.step(scale, rng)),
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

#[derive(Parser)]
struct Arguments {
    /// The workloads to run, or all but the variants.
    names: Vec<String>,
    /// Multiplies the batch, the atoms or the voxels.
    #[arg(long, default_value_t = 1)]
    scale: usize,
    #[command(flatten)]
    timing: Timing,
    /// Times nothing, but writes inputs, weights, value and gradients to this folder.
    #[arg(long)]
    dump: Option<PathBuf>,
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
    let mut figures = arguments.timing.measure(step.into_run())?;
    figures["workload"] = name.into();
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
        alone.arg(format!("--seconds={}", arguments.timing.seconds));
        if !alone.args(arguments.timing.profile.then_some("--profile")).status()?.success() {
            return Err(Error::new(format_args!("workload `{name}` failed")));
        }
    }
    Ok(())
}
