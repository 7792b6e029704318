//! The training loop.

use std::cell::RefCell;
use std::fs;

use tritonia::data::{Arrays, Batch, Dataset, Source, Subset};
use tritonia::loss::{self, CrossEntropy, Mae, Mse};
use tritonia::metric::{Accuracy, Metric, R2, Rmse};
use tritonia::nn::{Context, Dropout, Forward, Linear, Model, Module, Sequential};
use tritonia::optim::{Adam, Optimiser};
use tritonia::train::{EarlyStopping, Ending, Progress, Stop, Trainer};
use tritonia::{DType, Result, Rng, Tensor};

use crate::support::{assert_close, assert_fails, linear, points, regression, sgd, state};

fn with_dropout() -> Result<Sequential> {
    Ok(Sequential::new().then(linear(3, 8)).then(Dropout::new(0.3)?).then(linear(8, 2)))
}

#[test]
fn a_loop_by_hand_ends_where_the_trainer_does() -> Result<()> {
    let data = regression(10, 0);
    let adam = || Optimiser::new(Adam::new(), 0.01).seed(5);
    let mut trained = with_dropout()?;
    let outcome = Trainer::new(Mse, adam()).epochs(2).batch_size(4).fit(&mut trained, &data)?;

    let (mut model, mut optimiser, mut losses) = (with_dropout()?, adam(), Vec::new());
    for _ in 0..2 {
        let (mut order, mut mean) = (Vec::from_iter(0..10), 0.0);
        optimiser.epoch_rng().shuffle(&mut order);
        for samples in order.chunks(4) {
            let Batch { inputs, targets, .. } = data.batch(samples)?;
            let error = optimiser
                .step(&mut model, |m, cx| loss::mse(&m.forward(&inputs[0], cx)?, &targets[0]))?;
            mean += error * samples.len() as f64 / 10.0;
        }
        optimiser.end_epoch(mean);
        losses.push(mean);
    }
    assert_close("weights", &state(&trained), &state(&model));
    assert_close("losses", outcome.history().column("loss").unwrap(), &losses);
    assert_eq!(outcome.history().column("step").unwrap(), [3.0, 6.0]);
    Ok(())
}

/// Notes the samples that are asked for.
struct Watched(Arrays, RefCell<Vec<usize>>);

impl Dataset for Watched {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        self.1.borrow_mut().extend(samples);
        self.0.batch(samples)
    }
}

#[test]
fn each_epoch_takes_each_sample_once_in_a_new_order() -> Result<()> {
    let orders = |shuffle| {
        let data = Watched(regression(20, 0), RefCell::default());
        let mut trainer = Trainer::new(Mse, sgd(0.01)).epochs(2).batch_size(6).shuffle(shuffle);
        trainer.fit(&mut linear(3, 2), &data).map(|_| data.1.take())
    };
    let (plain, mut shuffled) = (orders(false)?, orders(true)?);
    assert_eq!(plain, Vec::from_iter((0..20).chain(0..20)));
    assert_ne!(shuffled[..20], shuffled[20..]);
    shuffled.chunks_mut(20).for_each(<[_]>::sort);
    assert_eq!(shuffled, plain);
    Ok(())
}

#[test]
fn accumulated_batches_equal_one_large_batch_with_dropout_and_masks() -> Result<()> {
    let weights = Tensor::vector(&[0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.5, 1.0, 1.0, 3.0, 1.0]);
    let data = regression(11, 0).with_weights(weights)?;
    let run = |batch_size, batches| {
        let mut model = with_dropout()?;
        let trainer = Trainer::new(Mse, sgd(0.1)).epochs(2).shuffle(false);
        let outcome = trainer.batch_size(batch_size).accumulate(batches).fit(&mut model, &data)?;
        Result::<_>::Ok(
            [state(&model), outcome.history().column("loss").unwrap().to_vec()].concat(),
        )
    };
    assert_close("weights and losses", &run(3, 3)?, &run(9, 1)?);
    Ok(())
}

/// A linear map of each grid's mean.
#[derive(Clone, Module)]
struct Pooled(Linear);

impl Forward for Pooled {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.0.forward(&x.mean_over([2, 3]), cx)
    }
}

