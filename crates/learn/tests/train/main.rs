//! Losses, metrics, optimisers and training.

mod checkpoints;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod divergence;
mod driver;
mod inverse;
mod line_search;
mod logs;
mod losses;
mod optimisers;
mod preprocessing;
mod ranks;
mod residuals;
mod stages;
mod support;
mod threads;
mod trainer;
