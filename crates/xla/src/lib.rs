//! Tritonia's back end for GPUs: a lowered graph becomes StableHLO, which a PJRT plug-in compiles
//! and runs. Not public API.

mod arrays;
mod backend;
mod counts;
mod device;
mod disk;
mod layout;
mod mlir;
mod padding;
mod pjrt;
mod plugins;
mod program;
mod stablehlo;
mod stages;

pub use backend::Xla;
pub use counts::{Counts, counted};
pub use plugins::search_for_plugins_in;
pub use stablehlo::export;
