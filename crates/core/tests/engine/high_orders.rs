//! Forward derivatives of high order: their values, and how their cost grows.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{Derivatives, Result, Rng, Tensor, derivatives, grad, profile};

use crate::support::{assert_as_interpreted, assert_close, assert_values, normal, values};

type Activation = fn(Tensor) -> Tensor;

const ACTIVATIONS: [Activation; 3] = [|z| z.tanh(), |z| (z * 1.5).sin(), |z| z.sigmoid() * z];
const WIDTH: usize = 16;

fn weights() -> Vec<Tensor> {
    let mut rng = Rng::new(1);
    let shapes = [[2, WIDTH], [WIDTH, WIDTH], [WIDTH, WIDTH], [WIDTH, 1]];
    shapes.map(|shape| with_fixed_shape(normal(&mut rng, &shape) * 0.3)).into()
}

fn points() -> Tensor {
    normal(&mut Rng::new(2), &[8, 2])
}

fn network(weights: &[Tensor], activation: Activation, points: &Tensor) -> Result<Derivatives> {
    let (last, hidden) = weights.split_last().unwrap();
    derivatives(points, |x| {
        Ok(hidden.iter().fold(x.clone(), |h, weights| activation(h.matmul(weights))).matmul(last))
    })
}

#[test]
fn compositions_have_their_known_taylor_coefficients() -> Result<()> {
    let cases: [(Activation, [f64; 8]); 3] = [
        // The Bell numbers.
        (|x| (x.exp() - 1).exp(), [1.0, 2.0, 5.0, 15.0, 52.0, 203.0, 877.0, 4140.0]),
        // `tanh(log(1 + x))` is `1 - 2 / (x² + 2 x + 2)`.
        (|x| (x + 1).log().tanh(), [1.0, -1.0, 0.0, 6.0, -30.0, 90.0, 0.0, -2520.0]),
        // `sin(atan(x))` is `x / √(1 + x²)`.
        (|x| x.atan().sin(), [1.0, 0.0, -3.0, 0.0, 45.0, 0.0, -1575.0, 0.0]),
    ];
    let origin = points().slice(1, ..1).zeros_like();
    for (f, expected) in cases {
        let u = derivatives(&origin, |x| Ok(f(x.clone())))?;
        for (order, expected) in (1..).zip(expected) {
            let found = u.partial(&vec![0; order])?;
            assert_values(&found, &[expected; 8], 1e-11, &format!("order {order}"));
        }
    }
    Ok(())
}

#[test]
fn each_order_is_the_slope_of_the_one_before() -> Result<()> {
    const STEP: f64 = 1e-5;
    let (weights, step) = (weights(), Tensor::vector(&[STEP, 0.0]));
    for activation in ACTIVATIONS {
        for by in [&[0, 0][..], &[0, 0, 0], &[0, 1, 1], &[0; 7]] {
            let at = |points: Tensor, by| network(&weights, activation, &points)?.partial(by);
            let difference = at(points() + &step, by)? - at(points() - &step, by)?;
            let next = [by, &[0]].concat();
            assert_close(&at(points(), &next)?, &(difference / (2.0 * STEP)), 1e-6, "the slope");
        }
    }
    Ok(())
}

#[test]
fn equations_of_fourth_order_train_as_on_the_interpreter() {
    let kuramoto_sivashinsky = |u: &Derivatives| {
        let transport = u.partial(&[1])? + u.value()? * u.partial(&[0])?;
        Ok(transport + u.partial(&[0; 2])? + u.partial(&[0; 4])?)
    };
    let biharmonic = |u: &Derivatives| {
        Ok(u.partial(&[0; 4])? + u.partial(&[0, 0, 1, 1])? * 2 + u.partial(&[1; 4])?)
    };
    let residuals: [fn(&Derivatives) -> Result<Tensor>; 2] = [kuramoto_sivashinsky, biharmonic];
    let (weights, points) = (weights(), points());
    for (activation, residual) in ACTIVATIONS.iter().flat_map(|&f| residuals.map(|it| (f, it))) {
        let loss =
            |at: &Vec<Tensor>| Ok(residual(&network(at, activation, &points)?)?.square().mean());
        assert_as_interpreted(|| grad(&weights, loss), 1e-11, "the gradients");
    }
}

#[test]
fn a_high_order_keeps_nan_and_the_tails_of_tanh() -> Result<()> {
    let x = Tensor::new(&[f64::NAN, 30.0, f64::INFINITY], [3, 1])?;
    let found = values(&derivatives(&x, |x| Ok(x.tanh()))?.partial(&[0; 5])?);
    let tail = 64.0 * (-60f64).exp();
    assert!(found[0].is_nan() && (found[1] / tail - 1.0).abs() < 1e-12 && found[2] == 0.0);
    Ok(())
}

/// The arithmetic in products, and the steps of fused loops, that one derivative takes.
fn cost(activation: Activation, order: usize) -> Result<(f64, usize)> {
    let u = network(&weights(), activation, &points())?;
    let profile = profile(|| u.partial(&vec![0; order]).map(drop))?;
    // A line ends as in `18 steps, 3 in, 6 out`, where reading an input is a step too.
    let before =
        |line: &str, word| line.split_once(word)?.0.rsplit(' ').next()?.parse::<usize>().ok();
    let steps = |line: &str| Some(before(line, " steps,")? - before(line, " in,")?);
    Ok((profile.flops(), profile.to_string().lines().filter_map(steps).sum()))
}

#[test]
fn products_grow_with_the_order_and_other_steps_with_its_square() -> Result<()> {
    for activation in ACTIVATIONS {
        let ((few_flops, few_steps), (flops, steps)) =
            (cost(activation, 6)?, cost(activation, 12)?);
        assert!((flops / few_flops - 13.0 / 7.0).abs() < 0.05, "{few_flops} and {flops}");
        assert!(steps < 5 * few_steps, "{few_steps} and {steps}");
    }
    Ok(())
}
