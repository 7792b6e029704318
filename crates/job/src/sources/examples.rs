//! The first samples of a job, on which a host traces a model or a loss of its own.

use tritonia_core::Tensor;
use tritonia_models::Input;

/// What [`Job::examples`](crate::Job::examples) gives.
pub struct Examples {
    /// The inputs' names, and the axes that differ from batch to batch.
    pub signature: Vec<Input>,
    /// One batch.
    pub inputs: Vec<Tensor>,
    /// Those of that batch. An inverse design has none.
    pub targets: Vec<Tensor>,
}
