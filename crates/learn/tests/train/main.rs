//! Losses, metrics, optimisers and training.

mod checkpoints;
mod divergence;
mod inverse;
mod line_search;
mod logs;
mod losses;
mod optimisers;
mod preprocessing;
mod ranks;
mod stages;
mod support;
mod threads;
mod trainer;
