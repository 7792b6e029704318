//! Learns Darcy flow on 16 x 16 grids with a Fourier neural operator, and tests it on 32 x 32 too:
//! `cargo run --release --example darcy_fno -- --data DIR --out DIR`.
//!
//! DIR holds `darcy_train_16.npz`, `darcy_test_16.npz` and `darcy_test_32.npz`, each with the
//! coefficient `x` and the solution `y`. They are the small Darcy set of
//! <https://github.com/neuraloperator/neuraloperator>, saved as NumPy arrays.

mod support;

use tritonia::data::Arrays;
use tritonia::formats::{ReadOptions, read_array};
use tritonia::nn::{Blueprint, Fno, Module};
use tritonia::optim::{Adam, Cosine, Optimiser, WarmUp};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng, Tensor, loss};

const EPOCHS: usize = 30;
const BATCH: usize = 16;

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let read = |file: &str| -> Result<[Tensor; 2]> {
        let array =
            |name| read_array(run.data(file)?, &ReadOptions::new().array(name).dtype(DType::F32));
        Ok([2.0 * array("x")? - 1.0, array("y")?])
    };
    // The equation treats its two axes alike, so each sample's transpose is one too.
    let [x, y] = read("darcy_train_16.npz")?.map(|all| Tensor::concat([&all, &all.transpose()], 0));

    let fno = Fno::blueprint(1, [6, 6]).width(24).projection(64);
    let mut model = fno.build(x.shape(), DType::F32, &mut Rng::new(0))?;
    let steps = (EPOCHS * x.shape()[0].div_ceil(BATCH)) as u64;
    let optimiser = (Optimiser::new(Adam::new(), 5e-3).decoupled_decay(0.1))
        .schedule(WarmUp::new(steps / 20))
        .schedule(Cosine::new(steps));
    let mut trainer = Trainer::new(loss::RelativeL2, optimiser).epochs(EPOCHS).batch_size(BATCH);
    let outcome = trainer.fit(&mut model, &Arrays::new([x], [y])?)?;

    let error = |file| -> Result<f64> {
        let [x, y] = read(file)?;
        Ok(trainer.evaluate(&model, &Arrays::new([x], [y])?)?.loss())
    };
    run.report(&[
        ("parameters", model.parameter_count() as f64),
        ("train_relative_l2", outcome.history().last("loss").unwrap_or(f64::NAN)),
        ("test_relative_l2", error("darcy_test_16.npz")?),
        ("test_relative_l2_32", error("darcy_test_32.npz")?),
    ])
}
