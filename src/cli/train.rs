//! `tritonia train`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use tritonia_core::bail;

use super::arguments::Train;
use super::job::{Job, Task};
use super::results::earlier_run;
use super::{design, pde, supervised};
use crate::Result;
use crate::train::{Ranks, Stop};

const STOP_FILE: &str = "STOPCAR";

/// Where a job's results go, and what becomes of those that are there.
pub struct Destination {
    pub folder: PathBuf,
    pub job_folder: PathBuf,
    pub resume: bool,
    pub overwrite: bool,
    pub dry_run: bool,
    pub ranks: Ranks,
}

impl Destination {
    /// SIGHUP is left alone, so that a run under `nohup` outlives its terminal.
    pub fn stop(&self) -> Result<Stop> {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        // One rank looks for the file, which spares a cluster's file system the others.
        let folders = [&PathBuf::new(), &self.job_folder, &self.folder];
        Ok(folders
            .iter()
            .filter(|_| self.ranks.is_first())
            .fold(Stop::new().flag(flag), |stop, folder| stop.file(folder.join(STOP_FILE))))
    }
}

pub fn run(arguments: &Train, ranks: &Ranks) -> Result<()> {
    let &Train { job: ref path, resume, overwrite, dry_run, .. } = arguments;
    let job = Job::read(path, &arguments.set)?;
    let default_folder = || Path::new("runs").join(path.file_stem().unwrap_or_default());
    let folder = arguments.out.clone().unwrap_or_else(default_folder);
    if let Some(earlier) = earlier_run(&folder).filter(|_| !(resume || overwrite || dry_run)) {
        bail!(
            "{} is from an earlier run: pass --resume to go on with that run, --overwrite to \
             replace it, or another --out",
            earlier.display()
        );
    }
    let job_folder = path.parent().unwrap_or(path).into();
    let ranks = ranks.clone();
    let destination = Destination { folder, job_folder, resume, overwrite, dry_run, ranks };
    if dry_run && !destination.ranks.is_first() {
        return Ok(());
    }
    match job {
        Job::Model(common, Task::Fit(data, training)) => {
            supervised::run(&common, &data, training, &destination)
        }
        Job::Potential(plan) => plan.run(&destination),
        Job::Model(common, Task::Design(plan)) => design::run(&common, &plan, &destination),
        Job::Pde(plan) => pde::run(*plan, &destination),
    }
}
