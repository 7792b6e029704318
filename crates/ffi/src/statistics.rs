//! Running statistics, such as batch norm's, where the caller's own gradients train the model.
//!
//! Each `vjp` by the parameters also finds the update that its batch would make to the statistics.
//! Updates are held back until the parameters change, so that all calls of one step see one model.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tritonia::nn::{Context, Model, Module, Param, Role};
use tritonia::{DType, Program, Result, Tensor, compile};
use tritonia_core::internal::elements;

use crate::mode::Mode;
use crate::model::State;

fn is_statistic(param: &Param) -> bool {
    param.role() == Role::Buffer && param.value().dtype().is_float()
}

fn statistics(program: &Program) -> impl Iterator<Item = &Param> {
    program.state().map(|(_, param)| param).filter(|param| is_statistic(param))
}

/// Whether the running statistics still have their initial values, 0 and 1.
pub fn are_unset(program: &Program) -> bool {
    fn is_all<T: tritonia::Element + PartialEq>(param: &Param, firsts: [T; 2]) -> bool {
        let is_first = |values: &[T]| firsts.iter().any(|it| values.iter().all(|x| x == it));
        elements(param.value()).is_ok_and(is_first)
    }
    statistics(program).all(|param| is_all(param, [0f32, 1.0]) || is_all(param, [0f64, 1.0]))
}

/// The running statistics as one f64 vector, with any updates in `cx`.
fn latest(program: &Program, cx: &Context) -> Tensor {
    let flat = |param| cx.latest(param).cast(DType::F64).flatten(0);
    Tensor::concat(&statistics(program).map(flat).collect::<Vec<_>>(), 0)
}

/// What training on `inputs` would add to the statistics, as one f64 vector, if it changes any.
pub fn statistic_update(state: &State, inputs: &[Tensor]) -> Result<Option<Tensor>> {
    let (program, mut cx) = (&state.program, state.training.context());
    if state.mode == Mode::Inference || statistics(program).next().is_none() {
        return Ok(None);
    }
    let before = latest(program, &cx);
    program.call(inputs, &mut cx)?;
    if cx.updates(program).iter().next().is_none() {
        return Ok(None);
    }
    let statistic_update = latest(program, &cx) - &before;
    if !state.awaits_statistics() {
        return Ok(Some(statistic_update));
    }
    let whole_way = of_batch(state, inputs)? - before;
    Ok(Some(statistic_update.equal(0).select(&statistic_update, whole_way)))
}

/// The batch's own statistics `s`. A program does not expose its momenta `m`, so they are solved
/// for: from 0, one pass leaves `m s`, and a second `m s (2 - m)`.
fn of_batch(state: &State, inputs: &[Tensor]) -> Result<Tensor> {
    let mut program = state.program.clone();
    program.visit_mut(&mut |_, param| {
        if is_statistic(param) {
            param.set(param.value().zeros_like());
        }
    });
    let mut pass = || -> Result<Tensor> {
        let mut cx = state.training.context();
        program.call(inputs, &mut cx)?;
        let values = latest(&program, &cx);
        cx.updates(&program).apply(&mut program)?;
        Ok(values)
    };
    let (once, twice) = (pass()?, pass()?);
    Ok(once.equal(0).select(&once, &once / (2.0 - twice / &once)))
}

/// The updates that have been held back since the weights last changed.
#[derive(Default)]
pub struct StatisticUpdates(Mutex<Sums>);

#[derive(Clone, Default)]
struct Sums {
    /// The sum of the updates, each times its number of samples.
    weighted: Vec<f64>,
    samples: f64,
}

impl Clone for StatisticUpdates {
    fn clone(&self) -> Self {
        Self(self.sums().clone().into())
    }
}

impl StatisticUpdates {
    fn sums(&self) -> MutexGuard<'_, Sums> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, statistic_update: &[f64], samples: usize) {
        // The caller sees NaN in that gradient, and may go on without it.
        if !statistic_update.iter().all(|change| change.is_finite()) {
            return;
        }
        let (mut sums, samples) = (self.sums(), samples as f64);
        sums.weighted.resize(statistic_update.len(), 0.0);
        sums.weighted
            .iter_mut()
            .zip(statistic_update)
            .for_each(|(sum, change)| *sum += samples * change);
        sums.samples += samples;
    }

    pub fn move_anything(&self) -> bool {
        self.sums().weighted.iter().any(|&sum| sum != 0.0)
    }

    pub fn clear(&self) {
        let mut sums = self.sums();
        sums.weighted.clear();
        sums.samples = 0.0;
    }

    /// `program` with the mean update applied to its statistics.
    pub fn applied_to(&self, program: &Program) -> Result<Program> {
        let (sums, mut moved) = (self.sums(), program.clone());
        if sums.samples == 0.0 {
            return Ok(moved);
        }
        let mut means = sums.weighted.iter().map(|sum| sum / sums.samples);
        let values = statistics(program).map(|param| {
            let (old, shape) = (param.value(), param.value().shape());
            let change: Vec<_> = means.by_ref().take(shape.iter().product()).collect();
            let change = Tensor::new(&change, shape)?;
            compile(|| Ok((old.cast(DType::F64) + &change).cast(old.dtype())))
        });
        let mut values = values.collect::<Result<Vec<_>>>()?.into_iter();
        moved.visit_mut(&mut |_, param| {
            if is_statistic(param) {
                param.set(values.next().expect("a clone has the same statistics"));
            }
        });
        Ok(moved)
    }
}
