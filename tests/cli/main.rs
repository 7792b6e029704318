//! Drives the `tritonia` binary as a user does.

mod commands;
mod demo;
mod folder;
mod graphs;
mod layers;
mod mistakes;
#[cfg(feature = "mpi")]
mod mpi;
mod operators;
mod pde;
mod potentials;
mod resuming;
mod sources;
mod stages;
mod training;
