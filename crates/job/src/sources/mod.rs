//! The arrays that a job reads, from files or from memory, and what a model keeps of their reading.

mod batches;
mod examples;
mod frames;
mod memory_table;
mod names;
mod notes;
mod origin;
mod picks;
mod ranges;
mod reading;
mod settings;
mod tables;
mod time_steps;
mod variables;
mod windows;

pub use batches::{batches, economical_batch};
pub use examples::Examples;
pub use frames::FrameOrigin;
pub use memory_table::{MemoryTable, as_words};
pub use notes::{DataNotes, EdgeList, GraphNotes};
pub use origin::Origin;
pub use picks::Picks;
pub use ranges::{Ranges, pooled};
pub use reading::{Family, Missing, Picked, Reading, each_sample, extension, is_pattern};
pub use settings::SourceSettings;
pub use tables::Named;
pub use time_steps::{Pace, TimeSteps};
pub use variables::check_grids;
pub use windows::{Field, Stepping, Windows};
