//! Tritonia's back end for CPUs: passes over a lowered graph, and plans of kernels. Not public API.

mod backend;
mod passes;
mod plan;
mod prepared;
mod settings;
mod symmetric;
mod template;

pub use backend::{Cpu, release_resources};
pub use plan::profile::{Profile, profile};
pub use prepared::{Prepared, Slice, SliceMut, Workspace};
pub use settings::{instruction_sets, threads, with_instruction_set, with_threads};
pub use symmetric::{RankTwo, Symmetric};
pub use template::Template;
