//! Losses, metrics, optimisers and training.

mod checkpoints;
mod inverse;
mod logs;
mod losses;
mod optimisers;
mod preprocessing;
mod support;
mod trainer;