#[test]
fn grids_of_unequal_sizes_share_steps() -> Result<()> {
    let mut rng = Rng::new(0);
    let grids = Vec::from_iter((0..9).map(|n| rng.normal([3, 2 + n % 3, 4 - n % 2], DType::F64)));
    let means = Vec::from_iter(grids.iter().map(|grid| grid.mean_over([1, 2])));
    let targets = rng.normal([9, 2], DType::F64);
    let ragged = Arrays::from_sources([Source::from_samples(grids)?], [targets.clone().into()])?;
    let flat = Arrays::new([Tensor::stack(&means, 0)], [targets])?;

    let trainer = || Trainer::new(Mse, sgd(0.1)).epochs(2).batch_size(5);
    let (mut on_grids, mut on_means) = (Pooled(linear(3, 2)), linear(3, 2));
    trainer().fit(&mut on_grids, &ragged)?;
    trainer().fit(&mut on_means, &flat)?;
    assert_close("weights", &state(&on_grids), &state(&on_means));
    Ok(())
}

#[test]
fn an_evaluation_does_not_depend_on_the_batch_size() -> Result<()> {
    let ((x, y), model) = (points(10, 0), linear(3, 2));
    let prediction = model.apply(&x)?;
    let wanted = [
        Mse.measure(&prediction, &y)?,
        R2.measure(&prediction, &y)?,
        Rmse.measure(&prediction, &y)?,
    ];
    // A function that averages for itself is weighted by its samples.
    let trainer = Trainer::new(loss::mse, sgd(0.1)).batch_size(3).metric(R2).metric(Rmse);
    let evaluation = trainer.evaluate(&model, &regression(10, 0))?;
    assert_close(
        "values",
        &["loss", "r2", "rmse"].map(|name| evaluation.get(name).unwrap()),
        &wanted,
    );
    Ok(())
}

#[derive(Clone, Module)]
struct TwoHeads([Linear; 2]);

impl Model for TwoHeads {
    fn call(&self, inputs: &[Tensor], _: &mut Context) -> Result<Vec<Tensor>> {
        self.0.iter().map(|head| head.apply(&inputs[0])).collect()
    }
}

#[test]
fn each_output_has_its_own_loss_and_metrics() -> Result<()> {
    let (x, y) = points(40, 0);
    let labels = x.arg_max(1);
    let data = Arrays::new([x.clone()], [y.clone(), labels.clone()])?;
    let mut model = TwoHeads([linear(3, 2), linear(3, 3)]);
    let mut trainer = Trainer::new(Mse, Optimiser::new(Adam::new(), 0.1))
        .output_loss(1, 0.5, CrossEntropy::new())
        .output_metric(1, Accuracy)
        .epochs(40);
    trainer.fit(&mut model, &data)?;

    let (evaluation, outputs) =
        (trainer.evaluate(&model, &data)?, model.call(&[x], &mut Context::inference())?);
    let wanted = loss::mse(&outputs[0], &y)? + 0.5 * loss::cross_entropy(&outputs[1], &labels)?;
    assert_close("loss", &[evaluation.loss()], &[wanted.item()?]);
    assert!(evaluation.get("accuracy_1") > Some(0.9), "{evaluation:?}");
    Ok(())
}

#[test]
fn early_stopping_waits_and_then_restores_the_best_weights() -> Result<()> {
    // On its way to the training targets, the model passes the validation targets.
    let (x, y) = points(16, 0);
    let training = Arrays::new([x.clone()], [&y + 6.0])?;
    let validation = Arrays::new([x], [&y + 3.0])?;
    for (rule, column, sign) in [
        (EarlyStopping::new(3), "validation_loss", 1.0),
        (EarlyStopping::new(3).monitor("validation_r2"), "validation_r2", -1.0),
    ] {
        let mut model = linear(3, 2);
        let trainer = Trainer::new(Mse, sgd(0.1)).epochs(100).metric(R2).validation(&validation);
        let mut trainer = trainer.early_stopping(rule);
        let outcome = trainer.fit(&mut model, &training)?;
        let (history, best) = (outcome.history(), outcome.best_epoch().unwrap());
        let watched = history.column(column).unwrap();
        assert_eq!((outcome.ending(), history.len()), (Ending::StoppedEarly, best + 3));
        assert!(best > 1 && watched.iter().all(|value| sign * value >= sign * watched[best - 1]));
        let best_loss = history.column("validation_loss").unwrap()[best - 1];
        assert_eq!(trainer.evaluate(&model, &validation)?.loss(), best_loss);
    }
    Ok(())
}

