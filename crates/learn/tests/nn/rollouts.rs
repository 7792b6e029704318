//! Long loops: their results and their gradients.

use tritonia::nn::{self, *};
use tritonia::{DType, Result, Rng, Tensor};

use crate::{assert_close, values};

const F64: DType = DType::F64;

#[test]
fn a_rollout_equals_the_written_out_loop() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (layer, first) = (Linear::new(3, 3, F64, rng)?, rng.normal([2, 3], F64));
    let forcing = rng.normal([11, 2, 3], F64);
    let advance = |layer: &Linear, u: &Tensor, force: Tensor| -> Result<_> {
        Ok(layer.apply(u)?.tanh() + force)
    };
    let outcome = |states: Tensor, last: Tensor| (states.sin().sum() + last.square().sum(), states);
    for steps in [1, 3, 9, 11] {
        let ((_, rolled), gradients) =
            nn::gradients(&layer, &mut Context::inference(), |layer, cx| {
                let (last, states) = rollout(steps, &first, cx, |u, number, _| {
                    Ok((advance(layer, u, forcing.take(0, number))?, u.clone()))
                })?;
                Ok(outcome(states, last))
            })?;
        let ((_, written), expected) =
            nn::gradients(&layer, &mut Context::inference(), |layer, _| {
                let mut states = vec![first.clone()];
                for step in 0..steps {
                    states.push(advance(layer, &states[step], forcing.at(0, step as isize))?);
                }
                Ok(outcome(Tensor::stack(&states[..steps], 0), states[steps].clone()))
            })?;
        assert_close("states", &rolled, &written, 1e-13);
        assert_close("gradients", &gradients.flat()?, &expected.flat()?, 1e-12);
    }
    Ok(())
}

#[test]
fn a_rollout_of_no_steps_gives_its_first_state() -> Result<()> {
    let first = Tensor::vector(&[1.0, 2.0]);
    let (last, results) =
        rollout(0, &first, &mut Context::inference(), |u, _, _| Ok((u * 2, u.clone())))?;
    assert_eq!((values(&last), results.shape()), (values(&first), vec![0, 2]));
    Ok(())
}

#[test]
fn steps_draw_their_own_masks_and_share_running_statistics() -> Result<()> {
    let (dropout, mut norm) = (Dropout::new(0.5)?, BatchNorm::new(64, F64)?);
    let (first, mut cx) = (Tensor::ones([2, 64], F64), Context::training(0, 0));
    let (_, masks) = rollout(5, &first, &mut cx, |u, _, cx| {
        norm.forward(u, cx)?;
        Ok((u + 1, dropout.forward(&first, cx)?))
    })?;
    let masks = values(&masks);
    let masks: Vec<_> = masks.chunks(128).collect();
    assert!((0..5).all(|step| !masks[..step].contains(&masks[step])));
    cx.updates(&norm).apply(&mut norm)?;
    assert_close("mean", &norm.parameter("running_mean")?, &Tensor::full([64], 0.3, F64), 1e-15);
    Ok(())
}
