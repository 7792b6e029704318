//! Our own layers keep their axes free, and are the same once saved or exported.

use tritonia::nn::{
    Activation, AnyBlueprint, Attention, BatchNorm, Blueprint, Context, Conv, DropBlock,
    GridOperator, GroupNorm, Interpolation, Kan, LayerNorm, Linear, Model, PRelu, Recurrent,
    Upsample,
};
use tritonia::{DType, Input, Pad, Padding, Program, Result, Rng, Tensor};

use crate::export::export;
use crate::support::{assert_close, saved_and_loaded};

/// `[batch, steps, features]` or `[batch, channels, cells]`, with the axis that is not free.
const SEQUENCE: usize = 2;
const GRID: usize = 1;

fn layers() -> Result<Vec<(&'static str, AnyBlueprint, usize)>> {
    let strided = Conv::blueprint(2, [3]).stride(2).padding(Padding::Same);
    Ok(vec![
        ("linear", AnyBlueprint::new(Linear::blueprint(3)), SEQUENCE),
        ("layer_norm", AnyBlueprint::new(LayerNorm::blueprint()), SEQUENCE),
        ("attention", AnyBlueprint::new(Attention::blueprint(2)), SEQUENCE),
        ("elman", AnyBlueprint::new(Recurrent::elman(3, Activation::Tanh)), SEQUENCE),
        ("gru", AnyBlueprint::new(Recurrent::gru(3)), SEQUENCE),
        ("lstm", AnyBlueprint::new(Recurrent::lstm(3)), SEQUENCE),
        ("splines", AnyBlueprint::new(Kan::splines(3)), SEQUENCE),
        ("gaussians", AnyBlueprint::new(Kan::gaussians(3)), SEQUENCE),
        ("exponentials", AnyBlueprint::new(GridOperator::learned_exponentials(3, 2)), SEQUENCE),
        ("orthogonal", AnyBlueprint::new(GridOperator::orthogonal_basis(3, 2)), SEQUENCE),
        ("gelu", AnyBlueprint::new(Activation::Gelu), GRID),
        ("prelu", AnyBlueprint::new(PRelu::blueprint()), GRID),
        ("batch_norm", AnyBlueprint::new(BatchNorm::blueprint()), GRID),
        ("group_norm", AnyBlueprint::new(GroupNorm::blueprint(2)), GRID),
        ("drop_block", AnyBlueprint::new(DropBlock::new(0.0, 2)?), GRID),
        ("conv", AnyBlueprint::new(strided.clone().padding_mode(Pad::Circular)), GRID),
        ("conv_transpose", AnyBlueprint::new(strided.transposed(true)), GRID),
        ("nearest", AnyBlueprint::new(Upsample::by([2], Interpolation::Nearest)), GRID),
        ("interpolation", AnyBlueprint::new(Upsample::to([9], Interpolation::Linear)), GRID),
    ])
}

/// The outputs of a training step, then the whole state after its buffer updates.
fn after_a_step(mut model: impl Model, x: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut cx = Context::training(0, 0);
    let mut all = model.call(x, &mut cx)?;
    cx.updates(&model).apply(&mut model)?;
    model.visit(&mut |path, param| {
        all.extend((!path.starts_with("captured.")).then(|| param.value().clone()));
    });
    Ok(all)
}

#[test]
fn every_layer_saves_and_exports() -> Result<()> {
    let rng = &mut Rng::new(4);
    for (name, blueprint, fixed) in layers()? {
        // A batch of one is the example that is easiest to mistake for a broadcast.
        let layer = blueprint.build([1, 4, 4], DType::F32, rng)?;
        let input = Input::new("x", [1, 4, 4], DType::F32).free(0, "batch").free(3 - fixed, "n");
        let program = saved_and_loaded(
            &Program::trace(&layer, &[input]).map_err(|error| error.within(name))?,
        )?;
        let mut shape = [3, 7, 7];
        shape[fixed] = 4;
        let x = vec![rng.normal(shape, DType::F32)];
        let expected = layer.call(&x, &mut Context::inference())?;
        assert_close(&program.run(&x)?, &expected, 1e-5, name);
        assert_close(&after_a_step(program.clone(), &x)?, &after_a_step(layer, &x)?, 1e-5, name);
        export(&format!("layer_{name}"), &program, &[(x, expected)])?;
    }
    Ok(())
}
