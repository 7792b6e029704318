//! Saving, resuming and refusing checkpoints.

use std::fs;
use std::path::Path;

use tritonia::data::Arrays;
use tritonia::loss::{self, Mae, Mse};
use tritonia::metric::R2;
use tritonia::nn::{Activation, BatchNorm, Dropout, Forward, Sequential};
use tritonia::optim::{Adam, Optimiser, Plateau, Sgd, WarmUp};
use tritonia::train::{Callback, Checkpoint, EarlyStopping, Ending, Progress, Trainer};
use tritonia::{DType, Error, Result, Tensor};

use crate::support::{AfterStep, assert_fails, linear, points, regression, sgd, state};

fn network(width: usize, activation: Activation) -> Result<Sequential> {
    let first = Sequential::new().then(linear(3, width)).then(BatchNorm::new(width, DType::F64)?);
    Ok(first.then(activation).then(Dropout::new(0.2)?).then(linear(width, 2)))
}

fn optimiser() -> Optimiser {
    let plateau = Plateau::new().patience(0).factor(0.7).threshold(0.2);
    Optimiser::new(Adam::new(), 0.2).schedule(WarmUp::new(4)).epoch_schedule(plateau).seed(3)
}

fn trainer<'a>(path: &Path, validation: &'a Arrays) -> Trainer<'a> {
    let trainer = Trainer::new(Mse, optimiser()).epochs(12).batch_size(4).metric(R2);
    let rule = EarlyStopping::new(2).min_change(0.05);
    trainer.validation(validation).early_stopping(rule).checkpoint(path).resume(true)
}

/// After this step, stops the run, or ends it with no chance to save.
fn interrupt(step: u64, cleanly: bool) -> impl Callback {
    AfterStep(move |progress: &mut Progress| {
        if progress.optimiser().steps() == step {
            progress.stop();
            return if cleanly { Ok(()) } else { Err(Error::new("killed")) };
        }
        Ok(())
    })
}

