//! Saved layers keep their free sizes and both modes.

use std::ops::Range;

use tritonia::nn::*;
use tritonia::{DType, Input, Program, Result, Rng, Tensor};

use crate::{assert_close, cases, saved_and_loaded, values};

/// The model traced with these axes of every input free, saved, and loaded again.
fn reloaded(
    model: &(impl Model + Clone),
    inputs: &[Tensor],
    free: Range<usize>,
) -> Result<Program> {
    let declare = |(number, x): (usize, &Tensor)| {
        let input = Input::like(format!("x{number}"), x).free(0, "batch");
        free.clone().fold(input, |input, axis| input.free(axis, format!("x{number}_{axis}")))
    };
    let signature: Vec<_> = inputs.iter().enumerate().map(declare).collect();
    saved_and_loaded(&Program::trace(model, &signature)?)
}

/// The axes beside the batch that a layer's parameters do not depend on.
fn free_axes(name: &str, rank: usize) -> Range<usize> {
    let among = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if among(&[
        "conv", "pool", "pad", "_by", "_to", "aligned", "batch", "group", "instance", "prelu",
    ]) {
        2..rank
    } else if among(&["elman", "gru", "lstm", "causal", "embedding"]) {
        1..2
    } else {
        0..0
    }
}

#[test]
fn every_layer_runs_at_other_sizes_after_loading() -> Result<()> {
    let check = |case: &cases::Case| -> Result<()> {
        let (mut layer, inputs) = case.load(DType::F64)?;
        let free = free_axes(&case.name, inputs[0].rank());
        let mut program = reloaded(&layer, &inputs, free.clone())?;
        let longer = |x: Tensor, axis: usize| {
            Tensor::concat([&x, &x.slice(axis as isize, ..1)], axis as isize)
        };
        let larger = inputs.iter().map(|x| free.clone().chain([0]).fold(x.clone(), longer));
        for inputs in [larger.collect::<Vec<_>>(), inputs.iter().map(|x| x.slice(0, ..1)).collect()]
        {
            let (mut own, mut loaded) = (case.context(), case.context());
            assert_close(
                &case.name,
                &program.call(&inputs, &mut loaded)?[0],
                &layer.call(&inputs, &mut own)?[0],
                1e-12,
            );
            own.updates(&layer).apply(&mut layer)?;
            loaded.updates(&program).apply(&mut program)?;
        }
        for (path, param) in program.state() {
            assert_close(path, param.value(), &layer.parameter(path)?, 1e-12);
        }
        Ok(())
    };
    cases::all().iter().try_for_each(|case| check(case).map_err(|error| error.within(&case.name)))
}

#[derive(Clone, Module)]
struct Repeated(Sequential);

impl Forward for Repeated {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        Ok(rollout(5, x, cx, |u, _, cx| Ok((u + self.0.forward(u, cx)?, ())))?.0)
    }
}

#[test]
fn a_rollout_of_random_layers_keeps_both_modes_after_loading() -> Result<()> {
    let step = Sequential::new().then(BatchNorm::new(2, DType::F64)?).then(DropBlock::new(0.3, 2)?);
    let (model, rng) = (Repeated(step), &mut Rng::new(0));
    let program = reloaded(&model, &[rng.normal([2, 2, 3, 4], DType::F64)], 2..4)?;
    let x = [rng.normal([3, 2, 6, 5], DType::F64)];
    assert_close(
        "inference",
        &program.run(&x)?[0],
        &model.call(&x, &mut Context::inference())?[0],
        1e-13,
    );
    let (mut first, mut second) = (Context::training(0, 0), Context::training(0, 1));
    assert_ne!(
        values(&program.call(&x, &mut first)?[0]),
        values(&program.call(&x, &mut second)?[0])
    );
    assert_eq!(first.updates(&program).iter().count(), 2);
    Ok(())
}
