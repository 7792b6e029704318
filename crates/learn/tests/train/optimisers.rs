//! Rules, regularisers, clipping, schedules and the step.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tritonia::nn::{self, BatchNorm, Forward, Linear, Module, Param, Sequential};
use tritonia::optim::{
    Adagrad, Adam, ClipNorm, ClipValue, Cosine, Exponential, Inverse, L1, L2, Optimiser, Plateau,
    Regulariser, RmsProp, Rule, Schedule, Settling, Sgd, Soap, WarmUp,
};
use tritonia::{DType, Result, Rng, Tensor, loss};

use crate::support::{
    assert_close, assert_fails, linear, numbers, points, pytorch, sgd, state, tensor, values,
};

const RATE: f64 = 0.05;
const STEPS: u64 = 12;

fn named_optimiser(name: &str) -> Optimiser {
    let adam = || Optimiser::new(Adam::new(), RATE);
    match name {
        "sgd" => sgd(RATE),
        "momentum" => Optimiser::new(Sgd::new().momentum(0.9), RATE),
        "nesterov_l2" => {
            Optimiser::new(Sgd::new().momentum(0.8).nesterov(true), RATE).regularise(L2::new(0.1))
        }
        "adam" | "late_bias" => adam(),
        "adam_settings" => {
            Optimiser::new(Adam::new().betas(0.7, 0.9).epsilon(1e-3), RATE).regularise(L2::new(0.1))
        }
        "adamw" => adam().decoupled_decay(0.01),
        "rmsprop" => Optimiser::new(RmsProp::new(), RATE),
        "rmsprop_settings" => {
            Optimiser::new(RmsProp::new().alpha(0.9).epsilon(1e-3).momentum(0.5), RATE)
        }
        "adagrad" => Optimiser::new(Adagrad::new(), RATE),
        "l1_on_weight" => sgd(RATE).regularise(L1::new(0.1).only(|path| path == "weight")),
        "clip_value" => sgd(RATE).clip(ClipValue::new(0.05)),
        "clip_norm_l2" => sgd(RATE).regularise(L2::new(0.1)).clip(ClipNorm::new(0.1)),
        _ => panic!("no optimiser for the case `{name}`"),
    }
}

#[test]
fn every_optimiser_ends_where_pytorch_does() -> Result<()> {
    let cases = pytorch("optimisers");
    let (x, y) = (tensor(&cases["x"]), tensor(&cases["y"]));
    for (name, end) in cases["ends"].as_object().unwrap() {
        let (mut model, mut optimiser) = (linear(3, 2), named_optimiser(name));
        model.set_flat_parameters(&tensor(&cases["start"]))?;
        if name == "late_bias" {
            model.freeze("bias")?;
        }
        for step in 0..STEPS {
            if step == STEPS / 2 {
                model.unfreeze("bias")?;
            }
            optimiser
                .step(&mut model, |model, cx| loss::mse(&model.forward(&x, cx)?.tanh(), &y))?;
        }
        assert_close(name, &state(&model), &values(&tensor(end)));
    }
    Ok(())
}

#[test]
fn schedules_give_the_rates_of_pytorch() {
    let cases = pytorch("schedules");
    for (name, rates) in cases["rates"].as_object().unwrap() {
        let plain = sgd(RATE);
        let mut optimiser = match name.as_str() {
            "exponential" => plain.epoch_schedule(Exponential::new(0.9)),
            "step" => plain.epoch_schedule(Exponential::new(0.5).every(5)),
            "inverse" => plain.epoch_schedule(Inverse::new(0.1).power(0.5)),
            "cosine" => plain.epoch_schedule(Cosine::new(STEPS).floor(0.001)),
            "warm_up" => plain.epoch_schedule(WarmUp::new(4)),
            "plateau" => plain.epoch_schedule(Plateau::new().factor(0.5).patience(1).floor(0.01)),
            _ => panic!("no schedule for the case `{name}`"),
        };
        let mut found = Vec::new();
        for loss in numbers(&cases["losses"]) {
            found.push(optimiser.learning_rate());
            optimiser.end_epoch(loss);
        }
        assert_close(name, &found, &numbers(rates));
    }
}

/// The rates are those of PyTorch's `ReduceLROnPlateau`, whose `eps` is 1e-8.
#[test]
fn a_plateau_skips_a_tiny_change() {
    for (rate, factor, last) in [(1e-7, 0.1, 1e-8), (1e-7, 0.5, 1.25e-8), (1e-9, 0.1, 1e-9)] {
        let mut optimiser = sgd(rate).epoch_schedule(Plateau::new().factor(factor).patience(0));
        (0..30).for_each(|_| optimiser.end_epoch(1.0));
        assert_close("share", &[optimiser.learning_rate() / last], &[1.0]);
    }
}

