//! Training from the caller's arrays. A step that fails leaves the model and the optimiser as they were.

use std::ffi::c_char;
use std::num::NonZero;

use tritonia::data::Batch;
use tritonia::job::{self, Training};
use tritonia::nn::Example;
use tritonia::{Program, Result};
use tritonia_core::ensure;
use tritonia_core::internal::bytes_mut;

use crate::array::{Array, View, view, views};
use crate::call::{Status, failed, guarded, non_null, store_if_wanted, text};
use crate::mode::Mode;
use crate::model::{LastBatch, MODELS, Model, State};
use crate::parameters::flat_vector;
use crate::signature::{ensure_count, input_tensors};

/// The caller's samples.
struct Samples<'a> {
    inputs: &'a [View],
    /// `None` where the model's output is the loss itself.
    targets: Option<&'a [View]>,
}

impl Samples<'_> {
    unsafe fn new(inputs: (*const Array, usize), targets: (*const Array, usize)) -> Result<Self> {
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            let inputs = views(inputs.0, inputs.1, "inputs")?;
            Ok(Self { inputs, targets: Some(views(targets.0, targets.1, "targets")?) })
        }
    }

    fn batch(&self, program: &Program) -> Result<Batch> {
        let inputs = input_tensors(program, self.inputs)?;
        let Some(targets) = self.targets else { return Ok(Batch::new(inputs, Vec::new())) };
        ensure_count(targets.len(), program.outputs().len(), "output")?;
        let is_single = inputs.first().is_some_and(|input| input.shape().first() == Some(&1));
        let target = |target: &View| {
            let form = target.example()?;
            let lacks_batch = is_single && form.shape().first() != Some(&1);
            let shape = [&[1][..usize::from(lacks_batch)], form.shape()].concat();
            target.tensor(&Example::new(shape, form.dtype()))
        };
        let targets = targets.iter().map(target).collect::<Result<_>>()?;
        Ok(Batch::new(inputs, targets))
    }

    fn arrays(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().chain(self.targets.unwrap_or_default())
    }

    /// [`Samples::batch`], in the memory of the last one if that came from arrays like these.
    fn refill<'a>(&self, program: &Program, last: &'a mut Option<LastBatch>) -> Result<&'a Batch> {
        let fits = |LastBatch { forms, batch }: &LastBatch| {
            let targets = (!batch.targets.is_empty()).then_some(batch.targets.len());
            (batch.inputs.len(), targets) == (self.inputs.len(), self.targets.map(<[_]>::len))
                && self.arrays().zip(forms).all(|(array, form)| array.has_form(form))
        };
        last.take_if(|last| !fits(last));
        let Some(LastBatch { batch, .. }) = last else {
            let (forms, batch) = (self.arrays().map(View::form).collect(), self.batch(program)?);
            return Ok(&last.insert(LastBatch { forms, batch }).batch);
        };
        for (array, tensor) in self.arrays().zip(batch.inputs.iter_mut().chain(&mut batch.targets))
        {
            array.read(tensor.dtype(), bytes_mut(tensor)?);
        }
        Ok(batch)
    }

    fn step(&self, model: *mut Model, loss: Option<&mut f64>) -> Result<()> {
        MODELS.get(model)?.change_weights(|State { program, training, last_batch, .. }| {
            let batch = self.refill(program, last_batch)?;
            store_if_wanted(loss, training.step(program, batch).map_err(failed)?);
            Ok(())
        })
    }
}

/// Replaces the loss and the optimiser with those of a job that has only `seed`, `[train]` and
/// `[optimiser]`. A loaded model starts with the mean squared error, and Adam at a rate of 0.001.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_set_training(model: *mut Model, job: *const c_char) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let job = unsafe { text(job, "job") }?;
        MODELS.get(model)?.change(|state| {
            state.training = Training::read(job, &state.program).map_err(failed)?;
            Ok(())
        })
    })
}

/// Takes one step of the optimiser on this batch. `loss`, which may be null, is from before the step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_train_step(
    model: *mut Model,
    inputs: *const Array,
    input_count: usize,
    targets: *const Array,
    output_count: usize,
    loss: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let samples = unsafe { Samples::new((inputs, input_count), (targets, output_count)) }?;
        samples.step(model, loss)
    })
}

/// Takes one step of the optimiser that lowers the mean of the model's first output, such as that of
/// a traced loss. `loss`, which may be null, is from before the step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_minimise(
    model: *mut Model,
    inputs: *const Array,
    input_count: usize,
    loss: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        Samples { inputs: unsafe { views(inputs, input_count, "inputs") }?, targets: None }
            .step(model, loss)
    })
}

