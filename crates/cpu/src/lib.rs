//! Tritonia's back end for CPUs: passes over a lowered graph, and plans of kernels. Not public API.

mod backend;
mod in_place;
mod normal_equations;
mod passes;
mod plan;
mod pools;
mod prepared;
mod settings;
mod symmetric;
mod template;
mod workspace;

pub use backend::Cpu;
pub use in_place::{AdamLoop, InPlace};
pub use normal_equations::{NormalEquations, Refinement, Rows};
pub use plan::profile::{Profile, profile};
pub use pools::drop_pools;
pub use prepared::{Prepared, Slice, SliceMut, Workspace};
pub use settings::{instruction_sets, threads, with_instruction_set, with_threads};
pub use symmetric::{RankTwo, Symmetric};
pub use template::Template;
pub use workspace::release_memory;
