//! Dense and convolutional networks.

use std::hint::black_box;
use std::slice::from_ref;

use tritonia::DType::F32;
use tritonia::loss::{cross_entropy, mse};
use tritonia::nn::{Activation, Blueprint, Conv, Flatten, Forward, Linear, Pool, Sequential};
use tritonia::{DType, Input, Program, Result, Rng, Tensor, Window};

use crate::step::{Step, training, weights};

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

pub fn supervised(
    model: Sequential,
    loss: fn(&Tensor, &Tensor) -> Result<Tensor>,
    [x, y]: [Tensor; 2],
) -> Result<Step> {
    let (inputs, targets) = (x.clone(), y.clone());
    let step = training(model, move |model, cx| loss(&model.forward(&inputs, cx)?, &targets));
    Ok(step?.with_inputs(&[("x", &x), ("y", &y)]))
}

fn classifier(model: Sequential, shape: &[usize], rng: &mut Rng) -> Result<Step> {
    supervised(model, cross_entropy, [rng.normal(shape, F32), rng.integers([shape[0]], 10)])
}

pub fn mlp(scale: usize, rng: &mut Rng) -> Result<Step> {
    classifier(
        dense_stack(&[784, 256, 128, 10], Activation::Relu, F32, rng)?,
        &[128 * scale, 784],
        rng,
    )
}

pub fn cnn2d(scale: usize, rng: &mut Rng) -> Result<Step> {
    let shape = [64 * scale, 1, 28, 28];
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

pub fn cnn3d(taps: [usize; 3], scale: usize, rng: &mut Rng) -> Result<Step> {
    let (model, x, y) = crate::cnn3d::problem(taps, scale, rng)?;
    supervised(model, mse, [x, y])
}

pub fn latency(scale: usize, rng: &mut Rng) -> Result<Step> {
    let model = dense_stack(&[16, 64, 64, 4], Activation::Tanh, F32, rng)?;
    let example = rng.normal([scale, 16], F32);
    let program = Program::trace(&model, &[Input::like("x", &example)])?;
    let prepared = program.prepare(from_ref(&example))?;
    let mut workspace = prepared.workspace(1)?;
    let (x, mut y) = (example.to_vec::<f32>()?, vec![0f32; 4 * scale]);
    let run = move || {
        let (x, y) = (black_box(&x[..]), black_box(&mut y[..]));
        prepared.run(&[x.into()], &mut [y.into()], &mut workspace)
    };
    let x = example.clone();
    let results = move || {
        let value = program.run(from_ref(&x))?.remove(0);
        Ok([weights(&model), vec![("value".to_owned(), value)]].concat())
    };
    Ok(Step::new(run, results).with_inputs(&[("x", &example)]))
}