#[test]
fn a_callback_can_change_the_run_and_stop_it() -> Result<()> {
    let steer = |progress: &mut Progress| {
        progress.optimiser().set_learning_rate(0.5);
        progress.model().freeze("bias")?;
        if progress.epoch() == 2 {
            progress.stop();
        }
        Ok(())
    };
    let mut trainer = Trainer::new(Mse, sgd(0.25)).epochs(9).callback(steer);
    let mut model = linear(3, 2);
    let outcome = trainer.fit(&mut model, &regression(8, 0))?;
    assert_eq!(outcome.ending(), Ending::Interrupted);
    assert_eq!(outcome.history().column("learning_rate").unwrap(), [0.25, 0.5]);
    assert_eq!(model.parameter_count(), 6);
    Ok(())
}

#[test]
fn a_stop_file_stops_unless_it_is_old_or_says_false() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("STOPCAR");
    for (text, stops) in [
        ("", true),
        ("LSTOP = .TRUE.\r\n", true),
        ("lstop = .false.; labort = t", true),
        ("LSTOP = .FALSE. ! LSTOP = .TRUE. stops\nlabort=f\n", false),
    ] {
        let stop = Stop::new().file(&path);
        fs::write(&path, text)?;
        let is_stopped = |stop| {
            let mut trainer = Trainer::new(Mse, sgd(0.1)).stop(stop);
            let outcome = trainer.fit(&mut linear(3, 2), &regression(8, 0));
            outcome.map(|outcome| outcome.ending() == Ending::Interrupted)
        };
        assert_eq!(is_stopped(stop)?, stops, "{text:?}");
        assert!(!is_stopped(Stop::new().file(&path))? && path.exists());
    }
    Ok(())
}

#[test]
fn a_bad_sample_is_named_and_the_last_good_step_is_kept() -> Result<()> {
    let (x, y) = points(20, 0);
    let is_13 = Tensor::arange(20, DType::I64).equal(13);
    let labels = Arrays::new([x.clone()], [is_13.select(7, x.arg_max(1))])?;
    let mut classifier = Trainer::new(CrossEntropy::new(), sgd(0.1)).batch_size(8);
    assert_fails(classifier.fit(&mut linear(3, 3), &labels), "sample 13: label 7 is out of range");
    assert_fails(classifier.evaluate(&linear(3, 3), &labels), "sample 13: label 7");
    let part = Subset::new(Subset::new(&labels, 5..20)?, 3..12)?;
    assert_fails(classifier.fit(&mut linear(3, 3), &part), "sample 13: label 7");

    let holed = Arrays::new([is_13.unsqueeze(1).select(f64::NAN, &x)], [y])?;
    for (batch_size, batches) in [(6, 1), (2, 3)] {
        let trainer = || {
            Trainer::new(Mse, sgd(0.1)).batch_size(batch_size).accumulate(batches).shuffle(false)
        };
        let (mut failed, mut before) = (linear(3, 2), linear(3, 2));
        let words = "epoch 1, step 3: sample 13: the loss is NaN, since input 1 holds NaN";
        assert_fails(trainer().fit(&mut failed, &holed), words);
        trainer().fit(&mut before, &Subset::new(&holed, 0..12)?)?;
        assert_eq!(state(&failed), state(&before));
    }
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let (data, (x, _)) = (regression(8, 0), points(8, 0));
    let misshapen = Arrays::new([x.clone()], [x])?;
    let plain = || Trainer::new(Mse, sgd(0.1));
    for (mut trainer, words) in [
        (plain().batch_size(0), "batch size must be at least 1"),
        (plain().resume(true), "no checkpoint file"),
        (plain().output_metric(1, Mae), "is for output 1, but there are 1"),
        (plain().validation(&misshapen), "validation: sample 0: the prediction has shape [1, 2]"),
        (plain().early_stopping(EarlyStopping::new(1).monitor("r2")), "cannot watch `r2`"),
        (Trainer::new(Mse, sgd(1e30)).epochs(20), "the loss is inf: lower the learning rate"),
    ] {
        assert_fails(trainer.fit(&mut linear(3, 2), &data), words);
    }
    Ok(())
}
