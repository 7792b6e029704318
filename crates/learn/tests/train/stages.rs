//! Line searches on models, and runs in stages.

use tritonia::data::Arrays;
use tritonia::loss::{Mse, mse};
use tritonia::nn::{Activation, Blueprint, Dropout, Forward, Linear, Module, Sequential};
use tritonia::optim::{Adam, ClipNorm, Optimiser, QuasiNewton};
use tritonia::train::{EarlyStopping, Ending, InverseDesign, Progress, Trainer};
use tritonia::{DType, Result, Rng, Tensor};

use crate::line_search::methods;
use crate::support::{assert_close, assert_fails, linear, points, regression, sgd, state, values};

fn network(dropout: f64) -> Result<Sequential> {
    let hidden = Sequential::blueprint().then(Linear::blueprint(5)).then(Activation::Tanh);
    let layers = hidden.then(Dropout::new(dropout)?).then(Linear::blueprint(2));
    layers.build([1, 3], DType::F64, &mut Rng::new(2))
}

#[test]
fn a_loop_by_hand_recovers_a_linear_map() -> Result<()> {
    for (dtype, tolerance) in [(DType::F64, 1e-12), (DType::F32, 1e-5)] {
        let x = points(20, 0).0.cast(dtype);
        let y = x.matmul(&Tensor::matrix(&[[2.0], [-1.0], [0.5]]).cast(dtype)) + 3.0;
        for method in methods() {
            let (mut model, mut optimiser) = (linear(3, 1), Optimiser::from(method));
            model.set_dtype(dtype)?;
            let mut calls = 0;
            while optimiser.stall().is_none() {
                optimiser.step(&mut model, |model, cx| {
                    calls += 1;
                    mse(&model.forward(&x, cx)?, &y)
                })?;
                assert!(optimiser.steps() != 6 || calls < 12, "{calls} calls in 6 steps");
            }
            let errors = state(&model).into_iter().zip([2.0, -1.0, 0.5, 3.0]).map(|(a, b)| a - b);
            assert!(errors.map(f64::abs).all(|error| error < tolerance), "{optimiser:?}");
        }
    }
    Ok(())
}

#[test]
fn the_trainer_searches_on_all_the_data_in_any_batches() -> Result<()> {
    let (x, y) = points(23, 0);
    for dropout in [0.0, 0.2] {
        let (mut by_hand, mut optimiser) =
            (network(dropout)?, Optimiser::from(QuasiNewton::bfgs()));
        let mut step =
            |_| optimiser.step(&mut by_hand, |model, cx| mse(&model.forward(&x, cx)?, &y));
        let losses = (0..6).map(&mut step).collect::<Result<Vec<_>>>()?;
        for batch_size in [5, 100] {
            let mut model = network(dropout)?;
            let mut trainer =
                Trainer::new(Mse, QuasiNewton::bfgs()).epochs(6).batch_size(batch_size);
            let outcome = trainer.fit(&mut model, &regression(23, 0))?;
            assert_close("weights", &state(&model), &state(&by_hand));
            assert_close("losses", outcome.history().column("loss").unwrap(), &losses);
        }
    }
    Ok(())
}

#[test]
fn stages_resume_bit_for_bit_from_any_epoch() -> Result<()> {
    let (data, folder) = (regression(12, 0), tempfile::tempdir()?);
    let trainer = || {
        let first = Trainer::new(Mse, Optimiser::new(Adam::new(), 0.01)).epochs(2).batch_size(8);
        methods().into_iter().fold(first, |trainer, method| trainer.stage(method, 4))
    };
    let mut whole = network(0.0)?;
    let expected = trainer().fit(&mut whole, &data)?;
    assert_eq!((expected.history().len(), expected.steps()), (14, 16));
    for epochs in 1..=14 {
        let mut model = network(0.0)?;
        let stop = |progress: &mut Progress| {
            progress.stop();
            Ok(())
        };
        let mut one_epoch =
            trainer().checkpoint(folder.path().join("last")).resume(true).callback(stop);
        let outcome = one_epoch.fit(&mut model, &data)?;
        assert_eq!(outcome.history().len(), epochs);
        if outcome.ending() == Ending::Completed {
            assert_eq!(state(&model), state(&whole));
            assert_eq!(outcome.history().column("step"), expected.history().column("step"));
        }
        assert_eq!(outcome.ending() == Ending::Completed, epochs == 14);
    }
    let mut shorter =
        Trainer::new(Mse, sgd(0.1)).batch_size(8).checkpoint(folder.path().join("last"));
    shorter = shorter.resume(true);
    assert_fails(shorter.fit(&mut whole, &data), "has reached stage 4");
    Ok(())
}

#[test]
fn a_stall_or_lost_patience_ends_only_its_stage() -> Result<()> {
    let x = points(10, 0).0;
    let data = Arrays::new([x.clone()], [x.slice(1, ..1)])?;
    let mut trainer = (Trainer::new(Mse, sgd(0.0)).epochs(100).shuffle(false))
        .early_stopping(EarlyStopping::new(3))
        .stage(QuasiNewton::lbfgs(5), 1000);
    let outcome = trainer.fit(&mut linear(3, 1), &data)?;
    let losses = outcome.history().column("loss").unwrap();
    assert!(losses[3] == losses[0] && losses[4] < losses[3] && losses[losses.len() - 1] < 1e-25);
    assert!(outcome.ending() == Ending::Stalled && trainer.optimiser().stall().is_some());
    Ok(())
}

#[test]
fn a_stage_that_cannot_run_is_refused_before_the_first() {
    let clipped = Optimiser::from(QuasiNewton::lbfgs(5)).clip(ClipNorm::new(1.0));
    for (optimiser, words) in [(QuasiNewton::bfgs().into(), "use L-BFGS"), (clipped, "no clip")] {
        let mut trainer = Trainer::new(Mse, sgd(0.1)).stage(optimiser, 1);
        assert_fails(trainer.fit(&mut linear(3, 3000), &regression(4, 0)), words);
        assert_eq!(trainer.optimiser().steps(), 0);
    }
}

#[test]
fn inverse_design_takes_a_line_search_without_bounds() -> Result<()> {
    let (start, target) = (Tensor::vector(&[0.0, 0.0]), Tensor::vector(&[0.5, -0.9]));
    let search = || InverseDesign::new(QuasiNewton::bfgs(), 500);
    let design = search().run(&Activation::Tanh, &start, &target, &Mse)?;
    assert_close("input", &values(design.input()), &[0.5f64.atanh(), -(0.9f64.atanh())]);
    assert_close("first loss", &design.losses()[..1], &[0.53]);
    let bounded = search().bounds(start.clone(), target.abs());
    assert_fails(bounded.run(&Activation::Tanh, &start, &target, &Mse), "bounds");
    Ok(())
}
