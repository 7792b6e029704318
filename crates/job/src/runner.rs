//! Runs a job: with or without a folder, alone or on several ranks.

use std::mem::take;
use std::path::{Path, PathBuf};

use tritonia_core::{Result, checked, ensure};
use tritonia_io::files::guard;
use tritonia_learn::train::{Callback, Ranks, Stop};

use crate::job::Job;
use crate::results::{Destination, Earlier, Event, Reached, Report, RunFolder, Snapshots};

const STOP_FILE: &str = "STOPCAR";

/// How a [`Job`] is run. By default it runs alone and silently, and writes nothing.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// use tritonia::job::{Job, Runner};
/// use tritonia::train::{Ending, Progress, Stop};
///
/// let job = Job::from_text("pde = { variables.x = [0, 1], fields = 'u', equation = 'u_x = u' }")?;
/// let flag = Arc::new(AtomicBool::new(false));
/// let runner = Runner::new().stop(Stop::new().flag(Arc::clone(&flag)));
/// let runner = runner.callback(move |_: &mut Progress| Ok(flag.store(true, Ordering::Relaxed)));
/// assert_eq!(runner.run(&job)?.ending(), Ending::Interrupted);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Runner {
    folder: Option<PathBuf>,
    overwrite: bool,
    destination: Destination,
}

impl Job {
    /// Runs it as a new [`Runner`] does.
    pub fn run(&self) -> Result<Report> {
        Runner::new().run(self)
    }
}

impl Runner {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// Writes the results and checkpoints to this folder, as `--out` does. An earlier run there is
        /// refused, and so is a job that would replace its own file or one that it reads. A file
        /// `STOPCAR` there, beside the job or in the working folder stops the run.
        pub fn folder(folder: impl Into<PathBuf>) { folder: Some(folder.into()) }
        /// Whether to replace an earlier run in the folder, once this one has ended well.
        pub fn overwrite(overwrite: bool) { overwrite }
    }

    /// Whether to go on from the folder's checkpoint, or start afresh if the folder holds no run.
    pub fn resume(self, resume: bool) -> Self {
        Self { destination: Destination { resume, ..self.destination }, ..self }
    }

    /// Whether to keep a checkpoint in the folder. The default is true.
    pub fn checkpoints(self, checkpoints: bool) -> Self {
        Self {
            destination: Destination { skips_checkpoints: !checkpoints, ..self.destination },
            ..self
        }
    }

    /// Whether to draw a progress bar on standard error, if that is a terminal.
    pub fn progress_bar(self, progress_bar: bool) -> Self {
        Self { destination: Destination { progress_bar, ..self.destination }, ..self }
    }

    /// Adds a request that ends the run between two steps. It still gives a report.
    pub fn stop(mut self, stop: Stop) -> Self {
        self.destination.stop.extend(stop);
        self
    }

    /// Shares the run among ranks, each of which must run the same job. Only the first writes.
    pub fn ranks(self, ranks: &Ranks) -> Self {
        Self { destination: Destination { ranks: ranks.clone(), ..self.destination }, ..self }
    }

    /// Adds a callback. A closure is called after each row of the history.
    pub fn callback(mut self, callback: impl Callback + 'static) -> Self {
        self.destination.callbacks.push(Box::new(callback));
        self
    }

    /// Adds an observer, which is told of each [`Event`] as it happens. Its error ends the run.
    pub fn observer(mut self, observer: impl FnMut(Event) -> Result<()> + Send + 'static) -> Self {
        self.destination.observers.push(Box::new(observer));
        self
    }

    /// What gives a callback the present model of this run.
    #[doc(hidden)]
    pub fn snapshots(&self) -> Snapshots {
        self.destination.snapshots.clone()
    }

    /// Runs the job on this thread and its pool. A run that diverges or is stopped is no error:
    /// its report says so.
    pub fn run(self, job: &Job) -> Result<Report> {
        match self.take_as_far_as_asked(job, false)? {
            Reached::End(report) => Ok(*report),
            Reached::Summary(_) => unreachable!("only a dry run ends with a summary"),
        }
    }

    /// Reads the job and its data, and describes the model's shapes and sizes. It writes nothing.
    pub fn dry_run(self, job: &Job) -> Result<String> {
        match self.take_as_far_as_asked(job, true)? {
            Reached::Summary(summary) => Ok(summary),
            Reached::End(_) => unreachable!("a dry run does not train"),
        }
    }

    fn take_as_far_as_asked(self, job: &Job, dry_run: bool) -> Result<Reached> {
        let ranks = self.destination.ranks.clone();
        ranks.together(|| guard::watch(&job.files, || checked(|| self.on_this_rank(job, dry_run))))
    }

    fn on_this_rank(self, job: &Job, dry_run: bool) -> Result<Reached> {
        let Self { folder: home, overwrite, mut destination } = self;
        let resume = destination.resume;
        ensure!(!(resume && overwrite), Argument: "a run cannot both resume and overwrite");
        ensure!(
            !resume || home.is_some() && !destination.skips_checkpoints,
            Argument: "a run can resume only with a folder and its checkpoints"
        );
        // Only one rank looks, which spares a cluster's file system the others.
        if let Some(home) = home.as_ref().filter(|_| destination.ranks.is_first()) {
            let files = [home, &job.folder, Path::new("")].map(|place| place.join(STOP_FILE));
            destination.stop = files.into_iter().fold(destination.stop, Stop::file);
        }
        let settings = job.settings()?;
        let earlier = match (resume, overwrite) {
            (true, _) => Earlier::Resume,
            (_, true) => Earlier::Overwrite,
            _ => Earlier::Refuse,
        };
        destination.dry_run = dry_run;
        destination.folder = match &home {
            Some(home) if dry_run => Some(RunFolder::unchecked(home)),
            Some(home) => Some(RunFolder::choose(home, settings.kind(), earlier)?),
            None => None,
        };
        if !dry_run {
            // All ranks must have seen the folder before the first one changes it.
            destination.ranks.any(false)?;
        }
        let mut reached = checked(|| settings.run(&mut destination)).map_err(|error| {
            match &destination.folder {
                Some(folder) => folder.abandon(error),
                None => error,
            }
        })?;
        if let Reached::End(report) = &mut reached {
            conclude(report, &mut destination, home.as_deref())?;
        }
        Ok(reached)
    }
}

/// Puts the results in their place, and tells the report.
fn conclude(report: &mut Report, destination: &mut Destination, home: Option<&Path>) -> Result<()> {
    report.has_checkpoint = destination.checkpoint().is_some_and(|path| path.exists());
    report.stop_file = destination.stop.asking_file().map(Path::to_owned);
    // No other program waits for the one in the run's own folder, and one that stays does no harm.
    if let Some(own) = home.map(|home| home.join(STOP_FILE))
        && report.stop_file.as_ref() == Some(&own)
    {
        let _ = std::fs::remove_file(own);
    }
    if let Some(folder) = destination.own_folder() {
        let (place, words) = folder.close(report.ending)?;
        report.folder = Some(place);
        destination.note(words)?;
    }
    report.notes = take(&mut destination.notes);
    Ok(())
}
