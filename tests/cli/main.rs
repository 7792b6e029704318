//! Drives the `tritonia` binary as a user does.

#[allow(dead_code)]
#[path = "../../src/cli/arguments.rs"]
mod arguments;
mod chosen_potentials;
mod commands;
mod demo;
mod devices;
mod endings;
mod folder;
mod graphs;
mod imported;
mod keeping;
mod known_inputs;
mod labels;
mod layers;
mod library;
mod manual;
mod mistakes;
#[cfg(feature = "mpi")]
mod mpi;
#[allow(dead_code)]
#[path = "../../crates/models/tests/onnx_import/writer.rs"]
mod onnx_writer;
mod operators;
mod pde;
mod pde_fields;
mod potentials;
mod resuming;
mod sources;
mod stages;
mod surrogates;
mod tables;
mod training;
mod uncertainty;
mod writing;