/// Steps by the sign of the sum of all gradients so far.
struct SignOfSum;

impl Rule for SignOfSum {
    fn name(&self) -> &str {
        "sign of sum"
    }

    fn slots(&self) -> usize {
        1
    }

    fn update(&self, _: &Tensor, gradient: &Tensor, sum: &mut [Tensor], rate: &[Tensor]) -> Tensor {
        sum[0] += gradient;
        sum[0].sign() * &rate[0]
    }
}

#[test]
fn a_user_adds_a_rule_a_clip_a_regulariser_and_a_schedule() -> Result<()> {
    let mut optimiser = Optimiser::new(SignOfSum, 1.0)
        .clip(|gradients: &mut [Tensor]| {
            gradients[0] *= 2.0;
            Ok(())
        })
        .regularise(|_: &str, value: &Tensor| Ok(Some(-3.0 * value.ones_like())))
        .schedule(|base: f64, step: u64| base / (step + 1) as f64);
    let mut point = Param::new(Tensor::vector(&[0.0, 0.0]));
    for _ in 0..2 {
        optimiser.step(&mut point, |p, _| Ok((p.value() * Tensor::vector(&[1.0, 2.0])).sum()))?;
    }
    assert_eq!(state(&point), [1.5, -1.5]);
    Ok(())
}

/// Descent times a tensor of its own, which counts how often it is recorded.
struct Scaled(Tensor, Arc<AtomicUsize>);

impl Rule for Scaled {
    fn name(&self) -> &str {
        "scaled"
    }

    fn slots(&self) -> usize {
        0
    }

    fn update(&self, _: &Tensor, gradient: &Tensor, _: &mut [Tensor], rate: &[Tensor]) -> Tensor {
        self.1.fetch_add(1, Relaxed);
        gradient * &rate[0] * &self.0
    }
}

#[test]
fn a_rule_is_recorded_once_for_each_shape_and_keeps_its_own_tensors() -> Result<()> {
    for scale in [1.0, 3.0] {
        let recordings = Arc::default();
        let rule = Scaled(Tensor::scalar(scale, DType::F64), Arc::clone(&recordings));
        let mut optimiser = Optimiser::new(rule, 0.5);
        let mut points = Vec::from([2, 1, 2].map(|n| Param::new(Tensor::zeros([n], DType::F64))));
        for _ in 0..4 {
            optimiser.step(&mut points, |p, _| {
                Ok(p[0].value().sum() + 2.0 * p[1].value().sum() - p[2].value().sum())
            })?;
        }
        assert_eq!(state(&points), [-2.0, -2.0, -4.0, 2.0, 2.0].map(|x| x * scale));
        assert_eq!(recordings.load(Relaxed), 2);
    }
    Ok(())
}

#[test]
fn gradients_summed_by_hand_give_the_step_of_one_batch() -> Result<()> {
    let (x, y) = points(6, 0);
    let total = |model: &Linear, rows: std::ops::Range<isize>| {
        Ok((model.apply(&x.slice(0, rows.clone()))? - y.slice(0, rows)).square().sum())
    };
    let (mut whole, mut parts) = (linear(3, 2), linear(3, 2));
    sgd(0.1).step(&mut whole, |model, _| total(model, 0..6))?;
    let mut optimiser = sgd(0.1);
    let mut sum = nn::gradients(&parts, &mut optimiser.context(), |model, _| total(model, 0..2))?.1;
    sum += nn::gradients(&parts, &mut optimiser.context(), |model, _| total(model, 2..6))?.1;
    optimiser.apply(&mut parts, &sum)?;
    assert_close("weights", &state(&parts), &state(&whole));
    assert_fails(optimiser.apply(&mut linear(4, 2), &sum), "trainable parameters at `weight`");
    Ok(())
}

#[test]
fn a_failed_step_changes_nothing() -> Result<()> {
    let (x, y) = points(5, 0);
    let run = |with_failures: bool| {
        let mut model = Sequential::new().then(linear(3, 2)).then(BatchNorm::new(2, DType::F64)?);
        let mut optimiser = Optimiser::new(Adam::new(), 0.1).schedule(Exponential::new(0.5));
        let mut step = |loss: &dyn Fn(Tensor) -> Result<Tensor>| {
            optimiser.step(&mut model, |model, cx| loss(model.forward(&x, cx)?))
        };
        step(&|p| loss::mse(&p, &y))?;
        if with_failures {
            assert_fails(step(&|p| loss::mse(&p, &x)), "step 2: the prediction has shape [5, 2]");
            assert_fails(step(&|p| Ok(p.log().sum())), "step 2: the loss is NaN");
            assert_fails(step(&|p| Ok((p * 0.0).sqrt().sum())), "step 2: the update of `0.weight`");
        }
        step(&|p| loss::mse(&p, &y))?;
        Result::<_>::Ok(state(&model))
    };
    assert_eq!(run(true)?, run(false)?);
    Ok(())
}

