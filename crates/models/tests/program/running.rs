//! A program does what its model does.

use tritonia::nn::{Context, Forward, Model, Module, Role, gradients};
use tritonia::{DType, Input, Program, Result, Tensor, Window, grad};

use crate::support::{Own, assert_close, assert_says, samples, saved_and_loaded, traced, values};

fn predict(model: &impl Model, x: &Tensor) -> Result<Tensor> {
    Ok(model.call(std::slice::from_ref(x), &mut Context::inference())?.remove(0))
}

#[test]
fn it_runs_at_any_batch_size() -> Result<()> {
    let model = Own::new(0, 0.5)?;
    let program = saved_and_loaded(&model.traced()?)?;
    for x in [0, 1, 4, 9].map(samples) {
        assert_close(&[predict(&program, &x)?], &[predict(&model, &x)?], 1e-14, "the output");
    }
    Ok(())
}

#[test]
fn its_state_keeps_paths_and_roles() -> Result<()> {
    let mut model = Own::new(0, 0.5)?;
    model.freeze("last")?;
    let mut program = saved_and_loaded(&model.traced()?)?;
    let roles: Vec<_> = program.state().map(|(path, param)| (path, param.role())).collect();
    let expected = [
        ("first.weight", Role::Trainable),
        ("first.bias", Role::Trainable),
        ("last.weight", Role::Constant),
        ("last.bias", Role::Constant),
        ("centre", Role::Buffer),
        ("captured.0", Role::Constant),
    ];
    assert_eq!(roles, expected);
    program.unfreeze("")?;
    assert_eq!(program.parameter_count(), 32);
    Ok(())
}

#[test]
fn it_has_the_third_derivative_of_its_model() -> Result<()> {
    fn third(model: &impl Model) -> Result<Tensor> {
        let first = |x: &Tensor| grad(x, |x| Ok(predict(model, x)?.sum()));
        let second = |x: &Tensor| grad(x, |x| Ok(first(x)?.square().sum()));
        grad(&samples(6), |x| Ok(second(x)?.square().sum()))
    }
    let model = Own::new(0, 0.5)?;
    let program = saved_and_loaded(&model.traced()?)?;
    assert_close(&[third(&program)?], &[third(&model)?], 1e-12, "derivative");
    Ok(())
}

/// Plain gradient descent, with buffer updates.
fn train(model: &mut (impl Model + Clone), steps: std::ops::Range<u64>) -> Result<()> {
    for step in steps {
        let (x, mut cx) = (samples(5 + step as usize), Context::training(7, step));
        let (_, slopes) =
            gradients(model, &mut cx, |model, cx| Ok(model.call(&[x], cx)?[0].square().mean()))?;
        model.set_flat_parameters(&(model.flat_parameters()? - 0.1 * slopes.flat()?))?;
        cx.updates(model).apply(model)?;
    }
    Ok(())
}

#[test]
fn it_trains_as_its_model_does() -> Result<()> {
    let mut model = Own::new(0, 0.0)?;
    let mut program = saved_and_loaded(&model.traced()?)?;
    let before = program.parameter("centre")?;
    train(&mut model, 0..3)?;
    train(&mut program, 0..3)?;
    assert_ne!(values(&program.parameter("centre")?), values(&before));
    for path in ["first.weight", "last.bias", "centre"] {
        assert_close(&[program.parameter(path)?], &[model.parameter(path)?], 1e-13, path);
    }
    Ok(())
}

#[test]
fn saving_and_loading_does_not_change_a_run() -> Result<()> {
    let mut unbroken = Own::new(0, 0.5)?.traced()?;
    train(&mut unbroken, 0..2)?;
    let mut resumed = saved_and_loaded(&unbroken)?;
    train(&mut unbroken, 2..4)?;
    train(&mut resumed, 2..4)?;
    assert_eq!(values(&resumed.flat_parameters()?), values(&unbroken.flat_parameters()?));
    Ok(())
}

#[test]
fn dropout_is_redrawn_each_step_and_follows_the_sample() -> Result<()> {
    let dropout = Own::new(0, 0.5)?.dropout;
    let input = Input::new("x", [2, 64], DType::F64).free(0, "batch");
    let program = saved_and_loaded(&Program::trace(&dropout, &[input])?)?;
    let draw = |rows: usize, mut cx: Context| -> Result<_> {
        Ok(values(&program.call(&[Tensor::ones([rows, 64], DType::F64)], &mut cx)?[0]))
    };
    let whole = draw(3, Context::training(1, 0))?;
    assert!(whole.contains(&0.0) && whole.contains(&2.0));
    assert_ne!(whole, draw(3, Context::training(1, 1))?);
    assert_eq!(whole[64..], draw(2, Context::training(1, 0).first_sample(1))?);
    assert_eq!(draw(1, Context::inference())?, [1.0; 64]);
    Ok(())
}