#[test]
fn resuming_after_any_step_equals_never_stopping() -> Result<()> {
    let (folder, validation) = (tempfile::tempdir()?, regression(6, 1));
    // The last step of an epoch has one sample, or with accumulation one batch.
    for (samples, batches) in [(13, 1), (19, 2)] {
        let data = regression(samples, 0);
        let trainer = |name: &str| {
            trainer(&folder.path().join(format!("{name}-{batches}")), &validation)
                .accumulate(batches)
        };
        let mut wanted = network(5, Activation::Tanh)?;
        let whole = trainer("whole").fit(&mut wanted, &data)?;
        assert_eq!(whole.ending(), Ending::StoppedEarly);
        assert!(whole.history().last("learning_rate") < Some(0.2));

        for cleanly in [true, false] {
            let trainer = || trainer(&cleanly.to_string()).checkpoint_every(3);
            for step in 1..whole.history().last("step").unwrap() as u64 {
                let mut interrupted = trainer().callback(interrupt(step, cleanly));
                let outcome = interrupted.fit(&mut network(5, Activation::Tanh)?, &data);
                assert_eq!(
                    outcome.ok().map(|outcome| outcome.ending()),
                    cleanly.then_some(Ending::Interrupted)
                );
                assert_eq!(interrupted.optimiser().steps(), step);
            }
            // The second time, the run is finished already.
            for _ in 0..2 {
                let mut model = network(5, Activation::Tanh)?;
                let resumed = trainer().fit(&mut model, &data)?;
                assert_eq!(state(&model), state(&wanted));
                assert_eq!(resumed.history(), whole.history());
                assert_eq!(
                    (resumed.ending(), resumed.best_epoch()),
                    (whole.ending(), whole.best_epoch())
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_finished_run_can_be_given_more_epochs() -> Result<()> {
    let (folder, data) = (tempfile::tempdir()?, regression(8, 0));
    let run = |name: &str, epochs| {
        let mut model = network(5, Activation::Tanh)?;
        let trainer =
            Trainer::new(Mse, optimiser()).checkpoint(folder.path().join(name).join("last"));
        trainer.resume(true).epochs(epochs).fit(&mut model, &data).map(|_| state(&model))
    };
    assert_ne!(run("extended", 2)?, run("whole", 5)?);
    assert_eq!(run("extended", 5)?, run("whole", 5)?);
    Ok(())
}

#[test]
fn a_loop_by_hand_resumes_too() -> Result<()> {
    let (folder, (x, y)) = (tempfile::tempdir()?, points(6, 0));
    let run = |name: &str, steps| {
        let (path, mut model, mut optimiser) =
            (folder.path().join(name), network(5, Activation::Tanh)?, optimiser());
        let mut x = x.clone();
        if let Some(checkpoint) = Checkpoint::load(&path)? {
            checkpoint.restore(&mut model, &mut optimiser)?;
            x = checkpoint.tensor("points")?.clone();
        }
        while optimiser.steps() < steps {
            let error =
                optimiser.step(&mut model, |model, cx| loss::mse(&model.forward(&x, cx)?, &y))?;
            optimiser.set_learning_rate(0.01 * error);
            x = x.sin();
        }
        let mut checkpoint = Checkpoint::new(&model, &optimiser);
        checkpoint.set_tensor("points", x);
        checkpoint.save(path).map(|()| state(&model))
    };
    run("parts", 2)?;
    assert_eq!(run("parts", 5)?, run("whole", 5)?);
    Ok(())
}

#[test]
fn a_checkpoint_of_another_run_is_refused_and_kept() -> Result<()> {
    let (folder, data) = (tempfile::tempdir()?, regression(8, 0));
    let path = folder.path().join("checkpoint");
    let resuming = |trainer: Trainer<'static>| trainer.checkpoint(&path).resume(true);
    let same = || resuming(Trainer::new(Mse, optimiser()));
    let model = network(5, Activation::Tanh)?;
    same().fit(&mut model.clone(), &data)?;
    let saved = fs::read(&path)?;

    let refused = |mut trainer: Trainer, mut model: Sequential, data: &Arrays, words: &str| {
        let before = state(&model);
        assert_fails(trainer.fit(&mut model, data), words);
        assert_eq!((state(&model), trainer.optimiser().steps()), (before, 0));
    };
    refused(
        same(),
        network(6, Activation::Tanh)?,
        &data,
        "`0.weight` was f64[5, 3], and is now f64[6, 3]",
    );
    refused(same(), network(5, Activation::Relu)?, &data, "a layer, the preprocessing or the loss");
    refused(same(), model.clone(), &regression(8, 1), "the training data was 8 samples with");
    for (trainer, words) in [
        (same().batch_size(2), "the batch size was 32, and is now 2"),
        (resuming(Trainer::new(Mae, optimiser())), "or the loss has changed"),
        (resuming(Trainer::new(Mse, optimiser().seed(4))), "the seed was 3"),
        (resuming(Trainer::new(Mse, sgd(0.1).seed(3))), "the optimiser was adam, and is now sgd"),
    ] {
        refused(trainer, model.clone(), &data, words);
    }
    assert_eq!(fs::read(&path)?, saved);

    let plain = Checkpoint::new(&model, &sgd(0.1));
    let mut with_momentum = Optimiser::new(Sgd::new().momentum(0.9), 0.1);
    assert_fails(plain.restore(&mut model.clone(), &mut with_momentum), "momentum");
    Ok(())
}

#[test]
fn a_cut_or_newer_checkpoint_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("checkpoint");
    Checkpoint::new(&linear(3, 2), &sgd(0.1)).save(&path)?;
    let mut bytes = fs::read(&path)?;
    fs::write(&path, &bytes[..bytes.len() - 1])?;
    assert_fails(Checkpoint::load(&path), "the file is cut");

    let key = br#"version\":"#;
    let version = bytes.windows(key.len()).position(|window| window == key).unwrap() + key.len();
    bytes[version] = b'9';
    fs::write(&path, bytes)?;
    assert_fails(Checkpoint::load(&path), "format version 9");
    Ok(())
}

/// Runs itself again in a process that can write only small files, as on a full disk.
#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_last_checkpoint_whole() -> Result<()> {
    const TARGET: &str = "TRITONIA_TEST_CHECKPOINT";
    let mut checkpoint = Checkpoint::new(&linear(3, 2), &sgd(0.1));
    if let Some(path) = std::env::var_os(TARGET) {
        checkpoint.set_tensor("large", Tensor::zeros([1 << 17], DType::F64));
        assert_fails(checkpoint.save(path), "cannot write");
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("checkpoint");
    checkpoint.save(&path)?;
    let saved = fs::read(&path)?;
    let child = std::process::Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$0" a_failed_write_leaves_the_last"#])
        .arg(std::env::current_exe()?)
        .env(TARGET, &path)
        .output()?;
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
    assert_eq!((fs::read(&path)?, fs::read_dir(&folder)?.count()), (saved, 1));
    Ok(())
}
