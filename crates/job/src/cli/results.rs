//! The files that a run writes as it ends.

use std::cell::RefCell;
use std::path::PathBuf;

use serde_json::Value;

use super::plot::{self, Curve, Panel};
pub use super::run_files::{CHECKPOINT, HISTORY};
use tritonia_core::Result;
use tritonia_io::files;
use tritonia_learn::optim::Stall;
use tritonia_learn::train::{Ending, History, Ranks};
use tritonia_models::Program;

use super::run_files::{HISTORY_PLOT, METRICS, MODEL};
use super::run_folder::RunFolder;
use super::{ending, say};

/// The first of the columns of a history that count rather than measure is its horizontal axis.
pub const COUNTERS: [&str; 2] = ["epoch", "step"];
const VALIDATION: &str = "validation_";

/// Named results, in the order in which they are printed.
pub type Metrics = Vec<(String, Value)>;

pub struct Results<'a> {
    folder: &'a RunFolder,
    /// Only the first rank writes and prints.
    writes: bool,
    /// The history's picture waits for the metrics, with the name of its horizontal axis.
    undrawn: RefCell<Option<(&'static str, Vec<Panel>)>>,
}

impl<'a> Results<'a> {
    /// Starts to write to the folder. The job's inputs must have been opened by now.
    pub fn open(folder: &'a RunFolder, ranks: &Ranks) -> Result<Self> {
        files::guard::release();
        if ranks.is_first() {
            folder.open()?;
        }
        Ok(Self { folder, writes: ranks.is_first(), undrawn: RefCell::default() })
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

    /// Writes the history as a table, and keeps its curves for [`Results::finish_at`].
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
        self.undrawn.replace(Some((counter, panels)));
        Ok(())
    }

    /// Writes the metrics and prints them, and then draws the history.
    pub fn finish_at(&self, ending: Ending, metrics: Metrics) -> Result<()> {
        if !self.writes {
            return Ok(());
        }
        let object: Value = metrics.iter().cloned().collect();
        files::write(&self.path(METRICS), format!("{object:#}\n").as_bytes())?;
        self.folder.ending.set(Some(ending));
        let width = metrics.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in &metrics {
            say(format_args!("{name:width$}  {}", shown(value)))?;
        }
        let Some((counter, panels)) = self.undrawn.take() else { return Ok(()) };
        plot::curves(&self.path(HISTORY_PLOT), counter, &panels)
    }
}

/// The metrics that say why a run ended.
pub fn ending_metrics(ending: Ending, stall: Option<Stall>) -> Metrics {
    let stall = stall.map(|stall| ("stall".into(), stall.to_string().into()));
    [("ending".into(), ending::name(ending).into())].into_iter().chain(stall).collect()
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