#[test]
fn it_can_be_part_of_another_program() -> Result<()> {
    let model = Own::new(0, 0.5)?;
    let (inner, shift) = (model.traced()?, Tensor::vector(&[1.0, 0.0, -1.0]));
    let outer = Program::trace_with(&inner, inner.inputs(), |inner, x, cx| {
        inner.call(&[&x[0] - &shift], cx)
    })?;
    let expected = model.forward(&(samples(2) - &shift), &mut Context::inference())?;
    assert_close(&saved_and_loaded(&outer)?.run(&[samples(2)])?, &[expected], 1e-14, "the output");
    Ok(())
}

#[test]
fn it_changes_precision() -> Result<()> {
    let double = Own::new(0, 0.5)?.traced()?;
    let mut single = double.clone();
    single.set_dtype(DType::F32)?;
    assert_eq!(single.inputs()[0].to_string(), "x: f32[batch, 3]");
    let expected = predict(&double, &samples(3))?.cast(DType::F32);
    assert_close(&[predict(&single, &samples(3))?], &[expected], 1e-6, "the output");
    Ok(())
}

#[test]
fn wrong_inputs_are_named() -> Result<()> {
    let edges = Input::new("edges", [2, 4], DType::I64).free(1, "count");
    let weights = Input::new("weights", [4], DType::F64).free(0, "count");
    let program = Program::trace_with(&(), &[edges, weights], |(), x, _| Ok(x.to_vec()))?;
    let run = |a: &[usize], b: &[usize]| {
        program.run(&[a, b].map(|shape| Tensor::ones(shape, DType::F32)))
    };
    assert_eq!(run(&[2, 3], &[3])?[0].to_vec::<i64>()?, [1; 6]);
    assert_says(program.run(&[]), &["takes 2 inputs", "`weights: f64[count]`", "got 0"]);
    assert_says(run(&[3, 2], &[2]), &["`edges: i64[2, count]`", "[3, 2]"]);
    assert_says(run(&[2], &[2]), &["`edges: i64[2, count]`", "[2]"]);
    assert_says(run(&[2, 3], &[5]), &["`count` is 5", "3 in input `edges`"]);
    Ok(())
}

#[test]
fn a_narrowed_axis_is_named() -> Result<()> {
    let grid = || Input::new("x", [6, 1, 6], DType::F32).free(0, "batch").free(2, "cells");
    let read = traced(grid(), |x| x / x.dim(2).get() as f64);
    assert_says(read, &["axis `cells` of input `x: f32[batch, 1, cells]`", "only if it is 6"]);
    assert_says(traced(grid(), |x| x + x.swap_axes(0, 2)), &["axis `cells`", "ties it to `batch`"]);
    let flattened = traced(grid(), |x| x.max_pool(&Window::new(2)).reshape([x.dim(0), 3.into()]));
    assert_says(flattened, &["axis `cells`", "other than about 6"]);
    let even = traced(grid(), |x| x.reshape([x.dim(0), x.dim(2) / 2, 2.into()]))?;
    assert_eq!(even.run(&[Tensor::ones([1, 1, 10], DType::F32)])?[0].shape(), [1, 5, 2]);
    assert_says(even.run(&[Tensor::ones([1, 1, 9], DType::F32)]), &["cannot reshape"]);
    Ok(())
}

#[test]
fn a_prepared_program_fills_the_callers_slices() -> Result<()> {
    let program = traced(Input::new("x", [2], DType::F64).free(0, "n"), |x| x.square() + 1.0)?;
    let prepared = program.prepare(&[Tensor::zeros([3], DType::F64)])?;
    let (x, mut y, mut workspace) = ([1.0, -2.0, 0.5], [0.0f64; 3], prepared.workspace(1)?);
    prepared.run(&[x[..].into()], &mut [(&mut y[..]).into()], &mut workspace)?;
    assert_eq!(y, [2.0, 5.0, 1.25]);
    let short = prepared.run(&[x[..2].into()], &mut [(&mut y[..]).into()], &mut workspace);
    assert_says(short, &["input"]);
    Ok(())
}
