//! Sums of derivatives that share a tangent, and pools that are taken early, against the same
//! functions written so that neither can happen.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{
    Derivatives, Result, Rng, Tensor, Window, compile, derivatives, grad, profile, value_and_grad,
};

use crate::support::{assert_all_close, assert_close, assert_values, kernels, normal};

type Residual = fn(&Derivatives, &Tensor, Hide) -> Result<Tensor>;
/// The identity, which may be one that the compiler cannot see through.
type Hide = fn(Tensor) -> Tensor;

const OPAQUE: Hide = |x| x.maximum(f64::NEG_INFINITY);

fn network(weights: &[Tensor], x: &Tensor) -> Tensor {
    let first = x.matmul(&weights[0]).tanh();
    let second = (first.matmul(&weights[1]) + 0.1).sin() + &first;
    let third = second.matmul(&weights[2]);
    (third.sigmoid() * third).matmul(&weights[3])
}

/// Checks the loss and its gradient, and gives the share of the arithmetic that is left.
fn share_left(fields: usize, residual: Residual) -> Result<f64> {
    let mut rng = Rng::new(1);
    let shapes = [&[3, 24][..], &[24, 24], &[24, 24], &[24, fields], &[]];
    let weights = shapes.map(|shape| with_fixed_shape(normal(&mut rng, shape) * 0.4)).to_vec();
    let points = normal(&mut rng, &[37, 3]);
    let step = |hide: Hide| {
        value_and_grad(&weights, |weights| {
            let u = derivatives(&points, |x| Ok(network(weights, x)))?;
            Ok(residual(&u, &weights[4], hide)?.square().mean())
        })
    };
    let ((loss, gradients), (expected, expected_gradients)) = (step(|x| x)?, step(OPAQUE)?);
    assert_close(&loss, &expected, 1e-13, "the loss");
    assert_all_close(&gradients, &expected_gradients, 1e-12, "the gradients");
    let flops = |hide| profile(|| step(hide).map(drop)).map(|profile| profile.flops());
    Ok(flops(|x| x)? / flops(OPAQUE)?)
}

#[test]
fn a_laplacian_takes_one_tangent_for_all_its_second_derivatives() -> Result<()> {
    let share = share_left(1, |u, _, hide| {
        Ok(hide(u.partial(&[0, 0])?) + hide(u.partial(&[1, 1])?) + hide(u.partial(&[2, 2])?))
    })?;
    assert!((share - 5.0 / 7.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn a_learned_coefficient_joins_the_shared_tangent() -> Result<()> {
    let share = share_left(1, |u, viscosity, hide| {
        let transport = u.value()? * u.partial(&[0])?;
        Ok(hide(u.partial(&[1])?) / 3 + transport - viscosity * 2 * hide(u.partial(&[0, 0])?))
    })?;
    assert!((share - 3.0 / 4.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn the_equations_of_a_system_share_their_tangent() -> Result<()> {
    let share = share_left(2, |u, _, hide| {
        let equation = |field: isize, factor: f64| {
            let partial = |by: &[usize]| u.partial(by).map(|all| hide(all.slice(1, field..=field)));
            Ok::<_, tritonia_core::Error>(
                partial(&[2])? * factor - (partial(&[0, 0])? + partial(&[1, 1])?) * (0.5 * factor),
            )
        };
        Ok(equation(0, 1.0)? * equation(1, 4.0)?)
    })?;
    assert!((share - 4.0 / 6.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn derivatives_that_are_needed_apart_cost_no_more() -> Result<()> {
    let share = share_left(1, |u, _, hide| {
        let (first, second) = (hide(u.partial(&[0])?), hide(u.partial(&[1])?));
        Ok((&first + &second) * first.sin() * second.cos())
    })?;
    assert!(share <= 1.0, "{share}");
    Ok(())
}

#[test]
fn a_max_pool_goes_before_its_relu_and_bias() -> Result<()> {
    let mut rng = Rng::new(2);
    let arguments = vec![normal(&mut rng, &[2, 3, 9, 8]), normal(&mut rng, &[3, 1, 1]) - 1];
    for window in [Window::new(2), Window::new(3).stride(2).padding(1)] {
        let step = |hide: Hide| {
            grad(&arguments, |x| Ok(hide((&x[0] + &x[1]).relu()).max_pool(&window).sin().sum()))
        };
        assert_all_close(&step(|x| x)?, &step(OPAQUE)?, 1e-14, "the gradients");
        let table = kernels(|| step(|x| x))?;
        assert!(!table.lines().any(|it| it.contains("fused") && it.contains("9, 8]")), "{table}");
    }
    Ok(())
}

#[test]
fn an_early_pool_keeps_nan_and_infinity() -> Result<()> {
    let cells = [f64::NAN, 1.0, -1.0, f64::NEG_INFINITY, 2.0, f64::INFINITY, -3.0, 0.25];
    let x = Tensor::vector(&cells).reshape([1, 1, 8]);
    let pooled = compile(|| Ok((&x + 0.5).relu().max_pool(&Window::new(2))))?;
    assert_values(&pooled, &[f64::NAN, 0.0, f64::INFINITY, 0.75], 0.0, "the maxima");
    Ok(())
}
