//! Compiled plans against the interpreter, across sizes, threads and instruction sets.

use tritonia_core::internal::{
    Function, Length, instruction_sets, with_fixed_shape, with_instruction_set,
};
use tritonia_core::random::{derive_keys, random_fractions, random_mask};
use tritonia_core::{
    Axes, Convolution, DType, Pad, Padding, Result, Rng, Tensor, Window, compile, derivatives,
    value_and_grad,
};

use crate::support::{
    assert_all_close, assert_as_interpreted, assert_close, assert_fails, assert_is,
    assert_same_bits_on_any_threads, assert_values, kernels, normal, values, vector,
};

const WIDTH: usize = 6;

/// Grows a pool of `[rows, WIDTH]` values by random operations, some of which couple the rows.
fn random_graph(seed: u64, x: &Tensor, weights: &[Tensor]) -> Vec<Tensor> {
    let (mut rng, mut pool) = (Rng::new(seed), vec![x.clone()]);
    for _ in 0..4 + rng.below(20) {
        let mut recent = || pool[pool.len() - 1 - rng.below(pool.len().min(4))].clone();
        let (a, b) = (recent(), recent());
        let weight = &weights[rng.below(weights.len())];
        let grid = || a.reshape([a.dim(0), 2.into(), 3.into()]);
        pool.push(match rng.below(24) {
            0 => a.tanh(),
            1 => a.sin() * b,
            2 => a - b * 0.5,
            3 | 4 => (a.matmul(weight) + weight.at(0, 0)).sigmoid(),
            5 => a.matmul(&weight.transpose()) * 0.3 + b.matmul(weight) * 0.3,
            6 => a.softmax(1),
            7 => &a - a.mean_over(0),
            8 => a.flip(1) + b,
            9 => a.flip(0) * b.cos(),
            10 => Tensor::concat([&a.slice(1, 2..), &b.slice(1, ..2)], 1),
            11 => a.transpose().exp().log1p().transpose(),
            12 => a.greater(0.123).select(&a, b.square()),
            13 => grid().swap_axes(1, 2).flatten(1),
            14 => a.sum_over(Axes::keep(1)).cos() * b,
            15 => a.take(1, &Tensor::vector(&[5i64, 0, 0, 2, 1, 3])),
            16 => a.matmul(&(b.transpose().matmul(&a) / a.dim(0)).tanh()),
            17 => a.reshape([-1, 3]).pad(1, (1, 0), Pad::Circular).slice(1, ..3).reshape(a.dims()),
            18 => grid()
                .conv(
                    &weight.slice(0, ..2).reshape([2, 2, 3]),
                    &Convolution::new().padding(Padding::Same),
                )
                .flatten(1)
                .sin(),
            19 => grid().avg_pool(&Window::new(3).stride(1).padding(1)).flatten(1),
            20 => &a * (Tensor::arange(a.dim(0), a.dtype()) / a.dim(0)).unsqueeze(1),
            21 => weight.take(0, &a.arg_max(1)) * b.sigmoid(),
            22 => a.tanh().scatter_add(0, &b.arg_max(1), WIDTH).sin().take(0, &b.arg_max(1)) + a,
            _ => grid().matmul(&grid().transpose()).matmul(&grid()).flatten(1).atan(),
        });
    }
    pool.split_off(pool.len() - 3)
}

fn step(seed: u64, x: &Tensor, weights: &[Tensor]) -> Result<Vec<Tensor>> {
    let ((loss, outputs), (dx, dw)) =
        value_and_grad(&(x.clone(), weights.to_vec()), |(x, weights)| {
            let outputs = random_graph(seed, x, weights);
            Ok(((outputs[2].square() + &outputs[1]).mean(), outputs))
        })?;
    Ok([vec![loss, dx], outputs, dw].concat())
}

#[test]
fn random_graphs_match_the_interpreter_at_any_size() {
    for seed in 0..60 {
        let mut rng = Rng::new(seed);
        let weights = [
            with_fixed_shape(normal(&mut rng, &[WIDTH, WIDTH])),
            normal(&mut rng, &[WIDTH, WIDTH]),
        ];
        // The second size reuses the first one's plan. The largest is cut into ragged tiles.
        let last = [0, 1, WIDTH, 701 + seed as usize][seed as usize % 4];
        for rows in [3, 5, last] {
            let x = normal(&mut rng, &[rows, WIDTH]);
            assert_as_interpreted(
                || step(seed, &x, &weights),
                1e-10,
                &format!("seed {seed}, {rows} rows"),
            );
        }
    }
}

#[test]
fn random_graphs_in_f32_agree_across_instruction_sets() -> Result<()> {
    for seed in 100..130 {
        let mut rng = Rng::new(seed);
        let (x, weights) =
            (rng.normal([1500, WIDTH], DType::F32), [rng.normal([WIDTH, WIDTH], DType::F32)]);
        let expected = with_instruction_set("scalar", || step(seed, &x, &weights))?;
        for isa in instruction_sets() {
            let found = with_instruction_set(isa, || step(seed, &x, &weights))?;
            assert_all_close(&found, &expected, 2e-4, &format!("seed {seed}, {isa}"));
        }
    }
    Ok(())
}

