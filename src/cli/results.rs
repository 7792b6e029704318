//! The folder that a run writes to.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tritonia_core::bail;

use super::plot::{self, Curve, Panel};
use super::say;
use crate::optim::Stall;
use crate::train::{Ending, History, Ranks};
use crate::{Error, Program, Result, files};

const MODEL: &str = "model.safetensors";
pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const HISTORY: &str = "history.csv";
const METRICS: &str = "metrics.json";
const HISTORY_PLOT: &str = "history.png";

/// The first of the columns of a history that count rather than measure is its horizontal axis.
pub const COUNTERS: [&str; 2] = ["epoch", "step"];
const VALIDATION: &str = "validation_";

/// Named results, in the order in which they are printed.
pub type Metrics = Vec<(String, Value)>;

pub struct Results {
    folder: PathBuf,
    /// Only the first rank writes and prints.
    writes: bool,
    /// Keeps other runs out, where the file system can.
    _lock: Option<File>,
}

/// A file of an earlier run in `folder`, if there is one.
pub fn earlier_run(folder: &Path) -> Option<PathBuf> {
    [MODEL, CHECKPOINT, METRICS]
        .into_iter()
        .map(|name| folder.join(name))
        .find(|path| path.exists())
}

impl Results {
    /// Makes the folder, and finds out now rather than after the run whether it can be written to.
    pub fn open(folder: &Path, ranks: &Ranks) -> Result<Self> {
        if !ranks.is_first() {
            return Ok(Self { folder: folder.into(), writes: false, _lock: None });
        }
        fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(
            |error| {
                Error::from(error)
                    .within(format_args!("cannot write to the folder {}", folder.display()))
            },
        )?;
        let lock = File::open(folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            bail!("another run is writing to {}: choose another --out", folder.display());
        }
        Ok(Self { folder: folder.into(), writes: true, _lock: lock })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Writes a trained model and its history.
    pub fn save(&self, model: &Program, history: &History) -> Result<()> {
        if !self.writes {
            return Ok(());
        }
        model.save(self.path(MODEL))?;
        self.write_history(history)
    }

    /// Writes the history as a table and as a picture.
    pub fn write_history(&self, history: &History) -> Result<()> {
        history.write_csv(self.path(HISTORY))?;
        let counter = COUNTERS.iter().find_map(|&name| Some((name, history.column(name)?)));
        let Some((counter, counts)) = counter else { return Ok(()) };
        let curve = |name, column: &str| {
            let points = counts.iter().zip(history.column(column)?);
            let points = points.filter(|(_, value)| value.is_finite());
            Some(Curve {
                name,
                points: points.map(|(&count, &value)| (count as u64, value)).collect(),
            })
        };
        let is_drawn = |name: &&str| {
            let varies =
                || history.column(name).is_some_and(|all| all.iter().any(|&v| v != all[0]));
            !COUNTERS.contains(name)
                && !name.starts_with(VALIDATION)
                && (*name != "learning_rate" || varies())
        };
        let panel = |name: &str| {
            let curves =
                [curve("training", name), curve("validation", &format!("{VALIDATION}{name}"))];
            Panel {
                quantity: name.replace('_', " "),
                curves: curves.into_iter().flatten().collect(),
            }
        };
        let mut names: Vec<_> = history.names().filter(is_drawn).collect();
        names.sort_by_key(|name| *name == "learning_rate");
        let panels: Vec<_> = names.into_iter().map(panel).collect();
        plot::curves(&self.path(HISTORY_PLOT), counter, &panels)
    }

    /// Writes the metrics and prints them. This is the last thing that a run writes.
    pub fn finish(&self, metrics: Metrics) -> Result<()> {
        if !self.writes {
            return Ok(());
        }
        let object: Value = metrics.iter().cloned().collect();
        files::write(&self.path(METRICS), format!("{object:#}\n").as_bytes())?;
        let width = metrics.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in &metrics {
            say(format_args!("{name:width$}  {}", shown(value)))?;
        }
        say(format_args!("Results are in {}", self.folder.display()))
    }

    /// [`Results::finish`] for a run that can be resumed.
    pub fn finish_at(&self, ending: Ending, metrics: Metrics) -> Result<()> {
        self.finish(metrics)?;
        match ending {
            Ending::Interrupted if self.writes => {
                say("Stopped, with the model saved. Pass --resume to go on.")
            }
            _ => Ok(()),
        }
    }
}

/// The metrics that say why a run ended.
pub fn ending_metrics(ending: Ending, stall: Option<Stall>) -> Metrics {
    let ending = match ending {
        Ending::Completed => "completed",
        Ending::StoppedEarly => "stopped_early",
        Ending::Stalled => "stalled",
        Ending::Interrupted => "interrupted",
        Ending::Diverged => "diverged",
        Ending::Unconverged => "unconverged",
    };
    let stall = stall.map(|stall| ("stall".into(), stall.to_string().into()));
    [("ending".into(), ending.into())].into_iter().chain(stall).collect()
}

fn shown(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (Value::Null, _) => "not finite".into(),
        (_, Some(number)) if value.is_f64() && (0.1..1e4).contains(&number.abs()) => {
            format!("{number:.4}")
        }
        (_, Some(number)) if value.is_f64() => format!("{number:.3e}"),
        _ => value.to_string(),
    }
}
