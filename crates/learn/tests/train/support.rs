//! Stored cases, small models and comparisons.

use serde_json::Value;
use tritonia::data::Arrays;
use tritonia::nn::{Linear, Module};
use tritonia::optim::{Optimiser, Sgd};
use tritonia::train::{Callback, Progress};
use tritonia::{DType, Result, Rng, Tensor};

pub use crate::checks::{assert_fails, values};

/// One part of what `scripts/training_cases.py` writes.
pub fn pytorch(part: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("cases/pytorch.json")).unwrap()[part].take()
}

pub fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

pub fn tensor(stored: &Value) -> Tensor {
    let shape: Vec<usize> = serde_json::from_value(stored["shape"].clone()).unwrap();
    let dtype = stored["dtype"].as_str().unwrap().parse().unwrap();
    Tensor::new(&numbers(&stored["values"]), shape).unwrap().cast(dtype)
}

#[track_caller]
pub fn assert_close(what: &str, found: &[f64], wanted: &[f64]) {
    crate::checks::assert_within(what, found, wanted, 1e-11);
}

/// The values of all parameters, of any role.
pub fn state(model: &impl Module) -> Vec<f64> {
    let mut all = Vec::new();
    model.visit(&mut |_, param| all.extend(values(param.value())));
    all
}

pub fn linear(inputs: usize, outputs: usize) -> Linear {
    Linear::new(inputs, outputs, DType::F64, &mut Rng::new(1)).unwrap()
}

pub fn sgd(rate: f64) -> Optimiser {
    Optimiser::new(Sgd::new(), rate)
}

/// Inputs `[samples, 3]`, and targets `[samples, 2]` that are a smooth function of them.
pub fn points(samples: usize, seed: u64) -> (Tensor, Tensor) {
    let x = Rng::new(seed).normal([samples, 3], DType::F64);
    let y = x.slice(1, 0..2).sin() + x.slice(1, 2..);
    (x, y)
}

pub fn regression(samples: usize, seed: u64) -> Arrays {
    let (x, y) = points(samples, seed);
    Arrays::new([x], [y]).unwrap()
}

/// A closure as a callback after each step, rather than each epoch.
pub struct AfterStep<F>(pub F);

impl<F: FnMut(&mut Progress) -> Result<()> + Send> Callback for AfterStep<F> {
    fn after_step(&mut self, progress: &mut Progress) -> Result<()> {
        self.0(progress)
    }
}

pub fn stop_after(step: u64) -> impl Callback {
    AfterStep(move |progress: &mut Progress| {
        if progress.step() == step {
            progress.stop();
        }
        Ok(())
    })
}
