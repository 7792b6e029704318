//! `tritonia train`, and how the ending of a run is told: in words and by exit status.

use std::path::Path;

use crate::Result;
use crate::job::{Event, Job, Metrics, Report, Runner};
use crate::train::{Ending, Ranks};

use super::arguments::Train;
use super::printing::say;
use super::signals::Signals;

/// Gives the exit status, on the first rank.
pub fn run(arguments: &Train, ranks: &Ranks) -> Result<u8> {
    let signals = Signals::new()?;
    let mut job = Job::from_file(&arguments.job)?;
    arguments.set.iter().try_for_each(|setting| job.set_from_text(setting))?;
    let default_folder = || Path::new("runs").join(arguments.job.file_stem().unwrap_or_default());
    let runner = (runner(&signals, |_| ()))
        .folder(arguments.out.clone().unwrap_or_else(default_folder))
        .resume(arguments.resume)
        .overwrite(arguments.overwrite);
    match (arguments.dry_run, ranks.is_first()) {
        (true, true) => say(runner.dry_run(&job)?).map(|()| 0),
        (true, false) => job.check().map(|()| 0),
        (false, _) => conclude(&runner.ranks(ranks).run(&job)?, &signals, ranks),
    }
}

/// A runner that prints and heeds signals. `amend` may change the metrics.
pub fn runner(signals: &Signals, amend: impl Fn(&mut Metrics) + Send + 'static) -> Runner {
    let signals = signals.clone();
    Runner::new().progress_bar(true).stop(signals.stop()).observer(move |event| {
        match event {
            Event::Note(note) => say(note)?,
            Event::Started => signals.catch_requests()?,
            Event::Measured(metrics) => amend(metrics),
            Event::Saved(report) => say(report.metrics())?,
            _ => {}
        }
        Ok(())
    })
}

/// Says why a result cannot be used, and gives the exit status. 1 is for an error, and 2 for a
/// wrong flag.
pub fn conclude(report: &Report, signals: &Signals, ranks: &Ranks) -> Result<u8> {
    let (status, words) = match report.ending() {
        ending if ending.is_usable() || !ranks.is_first() => return Ok(0),
        Ending::Interrupted => (3, interruption(report, signals)),
        Ending::Diverged => {
            let words = "The run has diverged, so its result cannot be used. Lower the learning \
                         rate, or scale the data.";
            (4, words.into())
        }
        _ => {
            let words = "The run is unconverged: its equations or conditions are not met, so its \
                         result cannot be trusted.";
            (5, words.into())
        }
    };
    say(words).map(|()| status)
}

fn interruption(report: &Report, signals: &Signals) -> String {
    let file = report.stop_file().map(|file| file.display().to_string());
    let stopper = file.as_deref().or(signals.caught()).unwrap_or("a request");
    let saved = if report.design().is_some() || !report.has_checkpoint() {
        "its result so far"
    } else {
        "the model"
    };
    let advice = if report.has_checkpoint() { " Pass --resume to go on." } else { "" };
    format!("Stopped by {stopper}: the run is interrupted, with {saved} saved.{advice}")
}
