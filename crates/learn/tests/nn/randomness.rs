//! Dropout, DropBlock and the draws behind them.

use tritonia::nn::*;
use tritonia::{
    DType, Input, Program, Result, Tensor, Window, checkpoint, grad, repeat, scan, vmap,
};

use crate::{assert_close, values};

const F64: DType = DType::F64;

fn zero_share(y: &Tensor) -> f64 {
    y.equal(0).cast(F64).mean().item().unwrap()
}

#[test]
fn dropout_keeps_the_mean_and_is_off_at_inference() -> Result<()> {
    let (dropout, x) = (Dropout::new(0.2)?, Tensor::ones([100, 200], F64));
    let y = dropout.forward(&x, &mut Context::training(0, 0))?;
    assert!((zero_share(&y) - 0.2).abs() < 0.01);
    assert!(values(&y).iter().all(|&value| value == 0.0 || value == 1.25));
    assert_eq!(values(&dropout.forward(&x, &mut Context::inference())?), values(&x));
    Ok(())
}

#[test]
fn masks_differ_by_seed_step_call_and_sample() -> Result<()> {
    let (dropout, x) = (Dropout::new(0.5)?, Tensor::ones([2, 64], F64));
    let mut rows = Vec::new();
    for (seed, step) in [(0, 0), (0, 1), (1, 0)] {
        let mut cx = Context::training(seed, step);
        for _ in 0..2 {
            rows.extend(values(&dropout.forward(&x, &mut cx)?).chunks(64).map(<[f64]>::to_vec));
        }
    }
    assert!((0..rows.len()).all(|row| !rows[..row].contains(&rows[row])));
    assert_eq!(values(&dropout.forward(&x, &mut Context::training(0, 0))?), rows[..2].concat());
    Ok(())
}

#[test]
fn masks_differ_by_the_step_of_a_loop_and_the_item_of_a_map() -> Result<()> {
    let (dropout, x) = (Dropout::new(0.5)?, Tensor::ones([2, 3, 1, 64], F64));
    let nested = |dropout: &Dropout, x: &Tensor, cx: &mut Context| {
        let mut step = |x: &Tensor| Ok(((), vmap(x, |x| dropout.forward(x, cx))?));
        repeat(2, &(), |()| scan(&(), x, |(), x| step(x))).map(|((), y)| y)
    };
    let traced = Program::trace_with(&dropout, &[Input::like("x", &x)], |dropout, x, cx| {
        Ok(vec![nested(dropout, &x[0], cx)?])
    })?;
    let y = nested(&dropout, &x, &mut Context::training(0, 0))?;
    let of_program = traced.call(std::slice::from_ref(&x), &mut Context::training(0, 0))?;
    for masks in [values(&y), values(&of_program[0])] {
        let rows: Vec<_> = masks.chunks(64).collect();
        assert_eq!(rows.len(), 12);
        assert!((0..rows.len()).all(|row| !rows[..row].contains(&rows[row])));
    }
    // The gradient runs each step again, which must draw what it drew before.
    let slopes = grad(&x, |x| Ok(nested(&dropout, x, &mut Context::training(0, 0))?.sum()))?;
    assert_eq!(values(&slopes), values(&y.sum_over(0)));
    Ok(())
}

#[test]
fn recomputing_changes_no_mask() -> Result<()> {
    let (dropout, x) = (Dropout::new(0.5)?, Tensor::ones([2, 64], F64));
    let [mut cx, mut other] = [0, 0].map(|step| Context::training(0, step));
    let y = checkpoint(&x, |x| dropout.forward(x, &mut cx))?;
    assert_eq!(values(&y), values(&dropout.forward(&x, &mut other)?));
    Ok(())
}

#[test]
fn splitting_a_batch_leaves_each_sample_its_mask() -> Result<()> {
    let layers = Sequential::new().then(Dropout::new(0.3)?).then(DropBlock::new(0.2, 2)?);
    let x = Tensor::ones([5, 2, 6, 6], F64);
    let whole = layers.forward(&x, &mut Context::training(4, 2))?;
    let tail = layers.forward(&x.slice(0, 3..), &mut Context::training(4, 2).first_sample(3))?;
    assert_eq!(values(&tail), values(&whole.slice(0, 3..)));
    Ok(())
}

#[test]
fn channel_dropout_drops_whole_channels() -> Result<()> {
    let y = Dropout::channels(0.5)?
        .forward(&Tensor::ones([20, 50, 2, 3], F64), &mut Context::training(0, 0))?;
    assert_eq!(values(&y.min_over([2, 3])), values(&y.max_over([2, 3])));
    assert!((zero_share(&y) - 0.5).abs() < 0.05);
    Ok(())
}

#[test]
fn drop_block_drops_whole_cubes_at_its_rate() -> Result<()> {
    for (shape, block) in [(&[64, 8, 14, 11][..], 3), (&[32, 8, 7, 8, 6], 2)] {
        let (layer, x) = (DropBlock::new(0.1, block)?, Tensor::ones(shape, F64));
        let y = layer.forward(&x, &mut Context::training(0, 0))?;
        // A cell survives if none of the cubes that can cover it is drawn.
        let places = &shape[2..].iter().map(|length| length - block + 1).collect::<Vec<_>>();
        let places = Tensor::ones([&[1, 1], &places[..]].concat(), F64);
        let cube = (block as f64).powi(shape.len() as i32 - 2);
        let chance =
            0.1 * shape[2..].iter().product::<usize>() as f64 / cube / places.sum().item()?;
        let covers = places.avg_pool(&Window::new(block).stride(1).padding(block - 1)) * cube;
        let expected = 1.0 - (covers * (1.0 - chance).ln()).exp().mean().item()?;
        // About 1,000 cubes are drawn, so 10% is three standard deviations.
        assert!(
            (zero_share(&y) / expected - 1.0).abs() < 0.1,
            "{} is not {expected}",
            zero_share(&y)
        );
        assert_close("mean", &y.flatten(1).mean_over(1), &Tensor::ones([shape[0]], F64), 1e-12);
        // Every zero lies in a cube of zeros.
        let cubes = y.max_pool(&Window::new(block).stride(1)).equal(0).cast(F64);
        let covered = cubes.max_pool(&Window::new(block).stride(1).padding(block - 1));
        assert_eq!(values(&covered), values(&y.equal(0)));
        assert_eq!(values(&layer.forward(&x, &mut Context::inference())?), values(&x));
    }
    Ok(())
}

#[test]
fn a_sample_that_loses_every_cell_is_zero() -> Result<()> {
    let y = DropBlock::new(0.9, 2)?
        .forward(&Tensor::ones([8, 1, 2, 2], F64), &mut Context::training(0, 0))?;
    assert!(zero_share(&y) > 0.5 && values(&y).iter().all(|&value| value == 0.0 || value == 1.0));
    Ok(())
}

#[test]
fn normal_draws_have_the_first_four_moments() -> Result<()> {
    let draws = Context::training(0, 0).random_normal(&[200.into(), 200.into()], DType::F32);
    for (power, moment) in [(1, 0.0), (2, 1.0), (3, 0.0), (4, 3.0)] {
        assert!((draws.pow(power).mean().item()? - moment).abs() < 0.03 * f64::from(power));
    }
    Ok(())
}
