//! Dense and convolutional networks.

use std::f64::consts::PI;
use std::hint::black_box;

use tritonia::DType::F32;
use tritonia::loss::{cross_entropy, mse};
use tritonia::nn::{Activation, Blueprint, Conv, Flatten, Forward, Linear, Pool, Sequential};
use tritonia::{DType, Input, Program, Result, Rng, Window, derivatives};

use crate::{Step, training};

pub fn dense_stack(
    widths: &[usize],
    activation: Activation,
    dtype: DType,
    rng: &mut Rng,
) -> Result<Sequential> {
    let mut stack = Sequential::blueprint().then(Linear::blueprint(widths[1]));
    for &width in &widths[2..] {
        stack = stack.then(activation).then(Linear::blueprint(width));
    }
    stack.build([1, widths[0]], dtype, rng)
}

fn classifier(model: Sequential, shape: &[usize], rng: &mut Rng) -> Result<Step> {
    let (x, labels) = (rng.normal(shape, F32), rng.integers([shape[0]], 10));
    training(model, move |model, cx| cross_entropy(&model.forward(&x, cx)?, &labels))
}

pub fn mlp(rng: &mut Rng) -> Result<Step> {
    classifier(dense_stack(&[784, 256, 128, 10], Activation::Relu, F32, rng)?, &[128, 784], rng)
}

pub fn cnn2d(rng: &mut Rng) -> Result<Step> {
    let shape = [64, 1, 28, 28];
    let mut layers = Sequential::blueprint();
    for filters in [32, 64] {
        let conv = Conv::blueprint(filters, [3, 3]).padding(1);
        layers = layers.then(conv).then(Activation::Relu).then(Pool::Max(Window::new(2)));
    }
    let layers = layers
        .then(Flatten)
        .then(Linear::blueprint(128))
        .then(Activation::Relu)
        .then(Linear::blueprint(10));
    classifier(layers.build(shape, F32, rng)?, &shape, rng)
}

pub fn cnn3d(rng: &mut Rng) -> Result<Step> {
    let (model, x, y) = crate::cnn3d::problem(rng)?;
    training(model, move |model, cx| mse(&model.forward(&x, cx)?, &y))
}

/// The residual of Burgers' equation.
pub fn pinn(dtype: DType, rng: &mut Rng) -> Result<Step> {
    let model = dense_stack(&[2, 50, 50, 50, 50, 1], Activation::Tanh, dtype, rng)?;
    let points = rng.uniform([2048, 2], 0.0, 1.0, dtype);
    training(model, move |model, cx| {
        let u = derivatives(&points, |points| model.forward(points, cx))?;
        let residual =
            u.partial(&[1])? + u.value()? * u.partial(&[0])? - 0.01 / PI * u.partial(&[0, 0])?;
        Ok(residual.square().mean())
    })
}

pub fn latency(rng: &mut Rng) -> Result<Step> {
    let model = dense_stack(&[16, 64, 64, 4], Activation::Tanh, F32, rng)?;
    let example = rng.normal([1, 16], F32);
    let (x, mut y) = (example.to_vec::<f32>()?, [0f32; 4]);
    let prepared = Program::trace(&model, &[Input::like("x", &example)])?.prepare(&[example])?;
    let mut workspace = prepared.workspace(1)?;
    Ok(Box::new(move || {
        prepared.run(
            &[black_box(&x[..]).into()],
            &mut [black_box(&mut y[..]).into()],
            &mut workspace,
        )
    }))
}
