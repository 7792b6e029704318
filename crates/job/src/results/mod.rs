//! What a run gives: its report, and the files in its folder.

mod destination;
mod metrics;
mod report;
mod run_files;
mod run_folder;
mod snapshots;

pub(crate) use destination::driven;
pub use destination::{Destination, Event, Reached};
pub use metrics::Metrics;
#[cfg(feature = "pictures")]
pub use report::Picture;
pub use report::Report;
pub use run_files::*;
pub use run_folder::{Earlier, RunFolder};
pub use snapshots::{Snapshots, Trained};

/// The columns of a history that count rather than measure.
pub const COUNTERS: [&str; 2] = ["epoch", "step"];
