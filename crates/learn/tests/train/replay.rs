//! Replayed steps against recorded ones: the same bits, the same errors, and no allocation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tritonia::data::{Arrays, Dataset, Subset};
use tritonia::loss::{
    BinaryCrossEntropy, CrossEntropy, Huber, Loss, Mae, Mse, PerOutput, RelativeL2, SkipMissing,
};
use tritonia::metric::{Accuracy, BinaryAccuracy, Metric, R2, Rmse};
use tritonia::nn::{
    Activation, BatchNorm, Blueprint, Context, Dropout, Lambda, Linear, Model, Module, Param,
    Sequential,
};
use tritonia::optim::{
    Adagrad, Adam, ClipNorm, ClipValue, Cosine, Exponential, L1, L2, Optimiser, Plateau, RmsProp,
    Sgd, WarmUp,
};
use tritonia::train::{History, Preprocessing, Progress, Scaling, Trainer};
use tritonia::{DType, Input, Program, Result, Rng, Tensor};

use crate::allocations::ALLOCATIONS;
use crate::support::{AfterStep, points, regression, sgd, state, stop_after};

/// A user's own model, whose every step must be recorded.
#[derive(Clone)]
struct Recorded<M>(M);

impl<M: Module> Module for Recorded<M> {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.0.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.0.visit_mut(visitor);
    }

    /// A program converts its constants too.
    fn set_dtype(&mut self, dtype: DType) -> Result<()> {
        self.0.set_dtype(dtype)
    }
}

impl<M: Model> Model for Recorded<M> {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        self.0.call(inputs, cx)
    }
}

fn network(dtype: DType) -> Sequential {
    let layers = Sequential::blueprint().then(Linear::blueprint(8)).then(BatchNorm::blueprint());
    let layers = layers.then(Activation::Tanh).then(Dropout::new(0.2).unwrap());
    layers.then(Linear::blueprint(2)).build([2, 3], dtype, &mut Rng::new(3)).unwrap()
}

fn program(dtype: DType) -> Program {
    Program::trace(&network(dtype), &[Input::new("x", [2, 3], dtype).free(0, "batch")]).unwrap()
}

fn trainer<'a>(loss: impl Loss + 'a, optimiser: Optimiser) -> Trainer<'a> {
    Trainer::new(loss, optimiser.seed(4)).epochs(3).batch_size(8).progress_bar(false)
}

/// The bits of the model, and the history or the error.
type Ending = (Vec<u64>, std::result::Result<History, String>);

fn ending(mut model: impl Model + Clone, mut trainer: Trainer, data: &dyn Dataset) -> Ending {
    let outcome = trainer.fit(&mut model, data).map(|outcome| outcome.history().clone());
    let bits = state(&model).into_iter().map(f64::to_bits).collect();
    (bits, outcome.map_err(|error| error.to_string()))
}

#[track_caller]
fn both_ways<'a>(
    model: &(impl Model + Clone),
    data: &dyn Dataset,
    trainer: impl Fn() -> Trainer<'a>,
) -> Ending {
    let replayed = ending(model.clone(), trainer(), data);
    assert_eq!(replayed, ending(Recorded(model.clone()), trainer(), data));
    replayed
}

fn optimisers() -> [fn() -> Optimiser; 7] {
    [
        || sgd(0.05).schedule(Cosine::new(9)),
        || Optimiser::new(Sgd::new().momentum(0.9).nesterov(true), 0.02).regularise(L2::new(0.1)),
        || Optimiser::new(Adam::new(), 0.01).schedule(WarmUp::new(4)),
        || Optimiser::new(Adam::new(), 0.01).decoupled_decay(0.1).clip(ClipNorm::new(0.3)),
        || Optimiser::new(RmsProp::new(), 0.01).epoch_schedule(Exponential::new(0.5)),
        || Optimiser::new(RmsProp::new().momentum(0.5), 0.01).clip(ClipValue::new(0.1)),
        || {
            Optimiser::new(Adagrad::new(), 0.1)
                .regularise(L1::new(0.01))
                .epoch_schedule(Plateau::new())
        },
    ]
}

#[test]
fn every_rule_gives_the_same_bits_with_dropout_batch_norm_and_a_short_last_batch() -> Result<()> {
    let (x, y) = points(21, 0);
    for dtype in [DType::F32, DType::F64] {
        let data = Arrays::new([x.cast(dtype)], [y.cast(dtype)])?;
        for optimiser in optimisers() {
            both_ways(&network(dtype), &data, || trainer(Mse, optimiser())).1.unwrap();
            both_ways(&program(dtype), &data, || trainer(Mse, optimiser())).1.unwrap();
        }
    }
    Ok(())
}

