//! An operator learns one time step of the heat equation, with gradients through its own rollouts.
//!
//! It is tested on new initial states, for twice as many steps as it was trained on.

mod support;

use std::f64::consts::PI;

use tritonia::loss::mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{Activation, Blueprint, Context, Forward, GridOperator, Sequential, rollout};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::{DType, Result, Rng, Tensor};

const POINTS: usize = 32;
const MODES: usize = 5;
const DIFFUSIVITY: f64 = 0.01;
const TIME_STEP: f64 = 0.1;
const TRAINING_STEPS: usize = 10;
const TEST_STEPS: usize = 20;
const UPDATES: u64 = 1500;

/// Exact solutions on `[0, 1]` with both ends held at 0, from random sums of sines. Gives the first
/// states, `[samples, POINTS]`, and those after each step, `[samples, steps, POINTS]`.
fn solutions(samples: usize, steps: usize, rng: &mut Rng) -> (Tensor, Tensor) {
    let wave_numbers = (Tensor::arange(MODES, DType::F32) + 1) * PI;
    let sines = wave_numbers.outer(&Tensor::linspace(0.0, 1.0, POINTS, DType::F32)).sin();
    let times = Tensor::arange(steps + 1, DType::F32) * TIME_STEP;
    let decay = (-DIFFUSIVITY * times.outer(&wave_numbers.square())).exp();
    let u = (rng.uniform([samples, 1, MODES], -1.0, 1.0, DType::F32) * decay).matmul(&sines);
    (u.at(1, 0), u.slice(1, 1..))
}

/// The states after each step, `[samples, steps, POINTS]`, where `rate` gives the time derivative.
fn evolve(rate: &Sequential, first: &Tensor, steps: usize, cx: &mut Context) -> Result<Tensor> {
    let (_, states) = rollout(steps, first, cx, |u, _, cx| {
        let next = u + TIME_STEP * rate.forward(u, cx)?;
        Ok((next.clone(), next))
    })?;
    Ok(states.swap_axes(0, 1))
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let mut rng = Rng::new(0);
    let (first, later) = solutions(128, TRAINING_STEPS, &mut rng);
    let (test_first, test_later) = solutions(50, TEST_STEPS, &mut rng);

    let mut rate = Sequential::blueprint()
        .then(GridOperator::learned_exponentials(POINTS, 8))
        .then(Activation::Gelu)
        .then(GridOperator::learned_exponentials(POINTS, 8))
        .build(first.shape(), DType::F32, &mut rng)?;

    let mut optimiser = Optimiser::new(Adam::new(), 0.005).schedule(Cosine::new(UPDATES));
    for _ in 0..UPDATES {
        optimiser
            .step(&mut rate, |rate, cx| mse(&evolve(rate, &first, TRAINING_STEPS, cx)?, &later))?;
    }

    let predicted = evolve(&rate, &test_first, TEST_STEPS, &mut Context::inference())?;
    run.report(&[
        ("test_rmse", Rmse.measure(&predicted, &test_later)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&later.mean_over(1), &test_later)?),
    ])
}
