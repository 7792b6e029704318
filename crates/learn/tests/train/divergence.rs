//! When a run has diverged, and when it has not.

use tritonia::data::Arrays;
use tritonia::loss::{self, Mse};
use tritonia::nn::{BatchNorm, Lambda, Sequential};
use tritonia::optim::{Adam, Optimiser, QuasiNewton};
use tritonia::train::{EarlyStopping, Ending, InverseDesign, Trainer};
use tritonia::{DType, Result, Tensor};

use crate::support::{assert_fails, linear, points, regression, sgd};
use crate::threads::on_ranks;

fn ending(mut trainer: Trainer) -> Result<Ending> {
    Ok(trainer.fit(&mut linear(3, 2), &regression(16, 0))?.ending())
}

#[test]
fn the_weights_that_are_kept_decide() -> Result<()> {
    let calm = || Trainer::new(Mse, sgd(0.1)).epochs(5);
    let wild = || Trainer::new(Mse, sgd(5.0)).epochs(5);
    assert_eq!(ending(wild())?, Ending::Diverged);
    assert_eq!(ending(calm().stage(sgd(1e3), 1))?, Ending::Diverged);
    assert_ne!(ending(wild().stage(QuasiNewton::lbfgs(9), 30))?, Ending::Diverged);
    let stopping = |restores| EarlyStopping::new(4).restore_best(restores);
    let spoilt = |restores| calm().stage(sgd(50.0), 9).early_stopping(stopping(restores));
    let held_out = regression(8, 1);
    assert_eq!(ending(spoilt(true).validation(&held_out))?, Ending::StoppedEarly);
    assert_eq!(ending(spoilt(false).validation(&held_out))?, Ending::Diverged);
    Ok(())
}

#[test]
fn a_single_step_may_overshoot() -> Result<()> {
    let after = |rate, steps| ending(Trainer::new(Mse, sgd(rate)).epochs(steps));
    assert_eq!([after(8.0, 1)?, after(8.0, 2)?], [Ending::Completed, Ending::Diverged]);
    assert_eq!(after(1e3, 1)?, Ending::Diverged);
    Ok(())
}

#[test]
fn a_resumed_run_remembers_where_it_began() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (rate, epochs) in [(1e3, 1), (1e-3, 9)] {
        let trainer = Trainer::new(Mse, sgd(rate)).epochs(epochs);
        let trainer = trainer.checkpoint(folder.path().join("checkpoint")).resume(true);
        assert_eq!(ending(trainer)?, Ending::Diverged);
    }
    Ok(())
}

#[test]
fn a_loss_may_be_negative() -> Result<()> {
    let shifted = |prediction: &Tensor, target: &Tensor| Ok(loss::mse(prediction, target)? - 5.0);
    for (rate, expected) in
        [(0.0, Ending::Completed), (0.3, Ending::Completed), (5.0, Ending::Diverged)]
    {
        assert_eq!(ending(Trainer::new(shifted, sgd(rate)).epochs(9))?, expected);
    }
    Ok(())
}

#[test]
fn targets_far_from_zero_hide_no_ruin() -> Result<()> {
    let (x, _) = points(16, 0);
    let shifted = |by: f64| Arrays::new([x.clone()], [x.sum_over(1) + by]);
    let data = shifted(1000.001)?;
    let mut trained = linear(3, 1);
    Trainer::new(Mse, QuasiNewton::lbfgs(9)).epochs(20).fit(&mut trained, &shifted(1000.0)?)?;
    for (rate, expected) in [(0.02, Ending::Completed), (5.0, Ending::Diverged)] {
        let (mut model, optimiser) = (trained.clone(), Optimiser::new(Adam::new(), rate));
        let mut trainer = Trainer::new(Mse, optimiser);
        assert_eq!(trainer.fit(&mut model, &data)?.ending(), expected);
        assert!(trainer.evaluate(&model, &data)?.loss() < 1e4);
    }
    Ok(())
}

#[test]
fn all_ranks_see_a_divergence() {
    for rate in [5.0, 1e30] {
        let told = on_ranks(3, |rank| {
            let mut trainer = Trainer::new(Mse, sgd(rate)).epochs(20).communicator(rank);
            Ok(match trainer.fit(&mut linear(3, 2), &regression(16, 0)) {
                Ok(outcome) => outcome.ending() == Ending::Diverged,
                Err(error) => error.to_string().starts_with("the run has diverged"),
            })
        });
        assert!(told.into_iter().all(Result::unwrap));
    }
}

#[test]
fn an_easy_first_batch_raises_no_alarm() -> Result<()> {
    let ((x, y), mut model) = (points(16, 0), linear(3, 2));
    let is_last = Tensor::arange(16, DType::I64).equal(15).unsqueeze(1);
    let y = is_last.select(1e3 * y, model.apply(&x)?);
    let mut trainer = Trainer::new(Mse, sgd(1e-3)).batch_size(1).shuffle(false).epochs(2);
    assert_eq!(trainer.fit(&mut model, &Arrays::new([x], [y])?)?.ending(), Ending::Completed);
    Ok(())
}

#[test]
fn untrained_running_statistics_hide_nothing() -> Result<()> {
    let (x, y) = points(16, 0);
    let data = Arrays::new([1e6 * x], [y])?;
    for (rate, expected) in [(0.01, Ending::Completed), (1.0, Ending::Diverged)] {
        let mut model = Sequential::new().then(BatchNorm::new(3, DType::F64)?).then(linear(3, 2));
        let mut trainer = Trainer::new(Mse, sgd(0.0)).epochs(60).stage(sgd(rate * 5.0), 2);
        assert_eq!(trainer.fit(&mut model, &data)?.ending(), expected);
    }
    Ok(())
}

#[test]
fn an_overflow_is_divergence_unless_the_first_weights_meet_it_too() -> Result<()> {
    assert_fails(ending(Trainer::new(Mse, sgd(1e30)).epochs(20)), "has diverged: epoch");
    let x = Tensor::matrix(&[[1.0], [2.0], [-1.0]]);
    let mut model = Sequential::new().then(Lambda::new(|x| x.sqrt())).then(linear(1, 1));
    let mut trainer = Trainer::new(Mse, sgd(0.1)).batch_size(1).shuffle(false);
    let error = trainer.fit(&mut model, &Arrays::new([x.clone()], [x])?).unwrap_err();
    assert!(error.to_string().starts_with("epoch 1, step 3"), "{error}");
    Ok(())
}

#[test]
fn a_design_that_is_merely_noisy_has_not_diverged() -> Result<()> {
    let search = |optimiser| {
        let start = Tensor::vector(&[2.0 + 1e-6]);
        InverseDesign::new(optimiser, 9).minimise(&start, |x| Ok((x - 2.0).square().sum()))
    };
    let noisy = search(Optimiser::new(Adam::new(), 0.01))?;
    assert!(noisy.losses()[9] > 1e3 * noisy.losses()[0] && noisy.ending() == Ending::Completed);
    assert_eq!(search(sgd(10.0))?.ending(), Ending::Diverged);
    assert_fails(search(sgd(1e100)), "step 3: the loss is inf");
    Ok(())
}
