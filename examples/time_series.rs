//! A GRU forecasts the chaotic series of Mackey and Glass (1977) from a window of its past.

mod support;

use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{Blueprint, Context, Forward, Linear, Recurrent, Sequential};
use tritonia::optim::{Adam, ClipNorm, Cosine, Optimiser};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng, Tensor};

const WINDOW: usize = 24;
/// How many steps after a window's end the forecast is for.
const HORIZON: usize = 12;
const EPOCHS: usize = 30;

/// `x' = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x`, by Euler steps of 1.
fn mackey_glass(length: usize) -> Tensor {
    const DELAY: usize = 17;
    let mut x = vec![1.2f32; DELAY + 1];
    for t in DELAY..DELAY + length - 1 {
        let delayed = x[t - DELAY];
        x.push(0.9 * x[t] + 0.2 * delayed / (1.0 + delayed.powi(10)));
    }
    Tensor::vector(&x[DELAY..])
}

/// Every window of a series, `[windows, WINDOW, 1]`, and the value to forecast from each.
fn windows(series: &Tensor) -> (Tensor, Tensor) {
    let reach = WINDOW - 1 + HORIZON;
    let starts = Tensor::arange(series.dim(0) - reach, DType::I64).unsqueeze(1);
    let past = series.take(0, &(&starts + Tensor::arange(WINDOW, DType::I64)));
    (past.unsqueeze(2), series.take(0, &(starts + reach as i64)))
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    // Windows overlap, so a random split would leak. Cut the series in time first.
    let series = mackey_glass(3000);
    let (past, future) = windows(&series.slice(0, ..2000));
    let (test_past, test_future) = windows(&series.slice(0, 2000..));

    let mut model = Sequential::blueprint()
        .then(Recurrent::gru(32).last_only(true))
        .then(Linear::blueprint(1))
        .build(past.shape(), DType::F32, &mut Rng::new(0))?;

    let training = Arrays::new([past], [future.clone()])?;
    let optimiser = Optimiser::new(Adam::new(), 0.01)
        .clip(ClipNorm::new(1.0))
        .epoch_schedule(Cosine::new(EPOCHS as u64));
    Trainer::new(Mse, optimiser).epochs(EPOCHS).fit(&mut model, &training)?;

    let forecast = model.forward(&test_past, &mut Context::inference())?;
    run.report(&[
        ("test_rmse", Rmse.measure(&forecast, &test_future)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&future, &test_future)?),
    ])
}
