//! The signals that stop a run.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;
use crate::train::Stop;
use signal_hook::consts::{SIGINT, SIGTERM};

/// SIGHUP is left alone, so that a run under `nohup` outlives its terminal.
const REQUESTS: [(c_int, &str); 2] = [(SIGINT, "SIGINT"), (SIGTERM, "SIGTERM")];

/// Schedulers send these some time before they kill a job.
#[cfg(unix)]
const WARNINGS: [(c_int, &str); 2] =
    [(signal_hook::consts::SIGUSR1, "SIGUSR1"), (signal_hook::consts::SIGUSR2, "SIGUSR2")];
#[cfg(not(unix))]
const WARNINGS: [(c_int, &str); 0] = [];

/// Each signal, its name, and whether it has come.
#[derive(Clone)]
pub struct Signals(Vec<(c_int, &'static str, Arc<AtomicBool>)>);

impl Signals {
    /// Catches the warnings from now on.
    pub fn new() -> Result<Self> {
        let all = REQUESTS.iter().chain(&WARNINGS);
        let signals = Self(all.map(|&(signal, name)| (signal, name, Arc::default())).collect());
        signals.catch(&WARNINGS).map(|()| signals)
    }

    /// Until this is called there is nothing to save, so Ctrl-C ends the process at once.
    pub fn catch_requests(&self) -> Result<()> {
        self.catch(&REQUESTS)
    }

    fn catch(&self, chosen: &[(c_int, &str)]) -> Result<()> {
        for (signal, name, flag) in &self.0 {
            if chosen.contains(&(*signal, name)) {
                signal_hook::flag::register(*signal, Arc::clone(flag))?;
            }
        }
        Ok(())
    }

    pub fn stop(&self) -> Stop {
        self.0.iter().map(|(.., flag)| Arc::clone(flag)).fold(Stop::new(), Stop::flag)
    }

    /// The name of one that has come.
    pub fn caught(&self) -> Option<&'static str> {
        self.0.iter().find(|(.., flag)| flag.load(Ordering::Relaxed)).map(|&(_, name, _)| name)
    }
}