#[test]
fn so_do_losses_with_weights_gaps_scalings_and_metrics() -> Result<()> {
    let ((x, y), model) = (points(21, 1), network(DType::F64));
    let weights = x.at(1, 0).maximum(0);
    let with_gaps = y.greater(1).select(f64::NAN, &y);
    let (labels, answers) = (y.arg_max(1), y.greater(0).cast(DType::F64));
    let some_labels = x.at(1, 1).greater(1).select(-1, &labels);
    type Case = (fn() -> Box<dyn Loss>, fn() -> Box<dyn Metric>);
    let cases: [(&Tensor, Case); 8] = [
        (&y, (|| Box::new(Huber::new(0.5)), || Box::new(R2))),
        (&y, (|| Box::new(RelativeL2), || Box::new(Rmse))),
        (&y, (|| Box::new(PerOutput::new(Mae, &[0.0, 2.0])), || Box::new(Mae))),
        (&with_gaps, (|| Box::new(SkipMissing::new(Mse)), || Box::new(Mse))),
        (
            &labels,
            (|| Box::new(CrossEntropy::new().class_weights(&[1.0, 3.0])), || Box::new(Accuracy)),
        ),
        (&labels.cast(DType::F32), (|| Box::new(CrossEntropy::new()), || Box::new(Accuracy))),
        (&some_labels, (|| Box::new(SkipMissing::new(CrossEntropy::new())), || Box::new(Accuracy))),
        (&answers, (|| Box::new(BinaryCrossEntropy::new()), || Box::new(BinaryAccuracy::new()))),
    ];
    for (target, (loss, metric)) in cases {
        let plain = Arrays::new([x.clone()], [target.clone()])?;
        let scalings = Preprocessing::fit(&plain, &[Scaling::standard()], &[], DType::F64)?;
        for data in [plain.clone(), plain.with_weights(weights.clone())?] {
            let trainer = || trainer(loss(), sgd(0.05)).metric(metric()).preprocessing(&scalings);
            both_ways(&model, &data, trainer).1.unwrap();
        }
    }
    Ok(())
}

#[test]
fn a_bad_target_in_a_warm_step_gives_the_same_error_and_model() -> Result<()> {
    let ((x, y), model) = (points(24, 2), network(DType::F64));
    let is_late = Tensor::arange(24, DType::I64).equal(19);
    let (labels, answers) = (y.arg_max(1), y.greater(0).cast(DType::F64));
    type MakeLoss = fn() -> Box<dyn Loss>;
    let classes: MakeLoss = || Box::new(CrossEntropy::new());
    let cases: [(Tensor, MakeLoss, &str); 5] = [
        (is_late.select(2, &labels), classes, "label 2 is out of range"),
        (is_late.select(-1, &labels), classes, "label -1 is out of range"),
        (is_late.select(0.5, labels.cast(DType::F64)), classes, "label 0.5 is out of range"),
        (
            is_late.unsqueeze(1).select(1.5, answers),
            || Box::new(BinaryCrossEntropy::new()),
            "label 1.5",
        ),
        (is_late.unsqueeze(1).select(f64::NAN, &y), || Box::new(Mse), "target 1 holds NaN"),
    ];
    for (target, loss, words) in cases {
        let data = Arrays::new([x.clone()], [target])?;
        let error =
            both_ways(&model, &data, || trainer(loss(), sgd(0.05)).shuffle(false)).1.unwrap_err();
        assert!(["step 3", "sample 19", words].iter().all(|part| error.contains(part)), "{error}");
    }
    Ok(())
}

