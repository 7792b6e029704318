//! The smallest whole program: a dense network learns `sin x` from random points.

mod support;

use std::f64::consts::TAU;

use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{Activation, Blueprint, Context, Forward, Linear, Sequential};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng};

const EPOCHS: usize = 300;

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let mut rng = Rng::new(0);
    let x = rng.uniform([256, 1], 0.0, TAU, DType::F64);
    let test_x = rng.uniform([100, 1], 0.0, TAU, DType::F64);
    let (y, test_y) = (x.sin(), test_x.sin());

    let mut model = Sequential::blueprint()
        .then(Linear::blueprint(16))
        .then(Activation::Tanh)
        .then(Linear::blueprint(16))
        .then(Activation::Tanh)
        .then(Linear::blueprint(1))
        .build(x.shape(), DType::F64, &mut rng)?;

    let optimiser = Optimiser::new(Adam::new(), 0.01).epoch_schedule(Cosine::new(EPOCHS as u64));
    Trainer::new(Mse, optimiser).epochs(EPOCHS).fit(&mut model, &Arrays::new([x], [y.clone()])?)?;

    let predicted = model.forward(&test_x, &mut Context::inference())?;
    run.report(&[
        ("test_rmse", Rmse.measure(&predicted, &test_y)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&y, &test_y)?),
    ])
}
