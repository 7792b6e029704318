//! `tritonia train`.

use std::path::Path;

use tritonia_core::Result;
use tritonia_io::formats::tensor_file::TensorFile;
use tritonia_learn::train::{Checkpoint, Ranks, Stop};

use super::arguments::Train;
use super::job::{Job, Task};
use super::run_files::{CHECKPOINT, Kind};
use super::run_folder::{Earlier, RunFolder};
use super::stopping::Stoppers;
use super::{design, ending, pde, say, supervised};

/// Where a job's results go, and what may stop it.
pub struct Destination {
    pub folder: RunFolder,
    pub stoppers: Stoppers,
    pub resume: bool,
    pub dry_run: bool,
    pub ranks: Ranks,
}

impl Destination {
    pub fn stop(&self) -> Result<Stop> {
        self.stoppers.stop()
    }

    /// Whether the run began under format version 1, and so must read its job as was done then.
    /// A damaged checkpoint is left for the trainer to report.
    pub fn resumes_version_1(&self) -> bool {
        // Not through `files`, which would take the checkpoint for an input that the run replaces.
        let version = || {
            let file = TensorFile::decode(&std::fs::read(self.folder.join(CHECKPOINT))?)?;
            Checkpoint::from_file(file).map(|checkpoint| checkpoint.version())
        };
        self.resume && matches!(version(), Ok(1))
    }

    /// Puts the results of a run in their place, says how it has ended, and gives the exit status.
    pub fn conclude(&self, outcome: Result<()>) -> Result<u8> {
        outcome.map_err(|error| self.folder.abandon(error))?;
        let Some(ending) = self.folder.ending.get() else { return Ok(0) };
        let has_checkpoint = self.folder.join(CHECKPOINT).exists();
        let words = ending::words(ending, &self.stoppers.answer(), has_checkpoint);
        say(self.folder.close(ending)?)?;
        words.iter().try_for_each(say)?;
        Ok(ending::status(ending))
    }
}

/// Gives the exit status, on the first rank.
pub fn run(arguments: &Train, ranks: &Ranks) -> Result<u8> {
    let &Train { job: ref path, resume, overwrite, dry_run, .. } = arguments;
    let default_folder = || Path::new("runs").join(path.file_stem().unwrap_or_default());
    let home = arguments.out.clone().unwrap_or_else(default_folder);
    let stoppers = Stoppers::new(&home, path.parent().unwrap_or(path), ranks.is_first())?;
    let job = Job::read(path, &arguments.set)?;
    if dry_run && !ranks.is_first() {
        return Ok(0);
    }
    let kind = match job {
        Job::Model(_, Task::Fit(..)) | Job::Potential(_) => Kind::Fit,
        Job::Model(_, Task::Design(_)) => Kind::Design,
        Job::Pde(_) => Kind::Pde,
    };
    let folder = match (dry_run, resume, overwrite) {
        (true, ..) => RunFolder::unchecked(&home),
        (_, true, _) => RunFolder::plan(&home, kind, Earlier::Resume)?,
        (.., true) => RunFolder::plan(&home, kind, Earlier::Overwrite)?,
        _ => RunFolder::plan(&home, kind, Earlier::Refuse)?,
    };
    if !dry_run {
        // All ranks must have seen the folder before the first one changes it.
        ranks.any(false)?;
    }
    let destination = Destination { folder, stoppers, resume, dry_run, ranks: ranks.clone() };
    destination.conclude(match job {
        Job::Model(common, Task::Fit(data, training)) => {
            supervised::run(&common, &data, *training, &destination)
        }
        Job::Potential(plan) => plan.run(&destination),
        Job::Model(common, Task::Design(plan)) => design::run(&common, &plan, &destination),
        Job::Pde(plan) => pde::run(*plan, &destination),
    })
}
