//! A layer of your own, and a loop by hand with a loss on the model's derivative.
//!
//! The model learns a rippled potential from its values and its slopes at a few points.

mod support;

use tritonia::loss::mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{Blueprint, Context, Forward, Linear, Module, Param, Sequential};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::{DType, Result, Rng, Tensor, jvp};

const WIDTH: usize = 32;
const STEPS: u64 = 2000;

/// `x + sin²(a x) / a`, with a learned frequency `a` for each feature (Ziyin et al., 2020).
#[derive(Clone, Debug, Module)]
struct Snake {
    log_frequency: Param,
}

impl Snake {
    fn new(features: usize) -> Self {
        Self { log_frequency: Param::new(Tensor::zeros([features], DType::F64)) }
    }
}

// This is all that a layer needs: its derivatives, saving and export follow from it.
impl Forward for Snake {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        let frequency = self.log_frequency.value().exp();
        Ok(x + (x * &frequency).sin().square() / frequency)
    }
}

fn potential(x: &Tensor) -> Tensor {
    x.square() / 4.0 + (3.0 * x).cos() / 2.0
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let mut rng = Rng::new(0);
    let x = Tensor::linspace(-3.0, 3.0, 16, DType::F64).unsqueeze(1);
    let along = x.ones_like();
    let (values, slopes) = jvp(&x, &along, |x| Ok(potential(x)))?;

    let mut model = Sequential::blueprint()
        .then(Linear::blueprint(WIDTH))
        .then(Snake::new(WIDTH))
        .then(Linear::blueprint(1))
        .build(x.shape(), DType::F64, &mut rng)?;

    let mut optimiser = Optimiser::new(Adam::new(), 0.02).schedule(Cosine::new(STEPS));
    for step in 1..=STEPS {
        // The closure, its gradient and the update run as one compiled plan.
        let loss = optimiser.step(&mut model, |model, cx| {
            let (y, dy_dx) = jvp(&x, &along, |x| model.forward(x, cx))?;
            Ok(mse(&y, &values)? + 0.1 * mse(&dy_dx, &slopes)?)
        })?;
        if step % 500 == 0 {
            println!("step {step:>4}: loss {loss:.2e}");
        }
    }

    let test_x = rng.uniform([200, 1], -3.0, 3.0, DType::F64);
    let predicted = model.forward(&test_x, &mut Context::inference())?;
    let test_values = potential(&test_x);
    run.report(&[
        ("test_rmse", Rmse.measure(&predicted, &test_values)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&values, &test_values)?),
    ])
}
