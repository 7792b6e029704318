//! Training on the device that `TRITONIA_TEST_DEVICE` names, against the CPU.

use tritonia_core::internal::counted;
use tritonia_core::{DType, Device, ErrorKind, Result, Rng, Tensor, with_device};
use tritonia_learn::data::Arrays;
use tritonia_learn::loss::{CrossEntropy, Mse, mse};
use tritonia_learn::nn::{
    Activation, BatchNorm, Blueprint, Dropout, Forward, Linear, Module, Sequential,
};
use tritonia_learn::optim::{Adam, ClipNorm, GaussNewton, Optimiser, QuasiNewton, Sgd, Soap};
use tritonia_learn::train::Trainer;
use tritonia_testing::device_test;

fn device() -> Device {
    std::env::var("TRITONIA_TEST_DEVICE").unwrap().parse().unwrap()
}

fn network(outputs: usize, has_state: bool) -> Result<Sequential> {
    let mut layers = Sequential::blueprint().then(Linear::blueprint(6)).then(Activation::Tanh);
    if has_state {
        layers = layers.then(BatchNorm::blueprint()).then(Dropout::new(0.2)?);
    }
    layers.then(Linear::blueprint(outputs)).build([2, 40], DType::F64, &mut Rng::new(0))
}

fn regression(samples: usize) -> [Tensor; 2] {
    let x = Rng::new(1).normal([samples, 40], DType::F64);
    [x.clone(), x.slice(1, ..1).sin()]
}

fn state(model: &impl Module) -> Vec<f64> {
    let mut all = Vec::new();
    model
        .visit(&mut |_, param| all.extend(param.value().cast(DType::F64).to_vec::<f64>().unwrap()));
    all
}

#[track_caller]
fn assert_alike(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let error =
        found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(error <= tolerance, "off by {error}");
}

#[device_test]
fn each_kind_of_optimiser_ends_where_it_does_on_the_cpu() -> Result<()> {
    let [x, y] = regression(37);
    let data = Arrays::new([x], [y])?;
    let optimisers: [(fn() -> Optimiser, bool); 5] = [
        (|| Optimiser::new(Adam::new(), 0.01).clip(ClipNorm::new(0.5)).decoupled_decay(0.1), true),
        (|| Optimiser::new(Sgd::new(), 0.01), true),
        (|| QuasiNewton::bfgs().into(), false),
        (|| GaussNewton::new().into(), false),
        (|| GaussNewton::new().sketch(40).into(), false),
    ];
    for (optimiser, has_state) in optimisers {
        let trained = || {
            let (mut model, optimiser) = (network(1, has_state)?, optimiser());
            Trainer::new(Mse, optimiser).epochs(2).batch_size(16).fit(&mut model, &data)?;
            Ok(state(&model))
        };
        assert_alike(&with_device(device(), trained)?, &trained()?, 1e-9);
    }
    Ok(())
}

/// The layer is square, since rounding alone would choose the basis of what its gradients leave out.
#[device_test]
fn so_does_soap() -> Result<()> {
    let x = Rng::new(1).normal([37, 4], DType::F64);
    let data = Arrays::new([x.clone()], [x.sin()])?;
    let trained = || {
        let layer = Sequential::blueprint().then(Linear::blueprint(4));
        let mut model = layer.build([2, 4], DType::F64, &mut Rng::new(0))?;
        let optimiser = Optimiser::new(Soap::new().epsilon(1e-4), 0.01);
        Trainer::new(Mse, optimiser).epochs(5).batch_size(16).fit(&mut model, &data)?;
        Ok(state(&model))
    };
    assert_alike(&with_device(device(), trained)?, &trained()?, 1e-9);
    Ok(())
}

