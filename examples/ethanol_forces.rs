//! Fits a potential to the energies and forces of 1000 frames of ethanol, and tests it on 1000 more:
//! `cargo run --release --example ethanol_forces -- --data DIR --out DIR`.
//!
//! DIR holds `ethanol_train.xyz` and `ethanol_test.xyz`, in eV and angstrom. They are `train.xyz`
//! and `test_MD.xyz` of `dataset_ethanol` at <https://github.com/davkovacs/BOTNet-datasets>, from
//! the revised MD17 of Christensen and von Lilienfeld (2020).

mod support;

use tritonia::data::Dataset;
use tritonia::formats::{ReadOptions, read_array};
use tritonia::optim::{Cosine, Optimiser, Soap, WarmUp};
use tritonia::physics::atoms::{Labels, Mace, Objective, Potential};
use tritonia::{DType, Result, Rng, loss};

const EPOCHS: usize = 300;
const BATCH_SIZE: usize = 10;

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let labels = Labels::new().energy("energy").forces("forces");
    let training = labels.read(run.data("ethanol_train.xyz")?)?;

    let mut potential = Potential::new(&Mace::new(5.0), &training, DType::F32, &mut Rng::new(0))?;
    let training = potential.dataset(training)?;
    let test_file = run.data("ethanol_test.xyz")?;
    let test = potential.dataset(labels.read(&test_file)?)?;

    let steps = EPOCHS * training.len().div_ceil(BATCH_SIZE);
    let optimiser = Optimiser::new(Soap::new(), 0.04)
        .decoupled_decay(0.0025)
        .schedule(Cosine::new(steps as u64))
        .schedule(WarmUp::new(200));
    // Nearly the absolute error, but smooth at 0.
    let huber = loss::Huber::new(0.005);
    let objective = Objective::new().energy(1.0, huber).forces(1.0, huber);
    let mut trainer = objective.trainer(optimiser).epochs(EPOCHS).batch_size(BATCH_SIZE);
    trainer.fit(&mut potential, &training)?;

    let errors = trainer.evaluate(&potential, &test)?;
    let error = |name| errors.get(name).unwrap_or(f64::NAN);
    let true_forces = read_array(&test_file, &ReadOptions::new().array("forces"))?;
    run.report(&[
        ("test_force_mae", error("force_mae")),
        ("test_energy_mae", error("energy_mae")),
        ("zero_force_baseline_mae", true_forces.abs().mean().item()?),
    ])
}
