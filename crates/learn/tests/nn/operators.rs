//! Fourier layers, the Fourier neural operator and DeepONet.

use std::f64::consts::TAU;

use tritonia::nn::*;
use tritonia::optim::{Optimiser, QuasiNewton};
use tritonia::{DType, Input, Program, Result, Rng, Tensor, loss};

use crate::{assert_close, assert_says, saved_and_loaded, values};

fn run(layer: &impl Forward, x: &Tensor) -> Result<Tensor> {
    layer.forward(x, &mut Context::inference())
}

/// The index of element `flat` of an array of this shape.
fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (position, length) in index.iter_mut().zip(shape).rev() {
        (*position, flat) = (flat % length, flat / length);
    }
    index
}

/// The spectral part of a layer on one sample, `[inputs, lengths..]`, as a sum over pairs of points.
fn by_sums(layer: &FourierLayer, x: &Tensor) -> Result<Tensor> {
    let (shape, grid) = (layer.parameter("real")?.shape(), &x.shape()[1..]);
    let (kept, &[inputs, outputs]) = shape.split_last_chunk().unwrap();
    let [real, imaginary] =
        ["real", "imaginary"].map(|part| values(&layer.parameter(part).unwrap()));
    let (x, points, last) = (values(x), grid.iter().product::<usize>(), grid.len() - 1);
    let mut y = vec![0.0; outputs * points];
    for mode in 0..kept.iter().product() {
        let mut k: Vec<_> = unravel(mode, kept).into_iter().map(|k| k as f64).collect();
        for axis in (0..last).filter(|&axis| unravel(mode, kept)[axis] >= kept[axis] / 2) {
            k[axis] -= kept[axis] as f64;
        }
        let cycles: Vec<_> = k.iter().zip(grid).map(|(k, &n)| k / n as f64).collect();
        if cycles[last] > 0.5 || !cycles[..last].iter().all(|each| (-0.5..0.5).contains(each)) {
            continue;
        }
        let count = if cycles[last] == 0.0 || cycles[last] == 0.5 { 1.0 } else { 2.0 };
        let phase =
            |at| unravel(at, grid).iter().zip(&cycles).map(|(&j, c)| TAU * j as f64 * c).sum();
        let phases: Vec<f64> = (0..points).map(phase).collect();
        for (to, sum) in y.iter_mut().enumerate() {
            for (from, value) in x.iter().enumerate() {
                let at = (mode * inputs + from / points) * outputs + to / points;
                let (sin, cos) = (phases[to % points] - phases[from % points]).sin_cos();
                *sum += count * value * (real[at] * cos - imaginary[at] * sin) / points as f64;
            }
        }
    }
    Tensor::new(&y, [&[outputs], grid].concat())
}

#[test]
fn a_fourier_layer_matches_its_sums_on_fine_and_coarse_grids() -> Result<()> {
    let mut rng = Rng::new(0);
    // From 33 modes on, the layer takes an FFT.
    let cases: [(&[usize], &[&[usize]]); 6] = [
        (&[4], &[&[11], &[6], &[3], &[1]]),
        (&[2, 3], &[&[5, 8], &[4, 4], &[2, 3]]),
        (&[2, 1, 2], &[&[4, 3, 5], &[3, 1, 2]]),
        (&[33], &[&[70], &[64], &[9]]),
        (&[33, 2], &[&[67, 2], &[6, 5]]),
        (&[1, 2, 33], &[&[3, 4, 4]]),
    ];
    for (modes, grids) in cases {
        let blueprint = FourierLayer::blueprint(3, modes).local(false);
        let layer = blueprint.build([&[1, 2], grids[0]].concat(), DType::F64, &mut rng)?;
        for grid in grids {
            let x = rng.normal([&[2, 2], *grid].concat(), DType::F64);
            let (found, expected) = (run(&layer, &x)?.at(0, 1), by_sums(&layer, &x.at(0, 1))?);
            assert_close(&format!("{modes:?} on {grid:?}"), &found, &expected, 1e-12);
        }
    }
    Ok(())
}

#[test]
fn the_local_term_is_a_linear_layer_in_either_layout() -> Result<()> {
    let x = Rng::new(1).normal([2, 5, 6, 3], DType::F64);
    let last = FourierLayer::blueprint(4, 2).channels_last(true);
    let build = |blueprint: FourierLayerBlueprint, x: &Tensor| {
        blueprint.build(x.shape(), DType::F64, &mut Rng::new(0))
    };
    let (whole, spectral) = (build(last.clone(), &x)?, build(last.local(false), &x)?);
    let local =
        x.matmul(&whole.parameter("local.weight")?.transpose()) + whole.parameter("local.bias")?;
    let y = run(&whole, &x)?;
    assert_close("the sum", &y, &(run(&spectral, &x)? + local), 1e-13);
    let x = x.permute([0, 3, 1, 2]);
    let first = run(&build(FourierLayer::blueprint(4, 2), &x)?, &x)?;
    assert_close("channels first", &first, &y.permute([0, 3, 1, 2]), 1e-13);
    Ok(())
}

/// `cos(2π frequency x)` along `axis` of a cube, `[1, 1, points, points, points]`.
fn wave(frequency: f64, axis: isize, points: usize) -> Tensor {
    let line = (Tensor::arange(points, DType::F64) * (TAU * frequency / points as f64)).cos();
    line.broadcast_to([1, 1, points, points, points]).swap_axes(axis, -1)
}