/// Replaces the loss with a copy of `loss`, a model from a prediction and its target to the terms of
/// a loss or to their mean. The optimiser goes on as it was.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_set_loss(model: *mut Model, loss: *const Model) -> Status {
    guarded(|| {
        let loss = MODELS.get(loss)?.read(|state| Ok(state.program.clone()))?;
        MODELS.get(model)?.change(|state| {
            state.training = state.training.with_loss(&loss, &state.program).map_err(failed)?;
            Ok(())
        })
    })
}

/// Trains for some epochs over these samples. Where `epochs` or `batch_size` is 0, the job's holds.
/// `loss`, which may be null, is the mean over the last epoch. A run that ends with a loss far above
/// its first is `TRITONIA_FAILED`, and keeps its steps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_train(
    model: *mut Model,
    inputs: *const Array,
    input_count: usize,
    targets: *const Array,
    output_count: usize,
    epochs: usize,
    batch_size: usize,
    loss: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let samples = unsafe { Samples::new((inputs, input_count), (targets, output_count)) }?;
        MODELS.get(model)?.change_weights(|State { program, training, .. }| {
            let (data, epochs) = (samples.batch(program)?, NonZero::new(epochs));
            store_if_wanted(
                loss,
                training.fit(program, data, epochs, NonZero::new(batch_size)).map_err(failed)?,
            );
            Ok(())
        })
    })
}

/// Measures the model on these samples. `measure` is "loss", or a metric that the job lists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_evaluate(
    model: *const Model,
    inputs: *const Array,
    input_count: usize,
    targets: *const Array,
    output_count: usize,
    measure: *const c_char,
    value: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let samples = unsafe { Samples::new((inputs, input_count), (targets, output_count)) }?;
        // SAFETY: the caller vouches for the text.
        let (measure, value) = (unsafe { text(measure, "measure") }?, non_null(value, "value")?);
        MODELS.get(model)?.read(|State { program, training, .. }| {
            *value = training.measure(program, samples.batch(program)?, measure).map_err(failed)?;
            Ok(())
        })
    })
}

/// Takes one step of the optimiser along the caller's gradient, such as a sum of the
/// `parameter_gradient`s of `tritonia_vjp` over the steps of an adjoint, or over MPI ranks.
///
/// Running statistics move too, towards the batches of those calls that were not made in
/// `TRITONIA_INFERENCE`. A model with dropout needs `tritonia_model_set_mode` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_apply_gradient(
    model: *mut Model,
    gradient: *const Array,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the array.
        let gradient = unsafe { view(gradient, "gradient") }?;
        let model = MODELS.get(model)?;
        model.change_weights(|state| {
            let only_sets_statistics = model.statistic_updates.move_anything() && state.awaits_statistics();
            let State { program, training, mode, .. } = state;
            let gradient = flat_vector(program, gradient, "the gradient")?;
            ensure!(
                *mode != Mode::Unstated || !job::draws_at_random(program), Argument: "the model has dropout, which its predictions and their gradients have left out: \
                 set the training mode for the steps, and the inference mode after them \
                 (`set_training_mode` and `set_inference_mode`, or `tritonia_model_set_mode` in C)"
            );
            let mut changed = model.statistic_updates.applied_to(program)?;
            if only_sets_statistics {
                // This gradient is of a model without normalisation, and so can be large enough to
                // stall Adam for thousands of steps. It is only checked.
                training.copy(program)?.apply(&mut changed.clone(), &gradient)?;
            } else {
                training.apply(&mut changed, &gradient)?;
            }
            *program = changed;
            Ok(())
        })
    })
}

/// Writes the weights and the optimiser's state, for a run that is to be restarted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_save_checkpoint(
    model: *const Model,
    path: *const c_char,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let path = unsafe { text(path, "path") }?;
        MODELS.get(model)?.read(|state| state.training.checkpoint(&state.program).save(path))
    })
}

/// Reads a checkpoint into a model that was set up as the saved one was. Training then goes on
/// bit for bit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_restore_checkpoint(
    model: *mut Model,
    path: *const c_char,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let path = unsafe { text(path, "path") }?;
        MODELS.get(model)?.change_weights(|State { program, training, .. }| {
            training.restore(program, path.as_ref()).map_err(failed)
        })
    })
}
