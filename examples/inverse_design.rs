//! Inverse design: learn how a projectile flies, then find the launches that give wanted flights.
//!
//! The search sees only the network. Its designs are judged by the true equations.

mod support;

use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{Activation, Blueprint, Linear, Sequential};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::{InverseDesign, Trainer};
use tritonia::{DType, Result, Rng, Tensor};

const EPOCHS: usize = 150;
const SEARCH_STEPS: usize = 500;

/// Rows of range and height for rows of speed and angle, where gravity is 1.
fn flight(launch: &Tensor) -> Tensor {
    let (speed, angle) = (launch.at(1, 0), launch.at(1, 1));
    let (forward, upward) = (&speed * angle.cos(), &speed * angle.sin());
    Tensor::stack(&[2.0 * forward * &upward, upward.square() / 2.0], 1)
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let mut rng = Rng::new(0);
    let (low, high) = (Tensor::vector(&[0.5, 0.2]), Tensor::vector(&[1.5, 1.2]));
    let mut draw = |count| &low + (&high - &low) * rng.uniform([count, 2], 0.0, 1.0, DType::F64);
    let (launches, wanted) = (draw(512), flight(&draw(100)));
    let flights = flight(&launches);

    let mut model = Sequential::blueprint()
        .then(Linear::blueprint(32))
        .then(Activation::Gelu)
        .then(Linear::blueprint(32))
        .then(Activation::Gelu)
        .then(Linear::blueprint(2))
        .build(launches.shape(), DType::F64, &mut rng)?;
    let training = Arrays::new([launches], [flights.clone()])?;
    let optimiser = Optimiser::new(Adam::new(), 0.01).epoch_schedule(Cosine::new(EPOCHS as u64));
    Trainer::new(Mse, optimiser).epochs(EPOCHS).fit(&mut model, &training)?;

    // Each row is a search of its own. The bounds keep it where the network has seen data.
    let start = ((&low + &high) / 2.0).broadcast_to(wanted.dims());
    let optimiser = Optimiser::new(Adam::new(), 0.05).schedule(Cosine::new(SEARCH_STEPS as u64));
    let search = InverseDesign::new(optimiser, SEARCH_STEPS).bounds(low, high);
    let design = search.run(&model, &start, &wanted, &Mse)?;

    let (first, reached) = (design.input().at(0, 0), flight(design.input()));
    println!(
        "for {:.3}, launch at {first:.3}, which gives {:.3}",
        wanted.at(0, 0),
        reached.at(0, 0)
    );
    run.report(&[
        ("test_rmse", Rmse.measure(&reached, &wanted)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&flights, &wanted)?),
    ])
}