#[test]
fn fourier_resampling_is_exact_up_to_the_highest_wave() -> Result<()> {
    for (frequency, from, to) in
        [(7.0, 15, 30), (7.0, 30, 15), (4.0, 8, 11), (4.0, 11, 8), (4.0, 8, 8)]
    {
        for axis in 2..5 {
            let resampled =
                run(&Upsample::to([to], Interpolation::Fourier), &wave(frequency, axis, from))?;
            assert_close(&format!("{from} to {to}"), &resampled, &wave(frequency, axis, to), 1e-13);
        }
    }
    Ok(())
}

#[test]
fn an_operator_learns_to_differentiate_and_does_so_on_other_grids_once_saved() -> Result<()> {
    let mut rng = Rng::new(2);
    let [a, b] = [(); 2].map(|()| rng.normal([12, 1, 4], DType::F64));
    let pair = |points: usize| {
        let rates = (Tensor::arange(4, DType::F64) * TAU).unsqueeze(1);
        let angles = &rates * Tensor::arange(points, DType::F64) / points as f64;
        let slope = b.matmul(&(angles.cos() * &rates)) - a.matmul(&(angles.sin() * &rates));
        (a.matmul(&angles.cos()) + b.matmul(&angles.sin()), slope / 10.0)
    };
    let (x, y) = pair(9);
    let linear =
        Fno::blueprint(1, 4).width(2).depth(2).projection(2).activation(Activation::Identity);
    let mut model = linear.coordinates(false).build(x.shape(), DType::F64, &mut rng)?;
    let mut optimiser = Optimiser::from(QuasiNewton::bfgs());
    while optimiser.step(&mut model, |model, cx| loss::mse(&model.forward(&x, cx)?, &y))? > 1e-16 {
        assert!(optimiser.steps() < 1000);
    }
    let input = Input::new("u", x.shape(), DType::F64).free(0, "batch").free(2, "points");
    let saved = saved_and_loaded(&Program::trace(&model, &[input])?)?;
    for (x, y) in [7, 32, 101].map(pair) {
        assert_close("the slope", &saved.run(&[x])?[0], &y, 1e-6);
    }
    Ok(())
}

#[test]
fn a_traced_operator_with_padding_keeps_its_grid_free() -> Result<()> {
    let mut rng = Rng::new(3);
    for modes in [[2, 3], [33, 2]] {
        let blueprint = Fno::blueprint(1, modes).width(3).depth(2).projection(4).padding(0.25);
        let model = blueprint.build([2, 8, 8], DType::F64, &mut rng)?;
        let input =
            Input::new("a", [2, 8, 8], DType::F64).free(0, "batch").free(1, "x").free(2, "y");
        let program = Program::trace(&model, &[input])?;
        for shape in [[1, 3, 2], [3, 13, 20]] {
            let x = rng.normal(shape, DType::F64);
            let expected = run(&model, &x.unsqueeze(1))?.squeeze(1);
            assert_close("the program", &program.run(&[x])?[0], &expected, 1e-12);
        }
    }
    Ok(())
}

#[test]
fn a_deep_onet_is_a_sum_of_products_for_each_layout_of_points() -> Result<()> {
    let mut rng = Rng::new(4);
    let (u, points) = (rng.normal([3, 5], DType::F64), rng.normal([3, 7, 2], DType::F64));
    let (branch, trunk) =
        (Linear::new(5, 8, DType::F64, &mut rng)?, Linear::new(2, 4, DType::F64, &mut rng)?);
    let examples = [&u, &points].map(Example::from);
    let mut model = DeepOnet::blueprint(branch.clone(), trunk.clone()).build_for(
        &examples,
        DType::F64,
        &mut rng,
    )?;
    let bias = Tensor::vector(&[0.5, -1.0]);
    model.set_parameter("bias", &bias)?;
    let call =
        |points: Tensor| Ok(model.call(&[u.clone(), points], &mut Context::inference())?.remove(0));
    let expected = |points: &Tensor| -> Result<Tensor> {
        Ok(branch.apply(&u)?.reshape([3, 1, 2, 4]).dot(&trunk.apply(points)?.unsqueeze(2)) + &bias)
    };
    assert_close("own points", &call(points.clone())?, &expected(&points)?, 1e-13);
    let shared = points.slice(0, ..1);
    assert_close("shared points", &call(shared.clone())?, &expected(&shared)?, 1e-13);
    assert_close("one point", &call(points.at(1, 2))?, &expected(&points)?.at(1, 2), 1e-13);
    assert_says(call(points.slice(0, ..2)), &["[3, points, coordinates]", "[2, 7, 2]"]);
    let uneven = DeepOnet::blueprint(Linear::blueprint(7), trunk.clone());
    assert_says(uneven.build_for(&examples, DType::F64, &mut rng), &["7 features", "trunk's 4"]);
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let build = |fno: FnoBlueprint| fno.build([1, 2, 8, 8], DType::F32, &mut Rng::new(0));
    assert_says(build(Fno::blueprint(1, [2; 4])), &["modes [2, 2, 2, 2]", "2 spatial axes"]);
    assert_says(build(Fno::blueprint(1, 0)), &["at least 1 mode"]);
    assert_says(build(Fno::blueprint(1, 1usize << 40)), &[]);
    assert_says(build(Fno::blueprint(1, 2).padding(8.0)), &["fraction"]);
    let model = build(Fno::blueprint(1, 2))?;
    assert_says(run(&model, &Tensor::zeros([1, 3, 8, 8], DType::F32)), &["2 channels"]);
    assert_says(run(&model, &Tensor::zeros([1, 2, 8], DType::F32)), &["2 spatial axes"]);
    Ok(())
}
