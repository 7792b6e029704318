//! Which files of a folder are a run's. All others are the user's.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tritonia_learn::train::{Ending, TensorBoard};

pub const MODEL: &str = "model.safetensors";
pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const HISTORY: &str = "history.csv";
pub const HISTORY_PICTURE: &str = "history.png";
pub const METRICS: &str = "metrics.json";
pub const DESIGN: &str = "design.npy";
pub const PREDICTION: &str = "prediction.npy";
pub const EVENTS: &str = "tensorboard";
pub const FIELD_PICTURE: &str = "field.png";
pub const RESIDUAL_PICTURE: &str = "residual.png";
pub const ERROR_PICTURE: &str = "error.png";
pub const ESTIMATE_PICTURE: &str = "estimate.png";
pub const CONDITIONS_PICTURE: &str = "conditions.png";
pub const PDE_PICTURES: [&str; 5] =
    [FIELD_PICTURE, RESIDUAL_PICTURE, ERROR_PICTURE, ESTIMATE_PICTURE, CONDITIONS_PICTURE];
pub const ERRORS: &str = "config_types.csv";
pub const HELD_OUT: &str = "held_out_samples.csv";
pub const PARITY_PICTURE: &str = "parity.png";
pub const DIMERS_PICTURE: &str = "dimers.png";

#[derive(Clone, Copy)]
pub enum RunKind {
    Fit,
    Potential,
    Pde,
    Design,
}

impl RunKind {
    /// The files that such a run may write, but for its events.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let own: &[_] = match self {
            Self::Fit => &[MODEL, HELD_OUT, PARITY_PICTURE],
            Self::Potential => &[MODEL, ERRORS, PARITY_PICTURE, DIMERS_PICTURE],
            Self::Pde => &[
                MODEL,
                FIELD_PICTURE,
                RESIDUAL_PICTURE,
                ERROR_PICTURE,
                ESTIMATE_PICTURE,
                CONDITIONS_PICTURE,
            ],
            Self::Design => &[DESIGN, PREDICTION],
        };
        own.iter().copied().chain([CHECKPOINT, HISTORY, HISTORY_PICTURE, METRICS])
    }

    /// The history of a fit starts with its epochs, a potential has its table of errors, and a
    /// design ends without a model.
    fn of_run(folder: &Path) -> Self {
        let mut start = [0; 4];
        let read =
            File::open(folder.join(HISTORY)).and_then(|mut file| file.read_exact(&mut start));
        if read.is_err() || start != *b"step" {
            if folder.join(ERRORS).exists() { Self::Potential } else { Self::Fit }
        } else if folder.join(MODEL).exists() || !folder.join(METRICS).exists() {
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
    use Ending::*;
    let all = [Completed, StoppedEarly, Stalled, Interrupted, Diverged, Unconverged];
    all.into_iter().find(|ending| metrics["ending"] == ending.name())
}

/// The names, within `folder`, that the run there may have written.
pub fn of_run(folder: &Path) -> Vec<PathBuf> {
    RunKind::of_run(folder).names().map(PathBuf::from).chain(events(folder)).collect()
}

/// The same for a run of any kind.
pub fn of_any_run(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let others = [DESIGN, PREDICTION, ERRORS, HELD_OUT, PARITY_PICTURE, DIMERS_PICTURE];
    RunKind::Pde.names().chain(others).map(PathBuf::from).chain(events(folder))
}

pub fn events(folder: &Path) -> impl Iterator<Item = PathBuf> {
    TensorBoard::files_in(&folder.join(EVENTS)).into_iter().map(|name| Path::new(EVENTS).join(name))
}
