//! What a model takes and gives, and how the caller's arrays are matched to that.

use std::ffi::c_char;
use std::fmt::Debug;

use tritonia::nn::{Example, Module};
use tritonia::{Error, ErrorKind, Input, Program, Result, Tensor};
use tritonia_core::ensure;

use crate::array::{Array, View, views};
use crate::call::{Status, guarded, list, store_if_wanted};
use crate::model::{MODELS, Model};

/// The length of an axis that can have any.
pub const TRITONIA_FREE: i64 = -1;

pub(crate) fn ensure_count(given: usize, wanted: usize, what: &str) -> Result<()> {
    let plural = if wanted == 1 { "" } else { "s" };
    ensure!(given == wanted, Argument: "the model has {wanted} {what}{plural}, but got {given}");
    Ok(())
}

pub(crate) fn ensure_index(index: usize, count: usize, what: &str) -> Result<()> {
    ensure!(index < count, Argument: "there is no {what} {index}: the model has {count}, counted from 0");
    Ok(())
}

/// The form in which the model takes an array. That may lack the batch, or else a last axis of 1.
fn input_form(input: &Input, given: &Example) -> Example {
    let (mut shape, declared) = (given.shape().to_vec(), input.shape());
    if shape.len() + 1 == declared.len() {
        let has_one_feature = declared.get(1..) == Some(&[1]) && input.free_name(1).is_none();
        shape.insert(usize::from(has_one_feature), 1);
    }
    Example::new(shape, input.dtype())
}

fn input_forms(
    program: &Program,
    given: impl ExactSizeIterator<Item = Result<Example>>,
) -> Result<Vec<Example>> {
    ensure_count(given.len(), program.inputs().len(), "input")?;
    program
        .inputs()
        .iter()
        .zip(given)
        .map(|(input, given)| Ok(input_form(input, &given?)))
        .collect()
}

/// Checks the axes of `form` from `first` on. The caller gave it as the shape `given`.
fn ensure_takes(input: &Input, form: &Example, first: usize, given: impl Debug) -> Result<()> {
    let (shape, declared) = (form.shape(), input.shape());
    let fits = |axis: usize| input.free_name(axis).is_some() || shape[axis] == declared[axis];
    let takes = shape.len() == declared.len() && (first..shape.len()).all(fits);
    ensure!(takes, Shape: "input `{input}` cannot take the shape {given:?}");
    Ok(())
}

/// Checks that the model takes such inputs, in a batch of some length.
pub(crate) fn ensure_samples_fit(program: &Program, inputs: &[Example]) -> Result<()> {
    let forms = input_forms(program, inputs.iter().cloned().map(Ok))?;
    let mut all = program.inputs().iter().zip(forms.iter().zip(inputs));
    all.try_for_each(|(input, (form, given))| ensure_takes(input, form, 1, given.shape()))
}

/// Copies of the arrays, in the model's types. Their shapes are checked before any data is read.
pub(crate) fn input_tensors(program: &Program, inputs: &[View]) -> Result<Vec<Tensor>> {
    let forms = input_forms(program, inputs.iter().map(View::example))?;
    for (input, (form, view)) in program.inputs().iter().zip(forms.iter().zip(inputs)) {
        ensure_takes(input, form, 0, view.shape())?;
    }
    inputs.iter().zip(&forms).map(|(view, form)| view.tensor(form)).collect()
}

/// Whether the values of its inputs may decide shapes, as they can in an imported model.
pub(crate) fn may_need_values(program: &Program) -> bool {
    program.inputs().iter().any(|input| !input.dtype().is_float())
}

pub(crate) fn output_forms(
    program: &Program,
    inputs: &[Example],
    values: impl FnOnce() -> Result<Vec<Tensor>>,
) -> Result<Vec<Example>> {
    let outputs = match Example::outputs(program, inputs) {
        Err(_) if may_need_values(program) => {
            program.run(&values()?).map(|outputs| outputs.iter().map(Example::from).collect())
        }
        outputs => outputs,
    };
    // The model has loaded, so what an operator now refuses is these inputs.
    outputs.map_err(|error| match error.kind() {
        ErrorKind::Invalid => Error::of(ErrorKind::Shape, &error).caused_by(error),
        _ => error,
    })
}

/// Gives the numbers of inputs, of outputs and of trainable elements. Each may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_counts(
    model: *const Model,
    inputs: Option<&mut usize>,
    outputs: Option<&mut usize>,
    parameters: Option<&mut usize>,
) -> Status {
    guarded(|| {
        MODELS.get(model)?.read(|state| {
            store_if_wanted(inputs, state.program.inputs().len());
            store_if_wanted(outputs, state.program.outputs().len());
            store_if_wanted(parameters, state.program.parameter_count());
            Ok(())
        })
    })
}

/// Gives the name of an input, counted from 0, and its type and shape, in which a length may be
/// `TRITONIA_FREE`. Each may be null. The name lives as long as the model.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_input(
    model: *const Model,
    index: usize,
    name: Option<&mut *const c_char>,
    form: Option<&mut Array>,
) -> Status {
    guarded(|| {
        let model = MODELS.get(model)?;
        ensure_index(index, model.input_names.len(), "input")?;
        store_if_wanted(name, model.input_names[index].as_ptr());
        model.read(|state| {
            let input = &state.program.inputs()[index];
            let length = |(axis, &length): (usize, &usize)| {
                input.free_name(axis).map_or(length as i64, |_| TRITONIA_FREE)
            };
            let lengths = input.shape().iter().enumerate().map(length);
            store_if_wanted(form, Array::describing(input.dtype(), lengths)?);
            Ok(())
        })
    })
}

/// Gives the name of an output, counted from 0, and the type and shape that it has for `inputs`.
/// Each may be null, and without `form` no inputs are needed. The name lives as long as the model.
///
/// The data of the inputs is read only if it decides the shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_model_output(
    model: *const Model,
    index: usize,
    inputs: *const Array,
    input_count: usize,
    name: Option<&mut *const c_char>,
    form: Option<&mut Array>,
) -> Status {
    guarded(|| {
        let model = MODELS.get(model)?;
        ensure_index(index, model.output_names.len(), "output")?;
        store_if_wanted(name, model.output_names[index].as_ptr());
        let Some(form) = form else { return Ok(()) };
        model.read(|state| {
            let program = &state.program;
            // SAFETY: the caller vouches for the list.
            let arrays = unsafe { list(inputs, input_count, "inputs") }?;
            let forms = input_forms(program, arrays.iter().map(Array::example))?;
            // SAFETY: the caller vouches for any data that the arrays have.
            let values =
                || input_tensors(program, unsafe { views(inputs, input_count, "inputs") }?);
            let output = output_forms(program, &forms, values)?.swap_remove(index);
            *form = Array::describing(output.dtype(), output.shape().iter().map(|&n| n as i64))?;
            Ok(())
        })
    })
}
