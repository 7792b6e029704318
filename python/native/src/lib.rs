//! The compiled part of the Python package. `python/tritonia` builds the public names on it.

mod argument;
mod array;
mod buffer;
mod command;
mod device;
mod dim;
mod error;
mod frames;
mod jit;
mod job;
mod layer;
mod optimiser;
mod potential;
mod predict;
mod program;
mod progress;
mod random;
mod scope;
mod solvers;
mod state;
mod torch;
mod transform;
mod value;

use pyo3::prelude::*;

/// The compiled part of Tritonia. Not public API.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::argument::{apply, apply_several};
    #[pymodule_export]
    use super::array::Array;
    #[pymodule_export]
    use super::device::{device, find_plugins_in, set_device, wait, with_device};
    #[pymodule_export]
    use super::dim::Length;
    #[pymodule_export]
    use super::frames::Frame;
    #[pymodule_export]
    use super::jit::{Dispatcher, Entry, Trace};
    #[pymodule_export]
    use super::layer::{Layer, initialise, loss, segments};
    #[pymodule_export]
    use super::optimiser::Optimiser;
    #[pymodule_export]
    use super::potential::{Potential, clebsch_gordan, import_mace, symmetric_basis};
    #[pymodule_export]
    use super::predict::{inspect, predict, read_array};
    #[pymodule_export]
    use super::program::{Graph, mode};
    #[pymodule_export]
    use super::random::{draw, permutation, seed};
    #[pymodule_export]
    use super::scope::is_tracing;
    #[pymodule_export]
    use super::solvers::{implicit, odeint, while_loop};
    #[pymodule_export]
    use super::state::load_weights;
    #[pymodule_export]
    use super::torch::import_module;
    #[pymodule_export]
    use super::transform::{
        Derivatives, Pullback, checkpoint, compile, custom_jvp, grad, grad_of, jacobian, jvp,
        profile, release_memory, rollout, scan, threads, vjp, vmap, with_threads,
    };
    #[pymodule_export]
    use super::{command::command, job::Job, job::Report, progress::Controls};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
