//! A graph of layers with three inputs: a spectrum, and two numbers that join it later.
//!
//! The target is what a detector reads behind an absorbing film: the mean over wavelengths of
//! `exp(-thickness * absorption)`, plus a background.

mod support;

use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{
    Activation, Blueprint, Context, Conv, Example, Flatten, Linear, Merge, Model, Network, Pool,
    Sequential,
};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng, Tensor, Window};

const EPOCHS: usize = 40;

/// Spectra `[samples, 1, 32]` with one line each, thicknesses and backgrounds; and the readings.
fn films(samples: usize, rng: &mut Rng) -> ([Tensor; 3], Tensor) {
    let mut draw = |low, high| rng.uniform([samples, 1], low, high, DType::F32);
    let wavelengths = Tensor::linspace(0.0, 1.0, 32, DType::F32);
    let line = (-((wavelengths - draw(0.2, 0.8)) / draw(0.05, 0.3)).square()).exp();
    let (absorption, thickness, background) =
        (line * draw(0.5, 3.0), draw(0.1, 2.0), draw(0.0, 0.2));
    let transmitted = (-(&thickness * &absorption)).exp().mean_over(1).unsqueeze(1);
    let reading = transmitted + &background;
    ([absorption.unsqueeze(1), thickness, background], reading)
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let mut rng = Rng::new(0);
    let (inputs, readings) = films(2000, &mut rng);
    let (test_inputs, test_readings) = films(500, &mut rng);

    let encoder = Sequential::blueprint()
        .then(Conv::blueprint(16, [3]))
        .then(Activation::Tanh)
        .then(Pool::Average(Window::global()))
        .then(Flatten);
    let head = Sequential::blueprint()
        .then(Linear::blueprint(32))
        .then(Activation::Gelu)
        .then(Linear::blueprint(1));
    let examples = inputs.each_ref().map(Example::from);
    let mut model = Network::blueprint(["absorption", "thickness", "background"])
        .layer("features", encoder, ["absorption"])
        .layer("joined", Merge::Concat(1), ["features", "thickness"])
        .layer("transmitted", head, ["joined"])
        .layer("reading", Merge::Add, ["transmitted", "background"])
        .build_for(&examples, DType::F32, &mut rng)?;
    println!("{}\n", model.summary(&examples)?);

    let training = Arrays::new(inputs, [readings.clone()])?;
    let optimiser = Optimiser::new(Adam::new(), 0.01).epoch_schedule(Cosine::new(EPOCHS as u64));
    Trainer::new(Mse, optimiser).epochs(EPOCHS).fit(&mut model, &training)?;

    let outputs = model.call(&test_inputs, &mut Context::inference())?;
    run.report(&[
        ("test_rmse", Rmse.measure(&outputs[0], &test_readings)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&readings, &test_readings)?),
    ])
}
