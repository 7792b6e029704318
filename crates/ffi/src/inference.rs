//! Predictions and their derivatives. After a thread's first call with some shapes, further ones
//! allocate nothing until the model changes.

use crate::array::{Array, optional_view, optional_views, views};
use crate::call::{Status, guarded};
use crate::function::{Call, Function};
use crate::model::Model;
use crate::signature::ensure_index;
use crate::worker_cache::with_worker;

/// Runs the model. An output that is no array is not computed.
///
/// For one sample, arrays may leave out the batch axis. An output may be in an input's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_predict(
    model: *const Model,
    inputs: *const Array,
    input_count: usize,
    outputs: *const Array,
    output_count: usize,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let call = unsafe {
            let inputs = views(inputs, input_count, "inputs")?;
            Call::new(Function::Predict, inputs, optional_views(outputs, output_count, "outputs")?)
        };
        with_worker(model, |model, worker| worker.evaluate(model, &call))
    })
}

/// The vector-Jacobian product: the gradient of the sum of `upstream[i] * output[i]`.
///
/// `input_gradients` has an array for each input, and `parameter_gradient` is a vector in the order
/// of `tritonia_get_parameters`. Each may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_vjp(
    model: *const Model,
    inputs: *const Array,
    input_count: usize,
    upstream: *const Array,
    output_count: usize,
    input_gradients: *const Array,
    parameter_gradient: *const Array,
) -> Status {
    guarded(|| {
        let gradients = if input_gradients.is_null() { 0 } else { input_count };
        // SAFETY: the caller vouches for the arrays.
        let call = unsafe {
            Call {
                function: Function::Vjp,
                inputs: views(inputs, input_count, "inputs")?,
                vectors: optional_views(upstream, output_count, "upstream")?,
                results: optional_views(input_gradients, gradients, "input_gradients")?,
                parameter_gradient: optional_view(parameter_gradient, "parameter_gradient")?,
            }
        };
        with_worker(model, |model, worker| worker.evaluate(model, &call))
    })
}

/// The Jacobian-vector product: the rate of change of each output, as each input moves along its
/// array in `directions`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_jvp(
    model: *const Model,
    inputs: *const Array,
    directions: *const Array,
    input_count: usize,
    tangents: *const Array,
    output_count: usize,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let call = unsafe {
            Call {
                function: Function::Jvp,
                inputs: views(inputs, input_count, "inputs")?,
                vectors: optional_views(directions, input_count, "directions")?,
                results: optional_views(tangents, output_count, "tangents")?,
                parameter_gradient: None,
            }
        };
        with_worker(model, |model, worker| worker.evaluate(model, &call))
    })
}

/// The derivatives of one output by one input, both counted from 0.
///
/// The shape of `jacobian` says which are meant. For each sample's own, it is the batch, the
/// output's other axes and the input's other axes; that is an error if the model mixes samples.
/// For all of them, it is the output's axes and the input's axes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_jacobian(
    model: *const Model,
    inputs: *const Array,
    input_count: usize,
    output: usize,
    input: usize,
    jacobian: *const Array,
) -> Status {
    // SAFETY: the caller's promises are passed on.
    unsafe { jacobian_in_order(model, inputs, input_count, [output, input], jacobian, false) }
}

pub(crate) unsafe fn jacobian_in_order(
    model: *const Model,
    inputs: *const Array,
    input_count: usize,
    [output, input]: [usize; 2],
    jacobian: *const Array,
    input_first: bool,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let (inputs, jacobian) =
            unsafe { (views(inputs, input_count, "inputs")?, views(jacobian, 1, "jacobian")?) };
        let function = Function::Jacobian { output, input, input_first };
        with_worker(model, |model, worker| {
            ensure_index(output, model.output_names.len(), "output")?;
            ensure_index(input, model.input_names.len(), "input")?;
            worker.evaluate(model, &Call::new(function, inputs, jacobian))
        })
    })
}
