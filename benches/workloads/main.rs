//! Times whole steps through the public API: `cargo bench --bench workloads -- [--profile] [NAME]...`
//!
//! Each workload prints one line of JSON. With several, each runs in a process of its own, so that
//! its first step and its peak memory are its own too.

mod cnn3d;
mod fno;
mod forces;
mod networks;
mod operations;

use std::process::Command;
use std::time::{Duration, Instant};

use tritonia::nn::{Context, Module};
use tritonia::optim::{Adam, Optimiser};
use tritonia::{DType, Error, Result, Rng, Tensor, profile};

type Step = Box<dyn FnMut() -> Result<()>>;
type Workload = fn(&mut Rng) -> Result<Step>;

const WORKLOADS: [(&str, Workload); 10] = [
    ("mlp", networks::mlp),
    ("cnn2d", networks::cnn2d),
    ("cnn3d", networks::cnn3d),
    ("pinn", |rng| networks::pinn(DType::F32, rng)),
    ("pinn64", |rng| networks::pinn(DType::F64, rng)),
    ("forces", forces::step),
    ("fno", fno::step),
    ("pad3d", operations::pad3d),
    ("avgpool3d", operations::avgpool3d),
    ("latency", networks::latency),
];

const WARM_UP_STEPS: usize = 5;
const FEWEST_TIMED_STEPS: usize = 10;
const TIMED_FOR: Duration = Duration::from_secs(2);
const PROFILED_STEPS: usize = 100;

/// One step of Adam on `loss`.
fn training<M: Module + Clone + 'static>(
    mut model: M,
    loss: impl Fn(&M, &mut Context) -> Result<Tensor> + 'static,
) -> Result<Step> {
    let mut optimiser = Optimiser::new(Adam::new(), 1e-3);
    Ok(Box::new(move || optimiser.step(&mut model, &loss).map(drop)))
}

fn milliseconds(step: &mut Step) -> Result<f64> {
    let start = Instant::now();
    step()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// The most resident memory so far, where the system reports it as Linux does.
fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

fn measure(name: &str, profiled: bool) -> Result<()> {
    let Some((_, workload)) = WORKLOADS.iter().find(|(known, _)| *known == name) else {
        let names = WORKLOADS.map(|(name, _)| name).join(", ");
        return Err(Error::new(format_args!("no workload `{name}`: there are {names}")));
    };
    let mut step = workload(&mut Rng::new(0))?;
    let first_ms = milliseconds(&mut step)?;
    (0..WARM_UP_STEPS).try_for_each(|_| step())?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_TIMED_STEPS || start.elapsed() < TIMED_FOR {
        times.push(milliseconds(&mut step)?);
    }
    times.sort_by(f64::total_cmp);
    let (ms, peak_mb) = (times[times.len() / 2], peak_megabytes());
    if profiled {
        println!(
            "{PROFILED_STEPS} steps:\n{}",
            profile(|| (0..PROFILED_STEPS).try_for_each(|_| step()))?
        );
    }
    println!(
        "{}",
        serde_json::json!({"workload": name, "ms": ms, "first_ms": first_ms, "peak_mb": peak_mb})
    );
    Ok(())
}

fn main() -> Result<()> {
    let (flags, mut names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    if let [name] = names.as_slice() {
        return measure(name, flags.iter().any(|flag| flag == "--profile"));
    }
    if names.is_empty() {
        names = WORKLOADS.map(|(name, _)| name.to_owned()).into();
    }
    for name in names {
        if !Command::new(std::env::current_exe()?).args(&flags).arg(&name).status()?.success() {
            return Err(Error::new(format_args!("workload `{name}` failed")));
        }
    }
    Ok(())
}
