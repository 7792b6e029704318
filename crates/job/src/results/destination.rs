//! Where the results of a run go: to an observer, a report and perhaps a folder.

use std::fmt::Display;
use std::mem::take;
use std::path::PathBuf;

use tritonia_core::Result;
use tritonia_io::files;
use tritonia_io::formats::write_array;
use tritonia_learn::train::{Callback, CsvLog, History, Ranks, Stop};
use tritonia_models::Program;

use super::run_files::{CHECKPOINT, DESIGN, HISTORY, METRICS, MODEL, PDE_PICTURES, PREDICTION};
use super::{Metrics, Report, RunFolder, Snapshots};
use crate::migration::Migration;
#[cfg(feature = "pictures")]
use crate::pictures::Chart;

/// What a run tells its [observer](crate::Runner::observer), in this order.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// One of [`Report::notes`], at any time. Only the first rank has any.
    Note(&'a str),
    /// The job and its data have been read and checked. From now on a stop leaves a result.
    Started,
    /// The metrics are known, and may be added to before they are written.
    Measured(&'a mut Metrics),
    /// The first rank has written everything but the pictures, if it has a folder.
    Saved(&'a Report),
}

type Observer = Box<dyn FnMut(Event) -> Result<()> + Send>;

/// How far a job has been taken.
pub enum Reached {
    /// A dry run's description of the model.
    Summary(String),
    End(Box<Report>),
}

#[derive(Default)]
pub struct Destination {
    pub folder: Option<RunFolder>,
    pub stop: Stop,
    pub ranks: Ranks,
    pub callbacks: Vec<Box<dyn Callback>>,
    pub observers: Vec<Observer>,
    pub notes: Vec<String>,
    pub snapshots: Snapshots,
    pub resume: bool,
    pub skips_checkpoints: bool,
    pub progress_bar: bool,
    pub dry_run: bool,
}

/// Gives a trainer, a solver or an inverse design what a [`Destination`] says of its run.
macro_rules! driven {
    ($task:expr, $destination:expr, $checkpoint_every:expr) => {{
        let mut task = ($task.ranks(&$destination.ranks))
            .stop($destination.stop.clone())
            .progress_bar($destination.progress_bar);
        if let Some(path) = $destination.checkpoint() {
            task = task.checkpoint(path).resume($destination.resume);
            if let Some(steps) = $checkpoint_every {
                task = task.checkpoint_every(steps);
            }
        }
        $destination.take_callbacks().into_iter().fold(task, |task, own| task.callback(own))
    }};
}
pub(crate) use driven;

impl Destination {
    fn tell(&mut self, mut event: Event) -> Result<()> {
        self.observers.iter_mut().try_for_each(|observer| match &mut event {
            Event::Note(text) => observer(Event::Note(text)),
            Event::Started => observer(Event::Started),
            Event::Measured(metrics) => observer(Event::Measured(metrics)),
            Event::Saved(report) => observer(Event::Saved(report)),
        })
    }

    pub fn note(&mut self, text: impl Display) -> Result<()> {
        if self.ranks.is_first() {
            let text = text.to_string();
            self.tell(Event::Note(&text))?;
            self.notes.push(text);
        }
        Ok(())
    }

    /// Starts to write to the folder. The job's inputs must have been opened by now.
    pub fn start(&mut self) -> Result<()> {
        files::guard::release();
        self.tell(Event::Started)?;
        self.folder.as_mut().filter(|_| self.ranks.is_first()).map_or(Ok(()), RunFolder::open)
    }

    /// The folder, on the rank that writes.
    pub fn own_folder(&self) -> Option<&RunFolder> {
        self.folder.as_ref().filter(|_| self.ranks.is_first())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name))
    }

    pub fn checkpoint(&self) -> Option<PathBuf> {
        self.path(CHECKPOINT).filter(|_| !self.skips_checkpoints)
    }

    /// The one that keeps the history's file up to date, and the caller's.
    pub fn take_callbacks(&mut self) -> Vec<Box<dyn Callback>> {
        let log = self.path(HISTORY).map(|path| Box::new(CsvLog::new(path)) as _);
        log.into_iter().chain(take(&mut self.callbacks)).collect()
    }

    pub fn migration(&self) -> Migration {
        let resumed = self.checkpoint().filter(|_| self.resume);
        resumed.map(|path| Migration::for_checkpoint(&path)).unwrap_or_default()
    }

    /// Writes a trained model and its history, before anything is measured that could fail.
    pub fn save(&self, model: &Program, history: &History) -> Result<()> {
        let Some(folder) = self.own_folder() else { return Ok(()) };
        model.save(folder.join(MODEL))?;
        history.write_csv(folder.join(HISTORY))
    }

    /// Removes a PDE's pictures from an earlier run, which would pass for this run's.
    pub fn remove_pictures(&self) -> Result<()> {
        let Some(folder) = self.own_folder() else { return Ok(()) };
        PDE_PICTURES.iter().try_for_each(|name| files::remove(&folder.join(name)))
    }

    /// Writes what [`Destination::save`] has not, and draws the history.
    pub fn finish(&mut self, mut report: Report) -> Result<Box<Report>> {
        self.tell(Event::Measured(&mut report.metrics))?;
        if let Some(folder) = self.own_folder() {
            if let Some((input, output)) = &report.design {
                write_array(folder.join(DESIGN), input)?;
                write_array(folder.join(PREDICTION), output)?;
                report.history.write_csv(folder.join(HISTORY))?;
            }
            files::write(&folder.join(METRICS), (report.metrics.to_json() + "\n").as_bytes())?;
        }
        if self.ranks.is_first() {
            self.tell(Event::Saved(&report))?;
            #[cfg(feature = "pictures")]
            if let Some(chart) = Chart::of_history(&report.history, &super::COUNTERS) {
                self.draw(&mut report, super::HISTORY_PICTURE, chart)?;
            }
        }
        Ok(Box::new(report))
    }

    /// Adds a picture to the report and to the folder.
    #[cfg(feature = "pictures")]
    pub fn draw(&self, report: &mut Report, name: &'static str, chart: Chart) -> Result<()> {
        if let Some(path) = self.path(name) {
            files::write(&path, &files::at(&path, || chart.png())?)?;
        }
        report.charts.push((name, chart));
        Ok(())
    }
}
