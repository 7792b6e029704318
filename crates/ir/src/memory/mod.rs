//! How much memory the process may take, so that too much is an error and not the system's kill.

mod cgroup;

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sysinfo::{MemoryRefreshKind, System};

use crate::fork::PerProcess;
use crate::{Error, ErrorKind, Result, ensure};

const VARIABLE: &str = "TRITONIA_MEMORY_GB";
/// Counting smaller blocks would have every thread of a host contend for the counter.
const SMALLEST_COUNTED: usize = 32 << 10;

static CLAIMED: AtomicUsize = AtomicUsize::new(0);

/// A number of bytes, which may be past any integer. It displays as `1.5 GB`.
#[derive(Clone, Copy)]
pub struct Bytes(pub f64);

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1e9 => write!(f, "{:.1} MB", self.0 / 1e6),
            ..1e15 => write!(f, "{:.1} GB", self.0 / 1e9),
            _ => write!(f, "{:.1e} GB", self.0 / 1e9),
        }
    }
}

/// In bytes: what the variable `TRITONIA_MEMORY_GB` says, or else what the machine, the
/// container or the scheduler allows.
pub fn limit() -> Result<f64> {
    static LIMIT: PerProcess<Result<f64>> = PerProcess::new();
    let read = || {
        let Some(text) = crate::environment::variable(VARIABLE) else {
            return Ok(installed());
        };
        let gigabytes = text.parse().ok().filter(|&gigabytes: &f64| gigabytes > 0.0);
        let refusal = || Error::new(format_args!("{VARIABLE} must be above 0, not `{text}`"));
        Ok(1e9 * gigabytes.ok_or_else(refusal)?)
    };
    LIMIT.get_or_make(|_| read()).clone()
}

fn installed() -> f64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A system that does not tell gives 0.
    let machine = Some(system.total_memory()).filter(|&total| total > 0);
    let group = cgroup::lowest_limit(|path| std::fs::read_to_string(path).ok());
    machine.into_iter().chain(group).min().map_or(f64::INFINITY, |bytes| bytes as f64)
}

/// Refuses `what` if it needs more bytes than the [`limit`].
pub fn ensure_fits(bytes: f64, what: impl Display) -> Result<()> {
    let limit = limit()?;
    let (needed, allowed) = (Bytes(bytes), Bytes(limit));
    ensure!(
        bytes <= limit,
        OutOfMemory: "not enough memory for {what}: that needs {needed}, and the limit is {allowed}"
    );
    Ok(())
}

/// Bytes that count towards the [`limit`] until this is dropped.
#[derive(Default)]
pub(crate) struct Claim(usize);

impl Claim {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        if bytes < SMALLEST_COUNTED {
            return Ok(Self(0));
        }
        let limit = limit()?;
        let grown = |held: usize| held.checked_add(bytes).filter(|&all| all as f64 <= limit);
        CLAIMED.fetch_update(Relaxed, Relaxed, grown).map(|_| Self(bytes)).map_err(|held| {
            let [more, held, limit] = [bytes as f64, held as f64, limit].map(Bytes);
            Error::of(ErrorKind::OutOfMemory, format_args!(
                "not enough memory for {more}: tensors hold {held} already, and the limit is {limit}"
            ))
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0 > 0 {
            CLAIMED.fetch_sub(self.0, Relaxed);
        }
    }
}
