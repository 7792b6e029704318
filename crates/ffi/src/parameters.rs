//! A model's parameters: as one vector, and by their paths.

use std::ffi::c_char;

use tritonia::nn::{Example, Module};
use tritonia::{DType, Program, Result, Tensor};

use crate::array::{Array, View, view};
use crate::call::{Status, guarded, text};
use crate::mode::Mode;
use crate::model::{MODELS, Model, State};

/// A vector with an element for each trainable element of `program`.
pub(crate) fn flat_vector(program: &Program, vector: &View, name: &str) -> Result<Tensor> {
    let shape = [program.parameter_count()];
    vector.ensure_fits(&shape, name)?;
    vector.tensor(&Example::new(shape, DType::F64))
}

/// Copies all trainable parameters to a vector, whose length `tritonia_model_counts` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_get_parameters(
    model: *const Model,
    parameters: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        MODELS.get(model)?.read(|State { program, .. }| {
            parameters.ensure_fits(&[program.parameter_count()], "the parameters")?;
            parameters.store(&program.flat_parameters()?)
        })
    })
}

/// The inverse of `tritonia_get_parameters`. In `TRITONIA_TRAINING`, it is taken for a step of the
/// caller's own optimiser, and moves running statistics as `tritonia_apply_gradient` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_set_parameters(
    model: *mut Model,
    parameters: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let parameters = unsafe { view(parameters, "parameters") }?;
        let model = MODELS.get(model)?;
        model.change_weights(|State { program, mode, .. }| {
            let flat = flat_vector(program, parameters, "the parameters")?;
            let mut changed = match mode {
                Mode::Training => model.statistic_updates.applied_to(program)?,
                _ => program.clone(),
            };
            changed.set_flat_parameters(&flat)?;
            *program = changed;
            Ok(())
        })
    })
}

/// Copies the parameter or buffer at `path` to an array of its shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_get_parameter(
    model: *const Model,
    path: *const c_char,
    values: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text and the array.
        let (path, values) = unsafe { (text(path, "path")?, view(values, "values")?) };
        MODELS.get(model)?.read(|State { program, .. }| {
            let found = program.parameter(path)?;
            values.ensure_fits(&found.shape(), "the values")?;
            values.store(&found)
        })
    })
}

/// Stops the training of the parameters at or under `path`, or of all for "". With `frozen` 0 it
/// undoes that. Frozen ones are no part of the vector of parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_freeze(
    model: *mut Model,
    path: *const c_char,
    frozen: i32,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let path = unsafe { text(path, "path") }?;
        MODELS.get(model)?.change(|State { program, .. }| match frozen {
            0 => program.unfreeze(path),
            _ => program.freeze(path),
        })
    })
}
