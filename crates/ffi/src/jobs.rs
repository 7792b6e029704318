//! Whole jobs, as the command runs them.

use std::ffi::c_char;

use tritonia::job::{Job, Report, Runner, Training, Value};
use tritonia::{Error, Result};
use tritonia_core::{bail, ensure};

use crate::array::{Array, optional_view, view, views};
use crate::call::{Status, failed, guarded, list, non_null, store_if_wanted, text};
use crate::model::{MODELS, Model, State};
use crate::signature::input_tensors;

fn usable(report: Report) -> Result<Report> {
    if report.ending().is_usable() {
        return Ok(report);
    }
    let metrics = report.metrics();
    let words = ["ending", "divergence", "stall"].into_iter().filter_map(|name| metrics.text(name));
    let words: Vec<_> = words.chain(report.notes().iter().map(String::as_str)).collect();
    Err(Error::new(format_args!("the run is {}", words.join(": "))))
}

/// Runs any job on the threads that the command would have, and gives its model. `job` is the text
/// of a job file, or its path if that ends in `.toml`. `*model` is null on failure.
///
/// Each of `count` keys, such as "data.inputs", is set to its array. One whose array is `{0}` is a
/// "KEY=VALUE", as `--set` takes it. `folder`, which may be null,
/// gets the run's files in place of those of an earlier run, if `overwrite` is not 0. A run that is
/// stopped, diverges or does not converge is `TRITONIA_FAILED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_run_job(
    job: *const c_char,
    keys: *const *const c_char,
    arrays: *const Array,
    count: usize,
    folder: *const c_char,
    overwrite: i32,
    model: Option<&mut *mut Model>,
) -> Status {
    MODELS.create_on_all_threads(model, "model", || {
        // SAFETY: the caller vouches for the text and the lists.
        let (job, keys, arrays) = unsafe {
            (text(job, "job")?, list(keys, count, "keys")?, list(arrays, count, "arrays")?)
        };
        let is_path = job.ends_with(".toml") && !job.contains('\n');
        let mut job =
            if is_path { Job::from_file(job) } else { Job::from_text(job) }.map_err(failed)?;
        for (&key, array) in keys.iter().zip(arrays) {
            // SAFETY: the caller vouches for each key and array.
            match unsafe { (text(key, "keys")?, optional_view(array, "arrays")?) } {
                (key, Some(array)) => job.set(key, array.copied()?)?,
                (setting, None) => job.set_from_text(setting).map_err(failed)?,
            }
        }
        let mut runner = Runner::new();
        if !folder.is_null() {
            // SAFETY: the caller vouches for the text.
            runner = runner.folder(unsafe { text(folder, "folder") }?).overwrite(overwrite != 0);
        }
        let report = runner.run(&job).and_then(usable).map_err(failed)?;
        let (program, metrics) = (report.model().clone(), Some(report.metrics().clone()));
        let training = Training::read("", &program).map_err(failed)?;
        Ok(Model::new(State { metrics, ..State::new(program, training) }))
    })
}

/// A number from the `metrics.json` of the job that has made the model, such as "test_loss".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_job_metric(
    model: *const Model,
    name: *const c_char,
    value: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let (name, value) = (unsafe { text(name, "name") }?, non_null(value, "value")?);
        MODELS.get(model)?.read(|State { metrics, .. }| {
            let Some(metrics) = metrics else { bail!(Argument: "no job has made this model") };
            let names = metrics.iter().map(|it| it.0).filter(|own| metrics.get(own).is_some());
            let Some(found) = metrics.get(name) else {
                bail!(
                    "the job has measured {}, but not `{name}`",
                    Vec::from_iter(names).join(", ")
                );
            };
            *value = found;
            Ok(())
        })
    })
}

/// Keeps the weights fixed, and moves the model's first input to bring its first output nearest to
/// `target`. That input holds the first guess, and gets the best one.
///
/// `job` has `inverse_design.steps`, and any `inverse_design.loss` and `optimiser`. The bounds
/// `lower` and `upper`, and the best `loss`, may each be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_inverse_design(
    model: *const Model,
    job: *const c_char,
    inputs: *const Array,
    input_count: usize,
    target: *const Array,
    lower: *const Array,
    upper: *const Array,
    loss: Option<&mut f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text and the arrays.
        let (job, inputs, others) = unsafe {
            let bounds = [optional_view(lower, "lower")?, optional_view(upper, "upper")?];
            let others = [Some(view(target, "target")?), bounds[0], bounds[1]];
            (text(job, "job")?, views(inputs, input_count, "inputs")?, others)
        };
        MODELS.get(model)?.read(|State { program, .. }| {
            let (mut job, mut fixed) = (Job::from_text(job)?, input_tensors(program, inputs)?);
            ensure!(!fixed.is_empty(), Argument: "the model has no input to design");
            job.set("model.file", program.clone())?;
            job.set("inverse_design.start", fixed.remove(0))?;
            if !fixed.is_empty() {
                job.set(
                    "inverse_design.fixed_inputs",
                    Value::List(fixed.into_iter().map(Value::from).collect()),
                )?;
            }
            for (key, array) in ["target", "lower", "upper"].into_iter().zip(others) {
                let Some(array) = array else { continue };
                job.set(&format!("inverse_design.{key}"), array.copied()?)?;
            }
            let report = job.run().and_then(usable).map_err(failed)?;
            store_if_wanted(loss, report.metrics().get("loss").unwrap_or(f64::NAN));
            inputs[0].store(report.design().expect("a design has an input"))
        })
    })
}
