//! Losses, metrics, optimisers and training.

#[path = "../../../core/tests/engine/allocations.rs"]
mod allocations;
mod checkpoints;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod devices;
mod divergence;
mod driver;
mod in_place;
mod inverse;
mod line_search;
mod logs;
mod losses;
mod optimisers;
mod preprocessing;
mod ranks;
mod replay;
mod residuals;
mod stages;
mod support;
mod threads;
mod trainer;