#[test]
fn a_replay_follows_all_that_a_callback_can_change() {
    fn own_optimiser(progress: &mut Progress, change: impl FnOnce(Optimiser) -> Optimiser) {
        let old = std::mem::replace(progress.optimiser(), sgd(0.0));
        *progress.optimiser() = change(old);
    }
    fn first_param(progress: &mut Progress, change: impl FnOnce(&mut Param)) {
        let mut change = Some(change);
        progress
            .model()
            .visit_mut(&mut |_, param| change.take().map_or((), |change| change(param)));
    }
    let changes: [fn(&mut Progress); 9] = [
        |progress| progress.optimiser().set_learning_rate(0.1),
        |progress| own_optimiser(progress, |old| old.clip(ClipValue::new(0.01))),
        |progress| own_optimiser(progress, |old| old.regularise(L2::new(1.0))),
        |progress| own_optimiser(progress, |old| old.decoupled_decay(1.0)),
        |progress| own_optimiser(progress, |old| old.seed(9)),
        |progress| first_param(progress, |param| param.set(param.value() * 0.5)),
        |progress| first_param(progress, |param| *param = Param::constant(param.value().clone())),
        |progress| first_param(progress, |param| param.set_frozen(true)),
        |progress| {
            progress.model().set_dtype(DType::F32).unwrap();
            progress.model().set_dtype(DType::F64).unwrap();
        },
    ];
    let (model, traced, data) = (network(DType::F64), program(DType::F64), regression(21, 3));
    let adam = || Optimiser::new(Adam::new(), 0.01);
    let unchanged = both_ways(&model, &data, || trainer(Mse, adam()));
    for change in changes {
        let callback = move |progress: &mut Progress| {
            match progress.step() {
                2 => change(progress),
                6 => progress.model().unfreeze("")?,
                _ => {}
            }
            Ok(())
        };
        let trainer = || trainer(Mse, adam()).callback(AfterStep(callback));
        both_ways(&traced, &data, trainer).1.unwrap();
        let changed = both_ways(&model, &data, trainer);
        assert!(changed.1.is_ok() && changed.0 != unchanged.0);
    }
}

#[test]
fn a_replayed_run_resumes_to_the_bits_of_a_recorded_one() -> Result<()> {
    let (model, data) = (program(DType::F64), regression(21, 4));
    for (optimiser, step) in optimisers().into_iter().zip(1..) {
        let folder = tempfile::tempdir()?;
        let saving =
            || trainer(Mse, optimiser()).checkpoint(folder.path().join("run")).resume(true);
        ending(model.clone(), saving().callback(stop_after(step)), &data).1.unwrap();
        let whole = ending(Recorded(model.clone()), trainer(Mse, optimiser()), &data);
        assert_eq!(ending(model.clone(), saving(), &data), whole);
    }
    Ok(())
}

#[test]
fn a_user_s_code_runs_in_every_step() -> Result<()> {
    struct Counted(Arc<AtomicUsize>);
    impl Counted {
        fn count<T>(&self, result: T) -> T {
            self.0.fetch_add(1, Relaxed);
            result
        }
    }
    impl Metric for Counted {
        fn name(&self) -> &str {
            "counted"
        }

        fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
            self.count(Mse.totals(prediction, target, mask))
        }
    }
    for place in 0..5 {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = Counted(Arc::clone(&calls));
        let mut model = Sequential::new().then(network(DType::F64));
        let trainer = match place {
            0 => {
                model = model.then(Lambda::new(move |x| counter.count(x.tanh())));
                trainer(Mse, sgd(0.01))
            }
            1 => {
                let loss = move |a: &Tensor, b: &Tensor| counter.count(Ok((a - b).square()));
                trainer(PerOutput::new(loss, &[1.0, 2.0]), sgd(0.01))
            }
            2 => trainer(Mse, sgd(0.01)).metric(counter),
            3 => trainer(Mse, sgd(0.01).clip(move |_: &mut [Tensor]| counter.count(Ok(())))),
            _ => trainer(
                Mse,
                sgd(0.01).regularise(move |_: &str, _: &Tensor| counter.count(Ok(None))),
            ),
        };
        let mut before = 0;
        let check = |_: &mut Progress| {
            let now = calls.load(Relaxed);
            assert!(std::mem::replace(&mut before, now) < now, "place {place}");
            Ok(())
        };
        let mut trainer = trainer.callback(AfterStep(check));
        assert_eq!(trainer.fit(&mut model, &regression(16, 5))?.steps(), 6);
    }
    Ok(())
}

#[test]
fn a_warm_step_allocates_nothing() -> Result<()> {
    let (x, y) = points(64, 6);
    let data = Subset::new(Arrays::new([x], [y.arg_max(1)])?, 8..64)?;
    for optimiser in optimisers() {
        let mut counts = Vec::with_capacity(16);
        let count = |_: &mut Progress| {
            counts.push(ALLOCATIONS.get());
            Ok(())
        };
        let trainer = trainer(CrossEntropy::new(), optimiser()).metric(Accuracy).epochs(1);
        trainer.callback(AfterStep(count)).fit(&mut network(DType::F64), &data)?;
        // The second step copies the running statistics, which the untrained model shares.
        assert!(counts[0] < counts[1] && counts[1] == counts[6], "{counts:?}");
    }
    Ok(())
}
