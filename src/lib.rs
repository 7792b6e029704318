//! Neural networks for the physical sciences: fast on CPUs, with derivatives of any order.
//!
//! | To | Start at |
//! |---|---|
//! | Compute with arrays | [`Tensor`] |
//! | Differentiate | [`grad`], [`jvp`], and for differential equations [`derivatives`] |
//! | Solve within a model | [`linalg`], [`linear_solve`], [`fixed_point`], [`odeint`] |
//! | Make a model | [`nn::Sequential`], [`nn::Network`], or your own [`trait@nn::Module`] |
//! | Train it | [`train::Trainer`], or by hand [`optim::Optimiser::step`] |
//! | Run a job, as the command does | [`job::Job`] |
//! | Save, load or export it | [`Program`] |
//! | Use a GPU | [`Device`] |
//! | Solve a PDE, or fit a potential | [`physics::pde`], [`physics::atoms`] |
//!
//! Shapes are row-major with the batch first, and `..` stands for any further axes. Options are set
//! by chained methods, and default as in PyTorch. The manual is in the folder `docs` of the source.
//!
//! What these pages show stays compatible. Hidden items and the crates behind this one may change.

#[doc(inline)]
pub use tritonia_core::linalg;
pub use tritonia_core::{
    Axes, Convolution, DType, Derivatives, Device, Dim, Element, Error, ErrorKind, Factor,
    Iteration, Operand, Pad, Padding, PerAxis, Prepared, Profile, Pullback, Result, Rng, Slice,
    SliceMut, StepControl, Tensor, TensorProduct, Tensors, Traced, Window, Workspace, checked,
    checkpoint, compile, custom_jvp, derivatives, device, fixed_point, grad, grad_of, hessian,
    jacobian, jvp, laplacian, linear_solve, odeint, profile, release_memory, repeat, scan,
    set_device, threads, value_and_grad, vjp, vmap, while_loop, with_device, with_threads,
};
#[doc(inline)]
pub use tritonia_learn::{data, graph, loss, metric, nn, optim, train};
pub use tritonia_models::{Input, Program};

/// Files of models and of data.
pub mod formats {
    pub use tritonia_io::formats::{
        Column, Description, Frame, Grid, ReadOptions, Table, describe_data, read_array, read_grid,
        read_xyz, write_array, write_xyz,
    };
    pub use tritonia_models::{load_athena_with_state, load_weights};
}

/// Jobs, as the command runs them: from a file, from text, or from values and arrays in memory.
///
/// Nothing here prints, exits or handles signals. It needs the feature `job`, and drawing needs
/// `pictures`. Both are on by default.
#[cfg(feature = "job")]
pub mod job {
    #[cfg(feature = "pictures")]
    pub use tritonia_job::Picture;
    pub use tritonia_job::{
        Derivative, Event, Inspection, Job, Metrics, Picks, Prediction, Predictor, Report, Runner,
        Value, convert, convert_with_lengths, inspect,
    };
    // For the C library and the Python package.
    #[doc(hidden)]
    pub use tritonia_job::{
        Examples, Snapshots, Training, build, draws_at_random, input_names, parts,
    };
}

/// Models and solvers for physical problems.
pub mod physics {
    #[doc(inline)]
    pub use tritonia_physics::{atoms, equivariant, pde};
}

// For the binary, and for the command that the Python package installs.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(doctest)]
mod manual;
