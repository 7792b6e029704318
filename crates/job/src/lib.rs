//! Jobs, from their text to a report. Not public API: `tritonia::job` names what is.
//!
//! Each kind of job has a folder: `data` (with `graph`), `potential`, `pde` and `design`. They read
//! their keys with `settings` and their arrays with `sources`, and hand what they find to `results`.

mod data;
mod design;
mod embedded;
mod graph;
mod job;
mod migration;
mod numbers;
pub mod parts;
mod pde;
#[cfg(feature = "pictures")]
mod pictures;
mod potential;
mod predict;
mod results;
mod runner;
mod settings;
mod sources;

pub use embedded::{Training, build, draws_at_random, input_names};
pub use job::Job;
pub use predict::{
    Derivative, Inspection, Prediction, Predictor, convert, convert_with_lengths, inspect,
};
#[cfg(feature = "pictures")]
pub use results::Picture;
pub use results::{Event, Metrics, Report, Snapshots};
pub use runner::Runner;
pub use settings::Value;
pub use sources::{Examples, Picks};