#[device_test]
fn a_warm_step_copies_only_its_batch_in_and_its_loss_out() -> Result<()> {
    let (mut model, mut optimiser) = (network(1, true)?, Optimiser::new(Adam::new(), 0.01));
    let mut counts = Vec::new();
    for seed in 0..5 {
        let (x, y) = (
            Rng::new(seed).normal([200, 40], DType::F64),
            Rng::new(seed).normal([200, 1], DType::F64),
        );
        // No other test has this loss, so none leaves a program with padding for it.
        let loss = |model: &Sequential, cx: &mut _| Ok(mse(&model.forward(&x, cx)?, &y)? * 3.0);
        let step = || optimiser.step(&mut model, loss);
        let (loss, own) = counted(|| with_device(device(), step));
        loss.map(|_| counts.push(own))?;
    }
    // Beside the batch go the key of the draws and three factors. Beside the loss comes the sum that
    // shows the parameters to be finite. Six parameters have two moments each.
    let warm = counts[4];
    assert_eq!(
        (warm.programs, warm.uploaded, warm.downloaded, warm.donated),
        (0, 8 * (200 * 41 + 4), 16, 18)
    );
    Ok(())
}

#[device_test]
fn data_that_fits_stays_there() -> Result<()> {
    let [x, y] = regression(640);
    let data = Arrays::new([x], [y])?;
    let uploaded = |epochs| {
        // This loss too is this test's alone.
        let optimiser = Optimiser::new(Adam::new(), 0.01);
        let mut trainer = Trainer::new(tritonia_learn::loss::Mae, optimiser).epochs(epochs);
        let (outcome, counts) =
            counted(|| with_device(device(), || trainer.fit(&mut network(1, false)?, &data)));
        outcome.map(|_| counts.uploaded)
    };
    uploaded(1)?;
    // The numbers of the samples, and a few for each step.
    let (short, long) = (uploaded(1)?, uploaded(3)?);
    assert!(long - short < 2 * 640 * 8 * 2, "{short} and {long}");
    Ok(())
}

#[device_test]
fn a_step_that_fails_leaves_the_model_and_the_optimiser_whole() -> Result<()> {
    type Fault<'a> = (&'a dyn Fn(&Tensor) -> Tensor, ErrorKind);
    let [x, y] = regression(8);
    let (outside, long) = (Tensor::vector(&[8i64]), Tensor::arange(1 << 21, DType::F64));
    let faults: [Fault; 4] = [
        (&|y| y.take(0, &outside).sum(), ErrorKind::Index),
        (&|y| y.sum() * f64::NAN, ErrorKind::NotFinite),
        (&|y| (y - y.stop_gradient()).abs().sqrt().sum(), ErrorKind::NotFinite),
        (&|y| (long.outer(&long) * y.sum()).sort(1).sum(), ErrorKind::OutOfMemory),
    ];
    let trained = |faults: &[Fault]| {
        let (mut model, mut optimiser) = (network(1, true)?, Optimiser::new(Adam::new(), 0.01));
        for step in 0..8 {
            optimiser.step(&mut model, |model, cx| mse(&model.forward(&x, cx)?, &y))?;
            if let Some((fault, kind)) = faults.get(step / 2).filter(|_| step % 2 == 1) {
                let failed =
                    optimiser.step(&mut model, |model, cx| Ok(fault(&model.forward(&x, cx)?)));
                assert_eq!(failed.unwrap_err().kind(), *kind);
            }
        }
        Ok(state(&model))
    };
    assert_alike(&with_device(device(), || trained(&faults))?, &trained(&[])?, 1e-12);
    Ok(())
}

#[device_test]
fn a_bad_label_is_blamed_as_on_the_cpu() -> Result<()> {
    let labels = Vec::from_iter((0..40).map(|at| if at == 29 { 7 } else { at % 3i64 }));
    let data = Arrays::new([regression(40)[0].clone()], [Tensor::vector(&labels)])?;
    let fit = || {
        let trainer = Trainer::new(CrossEntropy::new(), Optimiser::new(Adam::new(), 0.01));
        trainer.batch_size(8).shuffle(false).fit(&mut network(3, false)?, &data).map(drop)
    };
    assert_eq!(with_device(device(), fit).unwrap_err().to_string(), fit().unwrap_err().to_string());
    Ok(())
}
