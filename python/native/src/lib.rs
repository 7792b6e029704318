//! The compiled part of the Python package. `python/tritonia` builds the public names on it.

mod argument;
mod array;
mod buffer;
mod command;
mod dim;
mod error;
mod frames;
mod job;
mod potential;
mod predict;
mod program;
mod progress;
mod scope;
mod torch;
mod value;

use pyo3::prelude::*;

/// The compiled part of Tritonia. Not public API.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::argument::apply;
    #[pymodule_export]
    use super::array::Array;
    #[pymodule_export]
    use super::dim::Length;
    #[pymodule_export]
    use super::frames::Frame;
    #[pymodule_export]
    use super::potential::Potential;
    #[pymodule_export]
    use super::predict::{inspect, predict, read_array};
    #[pymodule_export]
    use super::program::Graph;
    #[pymodule_export]
    use super::torch::import_module;
    #[pymodule_export]
    use super::{command::command, job::Job, job::Report, progress::Controls};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
