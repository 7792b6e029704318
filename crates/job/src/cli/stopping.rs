//! The signals and files that stop a run.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use tritonia_core::Result;
use tritonia_learn::train::Stop;

const STOP_FILE: &str = "STOPCAR";

/// SIGHUP is left alone, so that a run under `nohup` outlives its terminal.
const REQUESTS: [(c_int, &str); 2] = [(SIGINT, "SIGINT"), (SIGTERM, "SIGTERM")];

/// Schedulers send these some time before they kill a job.
#[cfg(unix)]
const WARNINGS: [(c_int, &str); 2] =
    [(signal_hook::consts::SIGUSR1, "SIGUSR1"), (signal_hook::consts::SIGUSR2, "SIGUSR2")];
#[cfg(not(unix))]
const WARNINGS: [(c_int, &str); 0] = [];

pub struct Stoppers {
    signals: Vec<(c_int, &'static str, Arc<AtomicBool>)>,
    /// Knows the files as they were when the command began.
    files: Stop,
    own_file: PathBuf,
}

impl Stoppers {
    /// Watches the run's `folder`, the job's and the working one. Only one rank `looks`, which
    /// spares a cluster's file system the others.
    pub fn new(folder: &Path, job_folder: &Path, looks: bool) -> Result<Self> {
        let signals = REQUESTS.iter().chain(&WARNINGS);
        let signals = signals.map(|&(signal, name)| (signal, name, Arc::default())).collect();
        let folders = [folder, job_folder, Path::new("")].into_iter().filter(|_| looks);
        let files = folders.map(|folder| folder.join(STOP_FILE)).fold(Stop::new(), Stop::file);
        let stoppers = Self { signals, files, own_file: folder.join(STOP_FILE) };
        stoppers.catch(&WARNINGS).map(|()| stoppers)
    }

    /// Until this is called there is nothing to save, so Ctrl-C ends the process at once.
    pub fn stop(&self) -> Result<Stop> {
        self.catch(&REQUESTS)?;
        let flags = self.signals.iter().map(|(.., flag)| Arc::clone(flag));
        Ok(flags.fold(self.files.clone(), Stop::flag))
    }

    fn catch(&self, chosen: &[(c_int, &str)]) -> Result<()> {
        for (signal, name, flag) in &self.signals {
            if chosen.contains(&(*signal, name)) {
                signal_hook::flag::register(*signal, Arc::clone(flag))?;
            }
        }
        Ok(())
    }

    /// Names what has stopped the run. A file in the run's own folder is removed, since no other
    /// program waits for it.
    pub fn answer(&self) -> String {
        if let Some(file) = self.files.clone().asking_file() {
            if file == self.own_file {
                // One that stays does not stop the next run.
                let _ = std::fs::remove_file(file);
            }
            return file.display().to_string();
        }
        let signal = self.signals.iter().find(|(.., flag)| flag.load(Ordering::Relaxed));
        signal.map_or("a request", |(_, name, _)| name).into()
    }
}