#[test]
fn gradients_have_the_same_bits_on_1_2_and_5_threads() {
    let mut rng = Rng::new(5);
    let mut draw = |shape: &[usize]| rng.normal(shape, DType::F32);
    let (points, weights) = (draw(&[9001, WIDTH]), [with_fixed_shape(draw(&[WIDTH, WIDTH]))]);
    for seed in 200..215 {
        assert_same_bits_on_any_threads(|| step(seed, &points, &weights));
    }
    for batch in [1, 2, 13] {
        let inputs = vec![draw(&[batch, 3, 17, 18, 19]), with_fixed_shape(draw(&[8, 3, 3, 3, 3]))];
        let overlapping = Window::new(3).stride(2).padding(1);
        let network = |inputs: &Vec<Tensor>| {
            let h = inputs[0]
                .conv(&inputs[1], &Convolution::new().padding(1).padding_mode(Pad::Circular))
                .tanh();
            Ok((h.avg_pool(&overlapping) * h.max_pool(&overlapping)).square().mean())
        };
        assert_same_bits_on_any_threads(|| Ok(value_and_grad(&inputs, network)?.1));
    }
    let layers =
        [[WIDTH, 40], [40, 40], [40, 1]].map(|shape| with_fixed_shape(draw(&shape) * 0.3)).to_vec();
    let residual = |layers: &Vec<Tensor>| {
        let u =
            derivatives(&points, |x| Ok(layers.iter().fold(x.clone(), |h, w| h.matmul(w).tanh())))?;
        Ok((u.partial(&[1])? + u.value()? * u.partial(&[0, 0])?).square().mean())
    };
    assert_same_bits_on_any_threads(|| Ok(value_and_grad(&layers, residual)?.1));
}

#[test]
fn a_cached_plan_follows_host_code_and_captured_values() -> Result<()> {
    let mut calls = 0;
    for (length, factor) in [(3, 2.0), (5, 2.0), (3, 4.0), (1, 2.0)] {
        let x = Tensor::ones([length], DType::F64);
        let y = compile(|| {
            calls += 1;
            Ok((&x * factor).sum() / x.dim(0) + x.shape()[0] as f64)
        })?;
        assert_is(&y, &[], &[factor + length as f64]);
    }
    assert_eq!(calls, 4);
    Ok(())
}

#[test]
fn a_length_that_is_one_by_chance_broadcasts_only_then() -> Result<()> {
    let add = |x: &Tensor| compile(|| Ok(x.slice(0, 1..) + vector(&[10.0, 20.0])));
    assert_is(&add(&vector(&[1.0, 2.0]))?, &[2], &[12.0, 22.0]);
    assert_is(&add(&vector(&[1.0, 2.0, 3.0]))?, &[2], &[12.0, 23.0]);
    assert_fails(add(&vector(&[1.0; 4])), &["[3]", "[2]"]);
    Ok(())
}

#[test]
fn optimising_keeps_nan_and_infinity() -> Result<()> {
    let x = vector(&[f64::NAN, f64::INFINITY, 1.0]);
    let y = compile(|| Ok(Tensor::concat(&[&x * 0.0, &x - &x, x.relu()], 0)))?;
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    assert_values(&y, &[nan, nan, 0.0, nan, nan, 0.0, nan, infinity, 1.0], 0.0, "the result");
    Ok(())
}

#[test]
fn a_function_keeps_free_lengths_and_narrows_those_it_reads() -> Result<()> {
    let free = |id| Length::Free { id, example: 4 };
    let offset = vector(&[1.0, 2.0, 3.0, 4.0]);
    let (function, captured) =
        Function::trace(&[(DType::F64, vec![free(0), free(1), free(2)])], |x| {
            Ok(vec![(&x[0] + &offset).mean_over(0) * x[0].dim(1).get() as f64])
        })?;
    let call =
        |shape: [usize; 3]| function.call(&[Tensor::ones(shape, DType::F64), captured[0].clone()]);
    for batch in [1, 7] {
        assert_is(&call([batch, 4, 4])?[0].at(0, 0), &[4], &[8.0, 12.0, 16.0, 20.0]);
    }
    assert_fails(call([7, 3, 4]), &["input 0", "[7, 4, 4]", "[7, 3, 4]"]);
    Ok(())
}

#[test]
fn keyed_draws_depend_on_the_sample_not_on_its_batch() -> Result<()> {
    let keys = derive_keys(&Tensor::vector(&[42i64]), &Tensor::arange(400, DType::I64));
    let mask = random_mask(&keys, &[250.into()], 0.3);
    assert_values(&mask.cast(DType::F64).mean(), &[0.3], 0.005, "the share");
    assert_close(
        &random_mask(&keys.slice(0, 7..9), &[250.into()], 0.3),
        &mask.slice(0, 7..9),
        0.0,
        "two samples",
    );
    let fractions = random_fractions(&keys, &[250.into()], DType::F64);
    assert_values(
        &Tensor::stack(&[fractions.mean(), fractions.square().mean()], 0),
        &[0.5, 1.0 / 3.0],
        0.004,
        "moments",
    );
    let draws = Rng::new(1).normal([100_000], DType::F64);
    assert_values(
        &Tensor::stack(&[1, 2, 4].map(|n| draws.pow(n).mean()), 0),
        &[0.0, 1.0, 3.0],
        0.02,
        "moments",
    );
    assert_ne!(values(&draws.slice(0, ..3)), values(&Rng::new(2).normal([3], DType::F64)));
    Ok(())
}

#[test]
fn a_step_is_tiled_and_fused_as_its_profile_shows() -> Result<()> {
    let mut rng = Rng::new(6);
    let (x, weight) = (normal(&mut rng, &[20_000, 8]), with_fixed_shape(normal(&mut rng, &[8, 8])));
    let loss = |weight: &Tensor| Ok(((x.matmul(weight) + 1).tanh() * 2).sin().sum());
    let table = kernels(|| value_and_grad(&weight, loss))?;
    let count = |kernel: &str| table.lines().filter(|line| line.contains(kernel)).count();
    assert_eq!(count("tiles of 20000 rows"), 1, "{table}");
    // Once for whole tiles, and maybe once more for a shorter last one.
    assert!(count("matmul") <= 4 && count("matmul") == 2 * count("fused"), "{table}");
    Ok(())
}
