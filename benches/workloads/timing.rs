//! Times a step and reads the process' memory, for every benchmark of whole steps.

use std::time::Instant;

use tritonia::{Result, profile};

const WARM_UP_STEPS: usize = 5;
const FEWEST_TIMED_STEPS: usize = 10;
const MOST_TIMED_STEPS: usize = 100_000;
const PROFILED_STEPS: usize = 100;

#[derive(clap::Args)]
pub struct Timing {
    /// How long to time steps for.
    #[arg(long, default_value_t = 2.0)]
    pub seconds: f64,
    /// Prints the time of each kernel.
    #[arg(long)]
    pub profile: bool,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Timing {
    /// The median and the first step, the GFLOP of one, and the peak of resident memory.
    pub fn measure(&self, mut step: impl FnMut() -> Result<()>) -> Result<serde_json::Value> {
        let mut milliseconds = || {
            let start = Instant::now();
            step().map(|()| start.elapsed().as_secs_f64() * 1e3)
        };
        let first_ms = milliseconds()?;
        (0..WARM_UP_STEPS).try_for_each(|_| milliseconds().map(drop))?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < FEWEST_TIMED_STEPS
            || times.len() < MOST_TIMED_STEPS && start.elapsed().as_secs_f64() < self.seconds
        {
            times.push(milliseconds()?);
        }
        times.sort_by(f64::total_cmp);
        let (ms, peak_mb) = (times[times.len() / 2], megabytes("VmHWM"));
        let gflop = profile(&mut step)?.flops() / 1e9;
        if self.profile {
            let kernels = profile(|| (0..PROFILED_STEPS).try_for_each(|_| step()))?;
            println!("{PROFILED_STEPS} steps:\n{kernels}");
        }
        Ok(
            serde_json::json!({ "ms": ms, "first_ms": first_ms, "peak_mb": peak_mb, "gflop": gflop }),
        )
    }
}

/// A size that Linux reports: `VmRSS` is the resident memory, and `VmHWM` its peak so far.
pub fn megabytes(field: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}