#[test]
fn bad_settings_are_named() {
    for (mut optimiser, words) in [
        (sgd(-0.1), "the learning rate must be 0 or more"),
        (Optimiser::new(Adam::new().betas(0.9, 1.0), 0.1), "the second beta"),
        (Optimiser::new(Sgd::new().nesterov(true), 0.1), "nesterov needs a momentum"),
        (sgd(0.1).schedule(Cosine::new(0)), "length must be at least 1"),
        (sgd(0.1).clip(ClipNorm::new(0.0)), "norm must be positive"),
        (sgd(0.1).regularise(L2::new(f64::NAN)), "the L2 penalty"),
    ] {
        let mut point = Param::new(Tensor::vector(&[1.0]));
        assert_fails(optimiser.step(&mut point, |point, _| Ok(point.value().sum())), words);
    }
}

#[test]
fn state_does_not_decay_into_the_slow_subnormals() -> Result<()> {
    let rules: [&dyn Rule; 3] = [
        &Adam::new().betas(0.6, 0.6),
        &RmsProp::new().alpha(0.6).momentum(0.6),
        &Sgd::new().momentum(0.6),
    ];
    let (zero, one) = (Tensor::vector(&[0.0f32]), Tensor::vector(&[1.0f32]));
    for rule in rules {
        let (mut slots, factors) = (vec![one.clone(); rule.slots()], vec![one.clone(); 2]);
        for _ in 0..250 {
            rule.update(&one, &zero, &mut slots, &factors);
        }
        for slot in slots {
            let value = slot.to_vec::<f32>()?[0];
            assert!(value < 1e-36 && !value.is_subnormal(), "{}: {value:e}", rule.name());
        }
    }
    Ok(())
}

#[test]
fn adagrad_adds_its_epsilon_to_the_root() -> Result<()> {
    let mut x = Param::new(Tensor::vector(&[0.0]));
    let mut optimiser = Optimiser::new(Adagrad::new().epsilon(1.0), 1.0);
    optimiser.step(&mut x, |x, _| Ok(x.value().sum() * 3.0))?;
    optimiser.end_epoch(0.0);
    assert_close("x", &values(x.value()), &[-0.75]);
    assert_eq!((optimiser.steps(), optimiser.epochs()), (1, 1));
    Ok(())
}

#[test]
fn soap_solves_a_fit_whose_inputs_are_nearly_alike() -> Result<()> {
    let rng = &mut Rng::new(0);
    let x = rng.normal([64, 1], DType::F64) + rng.normal([64, 6], DType::F64) * 0.02;
    let y = x.matmul(&rng.normal([6, 3], DType::F64));
    let end = |optimiser: Optimiser| {
        let (mut model, mut optimiser) = (linear(6, 3), optimiser.schedule(Cosine::new(300)));
        for _ in 0..300 {
            optimiser.step(&mut model, |model, cx| loss::mse(&model.forward(&x, cx)?, &y))?;
        }
        loss::mse(&model.forward(&x, &mut nn::Context::inference())?, &y)?.item()
    };
    // With a short memory, since the first gradients are far larger than the later ones.
    let soap = end(Optimiser::new(Soap::new().betas(0.9, 0.9), RATE))?;
    let adam = end(Optimiser::new(Adam::new().betas(0.9, 0.9), RATE))?;
    assert!(soap < 1e-9 && adam > 1e-6, "{soap} and {adam}");
    Ok(())
}

#[test]
fn a_settling_rate_is_held_while_the_loss_gains() {
    let epochs = |loss: fn(f64) -> f64| {
        let (mut schedule, mut rates) = (Settling::new(30, 1000), Vec::new());
        while !schedule.has_ended() {
            rates.push(schedule.rate(1.0, 0));
            schedule.observe(loss(rates.len() as f64));
        }
        assert!(rates.is_sorted_by(|a, b| a >= b) && rates[rates.len() - 1] < 0.01);
        assert_eq!(2 * rates.iter().filter(|&&rate| rate == 1.0).count(), rates.len());
        rates.len()
    };
    assert_eq!([epochs(|_| 1.0), epochs(f64::recip)], [60, 1000]);
    assert!((200..600).contains(&epochs(|epoch| 1.0 + (-epoch / 20.0).exp())));
}
