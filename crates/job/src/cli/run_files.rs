//! Which files of a folder are a run's. All others are the user's.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tritonia_learn::train::{Ending, TensorBoard};

use super::ending;
use super::pde::FIELD_PICTURE;

pub const MODEL: &str = "model.safetensors";
pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const HISTORY: &str = "history.csv";
pub const HISTORY_PLOT: &str = "history.png";
pub const METRICS: &str = "metrics.json";
pub const DESIGN: &str = "design.npy";
pub const PREDICTION: &str = "prediction.npy";
pub const EVENTS: &str = "tensorboard";

#[derive(Clone, Copy)]
pub enum Kind {
    Fit,
    Pde,
    Design,
}

impl Kind {
    /// The files that such a run may write, but for its events.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let own: &[_] = match self {
            Self::Fit => &[MODEL, CHECKPOINT],
            Self::Pde => &[MODEL, CHECKPOINT, FIELD_PICTURE, "residual.png", "error.png"],
            Self::Design => &[DESIGN, PREDICTION],
        };
        own.iter().copied().chain([HISTORY, HISTORY_PLOT, METRICS])
    }

    /// The history of a fit starts with its epochs, and a design has no model.
    fn of_run(folder: &Path) -> Self {
        let mut start = [0; 4];
        let read =
            File::open(folder.join(HISTORY)).and_then(|mut file| file.read_exact(&mut start));
        if read.is_err() || start != *b"step" {
            Self::Fit
        } else if folder.join(MODEL).exists() || folder.join(CHECKPOINT).exists() {
            Self::Pde
        } else {
            Self::Design
        }
    }
}

/// A file of an earlier run in `folder`, if there is one.
pub fn earlier_run(folder: &Path) -> Option<PathBuf> {
    [MODEL, CHECKPOINT, METRICS]
        .into_iter()
        .map(|name| folder.join(name))
        .find(|path| path.exists())
}

/// How the run in `folder` has ended, if it has.
pub fn ending(folder: &Path) -> Option<Ending> {
    let metrics: Value = serde_json::from_slice(&fs::read(folder.join(METRICS)).ok()?).ok()?;
    ending::named(metrics["ending"].as_str()?)
}

/// The names, within `folder`, that the run there may have written.
pub fn of_run(folder: &Path) -> Vec<PathBuf> {
    Kind::of_run(folder).names().map(PathBuf::from).chain(events(folder)).collect()
}

/// The same for a run of any kind.
pub fn of_any_run(folder: &Path) -> impl Iterator<Item = PathBuf> {
    Kind::Pde.names().chain([DESIGN, PREDICTION]).map(PathBuf::from).chain(events(folder))
}

pub fn events(folder: &Path) -> impl Iterator<Item = PathBuf> {
    TensorBoard::files_in(&folder.join(EVENTS)).into_iter().map(|name| Path::new(EVENTS).join(name))
}
